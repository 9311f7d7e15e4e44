//! When the allocator hands freed memory back to the system.

use std::time::Duration;

use mimalloc::sys::{mi_option_arena_purge_immediate_size, mi_option_remap_threshold};

/// Smaller blocks wait a few seconds for their next use. Fresh pages make a 12 MP picture up to twice as slow to read.
const RETURNED_AT_ONCE_KB: std::ffi::c_long = 128 << 10;

pub fn tune_allocator() {
    mimalloc::option_set(mi_option_arena_purge_immediate_size, RETURNED_AT_ONCE_KB);
    mimalloc::option_set(mi_option_remap_threshold, RETURNED_AT_ONCE_KB);
    // It returns the others only when it is called, which an idle server does not do.
    std::thread::spawn(|| {
        loop {
            std::thread::sleep(Duration::from_secs(1));
            mimalloc::collect(false);
        }
    });
}
