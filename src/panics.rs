//! Keeps panics that are caught and reported as errors out of the log.

use std::cell::Cell;

thread_local!(static EXPECTED: Cell<bool> = const { Cell::new(false) });

/// Runs work that catches its own panics.
pub fn quietly<T>(work: impl FnOnce() -> T) -> T {
    let before = EXPECTED.replace(true);
    let result = work();
    EXPECTED.set(before);
    result
}

/// Sends every other panic to the log.
pub fn log_unexpected() {
    std::panic::set_hook(Box::new(|panic| {
        if EXPECTED.get() { tracing::debug!("{panic}") } else { tracing::error!("{panic}") }
    }));
}
