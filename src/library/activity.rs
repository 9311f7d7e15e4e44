//! Counts work that is under way.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

#[derive(Default)]
pub struct Activities(Arc<AtomicUsize>);

/// Counts as one while it lives.
pub struct Activity(Arc<AtomicUsize>);

impl Activities {
    pub fn begin(&self) -> Activity {
        self.0.fetch_add(1, SeqCst);
        Activity(self.0.clone())
    }

    pub fn count(&self) -> usize {
        self.0.load(SeqCst)
    }
}

impl Drop for Activity {
    fn drop(&mut self) {
        self.0.fetch_sub(1, SeqCst);
    }
}
