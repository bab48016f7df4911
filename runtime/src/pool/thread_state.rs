//! What the C library keeps for each thread: `errno`, floating-point state, cancellation and cores.

use std::os::unix::thread::JoinHandleExt;
use std::sync::OnceLock;
use std::thread::JoinHandle;

use libc::c_int;

pub(crate) fn errno() -> c_int {
    // SAFETY: the location is this thread's own.
    unsafe { *libc::__errno_location() }
}

pub(crate) fn set_errno(value: c_int) {
    // SAFETY: the location is this thread's own.
    unsafe { *libc::__errno_location() = value }
}

/// Puts `errno` back when dropped, so that the program does not see our system calls fail.
pub(crate) struct KeptErrno(c_int);

impl KeptErrno {
    pub(crate) fn new() -> KeptErrno {
        KeptErrno(errno())
    }
}

impl Drop for KeptErrno {
    fn drop(&mut self) {
        set_errno(self.0);
    }
}

/// A `fenv_t`: rounding mode, flushing of subnormals, traps and exception flags.
#[derive(Clone, Copy)]
#[repr(C)]
pub(crate) struct FloatState([u64; 8]);

#[link(name = "m")]
unsafe extern "C" {
    fn fegetenv(state: *mut FloatState) -> c_int;
    fn feholdexcept(state: *mut FloatState) -> c_int;
    fn fesetenv(state: *const FloatState) -> c_int;
    safe fn fetestexcept(exceptions: c_int) -> c_int;
    safe fn feraiseexcept(exceptions: c_int) -> c_int;
}

impl FloatState {
    pub(crate) fn current() -> FloatState {
        let mut state = FloatState([0; 8]);
        // SAFETY: no platform's `fenv_t` is larger.
        unsafe { fegetenv(&mut state) };
        state
    }

    /// The current state, after which no exception traps until it is installed again.
    pub(crate) fn hold() -> FloatState {
        let mut state = FloatState([0; 8]);
        // SAFETY: as in `current`.
        unsafe { feholdexcept(&mut state) };
        state
    }

    pub(crate) fn install(&self) {
        // SAFETY: the state came from the C library.
        unsafe { fesetenv(self) };
    }
}

pub(crate) fn float_exceptions() -> c_int {
    fetestexcept(!0)
}

pub(crate) fn raise_float_exceptions(exceptions: c_int) {
    if exceptions != 0 {
        feraiseexcept(exceptions);
    }
}

/// Whether the program has asked for a floating-point exception to trap.
pub(crate) fn float_may_trap() -> bool {
    #[cfg(target_arch = "x86_64")]
    {
        const MASKS: u32 = 0x1f80;
        let mut status = 0u32;
        // SAFETY: it writes only the four bytes.
        unsafe { std::arch::asm!("stmxcsr [{}]", in(reg) &mut status, options(nostack, preserves_flags)) };
        status & MASKS != MASKS
    }
    #[cfg(not(target_arch = "x86_64"))]
    {
        unsafe extern "C" {
            safe fn fegetexcept() -> c_int;
        }
        fegetexcept() > 0
    }
}

/// While it lives, a request to cancel this thread waits for the program's own next cancellation point.
pub(crate) struct Uncancellable(c_int);

unsafe extern "C" {
    safe fn pthread_setcancelstate(state: c_int, before: &mut c_int) -> c_int;
}

impl Uncancellable {
    pub(crate) fn new() -> Uncancellable {
        const DISABLED: c_int = 1;
        let mut before = 0;
        pthread_setcancelstate(DISABLED, &mut before);
        Uncancellable(before)
    }
}

impl Drop for Uncancellable {
    fn drop(&mut self) {
        pthread_setcancelstate(self.0, &mut 0);
    }
}

pub(super) fn current_core() -> Option<usize> {
    // SAFETY: it takes no arguments.
    usize::try_from(unsafe { libc::sched_getcpu() }).ok().filter(|&core| core < libc::CPU_SETSIZE as usize)
}

#[derive(Clone, Copy)]
pub(super) struct Cores(libc::cpu_set_t);

impl Cores {
    /// As they were when first asked for, since OpenMP may later bind the main thread to one.
    pub(super) fn allowed() -> Cores {
        static ALLOWED: OnceLock<Cores> = OnceLock::new();
        // SAFETY: all zeros is the empty set, which stays if the call fails.
        *ALLOWED.get_or_init(|| unsafe {
            let mut set = std::mem::zeroed();
            libc::sched_getaffinity(0, size_of::<libc::cpu_set_t>(), &mut set);
            Cores(set)
        })
    }

    pub(super) fn only(core: usize) -> Cores {
        // SAFETY: all zeros is the empty set, and `current_core` gives only cores that a set can hold.
        unsafe {
            let mut set = std::mem::zeroed();
            libc::CPU_SET(core, &mut set);
            Cores(set)
        }
    }

    pub(super) fn count(&self) -> usize {
        // SAFETY: it only reads the set.
        unsafe { libc::CPU_COUNT(&self.0) as usize }
    }

    pub(super) fn without(mut self, core: Option<usize>) -> Cores {
        if let Some(core) = core {
            // SAFETY: `current_core` gives only cores that a set can hold.
            unsafe { libc::CPU_CLR(core, &mut self.0) };
        }
        self
    }

    pub(super) fn confine(&self, thread: &JoinHandle<()>) {
        // SAFETY: the handle keeps the thread's identity valid.
        unsafe { libc::pthread_setaffinity_np(thread.as_pthread_t(), size_of_val(&self.0), &self.0) };
    }
}

/// Of the calling thread; never 0.
pub(super) fn identity() -> libc::pthread_t {
    // SAFETY: it has no precondition.
    unsafe { libc::pthread_self() }
}

/// Seconds and nanoseconds for which the thread has run.
pub(super) fn processor_time(thread: &JoinHandle<()>) -> Option<(libc::time_t, libc::c_long)> {
    let (mut clock, mut time) = (0, libc::timespec { tv_sec: 0, tv_nsec: 0 });
    // SAFETY: the handle keeps the thread's identity valid, and both calls write only to these locals.
    let is_known = unsafe {
        libc::pthread_getcpuclockid(thread.as_pthread_t(), &mut clock) == 0
            && libc::clock_gettime(clock, &mut time) == 0
    };
    is_known.then_some((time.tv_sec, time.tv_nsec))
}
