//! What a program's runs have measured, which the cache carries from each run to the next.

use std::collections::BTreeMap;

use nestwise_ir::Nest;
use nestwise_transforms::{Recipe, StepKind, Traits};
use serde::{Deserialize, Serialize};

use super::pins::Pins;
use super::trials::{Point, Trials};
use crate::Generator;
use crate::helper::{Order, RecipeSource};

const KEPT_SAMPLES: usize = 8;
const REPEATS: usize = 5;
/// Shorter entries are noisy, and the first on new code finds cold caches.
const SHORT_ENTRY: f64 = 1e-3;
/// Samples that add up to this many seconds need no repeats.
const TELLING_SECONDS: f64 = 0.02;
/// After this many failures in a row, a guard is tried ever more seldom.
const GUARD_PATIENCE: u32 = 16;

#[derive(Default, Serialize, Deserialize)]
pub(super) struct History {
    /// By the nest's hash and its place among equal nests, so that editing one nest keeps the others'.
    pub nests: BTreeMap<(u128, usize), NestHistory>,
    pub trials: Trials,
    pub scratch_bytes: usize,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct NestHistory {
    pub traits: Option<Traits>,
    /// By size class.
    pub tracks: BTreeMap<u8, Track>,
}

/// One size class of one nest.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Track {
    /// Of a recent entry.
    pub parameters: Vec<u64>,
    pub work: f64,
    /// The small parameters that have never changed.
    pub steady: Option<Pins>,
    pub original: Timing,
    /// The part of the variants' time that goes to their guards.
    pub guard: Timing,
    /// The original's rate by the cost model, or 0 before the first entry.
    pub assumed_rate: f64,
    pub audit: Audit,
    pub variants: Vec<Variant>,
    /// Time spent here in all runs, the earlier ones decayed.
    pub seconds: f64,
    /// Finished runs in which a variant ran.
    pub optimized_runs: u32,
    pub entries_last_run: u64,
    /// The revision of the knowledge that was last asked for advice.
    pub advised: Option<u64>,
    /// The advice came to nothing for a reason that the next run should meet again.
    pub ask_again: bool,
    pub pending: Option<Pending>,
    /// The upgrades that were ordered, which are not repeated.
    pub upgrades: Vec<Pending>,
    /// How many runners-up of the advice have been asked for.
    pub runners_up: u32,
    /// The points of searches that this track has asked for.
    pub searched: Vec<Point>,
    /// The rate that searches' costs are relative to.
    pub baseline: Option<f64>,
    #[serde(skip)]
    pub run: ThisRun,
}

#[derive(Clone, Copy, Default)]
pub(super) struct ThisRun {
    pub entries: u64,
    pub seconds: f64,
    /// When the cache was searched for the pending order.
    pub ordered_at: Option<f64>,
    /// The helper could not answer, so the pending order waits for the next run.
    pub stalled: bool,
    /// Measured entries since the guard last passed.
    guard_failures: u32,
}

/// How far the original has been timed beside the variants.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) enum Audit {
    #[default]
    NotYet,
    /// A copy of the process timed it, on other data and without page faults.
    OnCopy,
    /// The copy was stopped: the original takes more than this for each unit of work.
    Exceeds(f64),
    NoCopy,
    /// It is to run on the program's own entries.
    Live,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Pending {
    pub order: Order,
    pub pins: Pins,
    pub purpose: Purpose,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) enum Purpose {
    Advice,
    Upgrade,
    /// The runner-up, because the advice gained little.
    Correction,
    /// A point of the search, or without one a runner-up that seeds it.
    Trial(Option<Point>),
}

/// Names one piece of code for a nest.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(super) struct Build {
    pub recipe: Recipe,
    pub generator: Generator,
    pub pins: Pins,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Variant {
    pub build: Build,
    pub threaded: bool,
    pub timing: Timing,
    /// Why it was built, until it has been measured and the search told.
    pub on_trial: Option<Purpose>,
}

/// What an entry runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Pick {
    Original,
    Variant(usize),
}

/// The latest *rates*, which are seconds for each unit of work.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Timing {
    samples: Vec<f64>,
    rate: Option<f64>,
    /// The best that `rate` has been, which ages.
    record: Option<f64>,
    #[serde(skip)]
    pub sampled_this_run: bool,
}

impl Timing {
    pub(super) fn add(&mut self, rate: f64) {
        if self.samples.len() == KEPT_SAMPLES {
            self.samples.remove(0);
        }
        self.samples.push(rate.max(f64::MIN_POSITIVE));
        let mut sorted = self.samples.clone();
        sorted.sort_by(f64::total_cmp);
        // Noise only ever adds time, so the lower quartile is steadier than the middle.
        let rate = sorted[(sorted.len() - 1) / 4];
        self.record = Some(self.record.map_or(rate, |record| record.min(rate)));
        (self.rate, self.sampled_this_run) = (Some(rate), true);
    }

    pub(super) fn rate(&self) -> Option<f64> {
        self.rate
    }

    /// Whether more samples could still show that this beats the rate `best`.
    pub(super) fn is_contending(&self, best: f64, work: f64) -> bool {
        let Some(rate) = self.rate else { return true };
        let (count, entry) = (self.samples.len(), rate * work);
        let doubt = match (count, entry < SHORT_ENTRY) {
            (1, true) => 4.0,
            (_, true) => 1.5,
            (_, false) => 1.1,
        };
        count < REPEATS && (count < 2 || entry * (count as f64) < TELLING_SECONDS) && rate < doubt * best
    }
}

impl Purpose {
    pub(super) fn is_trial(&self) -> bool {
        matches!(self, Purpose::Trial(_) | Purpose::Correction)
    }
}

impl Variant {
    pub(super) fn new(build: Build, threaded: bool) -> Variant {
        Variant { build, threaded, timing: Timing::default(), on_trial: None }
    }

    pub(super) fn is_parallel(&self) -> bool {
        self.build.recipe.steps().iter().any(|step| step.kind() == StepKind::Parallelize)
    }
}

impl Track {
    /// Takes note of an entry, and forgets the variants that were specialized on what it changes.
    pub(super) fn meet(&mut self, nest: &Nest, frame: &[u64], work: f64) {
        self.work = work;
        frame[..nest.params.len()].clone_into(&mut self.parameters);
        self.steady.get_or_insert_with(|| Pins::small_in(nest, frame)).narrow_to(frame);
        self.variants.retain(|variant| variant.build.pins.hold_in(frame));
    }

    pub(super) fn asking_advice(&self, eager: bool) -> RecipeSource {
        let original_seconds = self.original.rate.map(|rate| rate * self.work);
        RecipeSource::Advice { parameters: self.parameters.clone(), eager, original_seconds }
    }

    pub(super) fn has(&self, build: &Build) -> bool {
        self.variants.iter().any(|variant| variant.build == *build)
    }

    /// The fastest measured variant and its rate.
    pub(super) fn leader(&self) -> Option<(usize, f64)> {
        let measured =
            self.variants.iter().enumerate().filter_map(|(at, variant)| Some((at, variant.timing.rate?)));
        measured.min_by(|a, b| a.1.total_cmp(&b.1))
    }

    /// The fastest of all that has been measured.
    pub(super) fn best(&self) -> Option<(Pick, f64)> {
        let leader = self.leader().map(|(at, rate)| (Pick::Variant(at), rate));
        let original = self.original.rate.map(|rate| (Pick::Original, rate));
        original.into_iter().chain(leader).min_by(|a, b| a.1.total_cmp(&b.1))
    }

    /// What needs more samples before the best can be told, if anything.
    pub(super) fn contender(&self) -> Option<Pick> {
        let (best, rate) = self.best().unwrap_or((Pick::Original, f64::INFINITY));
        let variants =
            self.variants.iter().enumerate().map(|(at, variant)| (Pick::Variant(at), &variant.timing));
        let is_timed = self.original.rate.is_some() || self.audit == Audit::Live;
        let mut timings = variants.chain(is_timed.then_some((Pick::Original, &self.original)));
        timings
            .find(|(pick, timing)| *pick != best && timing.is_contending(rate, self.work))
            .map(|found| found.0)
    }

    pub(super) fn pick(&self) -> Pick {
        self.contender().or(self.best().map(|best| best.0)).unwrap_or(Pick::Original)
    }

    /// Of the fastest variant over the original, when both have been timed.
    pub(super) fn speed_up(&self) -> Option<f64> {
        Some(self.original.rate? / self.leader()?.1)
    }

    pub(super) fn recipes(&self) -> Vec<Recipe> {
        let recipes = self.variants.iter().map(|variant| variant.build.recipe.clone());
        recipes.collect::<std::collections::BTreeSet<_>>().into_iter().collect()
    }

    /// Whether no twin with the other threading beats `variant`.
    pub(super) fn is_fastest_threading(&self, variant: &Variant) -> bool {
        let twins = self.variants.iter().filter(|it| it.build == variant.build);
        twins.filter_map(|twin| twin.timing.rate).all(|rate| Some(rate) >= variant.timing.rate)
    }

    /// Whether `pick` runs only to be measured, at the expense of the trials' allowance.
    pub(super) fn is_trial(&self, pick: Pick) -> bool {
        matches!(pick, Pick::Variant(at) if self.variants[at].on_trial.is_some())
    }

    pub(super) fn note_guard(&mut self, passed: bool) {
        self.run.guard_failures = if passed { 0 } else { self.run.guard_failures.saturating_add(1) };
    }

    pub(super) fn guard_keeps_failing(&self) -> bool {
        self.run.guard_failures >= GUARD_PATIENCE
    }

    /// Whether other code could win. Every recipe pays for the guard, which may inspect much memory.
    pub(super) fn leaves_time_to_gain(&self) -> bool {
        let is_outlasted = self.original.rate.is_some_and(|original| self.guard.rate > Some(original));
        !(self.guard_keeps_failing() || is_outlasted && self.guard.samples.len() > 1)
    }

    pub(super) fn tries_guard(&self) -> bool {
        !self.guard_keeps_failing() || self.run.guard_failures.is_power_of_two()
    }

    /// `entries` counts this one and the unmeasured ones that it stands for.
    pub(super) fn add_sample(&mut self, pick: Pick, seconds: f64, work: f64, entries: u64) {
        if pick == Pick::Original && self.audit == Audit::OnCopy {
            (self.original, self.audit) = (Timing::default(), Audit::Live);
        }
        match pick {
            Pick::Original => self.original.add(seconds / work),
            Pick::Variant(at) => self.variants[at].timing.add(seconds / work),
        }
        self.run.entries += entries;
        self.run.seconds += seconds * entries as f64;
        self.seconds += seconds * entries as f64;
    }

    /// Ages the measurements, and gives another chance to what lost only while the machine was busy.
    pub(super) fn begin_run(&mut self, decay: f64) {
        self.seconds *= decay;
        self.advised.take_if(|_| self.ask_again);
        let Some((_, best)) = self.best() else { return };
        for timing in self.variants.iter_mut().map(|variant| &mut variant.timing) {
            timing.record = timing.record.map(|record| record / decay);
            if timing.rate > Some(best) && timing.record.is_some_and(|record| record < 0.9 * best) {
                *timing = Timing::default();
            }
        }
    }

    pub(super) fn end_run(&mut self) {
        self.entries_last_run = self.run.entries;
        self.optimized_runs += u32::from(self.variants.iter().any(|variant| variant.timing.sampled_this_run));
    }
}
