//! The online search over recipes and back-end options, and the share of time that it may take.
//!
//! A trial is an ordinary entry that runs another variant, so nothing is ever executed twice. Each back
//! end has its own tree: first the one that compiles quickly, then the top one from the best found.

use std::collections::BTreeMap;

use nestwise_compiler::Backend;
use nestwise_compiler::cranelift::Effort;
use nestwise_compiler::wide::Allocator;
use nestwise_search::{Algorithm, Budget, Random, Search, Space, Threshold};
use nestwise_transforms::Recipe;
use rand::Rng;
use serde::{Deserialize, Serialize};

use super::controller::{Controller, Moment};
use super::history::{Build, Pending, Pick, Purpose, Track};
use crate::Generator;
use crate::helper::{Order, RecipeSource};

/// Of the program's time, summed over its runs.
const ALLOWANCE: f64 = 0.05;
/// A nest is searched if it has this share of the program's time.
const HOT_SHARE: f64 = 0.05;
/// The knowledge base's runners-up seed the tree, since they lie in areas that mutation seldom reaches.
const RUNNERS_UP: u32 = 4;
const BUDGET: Budget = Budget { trials: Some(300), seconds: None, patience: Some(60) };
/// A search may end once it has a quarter of its root's time.
const GOOD_ENOUGH: f64 = 0.25;
const NOISE: f64 = 0.03;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Point {
    pub recipe: Recipe,
    pub generator: Generator,
}

/// A nest's hash and size class, or `None` for the search that all hot nests share.
pub(super) type Owner = Option<(u128, u8)>;

#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Trials {
    /// Of finished runs.
    pub program_seconds: f64,
    /// The same, but decaying as the nests' times do.
    pub recent_seconds: f64,
    /// What compiling them cost the running program, and what trials lost against the best variant.
    pub spent_seconds: f64,
    searches: BTreeMap<Owner, Vec<(Backend, Search<Point>)>>,
}

pub(super) struct Occasion<'a> {
    pub controller: &'a Controller,
    pub owner: Owner,
    pub algorithm: Algorithm,
    pub seed: u64,
    pub moment: Moment,
    /// Of this run so far.
    pub seconds: f64,
}

impl Trials {
    /// The next variant to try, if the nest is hot and the allowance covers it.
    pub(super) fn next(&mut self, track: &mut Track, occasion: &Occasion) -> Option<Pending> {
        let (controller, (leader, rate)) = (occasion.controller, track.leader()?);
        let compiling = match occasion.moment {
            Moment::Entry => {
                controller.cost_of_compiling(track) * controller.compile_seconds(controller.trial_level())
            }
            Moment::Start | Moment::Exit => 0.0,
        };
        let expected = self.spent_seconds + compiling + rate * track.work;
        if expected > ALLOWANCE * (self.program_seconds + occasion.seconds)
            || track.seconds < HOT_SHARE * (self.recent_seconds + occasion.seconds)
        {
            return None;
        }
        let Build { recipe, generator, pins } = track.variants[leader].build.clone();
        let cost = rate / *track.baseline.get_or_insert(rate);
        let search = self.search(occasion, Point { recipe, generator }, cost)?;
        if track.runners_up < RUNNERS_UP {
            return Some(controller.runner_up(track, Purpose::Trial(None)));
        }
        // In a shared search, a nest first measures the points that other nests asked for.
        let mut asked = search.nodes().iter().filter(|node| node.parent.is_some()).map(|node| &node.point);
        let point = match asked.find(|point| !track.searched.contains(point)) {
            Some(point) => point.clone(),
            None => search.ask(&Variants(search.nodes()[0].point.generator)).ok()?,
        };
        track.searched.push(point.clone());
        let same_generator =
            track.variants.iter().filter(|variant| variant.build.generator == point.generator);
        let tried = same_generator.map(|variant| variant.build.recipe.clone()).collect();
        let order =
            Order { source: RecipeSource::Given(point.recipe.clone()), generator: point.generator, tried };
        Some(Pending { order, pins, purpose: Purpose::Trial(Some(point)) })
    }

    /// Tells the search about the trials that have been measured enough.
    pub(super) fn conclude(&mut self, track: &mut Track, owner: Owner) {
        let contender = track.contender();
        for (at, variant) in track.variants.iter_mut().enumerate() {
            let Some(rate) = variant.timing.rate().filter(|_| contender != Some(Pick::Variant(at))) else {
                continue;
            };
            if let Some(Purpose::Trial(asked)) = variant.on_trial.take() {
                let Build { recipe, generator, .. } = variant.build.clone();
                let point = asked.unwrap_or(Point { recipe, generator });
                self.tell(owner, &point, track.baseline.map(|baseline| rate / baseline));
            }
        }
    }

    /// `None` is the cost of a point that could not be built.
    pub(super) fn tell(&mut self, owner: Owner, point: &Point, cost: Option<f64>) {
        let mut trees = self.searches.get_mut(&owner).into_iter().flatten();
        if let Some((_, search)) = trees.find(|(backend, _)| *backend == point.generator.backend()) {
            search.tell(point, cost);
        }
    }

    /// The tree that is still growing, which is planted at the leader if there is none yet.
    fn search(&mut self, occasion: &Occasion, leader: Point, cost: f64) -> Option<&mut Search<Point>> {
        let trees = self.searches.entry(occasion.owner).or_default();
        trees.retain(|(_, search)| search.algorithm() == occasion.algorithm);
        let levels = [occasion.controller.trial_level(), *occasion.controller.levels.last()?];
        let tree = |backend| trees.iter().position(|(own, _)| *own == backend);
        let is_open = |generator: &Generator| {
            tree(generator.backend()).is_none_or(|at| trees[at].1.stopped().is_none())
        };
        let generator = levels.map(|level| level.generator).into_iter().find(is_open)?;
        let at = tree(generator.backend()).unwrap_or(trees.len());
        if at == trees.len() {
            let root = Point { generator, ..leader };
            let search = Search::new(occasion.algorithm, root.clone(), BUDGET, occasion.seed);
            let mut search = search.with_threshold(Threshold::new(GOOD_ENOUGH)).with_margin(NOISE);
            search.tell(&root, Some(cost));
            trees.push((generator.backend(), search));
        }
        Some(&mut trees[at].1)
    }
}

/// Recipes, and the options of one back end.
struct Variants(Generator);

impl Space for Variants {
    type Point = Point;

    fn random(&self, rng: &mut Random) -> Point {
        Point { recipe: Recipe::random(rng), generator: self.0 }
    }

    fn mutate(&self, point: &Point, rng: &mut Random) -> Point {
        if rng.random_bool(0.9) {
            return Point { recipe: point.recipe.mutate(rng), generator: point.generator };
        }
        let generator = match point.generator {
            Generator::Cranelift(Effort::Quick) => Generator::Cranelift(Effort::Optimize),
            Generator::Cranelift(Effort::Optimize) => Generator::Cranelift(Effort::Quick),
            Generator::Wide(mut allocator, mut passes) => {
                match rng.random_range(0..4) {
                    0 => passes.reduce_strength ^= true,
                    1 => passes.fold_loads ^= true,
                    2 => passes.align_loops ^= true,
                    _ if allocator == Allocator::LinearScan => allocator = Allocator::Colouring,
                    _ => allocator = Allocator::LinearScan,
                }
                Generator::Wide(allocator, passes)
            }
            Generator::C(_) => Generator::C(rng.random_range(1..=3)),
        };
        Point { recipe: point.recipe.clone(), generator }
    }

    fn crossover(&self, first: &Point, second: &Point, rng: &mut Random) -> Point {
        let generator = if rng.random() { first.generator } else { second.generator };
        Point { recipe: first.recipe.crossover(&second.recipe, rng), generator }
    }
}
