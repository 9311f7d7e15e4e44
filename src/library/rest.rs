//! Lets a small collection in which nothing happens skip its chores, so that thousands of them cost next to nothing.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Instant;

/// It does its chores for this many seconds after each change, and again once in each period, for what falls due by time.
const AWAKE_SECONDS: u64 = 3;
const PERIOD_SECONDS: u64 = 60 * 60;
const NEVER: u64 = u64::MAX;

pub struct Rest {
    opened: Instant,
    /// The second, counted from a period before it opened, at which the first period began.
    stirred: AtomicU64,
}

impl Default for Rest {
    fn default() -> Self {
        Self { opened: Instant::now(), stirred: AtomicU64::new(NEVER) }
    }
}

impl Rest {
    /// From a random point in its period, so that those that were opened together do not wake together.
    pub fn allow(&self) {
        self.stirred.store(fastrand::u64(..PERIOD_SECONDS - AWAKE_SECONDS), Relaxed);
    }

    pub fn stir(&self) {
        self.stirred.fetch_max(self.now(), Relaxed);
    }

    pub fn is_due(&self) -> bool {
        self.now().checked_sub(self.stirred.load(Relaxed)).is_some_and(|quiet| quiet % PERIOD_SECONDS >= AWAKE_SECONDS)
    }

    fn now(&self) -> u64 {
        PERIOD_SECONDS + self.opened.elapsed().as_secs()
    }
}
