//! The bounded blocking pool. Each kind of work has its own lane, so that slow work never holds up a search.

use std::collections::VecDeque;
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use tokio::sync::oneshot;

use super::loans;
use super::problem::Problem;
use crate::turn::{Interrupted, Place, Queue, Turn};

/// For so long a thread goes on with the work that waits in its lane. Waking another costs as much as a search.
const STINT: Duration = Duration::from_millis(1);

#[derive(Clone, Copy)]
pub enum Lane {
    /// Searches and look-ups, which take microseconds.
    Search,
    /// Decoding, embedding and whatever else takes a core for a while.
    Compute,
    /// Reading the text of a large request.
    Parse,
    /// Writes mostly wait for the disk, and many at once share its syncs.
    Write,
    /// Exports and backups, which last as long as their client takes.
    Stream,
}

pub struct Workers {
    lanes: [Queue; 5],
    /// Where work of the first two lanes goes when it turns out to be slow. Each one that waits there holds a thread.
    slow: Queue,
    backlogs: [Arc<Backlog>; 5],
}

/// Whoever has a place takes the work out, and gets the place back if it is still theirs.
type Job = Mutex<Option<Box<dyn FnOnce(Place) -> Option<Place> + Send>>>;

/// Jobs that wait for a place, the earliest first.
#[derive(Default)]
struct Backlog(Mutex<VecDeque<Weak<Job>>>);

impl Backlog {
    /// Runs the job, unless another thread has taken it, and then those that wait.
    fn work_off(self: &Arc<Self>, job: &Job, place: Place) {
        let Some(own) = job.lock().take() else { return };
        let backlog = self.clone();
        tokio::task::spawn_blocking(move || {
            let started = Instant::now();
            let mut place = own(place)?;
            while started.elapsed() < STINT {
                let waiting = backlog.0.lock().pop_front()?;
                if let Some(work) = waiting.upgrade().and_then(|job| job.lock().take()) {
                    place = work(place)?;
                }
            }
            Some(())
        });
    }

    fn add(&self, job: &Arc<Job>) {
        let mut waiting = self.0.lock();
        while waiting.pop_front_if(|job| job.upgrade().is_none_or(|job| job.lock().is_none())).is_some() {}
        waiting.push_back(Arc::downgrade(job));
    }
}

/// How many may run and wait for one collection, in each lane and then in the slow queue.
fn sizes() -> ([(usize, usize); 5], (usize, usize)) {
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    ([(2 * cores, 1024), (cores, 256), (cores, 256), (32, 256), (4, 0)], (cores, 64))
}

/// The whole server's, with room beside a collection that fills its share.
impl Default for Workers {
    fn default() -> Self {
        let (mut lanes, (slow_running, slow_waiting)) = sizes();
        lanes[Lane::Write as usize].0 *= 2;
        lanes[Lane::Stream as usize].0 += 1;
        let lanes = lanes.map(|(running, waiting)| Queue::new(running, 2 * waiting));
        Self { lanes, slow: Queue::new(slow_running, 2 * slow_waiting), backlogs: Default::default() }
    }
}

/// Work that has begun. Dropping it interrupts the work.
pub struct Running<T> {
    turn: Arc<Turn>,
    result: oneshot::Receiver<Result<T, Interrupted>>,
}

impl<T> Running<T> {
    pub async fn finish(mut self) -> Result<T, Problem> {
        self.outcome().await
    }

    async fn outcome(&mut self) -> Result<T, Problem> {
        Ok((&mut self.result).await.map_err(|_| Problem::internal())??)
    }
}

impl<T> Drop for Running<T> {
    fn drop(&mut self) {
        self.turn.interrupt();
    }
}

impl Workers {
    /// For one collection.
    pub fn share(&self) -> Self {
        let (lanes, slow) = sizes();
        let lanes = std::array::from_fn(|lane| self.lanes[lane].share(lanes[lane].0, lanes[lane].1));
        Self { lanes, slow: self.slow.share(slow.0, slow.1), backlogs: Default::default() }
    }

    /// If the caller goes away, which drops this future, the work stops or never starts.
    pub async fn run<T: Send + 'static>(
        &self,
        lane: Lane,
        work: impl FnOnce() -> T + Send + 'static,
    ) -> Result<T, Problem> {
        let place = self.lanes[lane as usize].join().ok_or(Interrupted)?;
        let (job, mut running) = self.prepare(lane, work);
        let backlog = &self.backlogs[lane as usize];
        backlog.add(&job);
        tokio::select! {
            biased;
            outcome = running.outcome() => return outcome,
            place = place => backlog.work_off(&job, place),
        }
        running.finish().await
    }

    pub async fn start<T: Send + 'static>(
        &self,
        lane: Lane,
        work: impl FnOnce() -> T + Send + 'static,
    ) -> Result<Running<T>, Problem> {
        let place = self.lanes[lane as usize].join().ok_or(Interrupted)?.await;
        let (job, running) = self.prepare(lane, work);
        self.backlogs[lane as usize].work_off(&job, place);
        Ok(running)
    }

    fn prepare<T: Send + 'static>(
        &self,
        lane: Lane,
        work: impl FnOnce() -> T + Send + 'static,
    ) -> (Arc<Job>, Running<T>) {
        let turn = Turn::new(matches!(lane, Lane::Search | Lane::Compute).then(|| self.slow.clone()));
        let (sender, result) = oneshot::channel();
        let running = Running { turn: turn.clone(), result };
        let loans = loans::of_request();
        let job = move |place| {
            let (result, place) = turn.run(place, work);
            drop(loans);
            // Its caller may have gone.
            let _ = sender.send(result);
            place
        };
        (Arc::new(Mutex::new(Some(Box::new(job)))), running)
    }
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicBool, Ordering};
    use std::sync::mpsc;

    use futures_util::FutureExt;

    use super::super::problem::Code;
    use super::*;
    use crate::turn;

    #[tokio::test]
    async fn a_full_lane_refuses_at_once_and_drops_abandoned_work() {
        static RAN: AtomicBool = AtomicBool::new(false);
        let workers = Workers::default();
        let held = Vec::from_iter(std::iter::from_fn(|| workers.lanes[Lane::Compute as usize].join()?.now_or_never()));
        let mut waiting = Vec::new();
        let refusal = loop {
            let mut run = Box::pin(workers.run(Lane::Compute, || RAN.store(true, Ordering::SeqCst)));
            match run.as_mut().now_or_never() {
                Some(outcome) => break outcome.unwrap_err(),
                None => waiting.push(run),
            }
        };
        assert_eq!(refusal.code, Code::Busy);
        assert_eq!(workers.run(Lane::Search, || 1).await.unwrap(), 1);
        drop((waiting, held));
        assert_eq!(workers.run(Lane::Compute, || 2).await.unwrap(), 2);
        assert!(!RAN.load(Ordering::SeqCst));
    }

    #[tokio::test(flavor = "multi_thread")]
    async fn each_of_a_crowd_runs_once_and_gets_its_own_result_despite_panics() {
        let workers = Arc::new(Workers::default());
        let ask = |number: usize| {
            let workers = workers.clone();
            let work = move || if number % 50 == 7 { std::panic::resume_unwind(Box::new(())) } else { number };
            tokio::spawn(async move { workers.run(Lane::Search, work).await.map_err(|problem| problem.code) })
        };
        for (number, answer) in Vec::from_iter((0..1000).map(ask)).into_iter().enumerate() {
            let expected = if number % 50 == 7 { Err(Problem::internal().code) } else { Ok(number) };
            assert_eq!(answer.await.unwrap(), expected);
        }
    }

    #[tokio::test]
    async fn endless_work_makes_way_and_ends_with_its_caller() {
        let workers = Workers::default();
        let (ended, endings) = mpsc::channel();
        let count = 2 * std::thread::available_parallelism().unwrap().get();
        let mut endless = Vec::new();
        for ended in vec![ended; count] {
            let work = move || {
                while turn::check().is_ok() {
                    std::thread::sleep(std::time::Duration::from_millis(1));
                }
                ended.send(()).unwrap();
            };
            endless.push(workers.start(Lane::Search, work).await.unwrap());
        }
        assert_eq!(workers.run(Lane::Search, || 1).await.unwrap(), 1);
        drop(endless);
        assert_eq!(endings.iter().count(), count);
    }
}
