//! Which variant of a kernel runs, and when another is compiled.
//!
//! Each size class has its own variants. A class moves to the level with the least compile cost plus
//! future time, tries further candidates with a small share of its time, and runs the fastest.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Instant;

use nestwise_compiler::{Backend, Isa};
use nestwise_features::size_class;
use nestwise_ir::{Guard, Nest};
use nestwise_kb::Instance;
use nestwise_runtime::profile::{Level, Profile};
use nestwise_runtime::{Generator, contain};
use nestwise_transforms::Recipe;

use super::checked::Call;
use super::compile::{Code, Compiler};
use super::{Error, Options, Status};

/// A new variant runs this often before it is judged, unless it is clearly slower.
const TRIAL_CALLS: u32 = 3;
const CLEARLY_SLOWER: f64 = 2.0;
/// Of a class's time, for compiling and running candidates after the first.
const TRIAL_SHARE: f64 = 0.05;
const MOST_VARIANTS: usize = 12;

pub struct Tiers {
    compiler: Compiler,
    profile: Profile,
    /// Weakest first.
    levels: Vec<Level>,
    eager: bool,
    /// Of the untransformed loops, for a unit of work, until they have been timed.
    assumed_seconds: f64,
    plain: Arc<Code>,
    state: Mutex<State>,
}

struct State {
    classes: BTreeMap<u8, Class>,
    latest: Arc<Code>,
}

struct Class {
    /// The first is the untransformed one.
    variants: Vec<Variant>,
    /// Of its first call, for the sizes. Its addresses are stale.
    frame: Vec<u64>,
    level: Option<usize>,
    seconds: f64,
    trial_seconds: f64,
    /// While one thread compiles, and for good once no candidate is left.
    closed: bool,
}

struct Variant {
    code: Arc<Code>,
    calls: u32,
    /// The least so far for a unit of work, since disturbances only add time.
    seconds: f64,
    recorded: bool,
}

enum Order {
    Next { tried: Vec<Recipe> },
    Again(Recipe),
}

impl Tiers {
    pub fn new(nest: Arc<Nest>, name: &str, options: Options) -> Result<(Tiers, Guard), Error> {
        let profile = Profile::current();
        let mut levels = profile.levels_for(Isa::detect(), None);
        levels.retain(|level| level.generator.backend() != Backend::C);
        if levels.is_empty() {
            levels = profile.levels_for(Isa::detect(), Some(Backend::Cranelift));
        }
        let (eager, assumed_seconds) = (options.eager, profile.assumed_seconds(&nest));
        let (compiler, guard, plain) = Compiler::new(nest, name, options)?;
        let plain = Arc::new(plain);
        let state = Mutex::new(State { classes: BTreeMap::new(), latest: plain.clone() });
        Ok((Tiers { compiler, profile, levels, eager, assumed_seconds, plain, state }, guard))
    }

    pub fn status(&self) -> Status {
        self.state().latest.status()
    }

    pub fn run(&self, call: &mut Call) -> Result<(), Error> {
        let work = self.compiler.nest.work(call.frame()).max(1.0);
        self.improve(call.frame(), work);
        let (at, code, expected) = self.with_class(call.frame(), work, |class| {
            let at = class.next_to_run();
            (at, class.variants[at].code.clone(), class.variants[at].seconds * work)
        });
        let is_brief = expected < self.profile.settings.least_threaded_seconds;
        let start = Instant::now();
        if !call.run(&code, if is_brief { 1 } else { self.compiler.threads }) {
            // A recipe may want far more scratch memory than the loops themselves.
            self.state().latest = self.plain.clone();
            return if call.run(&self.plain, 1) { Ok(()) } else { Err(Error::OutOfMemory) };
        }
        let seconds = start.elapsed().as_secs_f64();
        let outcomes = self.with_class(call.frame(), work, |class| {
            class.observe(at, seconds, work);
            let is_judged = at > 0 && !class.is_on_trial(at);
            if is_judged { class.take_outcomes(&self.compiler) } else { Vec::new() }
        });
        self.state().latest = code;
        self.compiler.record(&outcomes);
        Ok(())
    }

    /// Compiles a variant if that pays. Other threads go on with what there is, and a failure costs only speed.
    fn improve(&self, frame: &[u64], work: f64) {
        let Some((level, order)) = self.with_class(frame, work, |class| self.take_order(class, work)) else {
            return;
        };
        let (start, generator): (_, Generator) = (Instant::now(), self.levels[level].generator);
        let compiled = contain(|| match &order {
            Order::Next { tried } => self.compiler.variant(generator, None, frame, tried),
            Order::Again(recipe) => self.compiler.variant(generator, Some(recipe), frame, &[]),
        });
        match compiled.map_err(Error::Internal).flatten() {
            Ok(Some(code)) => self.with_class(frame, work, |class| {
                class.trial_seconds +=
                    if class.level == Some(level) { start.elapsed().as_secs_f64() } else { 0.0 };
                class.variants.push(Variant::new(Arc::new(code)));
                (class.level, class.closed) = (Some(level), class.variants.len() == MOST_VARIANTS);
            }),
            Ok(None) => {}
            Err(error) => tracing::warn!("a kernel is not optimized further: {error}"),
        }
    }

    fn take_order(&self, class: &mut Class, work: f64) -> Option<(usize, Order)> {
        if class.closed || (1..class.variants.len()).any(|at| class.is_on_trial(at)) {
            return None;
        }
        let best = &class.variants[class.fastest()];
        let this_call = work * if best.calls > 0 { best.seconds } else { self.assumed_seconds };
        let future = this_call + self.profile.settings.future * class.seconds;
        let size = Profile::size(&self.compiler.nest);
        let cost = |at: usize| size / self.profile.analysis_rate + size / self.levels[at].compile_rate;
        let speed_now = class.level.map_or(1.0, |at| self.levels[at].speed_up);
        let total = |at: usize| cost(at) + future * speed_now / self.levels[at].speed_up;
        let higher = class.level.map_or(0, |at| at + 1)..self.levels.len();
        let promotion =
            higher.min_by(|&a, &b| total(a).total_cmp(&total(b))).filter(|&at| total(at) < future);
        let next = || Order::Next {
            tried: class.variants.iter().filter_map(|variant| variant.code.recipe.clone()).collect(),
        };
        let order = match (class.level, promotion) {
            (None, _) if self.eager => (self.levels.len() - 1, next()),
            (_, Some(level)) => (level, best.code.recipe.clone().map_or_else(next, Order::Again)),
            (Some(level), None)
                if class.trial_seconds + cost(level) + this_call < TRIAL_SHARE * class.seconds =>
            {
                (level, next())
            }
            _ => return None,
        };
        class.closed = true;
        Some(order)
    }

    fn with_class<T>(&self, frame: &[u64], work: f64, action: impl FnOnce(&mut Class) -> T) -> T {
        let new = || Class {
            variants: vec![Variant::new(self.plain.clone())],
            frame: frame.to_vec(),
            level: None,
            seconds: 0.0,
            trial_seconds: 0.0,
            closed: false,
        };
        action(self.state().classes.entry(size_class(work)).or_insert_with(new))
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Drop for Tiers {
    fn drop(&mut self) {
        let classes = std::mem::take(&mut self.state().classes).into_values();
        let optimized = classes.filter(|class| class.level.is_some());
        let outcomes: Vec<Instance> =
            optimized.flat_map(|mut class| class.take_outcomes(&self.compiler)).collect();
        self.compiler.record(&outcomes);
    }
}

impl Class {
    /// Of variants that have not run, the latest.
    fn fastest(&self) -> usize {
        let seconds = |at: &usize| self.variants[*at].seconds;
        (0..self.variants.len()).rev().min_by(|a, b| seconds(a).total_cmp(&seconds(b))).unwrap_or(0)
    }

    fn is_on_trial(&self, at: usize) -> bool {
        let Variant { calls, seconds, .. } = self.variants[at];
        calls == 0
            || (calls < TRIAL_CALLS && seconds < CLEARLY_SLOWER * self.variants[self.fastest()].seconds)
    }

    fn next_to_run(&self) -> usize {
        (1..self.variants.len()).find(|&at| self.is_on_trial(at)).unwrap_or_else(|| self.fastest())
    }

    fn observe(&mut self, at: usize, seconds: f64, work: f64) {
        let best = self.fastest();
        if at != best {
            self.trial_seconds += (seconds - self.variants[best].seconds * work).max(0.0);
        }
        self.seconds += seconds;
        let variant = &mut self.variants[at];
        (variant.calls, variant.seconds) =
            (variant.calls.saturating_add(1), variant.seconds.min(seconds / work));
    }

    fn take_outcomes(&mut self, compiler: &Compiler) -> Vec<Instance> {
        let fresh = self.variants.iter_mut().filter(|variant| variant.calls > 0 && !variant.recorded);
        let outcome = |variant: &mut Variant| {
            variant.recorded = true;
            compiler.outcome(&variant.code, &self.frame, variant.seconds)
        };
        fresh.map(outcome).collect()
    }
}

impl Variant {
    fn new(code: Arc<Code>) -> Variant {
        Variant { code, calls: 0, seconds: f64::INFINITY, recorded: false }
    }
}
