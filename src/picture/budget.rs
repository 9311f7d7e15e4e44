//! The memory that concurrent decodes share.

use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};

/// Lends bytes in order of arrival, so that a stream of small decodes cannot starve a large one.
#[derive(Debug)]
pub(super) struct Budget {
    capacity: u64,
    queue: Mutex<Queue>,
    changed: Condvar,
}

#[derive(Debug, Default)]
struct Queue {
    lent: u64,
    next_ticket: u64,
    now_serving: u64,
}

/// Gives its bytes back when dropped, also by a panic.
pub(super) struct Loan<'a> {
    budget: &'a Budget,
    bytes: u64,
}

impl Budget {
    pub fn new(capacity: u64) -> Self {
        Self { capacity, queue: Mutex::default(), changed: Condvar::new() }
    }

    /// Waits until `bytes` are free. A request for more than there is takes everything, and so runs alone.
    pub fn borrow(&self, bytes: u64) -> Loan<'_> {
        let bytes = bytes.min(self.capacity);
        let mut queue = self.lock();
        let ticket = queue.next_ticket;
        queue.next_ticket += 1;
        let must_wait = |queue: &mut Queue| queue.now_serving != ticket || queue.lent + bytes > self.capacity;
        let mut queue = self.changed.wait_while(queue, must_wait).unwrap_or_else(PoisonError::into_inner);
        queue.lent += bytes;
        queue.now_serving += 1;
        self.changed.notify_all();
        Loan { budget: self, bytes }
    }

    fn lock(&self) -> MutexGuard<'_, Queue> {
        self.queue.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Drop for Loan<'_> {
    fn drop(&mut self) {
        self.budget.lock().lent -= self.bytes;
        self.budget.changed.notify_all();
    }
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicU64, Ordering::SeqCst};
    use std::thread;

    use super::*;

    #[test]
    fn loans_never_pass_the_capacity_and_an_oversized_one_runs_alone() {
        let (budget, held) = (Budget::new(100), AtomicU64::new(0));
        thread::scope(|scope| {
            for wanted in [10, 40, 40, 60, 70, 5000] {
                let (budget, held, share) = (&budget, &held, wanted.min(100));
                scope.spawn(move || {
                    for _ in 0..50 {
                        let _loan = budget.borrow(wanted);
                        assert!(held.fetch_add(share, SeqCst) + share <= 100);
                        thread::yield_now();
                        held.fetch_sub(share, SeqCst);
                    }
                });
            }
        });
    }

    #[test]
    fn a_panic_returns_its_loan() {
        let budget = Budget::new(100);
        let outcome = std::panic::catch_unwind(|| {
            let _loan = budget.borrow(100);
            panic!("as a codec might");
        });
        assert!(outcome.is_err());
        assert_eq!(budget.lock().lent, 0);
    }
}
