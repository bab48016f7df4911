//! Turning our own bugs into errors, so that they cost an optimization and not the program.

use std::cell::Cell;
use std::panic::{self, AssertUnwindSafe};
use std::sync::Once;

thread_local! {
    static CONTAINED: Cell<bool> = const { Cell::new(false) };
    static MESSAGE: Cell<Option<String>> = const { Cell::new(None) };
}

/// Runs `work`, and gives the message and place of its panic, if any, without printing them.
pub fn contain<T>(work: impl FnOnce() -> T) -> Result<T, String> {
    static HOOK: Once = Once::new();
    HOOK.call_once(|| {
        let print = panic::take_hook();
        panic::set_hook(Box::new(move |panic| {
            match (CONTAINED.get(), panic.payload_as_str(), panic.location()) {
                (true, Some(message), Some(place)) => MESSAGE.set(Some(format!("{message} ({place})"))),
                (true, ..) => {}
                (false, ..) => print(panic),
            }
        }));
    });
    let outer = CONTAINED.replace(true);
    let result = panic::catch_unwind(AssertUnwindSafe(work));
    CONTAINED.set(outer);
    result.map_err(|_| MESSAGE.take().unwrap_or_else(|| "a panic".into()))
}
