//! A nest's variants ranked against each other, among measurements that can be compared.

use std::collections::{BTreeMap, HashSet};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::sync::{Arc, OnceLock};

use nestwise_features::Feature;
use nestwise_transforms::{Recipe, Step, StepKind};

use crate::archive::{Heading, Row};
use crate::recipe_space::{Point, StepSet};
use crate::{Archive, Backend, Conditions, Origin, Subject};

/// A variant's time is the median of at most this many of its latest measurements.
pub(crate) const RECENT_SAMPLES: usize = 5;
/// With this many recipes tried, a nest's best is near what can be had, and a kind of step that
/// none of them has does not apply to it.
pub(crate) const EXPLORED: usize = 16;
/// Of a profile with more recipes, the best half and an even sample of the rest are consulted.
const MOST_TRIALS: usize = 192;
const COMPLETED_TRIALS: usize = 4;

/// One nest in one size class and shape on one machine. The wide and C back ends count as one.
#[derive(Debug)]
pub(crate) struct Profile {
    pub subject: Subject,
    pub conditions: Conditions,
    /// It is a member of a family, and was not tuned.
    pub is_exercise: bool,
    /// Seconds for a unit of work.
    pub original: Option<f64>,
    /// Each recipe's text and its seconds for a unit of work, fastest first.
    pub rates: Vec<(Arc<str>, f64)>,
    /// Parsed only when a query comes near, so that opening is quick.
    ranking: OnceLock<Ranking>,
}

#[derive(Debug)]
pub(crate) struct Ranking {
    pub trials: Vec<Trial>,
    /// One for each trial, side by side for scanning.
    pub points: Vec<Point>,
    /// The trials worth proposing for other nests, most promising first.
    pub proposals: Vec<usize>,
    /// The best trials with `sink`, which had nothing to do here.
    pub completions: Vec<Trial>,
    pub applicable: StepSet,
    /// The loss to expect of a recipe that is unlike all trials.
    pub typical_loss: f32,
    pub original_loss: Option<f32>,
}

#[derive(Debug)]
pub(crate) struct Trial {
    pub recipe: Recipe,
    pub area: String,
    /// Identifies the recipe across profiles.
    pub key: u64,
    /// The logarithm of its time over the nest's best time.
    pub loss: f32,
}

struct Sample<'a> {
    recipe: Option<&'a Arc<str>>,
    row: Row,
    heading: &'a Heading,
}

impl Profile {
    /// The result does not depend on the order of the instances.
    pub fn all(archives: &[Archive]) -> Vec<Profile> {
        let mut groups: BTreeMap<_, Vec<Sample>> = BTreeMap::new();
        for archive in archives {
            for series in &archive.series {
                let heading = &series.heading;
                let key = (
                    heading.subject.nest,
                    [Feature::Size, Feature::ShortSizes].map(|size| heading.subject.features.get(size)),
                    &heading.conditions.machine,
                );
                let samples =
                    archive.rows_sharing_text(series).map(|(row, recipe)| Sample { recipe, row, heading });
                groups.entry(key).or_default().extend(samples);
            }
        }
        let mut profiles = Vec::new();
        for samples in groups.values() {
            let originals: Vec<&Sample> = samples.iter().filter(|sample| sample.recipe.is_none()).collect();
            let mut comparable: BTreeMap<_, Vec<&Sample>> = BTreeMap::new();
            for sample in samples.iter().filter(|sample| sample.recipe.is_some()) {
                let Conditions { threads, backend, normal_form_version, code_version, .. } =
                    sample.heading.conditions;
                let key = (threads, backend == Backend::Cranelift, normal_form_version, code_version);
                comparable.entry(key).or_default().push(sample);
            }
            profiles.extend(comparable.into_values().map(|samples| Profile::new(samples, &originals)));
        }
        profiles
    }

    fn new(mut samples: Vec<&Sample>, originals: &[&Sample]) -> Profile {
        // By length first, since texts mostly begin alike.
        samples.sort_unstable_by_key(|sample| {
            (sample.recipe.map(|text| text.len()), sample.recipe, sample.row.id)
        });
        let variants = samples.chunk_by(|a, b| a.recipe == b.recipe);
        let mut rates: Vec<(Arc<str>, f64)> =
            variants.filter_map(|variant| Some((variant[0].recipe?.clone(), rate(variant)?))).collect();
        rates.sort_by(|a, b| a.1.total_cmp(&b.1));
        let latest = samples.iter().max_by_key(|sample| {
            (!sample.heading.subject.program.is_empty(), sample.row.recorded, sample.row.id)
        });
        let Heading { subject, conditions, .. } = latest.unwrap_or(&samples[0]).heading.clone();
        // An original with OpenMP pragmas depends on the threads, so prefer equal ones.
        let alike = originals
            .iter()
            .copied()
            .filter(|sample| sample.heading.conditions.threads == conditions.threads);
        let original = rate(&alike.collect::<Vec<_>>()).or_else(|| rate(originals));
        let is_tuned = samples.iter().any(|sample| sample.heading.origin == Origin::Tune);
        let is_exercise = !subject.family.is_empty() && !is_tuned;
        Profile { subject, conditions, is_exercise, original, rates, ranking: OnceLock::new() }
    }

    pub fn is_explored(&self) -> bool {
        self.rates.len() >= EXPLORED
    }

    /// Each readable recipe and its speed-up, fastest first. Empty if the original was not timed.
    pub fn speedups(&self) -> impl Iterator<Item = (Recipe, f64)> {
        self.rates.iter().filter_map(|(text, rate)| Some((text.parse().ok()?, self.original? / rate)))
    }

    pub fn best_speedup(&self) -> Option<f64> {
        Some(self.original? / self.rates.first()?.1)
    }

    pub fn ranking(&self) -> &Ranking {
        self.ranking.get_or_init(|| {
            let best = self.rates[0].1.min(self.original.unwrap_or(f64::INFINITY));
            let loss = |rate: f64| (rate / best).ln() as f32;
            let (top, rest) = self.rates.split_at(self.rates.len().min(MOST_TRIALS / 2));
            let sampled = top.iter().chain(rest.iter().step_by(rest.len().div_ceil(MOST_TRIALS / 2).max(1)));
            let trials: Vec<Trial> =
                sampled.filter_map(|(text, rate)| Trial::new(text, loss(*rate))).collect();
            let recipes = || trials.iter().map(|trial| &trial.recipe);
            // Searches crowd around the best, so the median trial flatters an untried recipe.
            let typical_loss = trials.get(trials.len() * 2 / 3).map_or(0.0, |trial| trial.loss);
            let applicable = if self.is_explored() { StepSet::of(recipes()) } else { StepSet::ALL };
            Ranking {
                completions: self.completions(&trials),
                points: recipes().map(Point::of).collect(),
                proposals: proposals(&trials),
                applicable,
                typical_loss: typical_loss.max(0.3),
                original_loss: self.original.map(loss),
                trials,
            }
        })
    }

    /// Sums that are innermost as written need no `sink`. A nest that is otherwise alike may need it to reach the
    /// same code.
    fn completions(&self, trials: &[Trial]) -> Vec<Trial> {
        use StepKind::*;
        let complete = |trial: &Trial| {
            let mut steps = trial.recipe.steps().to_vec();
            let at = steps.iter().position(|step| matches!(step.kind(), Tile | Jam | Vectorize))?;
            steps.insert(at, Step::new(Sink, Vec::new()).ok()?);
            Trial::new(&Recipe::new(steps).ok()?.to_string(), trial.loss)
        };
        let lacks_it = |trial: &&Trial| {
            self.subject.features.get(Feature::SumLoops) > Some(0) && !trial.recipe.has(Sink)
        };
        trials.iter().take(COMPLETED_TRIALS).filter(lacks_it).filter_map(complete).collect()
    }
}

impl Trial {
    pub fn new(text: &str, loss: f32) -> Option<Trial> {
        let recipe: Recipe = text.parse().ok()?;
        let key = BuildHasherDefault::<DefaultHasher>::new().hash_one(text);
        Some(Trial { area: recipe.area(), recipe, key, loss })
    }
}

/// The best trials, alternating with the best of each further area.
fn proposals(trials: &[Trial]) -> Vec<usize> {
    let mut areas = HashSet::new();
    let (leaders, followers): (Vec<usize>, Vec<usize>) =
        (0..trials.len()).partition(|&at| areas.insert(&trials[at].area));
    let turns = leaders.into_iter().enumerate().chain(followers.into_iter().enumerate());
    let mut turns: Vec<(usize, usize)> = turns.collect();
    turns.sort_unstable();
    turns.into_iter().map(|(_, at)| at).collect()
}

/// The lower median of the latest measurements, local ones if there are any, on the fastest back end.
fn rate(samples: &[&Sample]) -> Option<f64> {
    if let [only] = samples {
        return Some(only.row.seconds / only.row.work);
    }
    let mut samples = samples.to_vec();
    if samples.iter().any(|sample| !sample.heading.imported) {
        samples.retain(|sample| !sample.heading.imported);
    }
    samples.sort_unstable_by_key(|sample| {
        (sample.heading.conditions.backend, !sample.row.recorded, sample.row.id)
    });
    samples.dedup_by_key(|sample| sample.row.id);
    let median = |samples: &[&Sample]| {
        let mut rates = [f64::INFINITY; RECENT_SAMPLES];
        rates.iter_mut().zip(samples).for_each(|(rate, sample)| *rate = sample.row.seconds / sample.row.work);
        rates.sort_unstable_by(f64::total_cmp);
        rates[(samples.len().min(RECENT_SAMPLES) - 1) / 2]
    };
    let backends = samples.chunk_by(|a, b| a.heading.conditions.backend == b.heading.conditions.backend);
    backends.map(median).min_by(f64::total_cmp)
}
