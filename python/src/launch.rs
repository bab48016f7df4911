//! Running a nest's code, so that other threads go on and Ctrl-C gets through.
#![allow(unsafe_code)]

use std::ffi::{c_int, c_void};

use nestwise_runtime::embedded::Code;
use nestwise_runtime::pool;
use pyo3::exceptions::PyKeyboardInterrupt;
use pyo3::prelude::*;

unsafe extern "C" {
    fn nestwise_interruptibly(work: unsafe extern "C" fn(*mut c_void), data: *mut c_void) -> c_int;
}

#[derive(Clone, Copy, PartialEq)]
pub enum Manner {
    /// Getting the GIL back could take longer than the nest.
    Brief,
    WithoutGil,
    /// Only on the main thread.
    Interruptible,
}

struct Entry<'a> {
    code: &'a Code,
    frame: &'a [u64],
    threads: usize,
    has_run: bool,
}

/// `false` means that the code found no scratch memory, and has touched nothing.
///
/// # Safety
/// The guards of the code pass on `frame`, and all that it touches stays allocated.
pub unsafe fn launch(
    py: Python,
    code: &Code,
    frame: &[u64],
    threads: usize,
    manner: Manner,
) -> PyResult<bool> {
    /// The pool lets a handler in only where nothing is left to drop or to wait for.
    unsafe extern "C" fn work(entry: *mut c_void) {
        // SAFETY: `launch` passes its own entry, and has its caller's promise.
        unsafe {
            let entry = &mut *entry.cast::<Entry>();
            entry.has_run = pool::run(entry.code.entry(), entry.frame, entry.threads);
        }
    }
    if manner == Manner::Interruptible {
        pool::expect_handlers();
        py.check_signals()?;
    }
    let mut entry = Entry { code, frame, threads, has_run: false };
    let mut enter = || {
        let data = (&raw mut entry).cast();
        // SAFETY: `work` gets an entry.
        unsafe {
            if manner == Manner::Interruptible {
                return nestwise_interruptibly(work, data) != 0;
            }
            work(data);
        }
        false
    };
    let was_interrupted = if manner == Manner::Brief { enter() } else { py.detach(enter) };
    if was_interrupted { Err(PyKeyboardInterrupt::new_err(())) } else { Ok(entry.has_run) }
}
