//! What to compile and when: the cost-benefit model of Jikes RVM, as Zhao describes it.
//!
//! A nest is expected to run for a time `T` yet, judged from its time so far. At level `j`, with compile
//! cost `C(j)` and speed-up `S(j)` from the profile, that becomes `C(j) + T S(i) / S(j)`. The level that
//! minimizes this is compiled if it beats `T`. Two things are particular to loops. The length of an
//! entry is known from its trip counts before it begins, so a long one waits for its code. And compile
//! time is weighed by who pays: a waiting program all of it, a running one part, one that has ended
//! nearly nothing.

use nestwise_compiler::Backend;
use nestwise_ir::Nest;
use nestwise_optimizer::HostCompiler;
use nestwise_transforms::Recipe;

use super::history::{Audit, Build, Pending, Pick, Purpose, Track, Variant};
use super::pins::Pins;
use crate::helper::{Order, RecipeSource};
use crate::profile::{Level, Profile, Settings};
use crate::{Generator, pool};

/// A nest that has had less of the program's time than this is never analysed.
pub(super) const LEAST_HOT_SECONDS: f64 = 1e-3;
/// What fresh advice is taken to gain over a variant that was chosen for another size, or on older knowledge.
const GAIN_OF_FRESH_ADVICE: f64 = 1.3;
/// What specializing is taken to gain, until it has been measured.
const GAIN_OF_PINS: f64 = 1.1;
/// Below each of these speed-ups, one more runner-up is tried at once.
const DISAPPOINTING: [f64; 2] = [3.0, 1.0];
/// Within this range of an entry's seconds, only measuring tells whether threads pay.
const THREADS_IN_DOUBT: std::ops::Range<f64> = 2e-6..500e-6;
/// The original is not timed when a variant is this many times faster than the original is assumed to be.
pub(super) const BEYOND_DOUBT: f64 = 4.0;
const BEYOND_DOUBT_IF_LIVE: f64 = 2.0;
/// The original of so short an entry is timed on the program's own entries.
const CHEAP_ENTRY: f64 = 100e-6;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Moment {
    Start,
    Entry,
    Exit,
}

/// Decides for one nest, and does nothing itself.
pub(super) struct Controller {
    pub settings: Settings,
    /// Weakest first.
    pub levels: Vec<Level>,
    pub size: f64,
    pub analysis_seconds: f64,
    pub host: HostCompiler,
    pub processors: usize,
    pub revision: u64,
    /// Every nest is compiled at its first entry, and stays on that code.
    pub fixed: bool,
    pub recipe: Option<Recipe>,
    pub learning: bool,
}

impl Controller {
    /// One that learns, and takes its recipes from the knowledge base.
    pub(super) fn new(nest: &Nest, host: HostCompiler, profile: &Profile, levels: Vec<Level>) -> Controller {
        let size = Profile::size(nest);
        Controller {
            settings: profile.settings,
            levels,
            size,
            analysis_seconds: size / profile.analysis_rate,
            host,
            processors: pool::processors(),
            revision: 0,
            fixed: false,
            recipe: None,
            learning: true,
        }
    }

    /// Takes note of an entry.
    pub(super) fn meet(&self, track: &mut Track, nest: &Nest, frame: &[u64], work: f64) {
        if track.assumed_rate == 0.0 {
            track.assumed_rate = self.settings.assumed_seconds(nest, self.host, frame) / work;
        }
        track.meet(nest, frame, work);
    }

    pub(super) fn pick(&self, track: &Track) -> Pick {
        match track.variants.len().checked_sub(1) {
            Some(latest) if self.fixed => Pick::Variant(latest),
            _ => track.pick(),
        }
    }

    /// The order that repays its cost now, if any.
    pub(super) fn next_order(&self, track: &Track, moment: Moment) -> Option<Pending> {
        if self.fixed {
            let level = self.cheapest(track, self.entry_seconds(track))?;
            return (moment == Moment::Entry && self.needs_advice(track)).then(|| self.advice(track, level));
        }
        if moment != Moment::Entry && track.seconds < LEAST_HOT_SECONDS {
            None
        } else if self.needs_advice(track) {
            self.first_order(track, moment)
        } else if moment == Moment::Start || (moment == Moment::Entry && track.contender().is_some()) {
            None
        } else {
            self.correction(track, moment).or_else(|| self.upgrade(track, moment))
        }
    }

    /// For how many seconds the program does better to wait for `pending` than to run on without it.
    pub(super) fn patience(&self, track: &Track, pending: &Pending, moment: Moment) -> f64 {
        let level = self.level_of(pending.order.generator);
        match (moment, &pending.purpose) {
            (Moment::Start, Purpose::Advice | Purpose::Correction) => f64::INFINITY,
            (Moment::Entry, Purpose::Advice) if self.fixed => f64::INFINITY,
            (Moment::Entry, Purpose::Advice) if self.entry_repays(track, level) => {
                self.entry_saving(track, level)
            }
            _ => 0.0,
        }
    }

    pub(super) fn compile_seconds(&self, level: Level) -> f64 {
        self.size / level.compile_rate
    }

    /// What a second of it costs the running program. Even a spare processor may share its core with the program's.
    pub(super) fn cost_of_compiling(&self, track: &Track) -> f64 {
        let is_threaded = track.leader().is_some_and(|(at, _)| track.variants[at].threaded);
        if is_threaded || self.processors == 1 { 1.0 } else { self.settings.background_cost }
    }

    pub(super) fn level_of(&self, generator: Generator) -> Level {
        let exact = self.levels.iter().find(|level| level.generator == generator);
        let akin = self.levels.iter().find(|level| level.generator.backend() == generator.backend());
        *exact.or(akin).unwrap_or(&self.levels[0])
    }

    /// The level that compiles fastest among those near the best, on which recipes are compared.
    pub(super) fn trial_level(&self) -> Level {
        let top = self.levels[self.levels.len() - 1];
        let near = self.levels.iter().filter(|level| level.speed_up >= 0.8 * top.speed_up);
        *near.max_by(|a, b| a.compile_rate.total_cmp(&b.compile_rate)).unwrap_or(&top)
    }

    pub(super) fn runner_up(&self, track: &Track, purpose: Purpose) -> Pending {
        let source = track.asking_advice(true);
        let order = Order { source, generator: self.trial_level().generator, tried: track.recipes() };
        let pins = track.leader().map(|(at, _)| track.variants[at].build.pins.clone()).unwrap_or_default();
        Pending { order, pins, purpose }
    }

    pub(super) fn starts_threaded(&self, track: &Track, build: &Build) -> bool {
        let leader = track.leader().map(|(at, _)| &track.variants[at]);
        if let Some(same) = leader.filter(|leader| leader.build.recipe == build.recipe) {
            return same.threaded;
        }
        let seconds = self.entry_seconds(track) / self.gain(track, self.level_of(build.generator));
        self.fixed || seconds >= self.settings.least_threaded_seconds
    }

    /// The leader with its threads switched the other way, where that might win and has not been tried.
    pub(super) fn other_threading(&self, track: &Track) -> Option<Variant> {
        let (at, rate) = track.leader()?;
        let leader = &track.variants[at];
        let is_twin =
            |other: &Variant| other.build.recipe == leader.build.recipe && other.threaded != leader.threaded;
        let seconds = rate * track.work;
        let in_doubt =
            if leader.threaded { seconds < THREADS_IN_DOUBT.end } else { seconds > THREADS_IN_DOUBT.start };
        (in_doubt && !self.fixed && leader.is_parallel() && !track.variants.iter().any(is_twin))
            .then(|| Variant::new(leader.build.clone(), !leader.threaded))
    }

    /// Whether the original should now be timed on a copy of the process. That comes after the last
    /// entry of a later run, so that the program pays for no copied pages.
    pub(super) fn wants_copy(&self, track: &Track) -> bool {
        track.audit == Audit::NotYet
            && track.optimized_runs > 0
            && track.run.entries >= track.entries_last_run
            && self.is_in_doubt(track, BEYOND_DOUBT)
    }

    /// Whether the original should be timed on the program's own entries.
    pub(super) fn wants_live_audit(&self, track: &Track) -> bool {
        match track.audit {
            Audit::NotYet | Audit::NoCopy if self.entry_seconds(track) < CHEAP_ENTRY => {
                self.is_in_doubt(track, BEYOND_DOUBT)
            }
            Audit::NotYet if track.optimized_runs < 3 && track.run.entries < 1000 => false,
            Audit::NotYet | Audit::NoCopy => self.is_in_doubt(track, BEYOND_DOUBT_IF_LIVE),
            _ => false,
        }
    }

    fn is_in_doubt(&self, track: &Track, factor: f64) -> bool {
        let is_near = track.leader().is_some_and(|(_, rate)| rate * factor > track.assumed_rate);
        is_near && self.learning && !self.fixed && track.original.rate().is_none()
    }

    fn needs_advice(&self, track: &Track) -> bool {
        track.advised != Some(self.revision)
    }

    pub(super) fn advice(&self, track: &Track, level: Level) -> Pending {
        let source = match &self.recipe {
            Some(recipe) => RecipeSource::Given(recipe.clone()),
            None => track.asking_advice(self.fixed),
        };
        Pending {
            order: Order { source, generator: level.generator, tried: Vec::new() },
            pins: Pins::default(),
            purpose: Purpose::Advice,
        }
    }

    fn first_order(&self, track: &Track, moment: Moment) -> Option<Pending> {
        let (future, weight) = self.outlook(track, moment);
        let this_entry = if moment == Moment::Entry { self.entry_seconds(track) } else { 0.0 };
        let level = self.cheapest(track, future + this_entry)?;
        let cost = weight * (self.analysis_seconds + self.compile_seconds(level));
        let repays = cost + future / self.gain(track, level) < future && track.seconds >= LEAST_HOT_SECONDS;
        let waits = moment == Moment::Entry && self.entry_repays(track, level);
        (repays || waits).then(|| self.advice(track, level))
    }

    fn correction(&self, track: &Track, moment: Moment) -> Option<Pending> {
        let is_due = track.speed_up()? < *DISAPPOINTING.get(track.runners_up as usize)?;
        let (future, weight) = self.outlook(track, moment);
        // The next run may wait for it, so it is not free even after the exit.
        let is_worth =
            future > weight.max(self.settings.background_cost) * self.compile_seconds(self.trial_level());
        (is_due && is_worth && self.learning).then(|| self.runner_up(track, Purpose::Correction))
    }

    /// The leader's recipe at another level, or specialized, or both.
    fn upgrade(&self, track: &Track, moment: Moment) -> Option<Pending> {
        let leader = &track.variants[track.leader()?.0].build;
        if track.best()?.0 == Pick::Original && leader.generator.backend() != Backend::Cranelift {
            return None;
        }
        let (future, weight) = self.outlook(track, moment);
        // Pins that have lost once are not tried at every level.
        let is_untried = |pins: &&Pins| track.variants.iter().all(|variant| variant.build.pins != **pins);
        let steady = track.steady.as_ref().filter(|pins| !pins.is_empty()).filter(is_untried);
        let choices = steady.map(|pins| (pins, GAIN_OF_PINS)).into_iter().chain([(&leader.pins, 1.0)]);
        let offers = choices.flat_map(|(pins, gain)| {
            self.levels.iter().filter_map(move |&level| {
                let total = weight * self.compile_seconds(level) + future / (gain * self.gain(track, level));
                (total < future).then_some((total, level.generator, pins))
            })
        });
        let new = offers.filter_map(|(total, generator, pins)| {
            let build = Build { recipe: leader.recipe.clone(), generator, pins: pins.clone() };
            let order =
                Order { source: RecipeSource::Given(build.recipe.clone()), generator, tried: Vec::new() };
            let pending = Pending { order, pins: pins.clone(), purpose: Purpose::Upgrade };
            (!track.has(&build) && !track.upgrades.contains(&pending)).then_some((total, pending))
        });
        new.min_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, pending)| pending)
    }

    /// The time that the nest is expected to run yet, and what a second of compiling costs.
    fn outlook(&self, track: &Track, moment: Moment) -> (f64, f64) {
        let Settings { future, idle_cost, .. } = self.settings;
        match moment {
            Moment::Entry => (future * track.run.seconds, self.cost_of_compiling(track)),
            Moment::Start | Moment::Exit => (future * track.seconds, idle_cost),
        }
    }

    /// The level with the least sum of compile cost and future time.
    fn cheapest(&self, track: &Track, future: f64) -> Option<Level> {
        let total = |level: &Level| self.compile_seconds(*level) + future / self.gain(track, *level);
        self.levels.iter().copied().min_by(|a, b| total(a).total_cmp(&total(b)))
    }

    /// How many times faster than now the nest is expected to be at `level`.
    fn gain(&self, track: &Track, level: Level) -> f64 {
        let current = track.leader().map(|(at, _)| &track.variants[at]).or(track.variants.last());
        let Some(current) = current else { return level.speed_up };
        let advice = if self.needs_advice(track) { GAIN_OF_FRESH_ADVICE } else { 1.0 };
        advice * level.speed_up / self.level_of(current.build.generator).speed_up
    }

    fn entry_repays(&self, track: &Track, level: Level) -> bool {
        self.analysis_seconds + self.compile_seconds(level) < self.entry_saving(track, level)
    }

    fn entry_saving(&self, track: &Track, level: Level) -> f64 {
        self.entry_seconds(track) * (1.0 - 1.0 / self.gain(track, level))
    }

    /// What an entry is expected to take on the code that there is.
    pub(super) fn entry_seconds(&self, track: &Track) -> f64 {
        let speed_up =
            track.variants.last().map_or(1.0, |variant| self.level_of(variant.build.generator).speed_up);
        track.work * track.best().map_or(track.assumed_rate / speed_up, |(_, rate)| rate)
    }
}
