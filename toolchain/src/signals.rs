//! The signal actions that this process inherited, which a program that takes its place must inherit too.
#![allow(unsafe_code)]

use std::sync::atomic::{AtomicUsize, Ordering};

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
