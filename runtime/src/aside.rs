//! Doing our own work on one of the program's threads, without the program being able to tell.

use std::sync::Mutex;

use corosensei::stack::DefaultStack;

use crate::pool::signals::HeldSignals;
use crate::pool::thread_state::{FloatState, KeptErrno, Uncancellable};

/// Only the pages that are touched take memory.
const STACK_BYTES: usize = 8 << 20;

/// Whoever finds it taken maps another.
static STACK: Mutex<Option<DefaultStack>> = Mutex::new(None);

/// Leaves `errno` and the floating-point state alone, takes no signal or cancellation, and needs little of the
/// thread's stack. Does nothing in a signal handler, where no memory can be allocated.
pub fn aside<T>(work: impl FnOnce() -> T) -> Option<T> {
    let (_errno, signals) = (KeptErrno::new(), HeldSignals::if_handled());
    if signals.as_ref().is_some_and(HeldSignals::is_in_handler) {
        return None;
    }
    let (_uncancellable, float_state) = (Uncancellable::new(), FloatState::hold());
    let (mut shared, mut own) = (STACK.try_lock(), None);
    let stack = shared.as_deref_mut().unwrap_or(&mut own);
    if stack.is_none() {
        *stack = DefaultStack::new(STACK_BYTES).ok();
    }
    let result = stack.as_mut().map(|stack| corosensei::on_stack(stack, work));
    float_state.install();
    result
}
