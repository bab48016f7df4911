//! One nest of the running program: carrying out what the controller decides for it.

use std::collections::HashMap;
use std::sync::Mutex;
use std::sync::atomic::{AtomicI64, AtomicU64, Ordering};

use nestwise_compiler::Loaded;
use nestwise_ir::{Guard, Nest};
use nestwise_kb::Strategy;

use super::audit::{Copy, Finding};
use super::classes::{Classes, has_no_more_work};
use super::controller::{Controller, LEAST_HOT_SECONDS, Moment};
use super::entry::Lane;
use super::history::{Audit, Build, NestHistory, Pending, Pick, Purpose, Timing, Track, Variant};
use super::pins::Pins;
use super::report::{Activity, Log, NestReport};
use super::trials::{Occasion, Owner};
use super::{Session, Source, at_once, patiently};
use crate::contain;
use crate::helper::{Answer, Compiled, Measured, Order, Outcome};

/// A new size class starts on the variant of one that is at most this far away.
const NEAR_CLASSES: u8 = 2;
/// When the original wins on entries shorter than this, they stop reaching us, which costs time too.
const NOTICEABLE_ENTRY: f64 = 20e-6;

pub struct Site {
    pub(super) session: &'static Session,
    pub(super) number: usize,
    pub(super) key: (u128, usize),
    pub(super) source: Source,
    pub(super) controller: Controller,
    pub(super) entries: AtomicU64,
    pub(super) guard_failures: AtomicU64,
    pub(super) classes: Classes,
    pub(super) lanes: Vec<Lane>,
    pub(super) state: Mutex<State>,
    least_work: &'static AtomicI64,
}

pub(super) struct State {
    pub history: NestHistory,
    pub log: Log,
    /// Copies of the process that are timing the original, with the size class, its work and the cap.
    pub copies: Vec<(Copy, u8, f64, f64)>,
    code: HashMap<Build, &'static Code>,
}

/// Never unloaded, since another thread may be running it.
pub(super) struct Code {
    pub build: Build,
    pub guard: Guard,
    pub loaded: Loaded,
}

impl Site {
    pub(super) fn new(
        session: &'static Session,
        number: usize,
        key: (u128, usize),
        source: Source,
        least_work: &'static AtomicI64,
        history: NestHistory,
    ) -> Site {
        let classes = Classes::of(&source.nest);
        Site {
            session,
            number,
            key,
            controller: session.controller(&source.nest),
            source,
            entries: AtomicU64::new(0),
            guard_failures: AtomicU64::new(0),
            lanes: std::iter::repeat_with(Lane::default).take(classes.count()).collect(),
            classes,
            state: Mutex::new(State {
                history,
                log: Log::default(),
                copies: Vec::new(),
                code: HashMap::new(),
            }),
            least_work,
        }
    }

    /// Before `main`: takes in what was compiled since the last run, and loads what will run.
    pub(super) fn start(&self) {
        let policy = &self.session.policy;
        if !policy.nests.contains(&self.number) {
            return self.least_work.store(i64::MAX, Ordering::Relaxed);
        }
        let least_work = if policy.eager { 0 } else { self.controller.settings.least_work };
        self.least_work.store(least_work, Ordering::Relaxed);
        self.with_state(|state| {
            for class in state.classes() {
                state.track(class).begin_run(self.controller.settings.decay);
                self.review(state, class, Moment::Start);
                self.pick(state, class);
                if let Some((leader, _)) = state.track(class).leader() {
                    self.code_of(state, class, leader);
                }
            }
        });
    }

    pub(super) fn expects_threads(&self) -> bool {
        let is_threaded = |track: &Track| match self.controller.pick(track) {
            Pick::Variant(at) => track.entries_last_run > 0 && track.variants[at].threaded,
            Pick::Original => false,
        };
        self.with_state(|state| state.history.tracks.values().any(is_threaded)).unwrap_or(false)
    }

    /// Starts the track of a size class that is new, on the variant of a similar size if there is one.
    pub(super) fn open_track(&self, state: &mut State, class: u8) {
        let tracks = &mut state.history.tracks;
        if tracks.contains_key(&class) {
            return;
        }
        let reach = if self.controller.fixed { u8::MAX } else { NEAR_CLASSES };
        let near =
            tracks.iter().filter(|(other, track)| other.abs_diff(class) <= reach && track.advised.is_some());
        let mut track = Track::default();
        if let Some((_, near)) = near.min_by_key(|(other, _)| other.abs_diff(class)) {
            let inherited = if self.controller.fixed {
                Some(self.controller.pick(near))
            } else {
                near.best().map(|best| best.0)
            };
            if let Some(Pick::Variant(at)) = inherited {
                track
                    .variants
                    .push(Variant::new(near.variants[at].build.clone(), near.variants[at].threaded));
            }
            (track.advised, track.ask_again) =
                (near.advised.filter(|_| self.controller.fixed), near.ask_again);
        }
        tracks.insert(class, track);
    }

    /// Makes the orders that are due, and installs the answers that have come.
    pub(super) fn review(&self, state: &mut State, class: u8, moment: Moment) {
        let (controller, track) = (&self.controller, state.track(class));
        if self.session.policy.strategy == Strategy::Original || controller.levels.is_empty() {
            return;
        }
        if track.variants.iter().any(|variant| variant.on_trial.is_some())
            && let Some(mut trials) = at_once(&self.session.trials)
        {
            trials.conclude(track, self.owner(class));
        }
        track.pending.take_if(|pending| pending.purpose.is_trial() && !controller.learning);
        if track.pending.is_none() && track.leaves_time_to_gain() {
            track.pending =
                controller.next_order(track, moment).or_else(|| self.next_trial(track, class, moment));
        }
        if let Some(pending) = track.pending.clone().filter(|_| moment != Moment::Exit && !track.run.stalled)
        {
            let patience = controller.patience(track, &pending, moment);
            self.pursue(state, class, pending, moment, patience);
        }
        let track = state.track(class);
        if track.contender().is_none() {
            track
                .variants
                .extend(controller.other_threading(track).filter(|_| self.session.policy.threads > 1));
            if controller.wants_live_audit(track) {
                track.audit = Audit::Live;
            }
            self.raise_least_work(state, class);
        }
    }

    /// What the next entry runs, with its code loaded.
    pub(super) fn pick(&self, state: &mut State, class: u8) -> (Pick, Option<&'static Code>) {
        loop {
            let pick @ Pick::Variant(at) = self.controller.pick(state.track(class)) else {
                return (Pick::Original, None);
            };
            if let Some(code) = self.code_of(state, class, at) {
                return (pick, Some(code));
            }
        }
    }

    /// At exit: takes in the audits, and gives the orders that are worth filling for the next run.
    pub(super) fn finish(&self) -> Vec<(Nest, Order)> {
        let orders = self.with_state(|state| {
            for (copy, class, work, cap) in std::mem::take(&mut state.copies) {
                let track = state.track(class);
                match copy.finding() {
                    Finding::Took(seconds) => {
                        track.original.add(seconds / work);
                        track.audit = Audit::OnCopy;
                    }
                    Finding::OutOfTime => track.audit = Audit::Exceeds(cap / work),
                    Finding::Nothing => {}
                }
            }
            let mut orders = Vec::new();
            for class in state.classes() {
                if let Some(ordered_at) = state.track(class).run.ordered_at {
                    let whole = self.controller.compile_seconds(self.controller.trial_level());
                    self.charge_trial(state.track(class), whole.min(self.session.seconds() - ordered_at));
                }
                if state.track(class).run.entries > 0 {
                    self.review(state, class, Moment::Exit);
                    orders.extend(state.track(class).pending.clone());
                }
                state.track(class).end_run();
            }
            orders
        });
        orders
            .into_iter()
            .flatten()
            .map(|pending| (pending.pins.apply(&self.source.nest), pending.order))
            .collect()
    }

    /// What this run measured in each size class, with the seconds spent there.
    pub(super) fn outcomes(&self) -> Vec<(f64, Measured)> {
        let fresh = |timing: &Timing| timing.rate().filter(|_| timing.sampled_this_run);
        let of = |track: &Track, history: &NestHistory| {
            let variants = track.variants.iter().filter(|variant| track.is_fastest_threading(variant));
            let variants = variants.filter_map(|it| {
                Some((Some((it.build.recipe.clone(), it.build.generator)), fresh(&it.timing)?))
            });
            // The original's time may be from a run in which the nest was not yet analysed.
            let is_first =
                track.optimized_runs == 1 && track.variants.iter().any(|it| it.timing.sampled_this_run);
            let original = if is_first { track.original.rate() } else { fresh(&track.original) };
            let rates: Vec<_> = variants.chain(original.map(|rate| (None, rate))).collect();
            let is_telling = self.controller.fixed || track.run.seconds >= LEAST_HOT_SECONDS / 10.0;
            (is_telling && !rates.is_empty()).then(|| Measured {
                nest: self.source.nest.clone(),
                function: self.source.function.clone(),
                traits: history.traits.clone(),
                parameters: track.parameters.clone(),
                rates,
            })
        };
        let all = self.with_state(|State { history, .. }| {
            history
                .tracks
                .values()
                .filter_map(|track| Some((track.run.seconds, of(track, history)?)))
                .collect()
        });
        all.unwrap_or_default()
    }

    pub(super) fn history(&self, at_exit: bool) -> Option<NestHistory> {
        let state = if at_exit { patiently(&self.state) } else { at_once(&self.state) };
        state.map(|state| state.history.clone())
    }

    pub(super) fn report(&self) -> NestReport {
        NestReport::of(self, patiently(&self.state).as_deref())
    }

    pub(super) fn place(&self) -> String {
        format!("{}:{}", self.source.file, self.source.line)
    }

    pub(super) fn owner(&self, class: u8) -> Owner {
        (!self.session.policy.shared_search).then_some((self.key.0, class))
    }

    fn with_state<T>(&self, work: impl FnOnce(&mut State) -> T) -> Option<T> {
        let done = contain(|| patiently(&self.state).map(|mut state| work(&mut state)));
        done.inspect_err(|bug| self.session.internal_failure(&self.place(), bug)).ok()?
    }

    fn next_trial(&self, track: &mut Track, class: u8, moment: Moment) -> Option<Pending> {
        let (session, controller) = (self.session, &self.controller);
        let algorithm = session.policy.search.filter(|_| controller.learning && !controller.fixed)?;
        let mut trials = at_once(&session.trials)?;
        if moment == Moment::Start || track.contender().is_some() {
            return None;
        }
        let (owner, seed, seconds) = (self.owner(class), session.policy.seed, session.seconds());
        trials.next(track, &Occasion { controller, owner, algorithm, seed, moment, seconds })
    }

    fn pursue(&self, state: &mut State, class: u8, pending: Pending, moment: Moment, patience: f64) {
        let (session, order, wait) = (self.session, &pending.order, patience > 0.0);
        let (hash, began) = (self.hash_with(&pending.pins), session.seconds());
        let key = session.context.order_key(hash, order);
        let background = session.is_own_process().then(|| at_once(&session.background)).flatten();
        let is_under_way = background.as_ref().is_some_and(|helper| helper.has(key));
        let is_new = state.track(class).run.ordered_at.is_none();
        state.track(class).run.ordered_at.get_or_insert(began);
        if is_new && let Some(answer) = session.context.cached_answer(hash, order) {
            return self.install(state, class, pending, answer, true);
        }
        // What an earlier run left for idle time is left for that again, unless it repays itself now.
        if moment == Moment::Start && !wait {
            let track = state.track(class);
            if let Some(Pending { purpose: Purpose::Trial(Some(point)), .. }) = track.pending.take() {
                track.searched.retain(|searched| *searched != point);
            }
            track.run.ordered_at = None;
            return;
        }
        // An order that was waited for in vain is still with the urgent helper.
        let urgent = session.is_own_process().then(|| at_once(&session.urgent)).flatten();
        let helper = urgent.filter(|urgent| urgent.has(key) || wait && !is_under_way).or(background);
        let nest = || pending.pins.apply(&self.source.nest);
        if let Some(answer) = helper.and_then(|mut helper| helper.pursue(key, nest, order, patience)) {
            let now = session.seconds();
            let began = if wait { began } else { now - answer.seconds };
            let activity = if wait { Activity::Wait } else { Activity::Compile };
            state.log.note(activity, began..now, order.generator.to_string());
            state.log.compile_seconds += answer.seconds;
            self.install(state, class, pending, answer, false);
        }
    }

    fn install(&self, state: &mut State, class: u8, pending: Pending, answer: Answer, cached: bool) {
        let (session, Pending { order, pins, purpose }) = (self.session, pending.clone());
        session.warn_of_store(answer.warning);
        state.history.traits = answer.traits.filter(|_| pins.is_empty()).or(state.history.traits.take());
        // A failure is met again in the next run, which may be strict, or luckier.
        let is_final = matches!(answer.outcome, Outcome::Built(_) | Outcome::Kept(_))
            || (matches!(answer.outcome, Outcome::Refused(_)) && self.controller.recipe.is_none());
        let built = match answer.outcome {
            Outcome::Built(compiled) => {
                let build = Build { recipe: compiled.recipe.clone(), generator: order.generator, pins };
                self.load(state, build, compiled, cached)
            }
            Outcome::Kept(why) => Err(why),
            Outcome::Refused(why) => {
                if let Some(recipe) = &self.controller.recipe {
                    tracing::warn!("{}: the recipe `{recipe}` is not applied: {why}", self.place());
                }
                Err(why)
            }
            Outcome::Failed(bug) => {
                session.internal_failure(&self.place(), &bug);
                Err(format!("internal failure: {bug}"))
            }
            Outcome::Unanswered => {
                state.log.reason = Some("it could not be compiled in this run".into());
                return state.track(class).run.stalled = true;
            }
        };
        let track = state.history.tracks.entry(class).or_default();
        self.charge_trial(track, answer.seconds);
        (track.pending, track.run.ordered_at) = (None, None);
        match purpose {
            Purpose::Advice => (track.advised, track.ask_again) = (Some(self.controller.revision), !is_final),
            Purpose::Correction | Purpose::Trial(None) => track.runners_up += 1,
            Purpose::Upgrade | Purpose::Trial(Some(_)) => {}
        }
        let is_trial = purpose.is_trial();
        if let (Purpose::Trial(Some(point)), Err(_)) = (&purpose, &built)
            && let Some(mut trials) = patiently(&session.trials)
        {
            trials.tell(self.owner(class), point, None);
        }
        if purpose == Purpose::Upgrade {
            track.upgrades.push(pending);
        }
        match built {
            Ok(code) => self.add_variant(track, &code.build, is_trial.then_some(purpose)),
            Err(why) if purpose == Purpose::Advice => state.log.reason = Some(why),
            Err(_) => {}
        }
    }

    /// Takes the compiling of a pending trial out of the allowance.
    fn charge_trial(&self, track: &Track, seconds: f64) {
        if track.pending.as_ref().is_some_and(|pending| pending.purpose.is_trial())
            && let Some(mut trials) = patiently(&self.session.trials)
        {
            trials.spent_seconds += self.controller.cost_of_compiling(track) * seconds;
        }
    }

    fn add_variant(&self, track: &mut Track, build: &Build, on_trial: Option<Purpose>) {
        let threaded = self.session.policy.threads > 1 && self.controller.starts_threaded(track, build);
        let mut variant = Variant { on_trial, ..Variant::new(build.clone(), threaded) };
        variant.threaded &= variant.is_parallel();
        if self.controller.fixed {
            track.variants.clear();
        }
        if !track.has(build) {
            track.variants.push(variant);
        }
    }

    /// A variant whose code has left the cache is forgotten, and advice is sought anew.
    fn code_of(&self, state: &mut State, class: u8, at: usize) -> Option<&'static Code> {
        let build = &state.history.tracks[&class].variants[at].build;
        if let Some(code) = state.code.get(build) {
            return Some(code);
        }
        let (build, context) = (build.clone(), &self.session.context);
        let compiled = context.cached_code(self.hash_with(&build.pins), &build.recipe, build.generator);
        let code = compiled.and_then(|compiled| self.load(state, build, compiled, true).ok());
        if code.is_none() {
            let track = state.track(class);
            track.variants.remove(at);
            track.upgrades.clear();
            track.advised = None;
        }
        code
    }

    fn load(
        &self,
        state: &mut State,
        build: Build,
        compiled: Compiled,
        cached: bool,
    ) -> Result<&'static Code, String> {
        if let Some(code) = state.code.get(&build) {
            return Ok(code);
        }
        let name = format!("{} {}", self.source.function, self.place());
        let loaded = compiled.artifact.load(&name).map_err(|error| error.to_string())?;
        let code = Box::leak(Box::new(Code { build: build.clone(), guard: compiled.guard, loaded }));
        state.code.insert(build, code);
        state.log.cached |= cached;
        Ok(code)
    }

    fn hash_with(&self, pins: &Pins) -> u128 {
        if pins.is_empty() { self.key.0 } else { pins.apply(&self.source.nest).hash() }
    }

    fn raise_least_work(&self, state: &State, class: u8) {
        let (controller, tracks) = (&self.controller, &state.history.tracks);
        let track = &tracks[&class];
        let is_settled =
            track.advised == Some(controller.revision) && track.pending.is_none() && !controller.fixed;
        if is_settled
            && controller.entry_seconds(track) < NOTICEABLE_ENTRY
            && controller.next_order(track, Moment::Exit).is_none()
            && tracks
                .iter()
                .all(|(&other, track)| !has_no_more_work(other, class) || track.pick() == Pick::Original)
        {
            self.least_work.fetch_max((1.5 * track.work) as i64, Ordering::Relaxed);
        }
    }
}

impl State {
    pub(super) fn track(&mut self, class: u8) -> &mut Track {
        self.history.tracks.entry(class).or_default()
    }

    fn classes(&self) -> Vec<u8> {
        self.history.tracks.keys().copied().collect()
    }
}
