//! What is known of one nest's recipes, and which to try next.
//!
//! The starting points come first, so that every nest has tried the same recipes. After them a proposal
//! is a random short recipe, a step of hill climbing from the best, or a similar nest's best recipe.

use std::collections::{BTreeMap, HashSet, VecDeque};

use nestwise_search::{Algorithm, Budget, Random, Search, Space};
use nestwise_transforms::Recipe;
use rand::{Rng, SeedableRng};

use super::statistics::lower_median;

/// The shares of proposals that are random and borrowed. The rest climb.
const RANDOM_SHARE: f64 = 0.2;
const BORROWED_SHARE: f64 = 0.3;
/// A recipe this many times slower than the best is not worth climbing from.
const CLIMBABLE: f64 = 1.5;
/// Smaller gains are noise.
const MARGIN: f64 = 0.01;
/// A nest is left once this many proposals in a row gave nothing new to time.
const MOST_BARREN: usize = 100;

pub struct Explorer {
    /// Each effective recipe that was timed, with its seconds.
    times: BTreeMap<Recipe, Vec<f64>>,
    /// The recipes asked for, and their effective forms.
    seen: HashSet<Recipe>,
    queue: VecDeque<Recipe>,
    climb: Search<Recipe>,
    rng: Random,
    barren: usize,
}

struct Recipes;

impl Space for Recipes {
    type Point = Recipe;

    fn random(&self, rng: &mut Random) -> Recipe {
        Recipe::random(rng)
    }

    fn mutate(&self, recipe: &Recipe, rng: &mut Random) -> Recipe {
        recipe.mutate(rng)
    }

    fn crossover(&self, first: &Recipe, second: &Recipe, rng: &mut Random) -> Recipe {
        first.crossover(second, rng)
    }
}

impl Explorer {
    /// `earlier` are the times of an earlier search, which this one continues.
    pub fn new(mut earlier: Vec<(Recipe, f64)>, seed: u64) -> Explorer {
        // A resumed search must not draw again what it drew before.
        let seed = seed.wrapping_add(earlier.len() as u64);
        let mut explorer = Explorer {
            times: BTreeMap::new(),
            seen: HashSet::new(),
            queue: Recipe::starting_points().into(),
            climb: Search::new(Algorithm::HillClimbing, Recipe::default(), Budget::default(), seed)
                .with_margin(MARGIN),
            rng: Random::seed_from_u64(!seed),
            barren: 0,
        };
        earlier.sort_by(|a, b| a.1.total_cmp(&b.1));
        earlier.into_iter().for_each(|(recipe, seconds)| explorer.timed(&recipe, seconds));
        explorer
    }

    pub fn try_first(&mut self, recipes: Vec<Recipe>) {
        recipes.into_iter().rev().for_each(|recipe| self.queue.push_front(recipe));
    }

    /// `borrowed` holds other nests' best recipes, the most promising first.
    pub fn propose(&mut self, borrowed: &[Recipe]) -> Option<Recipe> {
        while !self.is_exhausted() {
            let draw: f64 = self.rng.random();
            let recipe = match self.queue.pop_front() {
                Some(recipe) => Some(recipe),
                None if draw < RANDOM_SHARE => None,
                None => {
                    let new = borrowed.iter().find(|recipe| !self.seen.contains(recipe));
                    let new = new.filter(|_| draw < RANDOM_SHARE + BORROWED_SHARE).cloned();
                    new.or_else(|| self.climb.ask(&Recipes).ok())
                }
            };
            let recipe = recipe.unwrap_or_else(|| Recipe::random(&mut self.rng));
            if self.seen.insert(recipe.clone()) {
                return Some(recipe);
            }
            if !self.times.contains_key(&recipe) {
                self.barren(&recipe);
            }
        }
        None
    }

    /// The recipe was refused, or came down to one that is known.
    pub fn barren(&mut self, asked: &Recipe) {
        self.barren += 1;
        self.superseded(asked);
    }

    /// The recipe has steps that do nothing here, so the climb goes on from its effective form, if at all.
    pub fn superseded(&mut self, asked: &Recipe) {
        if !self.times.contains_key(asked) {
            self.climb.tell(asked, None);
        }
    }

    pub fn timed(&mut self, effective: &Recipe, seconds: f64) {
        let promising = self.climb.best().is_none_or(|(_, best)| seconds < CLIMBABLE * best);
        self.climb.tell(effective, (promising || self.times.contains_key(effective)).then_some(seconds));
        self.times.entry(effective.clone()).or_default().push(seconds);
        self.seen.insert(effective.clone());
        self.barren = 0;
    }

    pub fn is_exhausted(&self) -> bool {
        self.barren >= MOST_BARREN
    }

    /// How many different recipes were timed.
    pub fn trials(&self) -> usize {
        self.times.len()
    }

    /// Fastest first, each by the lower median of its times, as the knowledge base ranks them.
    pub fn ranking(&self) -> Vec<(&Recipe, f64)> {
        let mut ranking: Vec<_> =
            self.times.iter().map(|(recipe, times)| (recipe, lower_median(times))).collect();
        ranking.sort_by(|a, b| a.1.total_cmp(&b.1));
        ranking
    }

    /// The best recipe, then the best of each further area.
    pub fn leaders(&self, count: usize) -> Vec<Recipe> {
        let mut areas = HashSet::new();
        let ranking = self.ranking().into_iter().map(|(recipe, _)| recipe);
        ranking.filter(|recipe| areas.insert(recipe.area())).take(count).cloned().collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn starting_points_come_first_and_a_resumed_search_repeats_nothing() {
        let points = Recipe::starting_points();
        let borrowed: Recipe = "reverse(outer); skew(outer, inner, 3)".parse().unwrap();
        let mut explorer = Explorer::new(vec![(points[0].clone(), 1.0)], 1);
        let proposed: Vec<Recipe> = (0..points.len() + 40)
            .filter_map(|_| explorer.propose(std::slice::from_ref(&borrowed)))
            .collect();
        assert_eq!(proposed[..points.len() - 1], points[1..]);
        assert!(proposed.contains(&borrowed) && !proposed.contains(&points[0]));
        assert_eq!(proposed.iter().collect::<HashSet<_>>().len(), proposed.len());
    }

    #[test]
    fn a_nest_that_refuses_everything_is_left() {
        let mut explorer = Explorer::new(Vec::new(), 1);
        while let Some(recipe) = explorer.propose(&[]) {
            explorer.barren(&recipe);
        }
        assert!(explorer.is_exhausted() && explorer.trials() == 0);
    }
}
