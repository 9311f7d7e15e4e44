//! The memory that a request holds until it is answered and its work has ended.

use std::sync::Arc;

use parking_lot::Mutex;

use crate::memory::Loan;

/// Less is not counted: each connection has an allowance for it.
pub const FREE_BYTES: u64 = 64 << 10;

pub type Loans = Arc<Mutex<Vec<Loan>>>;

tokio::task_local!(static LOANS: Loans);

pub async fn during<T>(request: impl Future<Output = T>) -> T {
    LOANS.scope(Loans::default(), request).await
}

pub fn hold(loan: Loan) {
    LOANS.with(|loans| loans.lock().push(loan));
}

pub fn of_request() -> Option<Loans> {
    LOANS.try_with(Arc::clone).ok()
}
