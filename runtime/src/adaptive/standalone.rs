//! The controller for a caller that compiles in its own process.
//!
//! The caller's untransformed loops are the original. Every compile is waited for, so none is discounted.

use std::collections::{BTreeMap, HashMap};

use nestwise_compiler::{Backend, Isa};
use nestwise_ir::Nest;
use nestwise_optimizer::HostCompiler;
use nestwise_transforms::Recipe;

use super::classes::Classes;
use super::controller::{Controller, Moment};
use super::history::{Build, Pending, Pick, Purpose, Track, Variant};
use super::pins::Pins;
use crate::Generator;
use crate::helper::RecipeSource;
use crate::profile::Profile;

/// Of a size class's time, for compiling and running candidates after the first.
const TRIAL_SHARE: f64 = 0.05;
const MOST_VARIANTS: usize = 24;
/// What compiles the untransformed loops.
const PLAIN_COMPILER: HostCompiler = HostCompiler { vector_bytes: 8, vectorizes: false };

/// Decides among pieces of code of type `C`.
pub struct Standalone<C> {
    controller: Controller,
    threads: usize,
    eager: bool,
    original: C,
    code: HashMap<Build, C>,
    numbering: Classes,
    classes: BTreeMap<u8, Class>,
}

#[derive(Default)]
struct Class {
    track: Track,
    trial_seconds: f64,
    /// No candidate is left.
    is_exhausted: bool,
    /// Those whose times have been handed out.
    reported: Vec<Pick>,
}

/// Something to compile.
pub struct Job {
    pub generator: Generator,
    /// `None` for the best advice that is not among `tried`.
    pub recipe: Option<Recipe>,
    pub tried: Vec<Recipe>,
    pub class: u8,
}

impl Job {
    pub fn is_first_advice(&self) -> bool {
        self.recipe.is_none() && self.tried.is_empty()
    }
}

/// What one call is to run.
#[derive(Clone)]
pub struct Turn<C> {
    pub code: C,
    pub threads: usize,
    pick: Pick,
    class: u8,
    work: f64,
}

/// The seconds for each unit of work of some code, at these parameters.
pub struct Rate<C> {
    pub code: C,
    pub parameters: Vec<u64>,
    pub seconds: f64,
}

impl<C: Clone> Standalone<C> {
    pub fn new(nest: &Nest, original: C, threads: usize, eager: bool) -> Standalone<C> {
        let mut profile = Profile::current();
        profile.settings.background_cost = 1.0;
        let mut levels = profile.levels_for(Isa::detect(), None);
        levels.retain(|level| level.generator.backend() != Backend::C);
        if levels.is_empty() {
            levels = profile.levels_for(Isa::detect(), Some(Backend::Cranelift));
        }
        let controller = Controller::new(nest, PLAIN_COMPILER, &profile, levels);
        Standalone {
            controller,
            threads,
            eager,
            original,
            code: HashMap::new(),
            numbering: Classes::of(nest),
            classes: BTreeMap::new(),
        }
    }

    /// What to compile before this call, if anything. Nothing more is ordered until [`Standalone::install`].
    pub fn order(&mut self, nest: &Nest, frame: &[u64], work: f64) -> Option<Job> {
        let (controller, number) = (&self.controller, self.numbering.of_entry(frame, work));
        let Class { track, trial_seconds, is_exhausted, .. } = self.classes.entry(number).or_default();
        // The caller's checks hold for code of the nest as it is, so nothing is specialized.
        track.steady = Some(Pins::default());
        controller.meet(track, nest, frame, work);
        if track.pending.is_some() || track.contender().is_some() {
            return None;
        }
        if let Some(twin) = controller.other_threading(track).filter(|_| self.threads > 1) {
            track.variants.push(twin);
            return None;
        }
        let trial_cost = controller.analysis_seconds
            + controller.compile_seconds(controller.trial_level())
            + controller.entry_seconds(track);
        let may_try = track.advised.is_some()
            && !*is_exhausted
            && track.variants.len() < MOST_VARIANTS
            && *trial_seconds + trial_cost < TRIAL_SHARE * track.seconds;
        let pending = if self.eager && track.advised.is_none() {
            controller.advice(track, controller.trial_level())
        } else {
            let due = controller.next_order(track, Moment::Entry).filter(|due| !due.purpose.is_trial());
            due.or_else(|| may_try.then(|| controller.runner_up(track, Purpose::Trial(None))))?
        };
        let Pending { order, .. } = track.pending.insert(pending).clone();
        let recipe = if let RecipeSource::Given(recipe) = order.source { Some(recipe) } else { None };
        Some(Job { generator: order.generator, recipe, tried: order.tried, class: number })
    }

    /// `built` is the code with the steps of its recipe that changed something, if the job gave any.
    pub fn install(&mut self, job: &Job, built: Option<(Recipe, C)>, seconds: f64) {
        let class = self.classes.entry(job.class).or_default();
        let track = &mut class.track;
        match track.pending.take() {
            Some(upgrade @ Pending { purpose: Purpose::Upgrade, .. }) => track.upgrades.push(upgrade),
            Some(Pending { purpose: Purpose::Advice, .. }) => track.advised = Some(self.controller.revision),
            _ => class.trial_seconds += seconds,
        }
        let Some((recipe, code)) = built else { return class.is_exhausted |= job.recipe.is_none() };
        let build = Build { recipe, generator: job.generator, pins: Pins::default() };
        let threaded = self.threads > 1 && self.controller.starts_threaded(track, &build);
        let mut variant = Variant::new(build.clone(), threaded);
        variant.threaded &= variant.is_parallel();
        track.variants.push(variant);
        self.code.insert(build, code);
    }

    pub fn turn(&mut self, frame: &[u64], work: f64) -> Turn<C> {
        let class = self.numbering.of_entry(frame, work);
        let track = &self.classes.entry(class).or_default().track;
        match track.pick() {
            Pick::Original => {
                Turn { code: self.original.clone(), threads: 1, pick: Pick::Original, class, work }
            }
            pick @ Pick::Variant(at) => {
                let Variant { build, threaded, .. } = &track.variants[at];
                Turn {
                    code: self.code[build].clone(),
                    threads: if *threaded { self.threads } else { 1 },
                    pick,
                    class,
                    work,
                }
            }
        }
    }

    /// Gives the rates that have become worth recording: those of a class in which the best can now be told.
    pub fn observe(&mut self, Turn { pick, class, work, .. }: &Turn<C>, seconds: f64) -> Vec<Rate<C>> {
        let number = *class;
        let class = self.classes.entry(number).or_default();
        if let Some((_, best)) = class.track.best().filter(|best| best.0 != *pick) {
            class.trial_seconds += (seconds - best * work).max(0.0);
        }
        class.track.add_sample(*pick, seconds, *work, 1);
        if class.track.contender().is_none() { self.rates_of(number) } else { Vec::new() }
    }

    pub fn is_settled(&self, turn: &Turn<C>) -> bool {
        let track = self.classes.get(&turn.class).map(|class| &class.track);
        track.is_some_and(|track| track.contender().is_none() && track.pick() == turn.pick)
    }

    /// The fastest variant of each class.
    pub fn leaders(&self) -> Vec<(u8, C)> {
        let leader = |track: &Track| Some(self.code[&track.variants[track.leader()?.0].build].clone());
        self.classes.iter().filter_map(|(number, class)| Some((*number, leader(&class.track)?))).collect()
    }

    /// Those that [`Standalone::observe`] has not given.
    pub fn remaining_rates(&mut self) -> Vec<Rate<C>> {
        let classes: Vec<u8> = self.classes.keys().copied().collect();
        classes.into_iter().flat_map(|class| self.rates_of(class)).collect()
    }

    fn rates_of(&mut self, class: u8) -> Vec<Rate<C>> {
        let Class { track, reported, .. } = self.classes.entry(class).or_default();
        let mut rates = Vec::new();
        if track.variants.is_empty() || reported.len() > track.variants.len() {
            return rates;
        }
        let variants =
            track.variants.iter().enumerate().filter(|(_, variant)| track.is_fastest_threading(variant));
        let variants =
            variants.map(|(at, variant)| (Pick::Variant(at), &self.code[&variant.build], &variant.timing));
        for (pick, code, timing) in variants.chain([(Pick::Original, &self.original, &track.original)]) {
            if let Some(seconds) = timing.rate().filter(|_| !reported.contains(&pick)) {
                reported.push(pick);
                rates.push(Rate { code: code.clone(), parameters: track.parameters.clone(), seconds });
            }
        }
        rates
    }
}
