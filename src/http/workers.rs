//! The bounded blocking pool. Each kind of work has its own lane, so that slow work never holds up a search.

use std::sync::Arc;

use tokio::sync::Semaphore;

use super::problem::Problem;

#[derive(Clone, Copy)]
pub enum Lane {
    /// Searches and look-ups, which take microseconds.
    Search,
    /// Decoding, embedding and whatever else takes a core for a while.
    Compute,
    /// Writes mostly wait for the disk, and many at once share its syncs.
    Write,
    /// Exports and backups, which last as long as their client takes.
    Stream,
}

pub struct Workers([Slots; 4]);

struct Slots {
    admitted: Arc<Semaphore>,
    running: Arc<Semaphore>,
}

impl Default for Workers {
    fn default() -> Self {
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        let slots = |(running, waiting)| Slots {
            admitted: Arc::new(Semaphore::new(running + waiting)),
            running: Arc::new(Semaphore::new(running)),
        };
        Self([(2 * cores, 1024), (cores, 256), (32, 256), (4, 0)].map(slots))
    }
}

impl Workers {
    /// Waits for a turn, starts the work and returns its future result. If the caller goes away first, which drops
    /// this future, the work never starts.
    pub async fn start<T: Send + 'static, W: FnOnce() -> T + Send + 'static>(
        &self,
        lane: Lane,
        work: W,
    ) -> Result<impl Future<Output = Result<T, Problem>> + use<T, W>, Problem> {
        let slots = &self.0[lane as usize];
        let admitted = slots.admitted.clone().try_acquire_owned().map_err(|_| Problem::busy())?;
        let running = slots.running.clone().acquire_owned().await.map_err(|_| Problem::busy())?;
        let task = tokio::task::spawn_blocking(move || {
            let _permits = (admitted, running);
            work()
        });
        Ok(async { task.await.map_err(|_| Problem::internal()) })
    }
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicBool, Ordering};

    use futures_util::FutureExt;

    use super::super::problem::Code;
    use super::*;

    #[tokio::test]
    async fn a_full_lane_refuses_at_once_and_drops_abandoned_work() {
        static RAN: AtomicBool = AtomicBool::new(false);
        let workers = Workers::default();
        let held = workers.0[Lane::Compute as usize].running.available_permits() as u32;
        let held = workers.0[Lane::Compute as usize].running.acquire_many(held).await.unwrap();
        let mut waiting = Vec::new();
        let refusal = loop {
            let mut start = Box::pin(workers.start(Lane::Compute, || RAN.store(true, Ordering::SeqCst)));
            match start.as_mut().now_or_never() {
                Some(started) => break started.err().unwrap(),
                None => waiting.push(start),
            }
        };
        assert_eq!(refusal.code, Code::Busy);
        assert_eq!(workers.start(Lane::Search, || 1).await.unwrap().await.unwrap(), 1);
        drop((waiting, held));
        assert_eq!(workers.start(Lane::Compute, || 2).await.unwrap().await.unwrap(), 2);
        assert!(!RAN.load(Ordering::SeqCst));
    }
}
