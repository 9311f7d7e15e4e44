//! One piece of background work at a time, which is tried again after a pause if it fails.

use std::sync::mpsc::{self, Receiver, TryRecvError};
use std::time::{Duration, Instant};

use crate::store::Result;

const RETRY: Duration = Duration::from_secs(2);

pub struct Task<T> {
    result: Option<Receiver<Result<T>>>,
    not_before: Instant,
}

impl<T: Send + 'static> Task<T> {
    pub fn idle() -> Self {
        Self { result: None, not_before: Instant::now() }
    }

    /// From its start until [`Self::end`].
    pub fn is_running(&self) -> bool {
        self.result.is_some()
    }

    pub fn may_start(&self) -> bool {
        !self.is_running() && Instant::now() >= self.not_before
    }

    pub fn start(&mut self, pool: &rayon::ThreadPool, work: impl FnOnce() -> Result<T> + Send + 'static) {
        let (sender, receiver) = mpsc::channel();
        pool.spawn(move || drop(sender.send(work())));
        self.result = Some(receiver);
    }

    /// Gives the result once. If the caller does not then end the task, it counts as failed.
    pub fn poll(&mut self) -> Option<T> {
        match self.result.as_ref()?.try_recv() {
            Err(TryRecvError::Empty) => return None,
            Ok(Ok(done)) => return Some(done),
            Ok(Err(error)) => tracing::warn!(%error, "the library could not be read in the background"),
            Err(TryRecvError::Disconnected) => {}
        }
        self.result = None;
        self.not_before = Instant::now() + RETRY;
        None
    }

    pub fn end(&mut self) {
        self.result = None;
    }
}
