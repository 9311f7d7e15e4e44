//! What a library does by itself to stay bounded, and to finish erasures. All that is due is stored, so a restart or
//! another server goes on with it.

use std::ops::Range;
use std::time::{Duration, Instant};

use hashbrown::HashSet;
use itertools::Itertools;
use parking_lot::Mutex;

use super::Library;
use crate::edit::history::{self, KEPT_FOR, LOGS_AT_ONCE, Retention};
use crate::edit::trash;
use crate::error::{Error, Result};
use crate::record::{ContentHash, ImageNumber, Time};
use crate::search::SearchPart;
use crate::store::schema::Counters;
use crate::store::schema::history::EditLog;
use crate::store::{KeyRange, Part, StoreError};

/// A compaction rewrites the whole store, so erasures wait this long for others to share it.
const COMPACTION_DELAY: Duration = Duration::from_hours(12);
const COMPACTION_RETRY: Duration = Duration::from_mins(10);
const SHARED_SEARCHES_EVERY: Duration = Duration::from_secs(60);
const BACKUP_PATIENCE: Duration = Duration::from_secs(60);
const ORIGINALS_AT_ONCE: usize = 256;
const SEARCHES_AT_ONCE: usize = 256;

#[derive(Default)]
pub struct Housekeeping {
    /// Held through a compaction. It holds the earliest time for one that nobody asked for.
    compacting: Mutex<Time>,
    searches_expired: Mutex<Time>,
    /// What was trashed before this and is still there is missing, and need not be looked at again.
    trash_expired: Mutex<Time>,
}

impl Housekeeping {
    /// A failure is tried again at a later step, and keeps nothing else from being done.
    pub fn step(&self, library: &Library, now: Time) {
        if !library.is_ready() {
            return;
        }
        let retention = Retention { now, max_bytes: library.engine.settings.history_bytes };
        let results = [
            library.check_store(),
            self.expire_trash(library, now.minus(KEPT_FOR)),
            trim_history(library, retention),
            remove_originals_if_worth_trying(library),
            self.compact_if_due(library, now),
            self.expire_shared_searches(library, now),
        ];
        for error in results.into_iter().filter_map(Result::err) {
            tracing::debug!(%error, "housekeeping has paused");
        }
    }

    /// Waits a while for a backup to end.
    pub fn compact_patiently(&self, library: &Library) -> Result<()> {
        let _compacting = self.compacting.lock();
        let started = Instant::now();
        loop {
            match compact(library) {
                Err(Error::BackupRunning) if started.elapsed() < BACKUP_PATIENCE => {
                    std::thread::sleep(Duration::from_millis(100));
                }
                result => return result,
            }
        }
    }

    fn expire_trash(&self, library: &Library, before: Time) -> Result<()> {
        let mut expired = self.trash_expired.lock();
        erase_from_trash(library, (*expired).min(before)..before, false)?;
        *expired = before;
        Ok(())
    }

    fn compact_if_due(&self, library: &Library, now: Time) -> Result<()> {
        let Some(mut not_before) = self.compacting.try_lock().filter(|not_before| now >= **not_before) else {
            return Ok(());
        };
        let erased_since = Counters::read(&*library.storage.entries)?.erased_since;
        if erased_since.is_none_or(|since| now < since.plus(COMPACTION_DELAY)) {
            return Ok(());
        }
        compact(library).inspect_err(|error| {
            tracing::warn!(%error, "erased data could not be wiped out yet");
            *not_before = now.plus(COMPACTION_RETRY);
        })
    }

    fn expire_shared_searches(&self, library: &Library, now: Time) -> Result<()> {
        let mut last = self.searches_expired.lock();
        let Some(cluster) = library.storage.entries.cluster().filter(|_| now >= last.plus(SHARED_SEARCHES_EVERY))
        else {
            return Ok(());
        };
        *last = now;
        Ok(cluster.expire_searches()?)
    }
}

pub fn erase_from_trash(library: &Library, period: Range<Time>, missing_too: bool) -> Result<()> {
    let end = period.end;
    for page in trash::within(&*library.storage.entries, period) {
        let due = page?.into_iter().filter(|&(_, is_missing)| missing_too || !is_missing);
        let numbers = due.map(|(number, _)| number).collect_vec();
        if !numbers.is_empty() {
            library.writer.write(move |batch| trash::erase_older(batch, &numbers, end))?;
        }
    }
    Ok(())
}

fn trim_history(library: &Library, retention: Retention) -> Result<()> {
    while retention.is_exceeded(&*library.storage.entries)? {
        library.writer.write_alone(move |batch| history::trim(batch, retention))?;
    }
    Ok(())
}

fn remove_originals_if_worth_trying(library: &Library) -> Result<()> {
    let is_due = !KeyRange::of(Part::Unused).read::<ContentHash>(1, &*library.storage.entries)?.is_empty();
    if is_due && library.writer.is_removal_worth_trying() { remove_originals(library) } else { Ok(()) }
}

/// A file that cannot be removed does not keep the others.
fn remove_originals(library: &Library) -> Result<()> {
    let mut result = Ok(());
    for page in KeyRange::of(Part::Unused).pages::<ContentHash>(ORIGINALS_AT_ONCE, &*library.storage.entries) {
        let hashes = page?.into_iter().map(|(_, hash)| hash).collect_vec();
        if hashes.is_empty() {
            break;
        }
        match library.writer.remove_originals(&hashes) {
            Err(error @ Error::Store(StoreError::Io { .. })) => result = Err(error),
            other => other?,
        }
    }
    result
}

/// Takes the edits of erased images out of the history.
pub fn scrub_history(library: &Library) -> Result<()> {
    let entries = &*library.storage.entries;
    let erased = KeyRange::of(Part::Erased).read::<()>(usize::MAX, entries)?;
    let erased: HashSet<ImageNumber> = erased.iter().map(|(key, ())| ImageNumber(key.number())).collect();
    if erased.is_empty() {
        return Ok(());
    }
    let erased = std::sync::Arc::new(erased);
    for page in KeyRange::of(Part::Edits).pages::<EditLog>(LOGS_AT_ONCE, entries) {
        let concerned = page?.into_iter().filter(|(_, log)| log.edits.iter().any(|edit| erased.contains(&edit.image)));
        let logs = concerned.map(|(key, _)| key.number()).collect_vec();
        if !logs.is_empty() {
            let erased = erased.clone();
            library.writer.write(move |batch| history::scrub(batch, &logs, &erased))?;
        }
    }
    library.writer.write(move |batch| {
        history::note_scrubbed(batch, &erased);
        Ok(())
    })?;
    Ok(())
}

/// Takes the searches that name a departed image out of the database. The server that has one open can still go on.
fn scrub_shared_searches(library: &Library) -> Result<()> {
    let Some(cluster) = library.storage.entries.cluster() else { return Ok(()) };
    let mut after = None;
    loop {
        let page = cluster.list_searches(after, SEARCHES_AT_ONCE)?;
        let Some((last, _)) = page.last() else { return Ok(()) };
        after = Some(*last);
        let parse = |(id, state): &(u128, Vec<u8>)| Some((*id, serde_json::from_slice::<SearchPart>(state).ok()?));
        let searches = page.iter().filter_map(parse).collect_vec();
        let named = searches.iter().flat_map(|(_, search)| search.ids()).unique().collect_vec();
        let records = library.catalog().records(&named)?;
        let departed: HashSet<&str> =
            named.into_iter().zip(records).filter(|(_, held)| held.is_none()).map(|(id, _)| id).collect();
        let tainted = searches.iter().filter(|(_, search)| search.ids().any(|id| departed.contains(id)));
        cluster.remove_searches(&tainted.map(|(id, _)| *id).collect_vec())?;
    }
}

fn compact(library: &Library) -> Result<()> {
    let started = Time::now();
    let before = Counters::read(&*library.storage.entries)?;
    remove_originals(library)?;
    scrub_history(library)?;
    scrub_shared_searches(library)?;
    library.storage.entries.compact(before.erased_since.is_some())?;
    library.writer.write(move |batch| {
        trash::note_compaction(batch, before.erasures, started);
        Ok(())
    })?;
    tracing::info!("compacted the store");
    Ok(())
}
