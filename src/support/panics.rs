//! Catching the panics of third-party readers, some of which panic on a damaged file.

use std::cell::Cell;
use std::panic::{self, AssertUnwindSafe};

thread_local!(static IS_CATCHING: Cell<bool> = const { Cell::new(false) });

/// Turns a panic in `work` into its message.
pub fn catch<T>(work: impl FnOnce() -> T) -> Result<T, String> {
    let was_catching = IS_CATCHING.replace(true);
    let outcome = panic::catch_unwind(AssertUnwindSafe(work));
    IS_CATCHING.set(was_catching);
    outcome.map_err(|payload| {
        let formatted = payload.downcast_ref::<String>().map(String::as_str);
        let literal = payload.downcast_ref::<&str>().copied();
        formatted.or(literal).unwrap_or("no cause was given").to_owned()
    })
}

/// Whether a panic on this thread will become an error. The panic hook belongs to the program and
/// not to the library, so each front end asks this in its own, to keep such a panic off the terminal.
pub fn will_be_caught() -> bool {
    IS_CATCHING.get()
}
