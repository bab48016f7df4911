//! Drawing and varying recipes, for searches.

use rand::Rng;
use rand::seq::IndexedRandom;

use crate::{LoopName, Parameter, Recipe, Step, StepKind};

/// Each kind of step in the order in which they usually help, and how often a random recipe has it.
const CHANCES: [(StepKind, f64); 18] = [
    (StepKind::Split, 0.15),
    (StepKind::Store, 0.15),
    (StepKind::Schedule, 0.25),
    (StepKind::Reorder, 0.04),
    (StepKind::Shift, 0.04),
    (StepKind::Fuse, 0.12),
    (StepKind::Reverse, 0.04),
    (StepKind::Skew, 0.06),
    (StepKind::Interchange, 0.1),
    (StepKind::Sink, 0.35),
    (StepKind::Tile, 0.45),
    (StepKind::Distribute, 0.15),
    (StepKind::Jam, 0.4),
    (StepKind::Vectorize, 0.8),
    (StepKind::Unroll, 0.06),
    (StepKind::Pack, 0.3),
    (StepKind::Prefetch, 0.2),
    (StepKind::Parallelize, 0.65),
];

/// Classic combinations of steps. Which of them suits which nest, and with what numbers, is learned.
const STARTING_POINTS: &[&str] = &[
    "vectorize(lane, 2); parallelize",
    "vectorize(lane, 2)",
    "sink; tile(0, 64, 256, 0); jam(reuse, 6); vectorize(lane, 4); pack; parallelize",
    "store; schedule; sink; tile(0, 64, 256, 0); jam(reuse, 6); vectorize(lane, 4); pack; parallelize",
    "store; schedule; sink; tile(0, 32, 96, 0); jam(reuse, 8); vectorize(lane, 2); pack; parallelize",
    "sink; tile(0, 64, 0, 0); jam(reuse, 6); vectorize(lane, 4); pack; parallelize",
    "sink; jam(reuse, 4); vectorize(lane, 4); parallelize",
    "sink; jam(reuse, 8); vectorize(lane, 2); parallelize",
    "schedule; tile(16, 1024, 16, 8); distribute; vectorize(lane, 2); parallelize",
    "schedule; tile(32, 256, 16, 8); distribute; jam(reuse, 2); vectorize(lane, 2); parallelize",
    "schedule; tile(16, 0, 4, 4); distribute; vectorize(lane, 2); parallelize",
    "schedule; tile(32, 512, 8, 0); skew(inner, middle, 1); jam(middle, 8); parallelize",
    "skew(inner, middle, 1); jam(middle, 8); parallelize",
    "jam(middle, 8); vectorize(lane, 2); parallelize",
    "schedule; jam(middle, 4)",
    "split; vectorize(lane, 4); parallelize",
    "split; fuse(1); vectorize(lane, 4); parallelize",
    "tile(0, 512, 0, 0); jam(sum, 4); vectorize(lane, 2); parallelize",
    "jam(middle, 4); parallelize",
    "jam(middle, 8); prefetch; parallelize",
    "jam(middle, 4); vectorize(lane, 2); prefetch; parallelize",
    "jam(middle, 8); vectorize(inner, 1); parallelize",
    "vectorize(lane, 1); sink; jam(reuse, 4); parallelize",
    "tile(32, 32, 0, 0); vectorize(lane, 1); parallelize",
    "tile(32, 0, 0, 256); vectorize(lane, 4); pack; parallelize",
    "tile(64, 0, 0, 64); vectorize(lane, 2); pack; parallelize",
    "jam(reuse, 2); vectorize(lane, 2); parallelize",
    "fuse(1); vectorize(lane, 2); parallelize",
    "distribute; vectorize(lane, 1); parallelize",
    "tile(0, 256, 0, 0); vectorize(lane, 4); parallelize",
    "vectorize(lane, 6); parallelize",
    "parallelize",
    "normal",
];

impl Recipe {
    /// Where a search begins.
    pub fn starting_points() -> Vec<Recipe> {
        STARTING_POINTS.iter().filter_map(|text| text.parse().ok()).collect()
    }

    /// Favours short recipes. It may be illegal on any given nest.
    pub fn random(rng: &mut impl Rng) -> Recipe {
        let mut steps = Vec::new();
        for (kind, chance) in CHANCES {
            if rng.random_bool(chance) {
                steps.extend(random_step(kind, rng));
            }
        }
        Recipe::new(steps).unwrap_or_default()
    }

    /// A neighbour: mostly one parameter moved a little, else one step more or less.
    pub fn mutate(&self, rng: &mut impl Rng) -> Recipe {
        let mut steps = self.steps().to_vec();
        let arguments =
            steps.iter().enumerate().flat_map(|(at, step)| (0..step.arguments().len()).map(move |n| (at, n)));
        let arguments: Vec<(usize, usize)> = arguments.collect();
        match (rng.random_range(0..10), arguments.choose(rng)) {
            (0..6, Some(&(at, position))) => {
                let (kind, mut arguments) = (steps[at].kind(), steps[at].arguments().to_vec());
                arguments[position] = nearby(kind.parameters()[position], arguments[position], rng);
                steps.splice(at..=at, Step::new(kind, arguments));
            }
            (6..8, _) if !steps.is_empty() => drop(steps.remove(rng.random_range(0..steps.len()))),
            _ => {
                if let Ok(&(kind, _)) = CHANCES.choose_weighted(rng, |entry| entry.1) {
                    steps.retain(|step| step.kind() != kind);
                    let at = steps.iter().take_while(|step| rank(step.kind()) < rank(kind)).count();
                    steps.splice(at..at, random_step(kind, rng));
                }
            }
        }
        Recipe::new(steps).unwrap_or_else(|_| self.clone())
    }

    /// Takes each kind of step from one parent or the other.
    pub fn crossover(&self, other: &Recipe, rng: &mut impl Rng) -> Recipe {
        let mut steps = Vec::new();
        for (kind, _) in CHANCES {
            let parent = if rng.random() { self } else { other };
            steps.extend(parent.steps().iter().filter(|step| step.kind() == kind).cloned());
        }
        Recipe::new(steps).unwrap_or_else(|_| self.clone())
    }
}

fn rank(kind: StepKind) -> Option<usize> {
    CHANCES.iter().position(|entry| entry.0 == kind)
}

fn random_step(kind: StepKind, rng: &mut impl Rng) -> Option<Step> {
    let arguments = kind.parameters().iter().map(|parameter| match (kind, parameter) {
        (StepKind::Vectorize, Parameter::Loop) if rng.random_bool(0.8) => Some(LoopName::Lane as i64),
        (StepKind::Jam, Parameter::Loop) if rng.random_bool(0.7) => Some(LoopName::Reuse as i64),
        (StepKind::Tile, _) if rng.random_bool(0.3) => Some(0),
        _ => parameter.values().choose(rng).copied(),
    });
    Step::new(kind, arguments.collect::<Option<_>>()?).ok()
}

fn nearby(parameter: Parameter, value: i64, rng: &mut impl Rng) -> i64 {
    let values = parameter.values();
    let at = values.partition_point(|&listed| listed < value);
    let reach = if parameter == Parameter::Loop || rng.random_bool(0.2) { values.len() } else { 2 };
    let near = &values[at.saturating_sub(reach)..values.len().min(at + reach + 1)];
    let others: Vec<i64> = near.iter().copied().filter(|&listed| listed != value).collect();
    others.choose(rng).copied().unwrap_or(value)
}
