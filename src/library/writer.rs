//! The one way in which a library changes. Waiting requests are committed together, so that they share the disk's
//! syncs, and each is answered only when its change is durable and visible.
//!
//! It has no thread. A caller who finds nobody committing does so for all who wait.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::SeqCst};
use std::sync::mpsc;
use std::time::{Duration, Instant};

use arc_swap::ArcSwap;
use itertools::Itertools;
use parking_lot::{Condvar, Mutex, MutexGuard};

use super::activity::{Activities, Activity};
use super::changed_pictures::ChangedPictures;
use super::rest::Rest;
use crate::catalog::{Catalog, Updater};
use crate::edit::{Batch, NewOriginal, Staged};
use crate::error::{Error, Result};
use crate::record::{ContentHash, Holding};
use crate::store::schema::{self, history::ChangeId};
use crate::store::{self, Change, Latest, Part, Slot, Storage, Transaction};
use crate::turn;

const GROUP: usize = 256;
/// The engine's thread waits no longer than this for a library that is being written.
const STEP_PATIENCE: Duration = Duration::from_millis(20);
const REMOVAL_PAUSE: Duration = Duration::from_secs(2);

/// What a write gave, and the change that undoes it, if it did anything that can be undone.
pub struct Written<T> {
    pub value: T,
    pub change: Option<ChangeId>,
}

/// Stages a request's changes, or hears why it cannot, and returns what to do once the commit's fate is known.
type Stage = Box<dyn FnOnce(store::Result<Group>) -> Reply + Send>;
type Reply = Box<dyn FnOnce(store::Result<()>)>;

struct Group<'a> {
    storage: &'a Storage,
    catalog: &'a dyn Catalog,
    staged: &'a mut Staged,
}

struct Request {
    stage: Stage,
    is_alone: bool,
}

#[derive(Default)]
struct Queue {
    waiting: VecDeque<Request>,
    is_committing: bool,
}

impl Queue {
    fn next_group(&mut self) -> Vec<Request> {
        let together = self.waiting.iter().take(GROUP).take_while(|request| !request.is_alone).count();
        self.waiting.drain(..together.max(1)).collect()
    }
}

pub struct Writer {
    storage: Storage,
    queue: Mutex<Queue>,
    committed: Condvar,
    state: Mutex<State>,
    catalog: ArcSwap<Arc<dyn Catalog>>,
    is_refitting: AtomicBool,
    is_refit_requested: AtomicBool,
    is_ready: AtomicBool,
    reloads: AtomicU64,
    backups: Activities,
    changed_pictures: ChangedPictures,
    rest: Rest,
    is_closed: AtomicBool,
}

struct State {
    updater: Updater,
    /// The catalog differs from the store.
    needs_reload: bool,
    /// After a failure, originals are left alone until then.
    removal_not_before: Instant,
}

/// After a panic the catalog may differ from the store, and only a restart makes sure that it does not.
struct AbortOnPanic;

impl Drop for AbortOnPanic {
    fn drop(&mut self) {
        if std::thread::panicking() {
            std::process::abort();
        }
    }
}

impl Writer {
    pub fn new(storage: Storage, updater: Updater) -> Self {
        Self {
            queue: Mutex::default(),
            committed: Condvar::new(),
            catalog: ArcSwap::from_pointee(updater.catalog()),
            is_refitting: updater.is_busy().into(),
            is_refit_requested: false.into(),
            is_ready: true.into(),
            reloads: AtomicU64::new(0),
            backups: Activities::default(),
            changed_pictures: ChangedPictures::default(),
            rest: Rest::default(),
            is_closed: false.into(),
            state: Mutex::new(State { updater, needs_reload: false, removal_not_before: Instant::now() }),
            storage,
        }
    }

    pub fn write<T: Send + 'static>(
        &self,
        work: impl FnOnce(&mut Batch) -> Result<T> + Send + 'static,
    ) -> Result<Written<T>> {
        self.submit(false, work)
    }

    /// For work that lists or scans the library, which shows only what is committed.
    pub fn write_alone<T: Send + 'static>(
        &self,
        work: impl FnOnce(&mut Batch) -> Result<T> + Send + 'static,
    ) -> Result<Written<T>> {
        self.submit(true, work)
    }

    pub fn catalog(&self) -> Arc<dyn Catalog> {
        (**self.catalog.load()).clone()
    }

    /// On return, the catalog shows all that any server had committed before the call.
    pub fn catch_up(&self) -> Result<()> {
        let _abort = AbortOnPanic;
        let mut state = self.state.lock();
        Ok(turn::uninterrupted(|| self.follow(&mut state).and_then(|()| self.reload_if_needed(&mut state)))?)
    }

    pub fn changed_pictures(&self) -> &ChangedPictures {
        &self.changed_pictures
    }

    pub fn request_refit(&self) {
        self.is_refit_requested.store(true, SeqCst);
    }

    pub fn is_refitting(&self) -> bool {
        self.is_refit_requested.load(SeqCst) || self.is_refitting.load(SeqCst)
    }

    pub fn is_ready(&self) -> bool {
        let entries = &self.storage.entries;
        self.is_ready.load(SeqCst)
            && !entries.cluster().is_some_and(|cluster| cluster.is_away())
            && !entries.table_files().is_some_and(|files| files.is_store_damaged())
    }

    pub fn rest(&self) -> &Rest {
        &self.rest
    }

    /// Whether it has others' commits to take in, or a failure to recover from.
    pub fn has_news(&self) -> bool {
        let is_ready = self.is_ready.load(SeqCst);
        self.storage.entries.cluster().map_or(!is_ready, |cluster| cluster.is_worth_asking(is_ready))
    }

    pub fn close(&self) {
        let _no_commit = self.state.lock();
        self.is_closed.store(true, SeqCst);
    }

    pub fn is_closed(&self) -> bool {
        self.is_closed.load(SeqCst)
    }

    /// How often the library was loaded again. Revisions can be compared only between reloads.
    pub fn reloads(&self) -> u64 {
        self.reloads.load(SeqCst)
    }

    /// No original is removed while the result lives.
    pub fn keep_originals(&self) -> Activity {
        self.backups.begin()
    }

    /// Takes in other servers' writes and moves background work on. Returns whether some is under way.
    pub fn step(&self) -> bool {
        let has_news = self.has_news();
        let Some(mut state) = self.state.try_lock_for(STEP_PATIENCE) else { return true };
        let _abort = AbortOnPanic;
        let followed = if has_news { self.follow(&mut state) } else { Ok(()) };
        if followed.and_then(|()| self.reload_if_needed(&mut state)).is_err() || !self.is_ready() {
            return false;
        }
        if self.is_refit_requested.load(SeqCst) {
            self.is_refitting.store(true, SeqCst);
            self.is_refit_requested.store(false, SeqCst);
            state.updater.request_refit();
        }
        let changes = state.updater.step();
        if !changes.is_empty() {
            let reloads = self.reloads();
            let committed = self.lock(&mut state).and_then(|transaction| match self.reloads() == reloads {
                true => self.commit(&mut state, transaction, &changes),
                false => Ok(()),
            });
            if let Err(error) = committed {
                tracing::warn!(%error, "the normalisers could not be stored");
            }
        }
        self.publish(&state);
        state.updater.is_busy()
    }

    /// Removes these originals unless an image has them, and then the entries that asked for it.
    pub fn remove_originals(&self, hashes: &[ContentHash]) -> Result<()> {
        let _abort = AbortOnPanic;
        turn::uninterrupted(|| self.remove_unused(&mut self.state.lock(), hashes))
    }

    /// False for a while after a failure, since a silent bucket would otherwise hold up every write.
    pub fn is_removal_worth_trying(&self) -> bool {
        Instant::now() >= self.state.lock().removal_not_before
    }

    fn submit<T: Send + 'static>(
        &self,
        is_alone: bool,
        work: impl FnOnce(&mut Batch) -> Result<T> + Send + 'static,
    ) -> Result<Written<T>> {
        let (sender, answer) = mpsc::sync_channel(1);
        let stage: Stage = Box::new(move |group| {
            let staged = group.map_err(Error::from).and_then(|group| stage(group, work));
            Box::new(move |committed| drop(sender.send(staged.and_then(|written| Ok(committed.map(|()| written)?)))))
        });
        let mut queue = self.queue.lock();
        queue.waiting.push_back(Request { stage, is_alone });
        loop {
            if let Ok(answer) = answer.try_recv() {
                return answer;
            }
            if queue.is_committing {
                self.committed.wait(&mut queue);
                continue;
            }
            queue.is_committing = true;
            MutexGuard::unlocked(&mut queue, || turn::uninterrupted(|| self.commit_next_group()));
            queue.is_committing = false;
            self.committed.notify_all();
        }
    }

    fn commit_next_group(&self) {
        let mut state = self.state.lock();
        let _abort = AbortOnPanic;
        let transaction = self.lock(&mut state);
        // Only now, so that those who came while the lock was awaited share its fate.
        let requests = self.queue.lock().next_group();
        let mut staged = Staged::default();
        let catalog = state.updater.catalog();
        let mut replies = Vec::new();
        for request in requests {
            let group = Group { storage: &self.storage, catalog: &*catalog, staged: &mut staged };
            replies.push((request.stage)(transaction.as_ref().map(|_| group).map_err(Clone::clone)));
        }
        let committed = transaction.and_then(|transaction| self.store(&mut state, transaction, staged));
        if let Err(error) = &committed {
            tracing::warn!(%error, "a write failed");
        }
        for reply in replies {
            reply(committed.clone());
        }
    }

    /// Takes the write lock, and then catches up, so that what follows sees every earlier write.
    fn lock(&self, state: &mut State) -> store::Result<Box<dyn Transaction + '_>> {
        if self.is_closed() {
            return Err(store::StoreError::Erased);
        }
        loop {
            let transaction = self.storage.entries.begin()?;
            self.follow(state)?;
            if !state.needs_reload {
                return Ok(transaction);
            }
            drop(transaction);
            self.reload_if_needed(state)?;
        }
    }

    fn store(
        &self,
        state: &mut State,
        transaction: Box<dyn Transaction + '_>,
        mut staged: Staged,
    ) -> store::Result<()> {
        let originals = self.lacking(&*state.updater.catalog(), std::mem::take(&mut staged.originals))?;
        let changes = staged.into_changes();
        let stored = self.storage.blobs.put_originals(&originals);
        let stored = stored.and_then(|()| self.commit(state, transaction, &changes));
        let unused: Vec<ContentHash> = match &stored {
            Ok(()) => {
                let released = changes.iter().filter(|change| change.key.is(Part::Unused));
                released.filter_map(|change| change.decoded().ok().flatten()).collect()
            }
            // Another server may be about to commit the same file. The upload sees to its own.
            Err(_) if self.storage.blobs.puts_atomically() => Vec::new(),
            Err(store::StoreError::Unavailable { .. }) => Vec::new(),
            Err(_) => originals.iter().map(|(hash, _)| *hash).collect(),
        };
        if !unused.is_empty() && Instant::now() >= state.removal_not_before {
            // What cannot be removed now has an entry, and housekeeping comes back to it.
            let _ = self.remove_unused(state, &unused);
        }
        stored
    }

    /// Those that must be written. A sound file that an image relies on is never written over.
    fn lacking(&self, catalog: &dyn Catalog, new: Vec<NewOriginal>) -> store::Result<Vec<(ContentHash, bytes::Bytes)>> {
        let new = new.into_iter().unique_by(|original| original.hash).collect_vec();
        let held = self.held(catalog, &new.iter().map(|original| original.hash).collect_vec())?;
        let mut lacking = Vec::new();
        for (NewOriginal { hash, bytes, overwrite, was_stored }, is_held) in new.into_iter().zip(held) {
            if overwrite {
                self.storage.blobs.remove(&[hash])?;
            }
            if !(is_held || was_stored) || !self.storage.blobs.has_original(&hash)? {
                lacking.push((hash, bytes));
            }
        }
        Ok(lacking)
    }

    /// For each picture, whether an image in the trash has it, or one in the library needs the copy.
    fn held(&self, catalog: &dyn Catalog, hashes: &[ContentHash]) -> store::Result<Vec<bool>> {
        let trashed =
            Slot::read_all(&hashes.iter().map(schema::trash_by_picture).collect_vec(), &*self.storage.entries)?;
        hashes
            .iter()
            .zip(trashed)
            .map(|(hash, count)| Ok(count.is_some() || catalog.holds_picture(hash, Holding::Copy)?))
            .collect()
    }

    fn commit(
        &self,
        state: &mut State,
        transaction: Box<dyn Transaction + '_>,
        changes: &[Change],
    ) -> store::Result<()> {
        if !changes.is_empty() {
            transaction.commit(changes)?;
            self.apply(state, changes);
        }
        Ok(())
    }

    fn remove_unused(&self, state: &mut State, hashes: &[ContentHash]) -> Result<()> {
        let mut transaction = self.lock(state)?;
        if self.backups.count() > 0 || !transaction.may_remove_originals()? {
            return Err(Error::BackupRunning);
        }
        let mut unused = Vec::new();
        for (hash, is_held) in hashes.iter().zip(self.held(&*state.updater.catalog(), hashes)?) {
            if !is_held && !transaction.knows_picture(hash)? {
                unused.push(*hash);
            }
        }
        let started = Instant::now();
        if let Err(error) = self.storage.blobs.remove(&unused) {
            tracing::warn!(%error, "originals could not be removed; this is tried again");
            state.removal_not_before = Instant::now() + REMOVAL_PAUSE.max(5 * started.elapsed());
            return Err(error.into());
        }
        // No catalog cares about these entries.
        Ok(transaction.commit(&hashes.iter().map(|hash| schema::unused(hash).remove()).collect_vec())?)
    }

    fn follow(&self, state: &mut State) -> store::Result<()> {
        let Some(cluster) = self.storage.entries.cluster() else { return Ok(()) };
        match cluster.latest().inspect_err(|_| self.is_ready.store(false, SeqCst))? {
            Latest::Changes(changes) if changes.is_empty() || state.needs_reload => {}
            Latest::Changes(changes) => self.apply(state, &changes),
            Latest::Diverged => {
                tracing::warn!(
                    "the database no longer has the commits that this server saw; loading the library again"
                );
                state.needs_reload = true;
            }
        }
        self.is_ready.store(!state.needs_reload, SeqCst);
        Ok(())
    }

    fn reload_if_needed(&self, state: &mut State) -> store::Result<()> {
        if state.needs_reload {
            state.updater.reload()?;
            state.needs_reload = false;
            self.publish(state);
            self.reloads.fetch_add(1, SeqCst);
            self.is_ready.store(true, SeqCst);
        }
        Ok(())
    }

    fn apply(&self, state: &mut State, changes: &[Change]) {
        self.rest.stir();
        self.changed_pictures.note(changes);
        if let Err(error) = state.updater.apply(changes) {
            tracing::error!(%error, "a change could not be taken in; loading the library again");
            state.needs_reload = true;
            self.is_ready.store(false, SeqCst);
        }
        self.publish(state);
    }

    fn publish(&self, state: &State) {
        // Whoever sees the new catalog must also see the work that it makes due, and the reverse when work ends.
        let is_busy = state.updater.is_busy();
        self.is_refitting.fetch_or(is_busy, SeqCst);
        self.catalog.store(Arc::new(state.updater.catalog()));
        self.is_refitting.store(is_busy, SeqCst);
    }
}

/// Runs one request's work, which leaves nothing behind if it fails.
fn stage<T>(group: Group, work: impl FnOnce(&mut Batch) -> Result<T>) -> Result<Written<T>> {
    let mut batch = Batch::new(&*group.storage.entries, group.catalog, group.staged)?;
    let value = work(&mut batch)?;
    let (staged, change) = batch.finish()?;
    group.staged.absorb(staged);
    Ok(Written { value, change })
}
