//! The threads and scratch memory behind generated code: one [`Host`] for the whole process.
//!
//! An entry has the crew of workers to itself or runs serially; it never waits for another entry.
#![allow(unsafe_code)]

mod arena;
mod crew;
mod patience;
pub(crate) mod signals;
pub(crate) mod thread_state;
mod workers;

use std::cell::Cell;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicI64, Ordering};

use nestwise_compiler::host::{Code, Host};

use self::crew::{Lease, Loop};

pub use self::arena::high_water as scratch_high_water;
pub use self::crew::retire_when_idle;
pub use self::signals::expect_handlers;

/// OpenMP's `omp_in_parallel`.
pub type InParallel = unsafe extern "C" fn() -> libc::c_int;

static IN_PARALLEL: OnceLock<InParallel> = OnceLock::new();

/// Runs a nest on at most `threads` threads, the caller among them. `false` means that it found no
/// scratch memory and has touched nothing.
///
/// # Safety
/// `code` is the entry of generated code that is still loaded, and its guard passes on `frame`.
pub unsafe fn run(code: Code, frame: &[u64], threads: usize) -> bool {
    let threads = if threads > 1 && !inside_openmp() { threads } else { 1 };
    let entry = Entry { host: HOST, threads, lease: Cell::new(None) };
    // SAFETY: the caller vouches for the code, and `Entry` starts with its `Host`.
    unsafe { code((&raw const entry).cast(), frame.as_ptr(), 0, 0) != 0 }
}

/// Notes the cores that workers may use, before the program can narrow its own thread's.
pub fn note_cores() {
    thread_state::Cores::allowed();
}

/// Starts the workers and faults in scratch memory now, so that the first entry need not.
pub fn warm_up(threads: usize, scratch_bytes: usize) {
    if threads > 1 {
        drop(Lease::take(threads));
    }
    if scratch_bytes > 0 {
        arena::fault_in(scratch_bytes);
    }
}

/// From now on, entries inside the program's own parallel regions run serially.
///
/// # Safety
/// The function stays loaded for the life of the process.
pub unsafe fn defer_to_openmp(in_parallel: InParallel) {
    IN_PARALLEL.get_or_init(|| in_parallel);
}

/// `NESTWISE_THREADS`, `OMP_NUM_THREADS`, or else what affinity and quota allow.
pub fn default_threads() -> usize {
    let count = |name| std::env::var(name).ok()?.split(',').next()?.trim().parse().ok().filter(|&n| n > 0);
    let asked = count("NESTWISE_THREADS").or_else(|| count("OMP_NUM_THREADS"));
    asked.unwrap_or_else(processors).min(MOST_THREADS)
}

/// What affinity and quota allowed when this was first asked.
pub(crate) fn processors() -> usize {
    static COUNT: OnceLock<usize> = OnceLock::new();
    *COUNT.get_or_init(|| std::thread::available_parallelism().map_or(1, usize::from))
}

pub const MOST_THREADS: usize = 1024;

pub(crate) fn inside_openmp() -> bool {
    // SAFETY: `defer_to_openmp` was promised that it stays loaded.
    IN_PARALLEL.get().is_some_and(|in_parallel| unsafe { in_parallel() } != 0)
}

#[repr(C)]
struct Entry {
    host: Host,
    threads: usize,
    /// Taken by the first loop that has more than one task, so that short entries pay nothing for it.
    lease: Cell<Option<Lease>>,
}

const HOST: Host = Host { workers, allocate, release, parallel_for, wait, post };

/// # Safety
/// `host` is the pointer that [`run`] passed to code that is still running.
unsafe fn entry<'a>(host: *const Host) -> &'a Entry {
    // SAFETY: see above.
    unsafe { &*host.cast() }
}

unsafe extern "C" fn workers(host: *const Host) -> i64 {
    // SAFETY: generated code hands back the host that it was given.
    unsafe { entry(host) }.threads as i64
}

extern "C" fn allocate(host: *const Host, bytes: i64) -> *mut u8 {
    let memory = usize::try_from(bytes).ok().and_then(|bytes| arena::take(host as usize, bytes));
    memory.unwrap_or(std::ptr::null_mut())
}

extern "C" fn release(host: *const Host, _memory: *mut u8) {
    arena::give_back(host as usize);
}

unsafe extern "C" fn parallel_for(host: *const Host, task: Code, env: *const u64, count: i64, in_order: i64) {
    // SAFETY: as in `workers`; the generated code vouches for its own task.
    unsafe {
        let entry = entry(host);
        if entry.threads == 1 || count <= 1 {
            return (0..count).for_each(|index| _ = task(host, env, index, 0));
        }
        let mut rest = Loop::new(host, task, env, count, if in_order != 0 { 1 } else { entry.threads });
        loop {
            match entry.lease.take().or_else(|| Lease::take(entry.threads)) {
                Some(lease) if lease.advance(&mut rest) => break entry.lease.set(Some(lease)),
                // Dropping the lease lets the signal in.
                Some(_) => {}
                None => break rest.finish_alone(),
            }
        }
        rest.hand_back_errno();
    }
}

unsafe extern "C" fn wait(_host: *const Host, progress: *const i64, value: i64) {
    // SAFETY: a progress word is aligned scratch memory that tasks only reach through these hooks.
    let progress = unsafe { AtomicI64::from_ptr(progress.cast_mut()) };
    crew::await_task(|| progress.load(Ordering::Acquire) >= value);
}

unsafe extern "C" fn post(_host: *const Host, progress: *mut i64, value: i64) {
    // SAFETY: as in `wait`.
    unsafe { AtomicI64::from_ptr(progress) }.store(value, Ordering::Release);
}
