//! Bytes that are lent to blocking and to async callers alike. Part is kept for small loans, which large ones therefore
//! never hold up.

use std::sync::Arc;
use std::time::{Duration, Instant};

use bytes::Bytes;
use parking_lot::{Condvar, Mutex};
use tokio::sync::Notify;

use crate::turn::{self, Interrupted};

const PATIENCE: Duration = Duration::from_secs(60);
const OVERDRAFT_PATIENCE: Duration = Duration::from_secs(10);
const GLANCE: Duration = Duration::from_millis(20);

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Shortage {
    #[error(
        "this needs {} MB of memory, and the server can spare {} MB for it; ask for less at a time, or raise --memory",
        .needed.div_ceil(1 << 20), .limit >> 20
    )]
    TooLarge { needed: u64, limit: u64 },
    #[error("the library has no room to grow in the server's {} MB of memory; delete images, or raise --memory", .total >> 20)]
    Full { total: u64 },
    #[error(transparent)]
    Busy(#[from] Interrupted),
}

#[derive(Clone)]
pub struct Budget(Arc<Shared>);

struct Shared {
    account: Mutex<Account>,
    repaid: Condvar,
    repaid_async: Notify,
    /// Blocking callers wait for large loans one at a time, so that a stream of smaller ones cannot starve the largest.
    turnstile: Mutex<()>,
}

#[derive(Clone, Copy)]
struct Account {
    capacity: u64,
    lent: u64,
    lent_large: u64,
}

impl Account {
    fn largest_loan(self) -> u64 {
        self.capacity - self.capacity / 8
    }

    fn is_large(self, claim: u64) -> bool {
        claim > self.capacity / 32
    }

    fn has_room(self, claim: u64) -> bool {
        self.lent + claim <= self.capacity && (!self.is_large(claim) || self.lent_large + claim <= self.largest_loan())
    }
}

/// Gives its bytes back when it is dropped, also by a panic.
pub struct Loan {
    budget: Budget,
    bytes: u64,
    large_bytes: u64,
}

impl Budget {
    pub fn new(capacity: u64) -> Self {
        Self(Arc::new(Shared {
            account: Mutex::new(Account { capacity, lent: 0, lent_large: 0 }),
            repaid: Condvar::new(),
            repaid_async: Notify::new(),
            turnstile: Mutex::new(()),
        }))
    }

    pub fn set_capacity(&self, capacity: u64) {
        self.0.account.lock().capacity = capacity;
        self.wake();
    }

    pub fn largest_loan(&self) -> u64 {
        self.0.account.lock().largest_loan()
    }

    pub fn lent(&self) -> u64 {
        self.0.account.lock().lent
    }

    pub fn empty_loan(&self) -> Loan {
        Loan { budget: self.clone(), bytes: 0, large_bytes: 0 }
    }

    pub fn try_borrow(&self, bytes: u64) -> Result<Loan, Shortage> {
        let mut loan = self.empty_loan();
        if loan.try_grow(bytes, bytes)? { Ok(loan) } else { Err(Interrupted.into()) }
    }

    pub async fn borrow(&self, bytes: u64) -> Result<Loan, Shortage> {
        let mut loan = self.empty_loan();
        loan.grow(bytes, bytes).await?;
        Ok(loan)
    }

    /// Waits for as long as the request's client does.
    pub fn borrow_blocking(&self, bytes: u64) -> Result<Loan, Shortage> {
        let mut loan = self.empty_loan();
        let is_large = self.0.account.lock().is_large(bytes);
        if is_large {
            turn::step_aside()?;
        }
        let mut turnstile = None;
        loop {
            if is_large && turnstile.is_none() {
                turnstile = self.0.turnstile.try_lock();
            }
            if (!is_large || turnstile.is_some()) && loan.try_grow(bytes, bytes)? {
                return Ok(loan);
            }
            turn::check()?;
            self.0.repaid.wait_for(&mut self.0.account.lock(), GLANCE);
        }
    }

    /// For a caller that may hold a loan of this budget already, and so cannot wait for ever.
    pub fn borrow_or_overdraw(&self, bytes: u64) -> Result<Loan, Interrupted> {
        let mut loan = self.empty_loan();
        let started = Instant::now();
        while !loan.try_grow(bytes, bytes.min(self.largest_loan())).unwrap_or(false) {
            turn::step_aside()?;
            let mut account = self.0.account.lock();
            if started.elapsed() > OVERDRAFT_PATIENCE {
                *account = loan.entered(loan.repaid(*account), bytes, bytes);
                break;
            }
            self.0.repaid.wait_for(&mut account, GLANCE);
        }
        Ok(loan)
    }

    fn wake(&self) {
        self.0.repaid.notify_all();
        self.0.repaid_async.notify_waiters();
    }
}

impl Loan {
    /// Takes `bytes` in all, of the `claim` that it may come to need.
    ///
    /// It gets them only while the whole claim would fit. The last loan to grow can then always finish, so loans that
    /// grow side by side never block each other for good, and one that grows slowly holds only what it has.
    pub async fn grow(&mut self, bytes: u64, claim: u64) -> Result<(), Shortage> {
        if self.try_grow(bytes, claim)? {
            return Ok(());
        }
        let budget = self.budget.clone();
        let deadline = tokio::time::Instant::now() + PATIENCE;
        loop {
            let repaid = budget.0.repaid_async.notified();
            if self.try_grow(bytes, claim)? {
                return Ok(());
            }
            tokio::time::timeout_at(deadline, repaid).await.map_err(|_| Interrupted)?;
        }
    }

    /// The bytes give the loan back when their last user drops them.
    pub fn attach(self, bytes: impl AsRef<[u8]> + Send + 'static) -> Bytes {
        struct Counted<T>(T, #[expect(dead_code, reason = "held until it is dropped")] Loan);

        impl<T: AsRef<[u8]>> AsRef<[u8]> for Counted<T> {
            fn as_ref(&self) -> &[u8] {
                self.0.as_ref()
            }
        }

        Bytes::from_owner(Counted(bytes, self))
    }

    fn try_grow(&mut self, bytes: u64, claim: u64) -> Result<bool, Shortage> {
        let budget = self.budget.clone();
        let mut account = budget.0.account.lock();
        if claim > account.largest_loan() {
            return Err(Shortage::TooLarge { needed: claim, limit: account.largest_loan() });
        }
        let others = self.repaid(*account);
        if others.has_room(claim) {
            *account = self.entered(others, bytes, claim);
        }
        Ok(others.has_room(claim))
    }

    fn repaid(&self, account: Account) -> Account {
        Account { lent: account.lent - self.bytes, lent_large: account.lent_large - self.large_bytes, ..account }
    }

    fn entered(&mut self, others: Account, bytes: u64, claim: u64) -> Account {
        self.bytes = bytes;
        self.large_bytes = if others.is_large(claim) { bytes } else { 0 };
        Account { lent: others.lent + self.bytes, lent_large: others.lent_large + self.large_bytes, ..others }
    }
}

impl Drop for Loan {
    fn drop(&mut self) {
        if self.bytes > 0 {
            let mut account = self.budget.0.account.lock();
            *account = self.repaid(*account);
            drop(account);
            self.budget.wake();
        }
    }
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicU64, Ordering::SeqCst};
    use std::thread;

    use super::*;

    #[test]
    fn loans_never_pass_the_capacity() {
        let budget = &Budget::new(100);
        let held = &AtomicU64::new(0);
        thread::scope(|scope| {
            for wanted in [2, 3, 10, 40, 40, 60, 88] {
                scope.spawn(move || {
                    for _ in 0..20 {
                        let _loan = budget.borrow_blocking(wanted).unwrap();
                        assert!(held.fetch_add(wanted, SeqCst) + wanted <= 100);
                        thread::yield_now();
                        held.fetch_sub(wanted, SeqCst);
                    }
                });
            }
        });
        assert_eq!(budget.lent(), 0);
    }

    #[test]
    fn the_largest_loan_leaves_room_for_small_ones_and_a_larger_is_refused() {
        let budget = Budget::new(800);
        assert_eq!(budget.borrow_blocking(701).err(), Some(Shortage::TooLarge { needed: 701, limit: 700 }));
        let _largest = budget.try_borrow(700).unwrap();
        assert!(budget.try_borrow(26).is_err());
        assert!(budget.try_borrow(25).is_ok());
    }

    #[tokio::test]
    async fn loans_that_grow_side_by_side_all_finish_and_an_idle_one_holds_nobody_up() {
        let budget = Budget::new(800);
        let mut idle = budget.empty_loan();
        idle.grow(10, 700).await.unwrap();
        let grow = |mut loan: Loan| async move {
            for bytes in (10..=600).step_by(10) {
                loan.grow(bytes, 600).await.unwrap();
                tokio::task::yield_now().await;
            }
        };
        futures_util::future::join_all((0..20).map(|_| grow(budget.empty_loan()))).await;
        assert_eq!(budget.lent(), 10);
    }
}
