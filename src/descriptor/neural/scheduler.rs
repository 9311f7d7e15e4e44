//! Shares the cores between queries, which someone waits for, and background work.

use std::num::NonZeroUsize;
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use rayon::{ThreadPool, ThreadPoolBuildError, ThreadPoolBuilder};

use super::error::ModelError;

/// Under an unbroken stream of queries, background work still takes a step this often.
const LONGEST_PAUSE: Duration = Duration::from_millis(100);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Urgency {
    /// Someone is waiting: use every core, at once.
    Query,
    /// Use one core, and pause while queries run. Call from one thread per core for the best throughput.
    Background,
}

pub struct Scheduler {
    /// Not rayon's global pool, where a query would queue behind other jobs.
    pool: ThreadPool,
    queries: Queries,
}

impl Scheduler {
    pub fn new(threads: Option<NonZeroUsize>) -> Result<Self, ModelError> {
        let pool = pool("model-query", threads.map_or(0, NonZeroUsize::get)).map_err(ModelError::Threads)?;
        Ok(Self { pool, queries: Queries::default() })
    }

    pub fn run<T: Send>(&self, urgency: Urgency, work: impl FnOnce(Turn) -> T + Send) -> T {
        thread_local! {
            // The matrix library spreads over whichever pool it runs in. A pool of one holds it to one core.
            static LANE: ThreadPool = pool("model-background", 1).expect("a thread can be started");
        }
        match urgency {
            Urgency::Query => {
                let _running = self.queries.enter();
                wait_for(&self.pool, || work(Turn(None)))
            }
            Urgency::Background => LANE.with(|lane| wait_for(lane, || work(Turn(Some(&self.queries))))),
        }
    }
}

fn pool(name: &'static str, threads: usize) -> Result<ThreadPool, ThreadPoolBuildError> {
    ThreadPoolBuilder::new().num_threads(threads).thread_name(move |_| name.into()).build()
}

fn wait_for<T: Send>(pool: &ThreadPool, work: impl FnOnce() -> T + Send) -> T {
    if rayon::current_thread_index().is_none() {
        return pool.install(work);
    }
    // A rayon worker would start its own pool's other jobs while it waited, and nest them without limit.
    std::thread::scope(|scope| scope.spawn(|| pool.install(work)).join())
        .unwrap_or_else(|panic| std::panic::resume_unwind(panic))
}

/// An embedding's claim on the CPU.
#[derive(Clone, Copy)]
pub struct Turn<'a>(Option<&'a Queries>);

impl Turn<'_> {
    /// Called between steps: background work pauses here while a query runs.
    pub fn give_way(self) {
        if let Some(queries) = self.0 {
            drop(queries.none_left.wait_timeout_while(queries.count(), LONGEST_PAUSE, |count| *count > 0));
        }
    }
}

#[derive(Default)]
struct Queries {
    count: Mutex<usize>,
    none_left: Condvar,
}

impl Queries {
    fn count(&self) -> MutexGuard<'_, usize> {
        self.count.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn enter(&self) -> RunningQuery<'_> {
        *self.count() += 1;
        RunningQuery(self)
    }
}

struct RunningQuery<'a>(&'a Queries);

impl Drop for RunningQuery<'_> {
    fn drop(&mut self) {
        let mut count = self.0.count();
        *count -= 1;
        if *count == 0 {
            self.0.none_left.notify_all();
        }
    }
}

#[cfg(test)]
mod tests {
    use std::time::Instant;

    use super::*;

    #[test]
    fn queries_get_every_thread_and_background_work_one() {
        let scheduler = Scheduler::new(NonZeroUsize::new(3)).unwrap();
        assert_eq!(scheduler.run(Urgency::Query, |_| rayon::current_num_threads()), 3);
        assert_eq!(scheduler.run(Urgency::Background, |_| rayon::current_num_threads()), 1);
    }

    #[test]
    fn background_work_pauses_for_a_query_but_not_for_ever() {
        let scheduler = Scheduler::new(None).unwrap();
        let endless_query = scheduler.queries.enter();
        let start = Instant::now();
        scheduler.run(Urgency::Background, |turn| turn.give_way());
        assert!(start.elapsed() >= LONGEST_PAUSE);
        drop(endless_query);
        assert_eq!(*scheduler.queries.count(), 0);
    }

    #[test]
    fn a_query_runs_while_background_work_is_stuck() {
        let scheduler = Scheduler::new(NonZeroUsize::new(1)).unwrap();
        let answer = scheduler.run(Urgency::Background, |_| scheduler.run(Urgency::Query, |_| 7));
        assert_eq!(answer, 7);
    }
}
