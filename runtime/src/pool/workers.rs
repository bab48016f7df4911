//! The crew's threads, and the cores on which they run. All but a [`Seat`] belongs to the caller of a loop.

use std::cell::{Cell, RefCell};
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use super::signals::HeldSignals;
use super::thread_state::{self, Cores};
use crate::aside;

const STACK_BYTES: usize = 8 << 20;
/// How often a waiting caller looks for a worker without a core.
const GLANCE_EVERY: Duration = Duration::from_micros(25);
/// How long a worker's clock must stand still to show that.
const GLANCE: Duration = Duration::from_micros(2);

/// What a worker and the caller tell each other.
#[repr(align(128))]
pub(super) struct Seat {
    pub(super) is_at_work: AtomicBool,
    may_share_callers_core: AtomicBool,
}

struct Worker {
    handle: JoinHandle<()>,
    seat: &'static Seat,
}

pub(super) struct Workers {
    hired: RefCell<Vec<Worker>>,
    cores: Cores,
    avoided_core: Cell<Option<usize>>,
}

impl Seat {
    /// One turn of an idle worker's wait.
    pub(super) fn pause(&self) {
        if self.may_share_callers_core.load(Relaxed) { thread::yield_now() } else { std::hint::spin_loop() }
    }
}

impl Worker {
    fn has_lost_core(&self) -> bool {
        let clock = || thread_state::processor_time(&self.handle);
        self.seat.is_at_work.load(Relaxed)
            && clock().is_some_and(|before| {
                let began = Instant::now();
                while began.elapsed() < GLANCE {}
                clock() == Some(before)
            })
    }
}

impl Workers {
    pub(super) fn none() -> Workers {
        Workers { hired: RefCell::default(), cores: Cores::allowed(), avoided_core: Cell::new(None) }
    }

    /// Returns how many of the wanted workers there are. `work` is given each one's number, from 1.
    pub(super) fn hire(&self, wanted: usize, work: impl Fn(usize, &Seat) + Copy + Send + 'static) -> usize {
        let mut hired = self.hired.borrow_mut();
        while hired.len() < wanted {
            let number = hired.len() + 1;
            let spawn = || {
                let _inherited = HeldSignals::all_but([]);
                let seat = Seat { is_at_work: false.into(), may_share_callers_core: true.into() };
                let seat: &Seat = Box::leak(Box::new(seat));
                let builder = thread::Builder::new().name("nestwise".into()).stack_size(STACK_BYTES);
                Some(Worker { handle: builder.spawn(move || work(number, seat)).ok()?, seat })
            };
            let Some(worker) = aside(spawn).flatten() else { break };
            hired.push(worker);
            self.avoided_core.set(None);
        }
        hired.len().min(wanted)
    }

    pub(super) fn wake(&self, count: usize) {
        self.hired.borrow().iter().take(count).for_each(|worker| worker.handle.thread().unpark());
    }

    /// The kernel likes to wake a thread on its waker's core, and takes milliseconds to move it.
    pub(super) fn keep_off_this_core(&self) {
        let (hired, core) = (self.hired.borrow(), thread_state::current_core());
        if self.avoided_core.replace(core) == core {
            return;
        }
        let cores = if hired.len() < self.cores.count() { self.cores.without(core) } else { self.cores };
        for worker in hired.iter() {
            cores.confine(&worker.handle);
            worker.seat.may_share_callers_core.store(false, Relaxed);
        }
    }

    pub(super) fn have_this_core(&self) -> bool {
        self.avoided_core.get().is_none()
    }

    /// Waits for something that the workers do.
    pub(super) fn wait_until(&self, done: impl Fn() -> bool) {
        let mut glanced = None;
        while !done() {
            if self.have_this_core() {
                thread::yield_now()
            } else {
                std::hint::spin_loop()
            }
            if glanced.get_or_insert_with(Instant::now).elapsed() > GLANCE_EVERY {
                self.lend_this_core();
                thread::yield_now();
                glanced = None;
            }
        }
    }

    /// A worker that lost its core would wait out a time slice there, while this one has nothing to do.
    fn lend_this_core(&self) {
        let hired = self.hired.borrow();
        let Some(stalled) = hired.iter().find(|worker| worker.has_lost_core()) else { return };
        let Some(core) = thread_state::current_core() else { return };
        self.avoided_core.set(None);
        stalled.seat.may_share_callers_core.store(true, Relaxed);
        Cores::only(core).confine(&stalled.handle);
        // It stays until the kernel finds it a better core.
        self.cores.confine(&stalled.handle);
    }
}
