//! The one thread that changes a library. It commits waiting requests together, so that they share the disk's syncs,
//! and answers each only when its change is durable and visible.

use std::collections::HashSet;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, SyncSender};
use std::time::Duration;

use arc_swap::ArcSwap;

use super::Result;
use super::draft::Draft;
use super::status::Activity;
use crate::catalog::{Catalog, Keeper};
use crate::record::ContentHash;
use crate::store::{self, Change, Storage, StoreError, Transaction};

const GROUP: usize = 256;
const TICK: Duration = Duration::from_millis(50);
/// While background work is under way, so that each step of it is picked up soon.
const BUSY_TICK: Duration = Duration::from_millis(5);

/// Drafts a request's changes, or hears why it cannot, and returns what to do once the group's fate is known.
type Job = Box<dyn FnOnce(store::Result<&mut Draft>) -> Reply + Send>;
type Reply = Box<dyn FnOnce(store::Result<()>)>;

pub struct Writer {
    jobs: SyncSender<Job>,
    shared: Arc<Shared>,
}

struct Shared {
    catalog: ArcSwap<Arc<dyn Catalog>>,
    is_refitting: AtomicBool,
    refit_requested: AtomicBool,
    is_reachable: AtomicBool,
    backups: Arc<AtomicUsize>,
}

impl Writer {
    /// The thread ends when the writer is dropped.
    pub fn start(storage: Storage, keeper: Box<dyn Keeper>) -> Result<Self> {
        let (jobs, queue) = mpsc::sync_channel(GROUP);
        let shared = Arc::new(Shared {
            catalog: ArcSwap::from_pointee(keeper.catalog()),
            is_refitting: keeper.is_busy().into(),
            refit_requested: false.into(),
            is_reachable: true.into(),
            backups: Arc::default(),
        });
        let mut thread = WriterThread { storage, keeper, shared: shared.clone(), released: Vec::new() };
        std::thread::Builder::new().name("writer".into()).spawn(move || {
            // The table may now differ from the store, and only a restart makes sure that it does not.
            if catch_unwind(AssertUnwindSafe(|| thread.run(&queue))).is_err() {
                std::process::abort();
            }
        })?;
        Ok(Self { jobs, shared })
    }

    pub fn write<T: Send + 'static>(&self, work: impl FnOnce(&mut Draft) -> Result<T> + Send + 'static) -> Result<T> {
        let (sender, answer) = mpsc::sync_channel(1);
        let job: Job = Box::new(move |draft| {
            let drafted = draft.map_err(Into::into).and_then(|draft| draft.attempt(work));
            Box::new(move |committed| drop(sender.send(drafted.and_then(|value| Ok(committed.map(|()| value)?)))))
        });
        let stopped = || StoreError::Unavailable { service: "the library's writer", cause: "it has stopped".into() };
        self.jobs.send(job).map_err(|_| stopped())?;
        answer.recv().map_err(|_| stopped())?
    }

    pub fn catalog(&self) -> Arc<dyn Catalog> {
        (**self.shared.catalog.load()).clone()
    }

    pub fn request_refit(&self) {
        self.shared.refit_requested.store(true, SeqCst);
    }

    pub fn is_refitting(&self) -> bool {
        self.shared.refit_requested.load(SeqCst) || self.shared.is_refitting.load(SeqCst)
    }

    pub fn is_reachable(&self) -> bool {
        self.shared.is_reachable.load(SeqCst)
    }

    /// No original is removed while the result lives.
    pub fn keep_originals(&self) -> Activity {
        Activity::new(&self.shared.backups)
    }
}

struct WriterThread {
    storage: Storage,
    keeper: Box<dyn Keeper>,
    shared: Arc<Shared>,
    /// Pictures to remove unless an id holds them.
    released: Vec<ContentHash>,
}

impl WriterThread {
    fn run(&mut self, queue: &Receiver<Job>) {
        loop {
            match queue.recv_timeout(if self.keeper.is_busy() { BUSY_TICK } else { TICK }) {
                Ok(first) => self.commit(std::iter::once(first).chain(queue.try_iter().take(GROUP))),
                Err(RecvTimeoutError::Timeout) => {
                    let _ = self.follow();
                    self.remove_released();
                }
                Err(RecvTimeoutError::Disconnected) => return,
            }
            if self.shared.refit_requested.load(SeqCst) {
                self.shared.is_refitting.store(true, SeqCst);
                self.shared.refit_requested.store(false, SeqCst);
                self.keeper.request_refit();
            }
            if let Some(change) = self.keeper.tend() {
                let job: Job = Box::new(|draft| {
                    draft.into_iter().zip([change]).for_each(|(draft, change)| draft.push(change));
                    Box::new(drop)
                });
                self.commit(std::iter::once(job));
            }
            self.publish();
        }
    }

    fn commit(&mut self, mut jobs: impl Iterator<Item = Job>) {
        let (records, mut replies) = (self.storage.records.clone(), Vec::new());
        let committed = self.lock(&*records).and_then(|transaction| {
            let catalog = self.keeper.catalog();
            let mut draft = Draft::new(&*records, &*catalog);
            replies.extend(jobs.by_ref().map(|job| job(Ok(&mut draft))));
            self.store(transaction, &*catalog, draft)
        });
        if let Err(error) = &committed {
            tracing::warn!(%error, "a write failed");
            if replies.is_empty() {
                replies.extend(jobs.map(|job| job(Err(error.clone()))));
            }
        }
        self.remove_released();
        replies.into_iter().for_each(|reply| reply(committed.clone()));
    }

    /// Takes the write lock, and then catches up, so that what follows sees every earlier write.
    fn lock<'a>(&mut self, records: &'a dyn store::Records) -> store::Result<Box<dyn Transaction + 'a>> {
        let transaction = records.begin()?;
        self.follow()?;
        Ok(transaction)
    }

    fn store(
        &mut self,
        transaction: Box<dyn Transaction + '_>,
        catalog: &dyn Catalog,
        draft: Draft,
    ) -> store::Result<()> {
        let (mut seen, mut originals) = (HashSet::new(), Vec::new());
        for (hash, bytes) in draft.originals {
            // A file that an id relies on is never written over.
            if seen.insert(hash) && !(catalog.holds_picture(&hash)? && self.storage.blobs.has_original(&hash)?) {
                originals.push((hash, bytes));
            }
        }
        let stored = self.storage.blobs.put_originals(&originals);
        let stored =
            stored.and_then(|()| if draft.changes.is_empty() { Ok(()) } else { transaction.commit(&draft.changes) });
        if stored.is_ok() {
            self.apply(&draft.changes);
            self.released.extend(draft.released);
        } else if !matches!(stored, Err(StoreError::Unavailable { .. })) {
            // During an outage the list would only grow; a file that nothing uses is harmless.
            self.released.extend(originals.iter().map(|(hash, _)| *hash));
        }
        stored
    }

    fn follow(&mut self) -> store::Result<()> {
        let news = self.storage.records.news();
        self.shared.is_reachable.store(news.is_ok(), SeqCst);
        self.apply(&news?);
        Ok(())
    }

    fn apply(&mut self, changes: &[Change]) {
        if !changes.is_empty() {
            self.keeper.apply(changes);
            self.publish();
        }
    }

    fn publish(&self) {
        // Whoever sees the new catalog must also see the work that it makes due, and the reverse when work ends.
        let is_busy = self.keeper.is_busy();
        self.shared.is_refitting.fetch_or(is_busy, SeqCst);
        self.shared.catalog.store(Arc::new(self.keeper.catalog()));
        self.shared.is_refitting.store(is_busy, SeqCst);
    }

    /// What fails here is tried again at the next tick.
    fn remove_released(&mut self) {
        if self.released.is_empty() || self.shared.backups.load(SeqCst) > 0 {
            return;
        }
        let Storage { records, blobs } = self.storage.clone();
        let Ok(mut lock) = self.lock(&*records) else { return };
        let catalog = self.keeper.catalog();
        while matches!(lock.may_remove_originals(), Ok(true))
            && let Some(hash) = self.released.pop()
        {
            match catalog.holds_picture(&hash).and_then(|held| if held { Ok(()) } else { blobs.remove(&hash) }) {
                Err(StoreError::Unavailable { .. }) => return self.released.push(hash),
                Err(error) => tracing::warn!(%error, %hash, "an original could not be removed"),
                Ok(()) => {}
            }
        }
    }
}
