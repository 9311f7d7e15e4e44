//! A request's turn on a blocking thread. Work that can take long calls [`check`] now and then, which ends it once its
//! client has gone, and moves it to the slow queue so that quick requests do not wait behind it.

use std::cell::RefCell;
use std::pin::pin;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use futures_util::FutureExt;
use parking_lot::Mutex;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

/// Work is slow once it has twice gone on for this long. The first time, it may only have lost the processor.
const QUICK: Duration = Duration::from_millis(20);
/// While the slow queue is full, work keeps its place for this long.
const TOLERATED: Duration = Duration::from_secs(1);
const PATIENCE: Duration = Duration::from_secs(60);
const POLL: Duration = Duration::from_millis(2);

thread_local!(static CURRENT: RefCell<Option<Arc<Turn>>> = const { RefCell::new(None) });

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("the server is busy; try again in a second")]
pub struct Interrupted;

/// Lets some run at once, and some more wait in the order of their arrival.
#[derive(Clone)]
pub struct Queue {
    admitted: Arc<Semaphore>,
    running: Arc<Semaphore>,
    /// The queue that this one is a share of.
    whole: Option<Arc<Queue>>,
}

/// The leave to run.
pub struct Place {
    _permits: Vec<OwnedSemaphorePermit>,
}

impl Queue {
    pub fn new(running: usize, waiting: usize) -> Self {
        let admitted = Arc::new(Semaphore::new(running + waiting));
        Self { admitted, running: Arc::new(Semaphore::new(running)), whole: None }
    }

    /// Only `running` of a share's work is ever ahead of another share's, however much more is waiting.
    pub fn share(&self, running: usize, waiting: usize) -> Self {
        Self { whole: Some(Arc::new(self.clone())), ..Self::new(running, waiting) }
    }

    /// `None` if it is full.
    pub fn join(&self) -> Option<impl Future<Output = Place> + use<>> {
        let mut permits = Vec::with_capacity(4);
        let queues = [Some(self), self.whole.as_deref()];
        for queue in queues.into_iter().flatten() {
            permits.push(queue.admitted.clone().try_acquire_owned().ok()?);
        }
        let running = queues.map(|queue| Some(queue?.running.clone()));
        Some(async {
            for running in running.into_iter().flatten() {
                permits.push(running.acquire_owned().await.expect("a queue is never closed"));
            }
            Place { _permits: permits }
        })
    }
}

pub struct Turn {
    started: OnceLock<Instant>,
    overdue_since: OnceLock<Instant>,
    is_interrupted: AtomicBool,
    standing: Mutex<Standing>,
}

struct Standing {
    place: Option<Place>,
    /// Where it may still move to.
    slow_queue: Option<Queue>,
}

impl Turn {
    pub fn new(slow_queue: Option<Queue>) -> Arc<Self> {
        Arc::new(Self {
            started: OnceLock::new(),
            overdue_since: OnceLock::new(),
            is_interrupted: false.into(),
            standing: Mutex::new(Standing { place: None, slow_queue }),
        })
    }

    /// Interrupted work has no result, whatever it made of that error. Returns the place too, unless the work left it
    /// for the slow queue.
    pub fn run<T>(self: &Arc<Self>, place: Place, work: impl FnOnce() -> T) -> (Result<T, Interrupted>, Option<Place>) {
        let could_move = {
            let mut standing = self.standing.lock();
            standing.place = Some(place);
            standing.slow_queue.is_some()
        };
        self.elapsed();
        let result = within(Some(self.clone()), work);
        let mut standing = self.standing.lock();
        let has_moved = could_move && standing.slow_queue.is_none();
        (self.goes_on().map(|()| result), standing.place.take().filter(|_| !has_moved))
    }

    /// Since this was first asked.
    fn elapsed(&self) -> Duration {
        self.started.get_or_init(Instant::now).elapsed()
    }

    pub fn interrupt(&self) -> Interrupted {
        self.is_interrupted.store(true, Relaxed);
        Interrupted
    }

    fn goes_on(&self) -> Result<(), Interrupted> {
        if self.is_interrupted.load(Relaxed) { Err(Interrupted) } else { Ok(()) }
    }

    fn move_to_slow_queue(&self, may_stay: bool) -> Result<(), Interrupted> {
        self.goes_on()?;
        let mut standing = self.standing.lock();
        let Some(slow_queue) = &standing.slow_queue else { return Ok(()) };
        let Some(place) = slow_queue.join() else { return if may_stay { Ok(()) } else { Err(self.interrupt()) } };
        *standing = Standing { place: None, slow_queue: None };
        let mut place = pin!(place);
        while self.elapsed() < PATIENCE {
            standing.place = place.as_mut().now_or_never();
            if standing.place.is_some() {
                return Ok(());
            }
            std::thread::sleep(POLL);
            self.goes_on()?;
        }
        Err(self.interrupt())
    }
}

/// To hand on to another thread, through [`within`].
pub fn current() -> Option<Arc<Turn>> {
    CURRENT.with_borrow(Clone::clone)
}

pub fn within<T>(turn: Option<Arc<Turn>>, work: impl FnOnce() -> T) -> T {
    struct Restore(Option<Arc<Turn>>);

    impl Drop for Restore {
        fn drop(&mut self) {
            CURRENT.set(self.0.take());
        }
    }

    let _restore = Restore(CURRENT.replace(turn));
    work()
}

/// The results are in the order of the items. The threads are its own, since a turn may have them wait.
pub fn on_all_cores<I: Send, T: Send>(items: Vec<I>, work: impl Fn(I) -> T + Sync) -> Result<Vec<T>, Interrupted> {
    let turn = current();
    let threads = std::thread::available_parallelism().map_or(1, usize::from).min(items.len());
    let mut done = Vec::with_capacity(items.len());
    let waiting = Mutex::new(items.into_iter().enumerate());
    let take_some = || {
        let next = std::iter::from_fn(|| waiting.lock().next());
        within(turn.clone(), || next.map(|(place, item)| check().map(|()| (place, work(item)))).collect())
    };
    std::thread::scope(|scope| {
        for thread in Vec::from_iter((0..threads).map(|_| scope.spawn(take_some))) {
            let some: Result<Vec<_>, _> = thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic));
            done.extend(some?);
        }
        Ok(())
    })?;
    done.sort_unstable_by_key(|&(place, _)| place);
    Ok(done.into_iter().map(|(_, result)| result).collect())
}

/// For work that other requests wait for, or whose result is kept for them.
pub fn uninterrupted<T>(work: impl FnOnce() -> T) -> T {
    within(None, work)
}

pub fn check() -> Result<(), Interrupted> {
    let Some(turn) = current() else { return Ok(()) };
    let elapsed = turn.elapsed();
    let is_quick = elapsed < QUICK || turn.overdue_since.get_or_init(Instant::now).elapsed() < QUICK;
    if is_quick { turn.goes_on() } else { turn.move_to_slow_queue(elapsed < TOLERATED) }
}

/// For work that knows beforehand that it is slow.
pub fn step_aside() -> Result<(), Interrupted> {
    current().map_or(Ok(()), |turn| turn.move_to_slow_queue(false))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn place(queue: &Queue) -> Option<Place> {
        queue.join()?.now_or_never()
    }

    #[test]
    fn slow_work_frees_its_place_and_is_refused_when_the_slow_queue_is_full() {
        let quick = Queue::new(1, 0);
        let slow = Queue::new(1, 0);
        let turn = || Turn::new(Some(slow.clone()));
        let (outcome, kept) = turn().run(place(&quick).unwrap(), || {
            assert!(place(&quick).is_none());
            step_aside().unwrap();
            turn().run(place(&quick).unwrap(), || step_aside().is_err()).0
        });
        assert!(kept.is_none());
        assert_eq!(outcome, Ok(Err(Interrupted)));
        assert!(place(&quick).is_some() && place(&slow).is_some());
    }

    #[test]
    fn a_quiet_share_passes_the_backlog_of_a_busy_one() {
        let whole = Queue::new(1, 20);
        let busy = whole.share(1, 10);
        let running = place(&busy).unwrap();
        let mut backlog = Vec::from_iter(std::iter::from_fn(|| busy.join().map(Box::pin)));
        assert_eq!(backlog.len(), 10);
        assert!(backlog.iter_mut().all(|waiting| waiting.now_or_never().is_none()));
        let mut quiet = Box::pin(whole.share(1, 10).join().unwrap());
        assert!(quiet.as_mut().now_or_never().is_none());
        drop(running);
        assert!(backlog.iter_mut().all(|waiting| waiting.now_or_never().is_none()));
        assert!(quiet.now_or_never().is_some());
    }

    #[test]
    fn an_interruption_reaches_all_but_shared_work() {
        let turn = Turn::new(None);
        let (outcome, _) = turn.run(place(&Queue::new(1, 0)).unwrap(), || {
            assert_eq!(check(), Ok(()));
            turn.interrupt();
            assert_eq!(uninterrupted(check), Ok(()));
            assert_eq!(check(), Err(Interrupted));
        });
        assert_eq!(outcome, Err(Interrupted));
        assert_eq!(check(), Ok(()));
    }
}
