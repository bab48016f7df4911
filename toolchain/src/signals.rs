//! This process's signals: the actions that a program in its place must inherit, and interrupts while one runs.
#![allow(unsafe_code)]

use std::process::Child;
use std::sync::atomic::{AtomicBool, AtomicI32, AtomicUsize, Ordering};

/// Rust's start-up code ignores the first. With the second ignored, no compiler could be waited for.
const CHANGED: [libc::c_int; 2] = [libc::SIGPIPE, libc::SIGCHLD];

static INHERITED: [AtomicUsize; 2] = [const { AtomicUsize::new(libc::SIG_DFL) }; 2];

#[used]
#[unsafe(link_section = ".init_array")]
static NOTE_INHERITED: extern "C" fn() = {
    extern "C" fn note() {
        for (signal, inherited) in CHANGED.into_iter().zip(&INHERITED) {
            // SAFETY: the action is plain data, and a null new action changes nothing.
            unsafe {
                let mut action: libc::sigaction = std::mem::zeroed();
                libc::sigaction(signal, std::ptr::null(), &mut action);
                inherited.store(action.sa_sigaction, Ordering::Relaxed);
            }
        }
    }
    note
};

pub fn await_children() {
    // SAFETY: it is the default action.
    unsafe { libc::signal(libc::SIGCHLD, libc::SIG_DFL) };
}

/// Undoes [`await_children`], and what Rust's start-up code did to signals.
pub fn restore() {
    let no_stack = libc::stack_t { ss_sp: std::ptr::null_mut(), ss_flags: libc::SS_DISABLE, ss_size: 0 };
    // SAFETY: the actions are the default ones, or to ignore.
    unsafe {
        for (signal, inherited) in CHANGED.into_iter().zip(&INHERITED) {
            libc::signal(signal, inherited.load(Ordering::Relaxed));
        }
        libc::signal(libc::SIGSEGV, libc::SIG_DFL);
        libc::signal(libc::SIGBUS, libc::SIG_DFL);
        libc::sigaltstack(&no_stack, std::ptr::null_mut());
    }
}

/// The last signal that asked this process to end, and whether it has yet to be passed on.
static INTERRUPT: AtomicI32 = AtomicI32::new(0);
static IS_OURS_ALONE: AtomicBool = AtomicBool::new(false);

/// From now on, the signals that ask this process to end are only noted, unless they are ignored.
pub fn note_interrupts() {
    extern "C" fn note(signal: libc::c_int, info: *mut libc::siginfo_t, _: *mut libc::c_void) {
        INTERRUPT.store(signal, Ordering::Relaxed);
        // SAFETY: the system passes it. What a terminal sends has reached the children too.
        IS_OURS_ALONE.store(unsafe { (*info).si_code } != libc::SI_KERNEL, Ordering::Relaxed);
    }
    for signal in [libc::SIGINT, libc::SIGTERM, libc::SIGHUP, libc::SIGQUIT] {
        // SAFETY: the action is plain data, and the handler only stores to atomics.
        unsafe {
            let mut action: libc::sigaction = std::mem::zeroed();
            libc::sigaction(signal, std::ptr::null(), &mut action);
            if action.sa_sigaction != libc::SIG_IGN {
                action.sa_sigaction = note as *const () as usize;
                action.sa_flags = libc::SA_SIGINFO | libc::SA_RESTART;
                libc::sigaction(signal, &action, std::ptr::null_mut());
            }
        }
    }
}

pub fn is_interrupted() -> bool {
    INTERRUPT.load(Ordering::Relaxed) != 0
}

/// Sends the child a noted signal that only this process got.
pub fn pass_on_interrupt(child: &Child) {
    if IS_OURS_ALONE.swap(false, Ordering::Relaxed) {
        send(child.id(), INTERRUPT.load(Ordering::Relaxed));
    }
}

/// To the process of which this is a thread.
pub fn send(thread: u32, signal: libc::c_int) {
    if let Ok(thread @ 1..) = libc::pid_t::try_from(thread) {
        // SAFETY: it touches no memory.
        unsafe { libc::kill(thread, signal) };
    }
}
