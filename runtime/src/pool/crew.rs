//! The worker threads, and their fork and join.
//!
//! The caller writes a job and opens the *gate*, one word holding a round number, an open bit and a
//! count of the workers inside. Workers enter only while it is open, and everyone claims indices from
//! one counter. When none is left the caller closes the gate and waits for those inside. So a worker
//! that is asleep or descheduled delays nobody, and a job is never written while it is being read.
//! One that loses its core inside a task does. It is lent the caller's, and [`Patience`] rests the crew when
//! stalls still cost too much.

use std::cell::{Cell, UnsafeCell};
use std::sync::Once;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicI32, AtomicI64, AtomicPtr, AtomicU64};
use std::thread;
use std::time::{Duration, Instant};

use nestwise_compiler::host::{Code, Host};

use super::patience::Patience;
use super::signals::HeldSignals;
use super::thread_state::{self, FloatState, KeptErrno};
use super::workers::{Seat, Workers};
use crate::aside;

const INSIDE: u64 = (1 << 16) - 1;
const OPEN: u64 = 1 << 16;
const ROUND: u64 = 1 << 17;

/// Long enough to bridge the serial code between sweeps, since a wake-up costs about 50 µs.
const SPIN_BEFORE_PARKING: Duration = Duration::from_micros(500);
const SPINS_BEFORE_YIELDING: u32 = 1000;
/// After two of the program's threads met here, the cores count as taken for this long.
const CROWDED_FOR: Duration = Duration::from_millis(200);
const MOST_SHARES: usize = 64;
/// How often the caller looks for a signal that it holds back.
const SIGNAL_POLLING: Duration = Duration::from_millis(1);
const ERRNO_BITS: u32 = 16;

static CREW: AtomicPtr<Crew> = AtomicPtr::new(std::ptr::null_mut());
static RETIRING: AtomicBool = AtomicBool::new(false);

/// Keeps a word that all threads write on a cache line of its own.
#[derive(Default)]
#[repr(align(128))]
struct Line<T>(T);

struct Crew {
    gate: Line<AtomicU64>,
    /// The next index of each share.
    next_indices: [Line<AtomicI64>; MOST_SHARES],
    job: Line<UnsafeCell<Option<Job>>>,
    /// The greatest index whose task set `errno`, above the value that it set.
    last_errno: AtomicU64,
    float_exceptions: AtomicI32,
    /// No further task is to be started for now.
    stopped: Line<AtomicBool>,
    leased: Line<AtomicBool>,
    born: Instant,
    crowded_until_micros: AtomicU64,
    patience: Cell<Patience>,
    workers: Workers,
    /// The thread that has the lease and is in a loop, or 0.
    caller: Line<AtomicU64>,
}

// SAFETY: the cells and the workers belong to the holder of the lease, and the gate orders all access to `job`.
unsafe impl Sync for Crew {}

#[derive(Clone, Copy)]
struct Job {
    host: *const Host,
    task: Code,
    env: *const u64,
    count: i64,
    shares: usize,
    threads: usize,
    float_state: FloatState,
}

impl Job {
    fn first_index(&self, share: usize) -> i64 {
        self.count * share as i64 / self.shares as i64
    }

    /// Gives the index above the `errno` that its task set, or 0.
    ///
    /// # Safety
    /// As for [`Loop::new`].
    unsafe fn run(&self, index: i64, worker: usize) -> u64 {
        thread_state::set_errno(0);
        // SAFETY: see above.
        unsafe { (self.task)(self.host, self.env, index, worker as i64) };
        match thread_state::errno() {
            0 => 0,
            errno => (index as u64) << ERRNO_BITS | errno as u64,
        }
    }
}

/// The sole use of the crew for one entry. The program's handlers run only while it is given up.
pub(super) struct Lease {
    crew: &'static Crew,
    threads: Cell<usize>,
    polled: Cell<Instant>,
    /// Dropped last, when a handler is free to leave by `longjmp`.
    signals: Option<HeldSignals>,
}

/// A parallel loop, with what is left of it after a signal.
pub(super) struct Loop {
    job: Job,
    next_indices: [i64; MOST_SHARES],
    last_errno: u64,
}

impl Lease {
    /// `None` when the program's own threads are using the cores.
    pub(super) fn take(threads: usize) -> Option<Lease> {
        let (_errno, signals) = (KeptErrno::new(), HeldSignals::if_handled());
        let (crew, now) = (Crew::current()?, Instant::now());
        let micros_after = |delay: Duration| (now - crew.born + delay).as_micros() as u64;
        if RETIRING.load(Relaxed) {
            return None;
        }
        if crew.leased.0.swap(true, Acquire) {
            crew.crowded_until_micros.store(micros_after(CROWDED_FOR), Relaxed);
            return None;
        }
        // A crowded entry still holds the lease, which is how the next meeting is noticed.
        let crowded = micros_after(Duration::ZERO) < crew.crowded_until_micros.load(Relaxed);
        let threads = if crowded { 1 } else { crew.hire(threads.min(super::MOST_THREADS) - 1) + 1 };
        Some(Lease { crew, threads: Cell::new(threads), polled: Cell::new(now), signals })
    }

    /// Runs tasks until none is left, or with `false` until a signal waits.
    ///
    /// # Safety
    /// As for [`Loop::new`].
    pub(super) unsafe fn advance(&self, rest: &mut Loop) -> bool {
        let (crew, _errno) = (self.crew, KeptErrno::new());
        let job = Job { threads: self.threads.get(), ..rest.job };
        // SAFETY: the gate is closed and nobody is inside.
        unsafe { *crew.job.0.get() = Some(job) };
        let shares = || crew.next_indices.iter().take(job.shares);
        shares().zip(rest.next_indices).for_each(|(next, index)| next.0.store(index, Relaxed));
        crew.caller.0.store(thread_state::identity(), Relaxed);
        crew.workers.keep_off_this_core();
        crew.gate.0.fetch_add(ROUND | OPEN, Release);
        crew.workers.wake(job.threads - 1);
        let began = Instant::now();
        // SAFETY: the caller vouches for the job.
        unsafe { crew.take_part(&job, 0, || self.signal_waits()) };
        crew.gate.0.fetch_and(!OPEN, AcqRel);
        let ended = Instant::now();
        crew.workers.wait_until(|| crew.gate.0.load(Acquire) & INSIDE == 0);
        if crew.workers.have_this_core() {
            crew.workers.keep_off_this_core();
        }
        crew.caller.0.store(0, Relaxed);
        if job.threads > 1 {
            self.judge_threads(ended - began, ended.elapsed());
        }
        thread_state::raise_float_exceptions(crew.float_exceptions.swap(0, Relaxed));
        rest.last_errno = rest.last_errno.max(crew.last_errno.swap(0, Relaxed));
        if !crew.stopped.0.load(Relaxed) {
            return true;
        }
        crew.stopped.0.store(false, Relaxed);
        shares().zip(&mut rest.next_indices).for_each(|(next, index)| *index = next.0.load(Relaxed));
        false
    }

    fn judge_threads(&self, own_part: Duration, waited: Duration) {
        let (patience, rest) = self.crew.patience.get().after_join(own_part, waited);
        self.crew.patience.set(patience);
        if let Some(rest) = rest {
            self.crew
                .crowded_until_micros
                .store((self.crew.born.elapsed() + rest).as_micros() as u64, Relaxed);
            self.threads.set(1);
        }
    }

    fn signal_waits(&self) -> bool {
        let Some(signals) = self.signals.as_ref().filter(|_| self.polled.get().elapsed() > SIGNAL_POLLING)
        else {
            return false;
        };
        self.polled.set(Instant::now());
        signals.any_waits()
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        self.crew.leased.0.store(false, Release);
    }
}

impl Loop {
    /// # Safety
    /// `task` may be called with these arguments, from any thread, for each index below `count`.
    pub(super) unsafe fn new(
        host: *const Host,
        task: Code,
        env: *const u64,
        count: i64,
        shares: usize,
    ) -> Loop {
        let shares = shares.min(MOST_SHARES);
        let job = Job { host, task, env, count, shares, threads: 1, float_state: FloatState::current() };
        let mut next_indices = [0; MOST_SHARES];
        (0..shares).for_each(|share| next_indices[share] = job.first_index(share));
        Loop { job, next_indices, last_errno: 0 }
    }

    /// Runs what is left on this thread.
    ///
    /// # Safety
    /// As for [`Loop::new`].
    pub(super) unsafe fn finish_alone(&mut self) {
        let (job, _errno) = (self.job, KeptErrno::new());
        for index in (0..job.shares).flat_map(|share| self.next_indices[share]..job.first_index(share + 1)) {
            // SAFETY: see above.
            self.last_errno = self.last_errno.max(unsafe { job.run(index, 0) });
        }
    }

    pub(super) fn hand_back_errno(&self) {
        match self.last_errno % (1 << ERRNO_BITS) {
            0 => {}
            errno => thread_state::set_errno(errno as i32),
        }
    }
}

/// Lets the workers end, as they must when the program's main thread has left by `pthread_exit`.
pub fn retire_when_idle() {
    RETIRING.store(true, Release);
    let Some(crew) = Crew::current() else { return };
    spin_until(|| !crew.leased.0.swap(true, Acquire));
    crew.workers.wake(super::MOST_THREADS);
    crew.leased.0.store(false, Release);
}

impl Crew {
    fn current() -> Option<&'static Crew> {
        if CREW.load(Acquire).is_null() {
            aside(Crew::publish);
        }
        // SAFETY: a published crew is never freed.
        unsafe { CREW.load(Acquire).as_ref() }
    }

    #[inline(never)]
    fn publish() {
        extern "C" fn forget_crew() {
            CREW.store(std::ptr::null_mut(), Relaxed);
        }
        static AT_FORK: Once = Once::new();
        // SAFETY: the handler only stores to an atomic. A forked child has none of the workers.
        AT_FORK.call_once(|| _ = unsafe { libc::pthread_atfork(None, None, Some(forget_crew)) });
        let crew = Box::leak(Box::new(Crew {
            gate: Line::default(),
            next_indices: std::array::from_fn(|_| Line::default()),
            job: Line::default(),
            last_errno: AtomicU64::new(0),
            float_exceptions: AtomicI32::new(0),
            stopped: Line::default(),
            leased: Line::default(),
            born: Instant::now(),
            crowded_until_micros: AtomicU64::new(0),
            patience: Cell::default(),
            workers: Workers::none(),
            caller: Line::default(),
        }));
        _ = CREW.compare_exchange(std::ptr::null_mut(), crew, AcqRel, Acquire);
    }

    /// Returns how many of the wanted workers there are.
    fn hire(&'static self, wanted: usize) -> usize {
        self.workers.hire(wanted, move |number, seat| self.work(number, seat))
    }

    fn work(&self, number: usize, seat: &Seat) {
        let mut last_round = 0;
        while self.enter(seat, &mut last_round) {
            seat.is_at_work.store(true, Relaxed);
            // SAFETY: the job was written before the gate opened, and stays until everyone has left.
            if let Some(job) = unsafe { *self.job.0.get() }.filter(|job| number < job.threads) {
                job.float_state.install();
                let already_raised = thread_state::float_exceptions();
                // SAFETY: the maker of the loop vouches for the job.
                unsafe { self.take_part(&job, number, || false) };
                match thread_state::float_exceptions() & !already_raised {
                    0 => {}
                    raised => _ = self.float_exceptions.fetch_or(raised, Relaxed),
                }
            }
            self.gate.0.fetch_sub(1, Release);
            seat.is_at_work.store(false, Relaxed);
        }
    }

    /// Waits for a new round and steps inside. `false` tells the worker to end.
    fn enter(&self, seat: &Seat, last_round: &mut u64) -> bool {
        let mut idle_since = Instant::now();
        loop {
            for _ in 0..64 {
                let gate = self.gate.0.load(Relaxed);
                if gate / ROUND != *last_round {
                    if gate & OPEN == 0 {
                        (*last_round, idle_since) = (gate / ROUND, Instant::now());
                    } else if self.gate.0.compare_exchange(gate, gate + 1, Acquire, Relaxed).is_ok() {
                        *last_round = gate / ROUND;
                        return true;
                    }
                }
                seat.pause();
            }
            if idle_since.elapsed() > SPIN_BEFORE_PARKING {
                if RETIRING.load(Acquire) {
                    return false;
                }
                thread::park();
            }
        }
    }

    /// # Safety
    /// As for [`Loop::new`].
    unsafe fn take_part(&self, job: &Job, worker: usize, must_stop: impl Fn() -> bool) {
        for share in (0..job.shares).map(|turn| (worker + turn) % job.shares) {
            let (next, end) = (&self.next_indices[share].0, job.first_index(share + 1));
            while !self.stopped.0.load(Relaxed) {
                if must_stop() {
                    return self.stopped.0.store(true, Relaxed);
                }
                let claim = |index| (index < end).then_some(index + 1);
                let Ok(index) = next.fetch_update(Relaxed, Relaxed, claim) else { break };
                // SAFETY: see above.
                match unsafe { job.run(index, worker) } {
                    0 => {}
                    failure => _ = self.last_errno.fetch_max(failure, Relaxed),
                }
            }
        }
    }
}

/// Waits, inside a task, for something that another task does.
pub(super) fn await_task(done: impl Fn() -> bool) {
    if done() {
        return;
    }
    match Crew::current().filter(|crew| crew.caller.0.load(Relaxed) == thread_state::identity()) {
        Some(crew) => crew.workers.wait_until(done),
        None => spin_until(done),
    }
}

/// Yields after a short while, since the thread waited for may need this core.
fn spin_until(done: impl Fn() -> bool) {
    let mut spins = 0;
    while !done() {
        if spins < SPINS_BEFORE_YIELDING {
            spins += 1;
            std::hint::spin_loop();
        } else {
            thread::yield_now();
        }
    }
}
