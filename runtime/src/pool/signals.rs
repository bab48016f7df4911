//! Keeping the program's signal handlers, which may leave by `longjmp`, out of our own work.

use std::ffi::{c_int, c_void};
use std::sync::atomic::{AtomicBool, Ordering};

static MAY_HAVE_HANDLERS: AtomicBool = AtomicBool::new(false);

/// Says that the program can install handlers. Until then no signal is held back, which saves system calls.
pub fn expect_handlers() {
    MAY_HAVE_HANDLERS.store(true, Ordering::Relaxed);
}

/// While it lives, this thread runs no handler but for a fault.
pub(crate) struct HeldSignals {
    before: libc::sigset_t,
}

impl HeldSignals {
    pub(crate) fn if_handled() -> Option<HeldSignals> {
        // An interrupt that nothing handles still ends the program at once.
        let is_unhandled = |&signal: &c_int| {
            // SAFETY: the action is plain data, and a null new action changes nothing.
            unsafe {
                let mut action: libc::sigaction = std::mem::zeroed();
                libc::sigaction(signal, std::ptr::null(), &mut action);
                action.sa_sigaction == libc::SIG_DFL
            }
        };
        let fatal = [libc::SIGINT, libc::SIGTERM].into_iter().filter(is_unhandled);
        MAY_HAVE_HANDLERS.load(Ordering::Relaxed).then(|| HeldSignals::all_but(fatal))
    }

    /// A thread that is started meanwhile keeps them blocked.
    pub(crate) fn all_but(spared: impl IntoIterator<Item = c_int>) -> HeldSignals {
        let faults = [libc::SIGSEGV, libc::SIGBUS, libc::SIGFPE, libc::SIGILL, libc::SIGTRAP, libc::SIGSYS];
        // SAFETY: both sets are plain data that the calls initialize.
        unsafe {
            let (mut blocked, mut before) = std::mem::zeroed();
            libc::sigfillset(&mut blocked);
            faults.into_iter().chain(spared).for_each(|signal| _ = libc::sigdelset(&mut blocked, signal));
            libc::pthread_sigmask(libc::SIG_BLOCK, &blocked, &mut before);
            HeldSignals { before }
        }
    }

    /// Whether a signal would arrive if this were dropped.
    pub(crate) fn any_waits(&self) -> bool {
        // SAFETY: the set is plain data that the call fills.
        let pending = unsafe {
            let mut pending = std::mem::zeroed();
            libc::sigpending(&mut pending);
            pending
        };
        members(&pending).any(|signal| !contains(&self.before, signal))
    }

    /// Whether this thread is in a handler, which may have interrupted `malloc`. A handler blocks its signal.
    pub(crate) fn is_in_handler(&self) -> bool {
        members(&self.before).next().is_some() && has_signal_frame()
    }
}

impl Drop for HeldSignals {
    fn drop(&mut self) {
        // SAFETY: it is the mask that this thread had.
        unsafe { libc::pthread_sigmask(libc::SIG_SETMASK, &self.before, std::ptr::null_mut()) };
    }
}

fn contains(set: &libc::sigset_t, signal: c_int) -> bool {
    // SAFETY: it only reads the set.
    unsafe { libc::sigismember(set, signal) == 1 }
}

fn members(set: &libc::sigset_t) -> impl Iterator<Item = c_int> {
    (1..=libc::SIGRTMAX()).filter(|&signal| contains(set, signal))
}

fn has_signal_frame() -> bool {
    unsafe extern "C" {
        fn _Unwind_Backtrace(
            visit: extern "C" fn(*mut c_void, &mut c_int) -> c_int,
            found: &mut c_int,
        ) -> c_int;
        fn _Unwind_GetIPInfo(frame: *mut c_void, was_interrupted: &mut c_int) -> usize;
    }
    /// Anything but 0 ends the walk.
    extern "C" fn visit(frame: *mut c_void, found: &mut c_int) -> c_int {
        // SAFETY: the unwinder passes a valid frame.
        unsafe { _Unwind_GetIPInfo(frame, found) };
        *found
    }
    let mut found = 0;
    // SAFETY: the walk only reads this thread's stack.
    unsafe { _Unwind_Backtrace(visit, &mut found) };
    found != 0
}
