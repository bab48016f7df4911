//! The way of one entry: size class, guard, code and clock.
#![allow(unsafe_code)]

use std::cell::LazyCell;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicPtr, AtomicU32, AtomicUsize};

use nestwise_ir::RowByRow;

use super::at_once;
use super::audit::{self, Copy, Forked};
use super::controller::Moment;
use super::history::{Audit, Pick};
use super::site::{Code, Site, State};
use crate::helper::process::exit_now;
use crate::pool::thread_state::float_may_trap;
use crate::verify::Check;
use crate::{Hooks, aside, contain, pool};

/// Between two measured entries of a settled nest lie about this many seconds of unmeasured ones.
const SAMPLING_SECONDS: f64 = 500e-6;
const MOST_UNMEASURED: f64 = 4096.0;
/// A copy may take this many times the variant's time, but beyond a second little more than the variant.
const AUDIT_CAP: f64 = 3.0;
/// The exit status when `--verify` finds a difference.
const DIFFERENCE_FOUND: i32 = 71;

/// What the entries of one size class run when they are not measured.
#[derive(Default)]
pub(super) struct Lane {
    code: AtomicPtr<Code>,
    threads: AtomicUsize,
    /// How many more go unmeasured, and how many did before the measured one.
    countdown: AtomicU32,
    period: AtomicU32,
}

/// A measured entry.
#[derive(Clone, Copy)]
struct Sample {
    class: u8,
    work: f64,
    pick: Pick,
    began: f64,
}

/// How the guard lets an entry run.
enum Admission<'c> {
    Whole,
    RowByRow(&'c RowByRow),
}

/// What `enter` leaves for `leave` in its words: nothing, a check, or an entry's start, work and class.
const UNTIMED: u64 = u64::MAX;
const CHECKING: u64 = u64::MAX - 1;

impl Hooks for Site {
    unsafe fn enter(&self, frame: &[u64], state: &mut [u64; 3]) -> bool {
        state[0] = UNTIMED;
        self.entries.fetch_add(1, Relaxed);
        // Only the original raises each exception at its own place.
        if float_may_trap() {
            return false;
        }
        // SAFETY: the caller's promise about the frame.
        self.shielded(|| unsafe { self.dispatch(frame, state) }).unwrap_or(false)
    }

    fn leave(&self, state: &mut [u64; 3]) {
        audit::original_has_run();
        match state[0] {
            UNTIMED => {}
            // SAFETY: `dispatch` boxed it for this call.
            CHECKING => _ = self.shielded(|| self.conclude(*unsafe { Box::from_raw(state[1] as *mut _) })),
            _ => {
                let (began, work) = (f64::from_bits(state[0]), f64::from_bits(state[1]));
                let sample = Sample { class: state[2] as u8, work, pick: Pick::Original, began };
                self.shielded(|| self.observe(sample, |_| ()));
            }
        }
    }
}

impl Site {
    /// A panic poisons the site's lock, so that from then on it runs only what is installed.
    fn shielded<T>(&self, work: impl FnOnce() -> T) -> Option<T> {
        let result = contain(work);
        result.inspect_err(|bug| self.session.internal_failure(&self.place(), bug)).ok()
    }

    /// # Safety
    /// As for [`Hooks::enter`].
    unsafe fn dispatch(&self, frame: &[u64], words: &mut [u64; 3]) -> bool {
        let (nest, session) = (&self.source.nest, self.session);
        let work = LazyCell::new(|| nest.work(frame).max(1.0));
        let class = self.classes.of_next_entry(frame, || *work);
        let lane = &self.lanes[usize::from(class)];
        // SAFETY: installed code is never freed.
        let installed = || unsafe { lane.code.load(Acquire).as_ref() };
        let fits = |code: &&Code| code.build.pins.hold_in(frame);
        let left = lane.countdown.load(Relaxed).checked_sub(1);
        let pick = match left.filter(|_| installed().as_ref().is_none_or(fits)) {
            Some(left) => {
                lane.countdown.store(left, Relaxed);
                None
            }
            None => aside(|| self.decide(class, *work, frame)).flatten(),
        };
        let sample = pick.map(|pick| Sample { class, work: *work, pick, began: session.seconds() });
        let code = installed().filter(fits);
        let admission = match code {
            // SAFETY: the caller's promise.
            Some(code) => unsafe { self.admission(code, frame, sample) },
            None => None,
        };
        let (Some(code), Some(admission)) = (code, admission) else {
            if pick.is_some() {
                *words = [session.seconds().to_bits(), work.to_bits(), class.into()];
            }
            return false;
        };
        let threads = lane.threads.load(Relaxed);
        if session.policy.verify {
            // SAFETY: the guard has passed.
            let check = unsafe {
                Check::begin(nest, &code.guard, frame, || pool::run(code.loaded.entry(), frame, threads))
            };
            *words =
                check.map_or(*words, |check| [CHECKING, Box::into_raw(Box::new((check, code))) as u64, 0]);
            return false;
        }
        // SAFETY: the guard has passed on each frame.
        let run = |frame: &[u64], threads| unsafe { pool::run(code.loaded.entry(), frame, threads) };
        let has_run = match admission {
            Admission::Whole => run(frame, threads),
            Admission::RowByRow(rows) => rows.all(frame, |row| run(row, 1)),
        };
        if !has_run {
            return false;
        }
        let Some(sample @ Sample { pick: Pick::Variant(_), .. }) = sample else { return true };
        let mut is_copy = false;
        self.observe(sample, |state| {
            // SAFETY: the guard has passed.
            is_copy = unsafe { self.audit(state, class, code, frame) };
        });
        !is_copy
    }

    /// Consults the controller and fills the lane. `None` if another entry is doing so.
    fn decide(&self, class: u8, work: f64, frame: &[u64]) -> Option<Pick> {
        let state = &mut *at_once(&self.state)?;
        self.open_track(state, class);
        self.controller.meet(state.track(class), &self.source.nest, frame, work);
        self.review(state, class, Moment::Entry);
        let (pick, code) = self.pick(state, class);
        let (track, lane) = (state.track(class), &self.lanes[usize::from(class)]);
        let threaded = matches!(pick, Pick::Variant(at) if track.variants[at].threaded);
        let code = code.filter(|_| track.tries_guard() || self.controller.fixed);
        if code.is_none() && pick != Pick::Original {
            track.note_guard(false);
            self.guard_failures.fetch_add(1 + u64::from(lane.period.load(Relaxed)), Relaxed);
        }
        lane.threads.store(if threaded { self.session.policy.threads } else { 1 }, Relaxed);
        lane.code
            .store(code.map_or(std::ptr::null_mut(), |code| std::ptr::from_ref(code).cast_mut()), Release);
        if pick == Pick::Original {
            state.log.last = None;
        }
        Some(pick)
    }

    /// # Safety
    /// As for [`Hooks::enter`].
    unsafe fn admission<'c>(
        &self,
        code: &'c Code,
        frame: &[u64],
        measured: Option<Sample>,
    ) -> Option<Admission<'c>> {
        let (nest, guard) = (&self.source.nest, &code.guard);
        // SAFETY: the caller's promise, which holds for each row too.
        let passes = |frame: &[u64]| unsafe { guard.passes(nest, frame) };
        let is_whole =
            if guard.allocates(nest) { aside(|| passes(frame)) == Some(true) } else { passes(frame) };
        // The guards of the rows need more stack than a small thread has.
        let admission = match &guard.row_by_row {
            _ if is_whole => Some(Admission::Whole),
            Some(rows) if !self.session.policy.verify && aside(|| rows.all(frame, passes)) == Some(true) => {
                Some(Admission::RowByRow(rows))
            }
            _ => None,
        };
        let passes = admission.is_some();
        if !passes {
            self.guard_failures.fetch_add(1, Relaxed);
        }
        if let Some(Sample { class, work, pick, began }) = measured {
            let seconds = self.session.seconds() - began;
            aside(|| {
                let mut state = at_once(&self.state)?;
                let track = state.track(class);
                track.note_guard(passes);
                if passes {
                    track.guard.add(seconds / work);
                    state.log.last = Some((class, pick));
                }
                Some(())
            });
        }
        admission
    }

    /// Takes in a measurement, and then does `more` under the same lock.
    fn observe(&self, Sample { class, work, pick, began }: Sample, more: impl FnOnce(&mut State)) {
        let (now, lane) = (self.session.seconds(), &self.lanes[usize::from(class)]);
        let seconds = now - began;
        let note = || {
            let state = &mut *at_once(&self.state)?;
            let track = state.history.tracks.get_mut(&class)?;
            if let Pick::Variant(at) = pick {
                track.variants.get(at)?;
            }
            let is_trial = track.is_trial(pick);
            if is_trial && let Some(((_, best), mut trials)) = track.best().zip(at_once(&self.session.trials))
            {
                trials.spent_seconds += (seconds - best * work).max(0.0);
            }
            let entries = 1 + u64::from(lane.period.load(Relaxed));
            track.add_sample(pick, seconds, work, entries);
            let is_settled = track.pick() == pick && track.contender().is_none() && track.run.entries > 4;
            let may_skip = is_settled || self.controller.fixed || track.guard_keeps_failing();
            let period = if may_skip { (SAMPLING_SECONDS / seconds).min(MOST_UNMEASURED) as u32 } else { 0 };
            lane.period.store(period, Relaxed);
            lane.countdown.store(period, Relaxed);
            state.log.ran(&self.source.nest, track, (class, pick), began..now, entries);
            more(state);
            Some(audit::is_copy())
        };
        aside(|| {
            if note() == Some(false) {
                self.session.checkpoint(now);
            }
        });
    }

    /// Starts a copy of the process to time the original, if that is due. `true` in the copy.
    ///
    /// # Safety
    /// The guard of `code` passed on `frame`.
    unsafe fn audit(&self, state: &mut State, class: u8, code: &Code, frame: &[u64]) -> bool {
        let (nest, session, track) = (&self.source.nest, self.session, state.track(class));
        if !self.controller.wants_copy(track) {
            return false;
        }
        track.audit = Audit::NoCopy;
        if nest.abnormal_exit || !session.can_copy.load(Relaxed) || !session.is_own_process() {
            return false;
        }
        let (work, seconds) = (track.work, self.controller.entry_seconds(track));
        let cap = (AUDIT_CAP * seconds).min(1.2 * seconds + 1.0);
        // SAFETY: the caller's promise; a nest without abnormal exits always reaches `leave`.
        match unsafe { code.guard.regions(nest, frame).and_then(|regions| Copy::start(&regions, cap)) } {
            Some(Forked::Program(copy)) => state.copies.push((copy, class, work, cap)),
            Some(Forked::Copy) => return true,
            None => {}
        }
        false
    }

    fn conclude(&self, (check, code): (Check, &Code)) {
        if let Some(difference) = aside(|| check.difference(&self.source.nest)).flatten() {
            let (place, number, recipe) = (self.place(), self.number, &code.build.recipe);
            eprintln!("nestwise: {place}: nest {number} differs under the recipe `{recipe}`: {difference}");
            exit_now(DIFFERENCE_FOUND);
        }
        if let Some(mut state) = at_once(&self.state) {
            state.log.verified += 1;
        }
    }
}
