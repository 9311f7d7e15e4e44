//! Takes every picture through each [`Stage`] once, in the background.
//!
//! A stored cursor says how far a stage has come, and an image that changes behind it asks for a revisit. A restart, or
//! another server, therefore goes on where this stopped.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::time::{Duration, Instant};

use itertools::Itertools;
use parking_lot::Mutex;

use super::backlog::{Backlog, Goal, Moment, Standing};
use super::{Kinship, discovery, keypoints, matching, rereading};
use crate::copies::{Comparison, KEYPOINTS};
use crate::edit::findings::{self, Finding, Progress, Seen};
use crate::error::Result;
use crate::library::Library;
use crate::record::{Image, ImageNumber};
use crate::store::schema::Counters;
use crate::store::schema::copies::{self, Cursor, Stage};
use crate::store::{KeyRange, Part, Reader, Slot, StoreError, schema};

/// While pictures keep coming, they are gathered for this long.
const GATHERING: Duration = Duration::from_secs(1);
/// A commit is not spent on fewer images in which nothing was found. After a restart they are looked at again.
const UNSTORED_IMAGES: u64 = 1024;
const MOST_PUT_OFF: usize = 3;
const RETRY: Duration = Duration::from_secs(2);

#[derive(Default)]
pub struct Stages {
    /// Finding edited copies is dear, so it begins only when someone asks for them. The store's cursor then keeps it on.
    are_edits_wanted: AtomicBool,
    backlog: Mutex<Backlog>,
    pace: Mutex<Pace>,
    /// Where each stage has come to beyond its stored cursor, and after how many reloads.
    unstored: Mutex<[(u64, ImageNumber); Stage::ALL.len()]>,
}

#[derive(Default)]
struct Pace {
    last_seen: Option<Moment>,
    last_step: Option<Instant>,
    has_new_duplicates: bool,
    /// How often in a row a batch was put off because an original could not be read.
    put_off: usize,
}

/// An image whose turn has come.
pub struct Due {
    pub image: Arc<Image>,
    is_revisit: bool,
}

impl Due {
    /// Later images will come to this one in their own turn, unless that is past.
    pub fn must_meet(&self, other: &Image) -> bool {
        other.number < self.image.number || (self.is_revisit && other.number != self.image.number)
    }
}

impl Stages {
    pub fn goal(&self, library: &Library, stages: &'static [Stage]) -> Result<Goal> {
        library.writer.catch_up()?;
        Ok(Goal {
            stages,
            moment: self.moment(library),
            next_image: Counters::read(&*library.storage.entries)?.next_image,
        })
    }

    pub fn left_until(&self, goal: Goal) -> usize {
        self.backlog.lock().left_until(goal)
    }

    pub fn left(&self, library: &Library, stages: &'static [Stage]) -> usize {
        let moment = self.moment(library);
        self.backlog.lock().left(stages, moment)
    }

    /// As it was last counted, so without the latest uploads, which bring their own.
    pub fn lacking_keypoints(&self) -> usize {
        let backlog = self.backlog.lock();
        backlog.left(&[Stage::Keypoints], backlog.moment)
    }

    pub fn is_stuck(&self) -> bool {
        self.backlog.lock().is_stuck
    }

    pub fn want_edits(&self) {
        self.are_edits_wanted.store(true, SeqCst);
    }

    /// Does a batch of each stage whose forerunners have caught up, and returns whether more follow.
    pub fn step(&self, library: &Library) -> bool {
        let mut pace = self.pace.lock();
        let moment = self.moment(library);
        let backlog = *self.backlog.lock();
        let is_changing = pace.last_seen.replace(moment) != Some(moment);
        let pause = if backlog.is_stuck { RETRY } else { GATHERING };
        let is_early = (is_changing || backlog.is_stuck) && pace.last_step.is_some_and(|last| last.elapsed() < pause);
        let is_done = backlog.left(&Stage::ALL, moment) == 0;
        if is_done || is_early || !library.is_ready() {
            return false;
        }
        let worked = catch_unwind(AssertUnwindSafe(|| self.work(library, &mut pace)))
            .unwrap_or_else(|_| Err(StoreError::Io { cause: "a comparison failed".into() }.into()));
        pace.last_step = Some(Instant::now());
        if let Err(error) = &worked
            && !backlog.is_stuck
        {
            tracing::warn!(%error, "the search for copies has paused");
        }
        self.backlog.lock().is_stuck = worked.is_err();
        worked.unwrap_or(false)
    }

    /// Returns whether anything is left.
    pub fn count(&self, library: &Library) -> Result<bool> {
        let moment = self.moment(library);
        let entries = &*library.storage.entries;
        let next_image = Counters::read(entries)?.next_image;
        let mut stages = [None; _];
        for stage in Stage::ALL {
            let Some((_, next)) = self.next(library, stage)? else { continue };
            let revisits = copies::revisits(stage).read::<u64>(batch_size(stage), entries)?;
            let has_all = revisits.len() < batch_size(stage);
            let earliest = revisits.iter().map(|(_, revision)| *revision).min().filter(|_| has_all);
            stages[stage as usize] =
                Some(Standing { next, revisits: revisits.len(), earliest_revisit: earliest.unwrap_or(0) });
        }
        let backlog = Backlog { moment, next_image, stages, is_stuck: false };
        *self.backlog.lock() = backlog;
        Ok(backlog.left(&Stage::ALL, moment) > 0)
    }

    fn moment(&self, library: &Library) -> Moment {
        Moment {
            reloads: library.writer.reloads(),
            revision: library.catalog().summary().revision,
            are_edits_wanted: self.are_edits_wanted.load(SeqCst),
        }
    }

    /// A stage's stored cursor, and where it goes on. `None` if this server does not do it.
    fn next(&self, library: &Library, stage: Stage) -> Result<Option<(Cursor, ImageNumber)>> {
        let (reloads, reached) = self.unstored.lock()[stage as usize];
        let reached = if reloads == library.writer.reloads() { reached } else { ImageNumber(0) };
        Ok(self.stored_cursor(library, stage)?.map(|stored| (stored, stored.next.max(reached))))
    }

    fn stored_cursor(&self, library: &Library, stage: Stage) -> Result<Option<Cursor>> {
        if stage == Stage::Rereading {
            return Ok(Some(Cursor { next: ImageNumber(u64::MAX), version: 1 }));
        }
        if stage != Stage::Duplicates && !library.engine.settings.matching {
            return Ok(None);
        }
        let stored = copies::cursor(stage).read(&*library.storage.entries)?;
        if stage == Stage::EditedCopies && stored.is_none() && !self.are_edits_wanted.load(SeqCst) {
            return Ok(None);
        }
        let version = if stage == Stage::Duplicates { 1 } else { KEYPOINTS.version };
        Ok(Some(stored.filter(|stored| stored.version == version).unwrap_or(Cursor { next: ImageNumber(0), version })))
    }

    fn work(&self, library: &Library, pace: &mut Pace) -> Result<bool> {
        let entries = &*library.storage.entries;
        let reloads = library.writer.reloads();
        let next_image = ImageNumber(Counters::read(entries)?.next_image);
        for stage in Stage::ALL {
            let Some((stored, next)) = self.next(library, stage)? else { continue };
            let (due, progress) = next_batch(entries, stage, Cursor { next, ..stored }, next_image)?;
            let reached = progress.cursor.next;
            let is_last = reached >= next_image && progress.revisited.len() < batch_size(stage);
            let found = pace.find(library, stage, &due)?;
            store(library, found, stored, progress)?;
            self.unstored.lock()[stage as usize] = (reloads, reached);
            if !is_last {
                break;
            }
            if std::mem::take(&mut pace.has_new_duplicates) {
                // Ordering the groups takes further comparisons, for which no request should wait.
                library.groups(Kinship::Duplicates)?;
            }
        }
        self.count(library)
    }
}

/// Small enough that a slow stage does not keep a more urgent one waiting for long.
fn batch_size(stage: Stage) -> usize {
    match stage {
        Stage::Duplicates => 1024,
        Stage::Keypoints | Stage::Rereading => 256,
        Stage::EditedCopies => 128,
    }
}

fn next_batch(reader: &dyn Reader, stage: Stage, cursor: Cursor, end: ImageNumber) -> Result<(Vec<Due>, Progress)> {
    let size = batch_size(stage);
    let revisits = copies::revisits(stage).read::<u64>(size, reader)?;
    let revisited = revisits.into_iter().map(|(key, revision)| (ImageNumber(key.number()), revision)).collect_vec();
    let again = Slot::read_all(&revisited.iter().map(|&(number, _)| schema::image(number)).collect_vec(), reader)?;
    let range = KeyRange::of(Part::Image).from(schema::image(cursor.next).key).before(schema::image(end).key);
    let new = if cursor.next < end { range.read::<Image>(size, reader)? } else { Vec::new() };
    let next = new.get(size - 1).map_or(end.max(cursor.next), |(_, last)| ImageNumber(last.number.0 + 1));
    let again = again.into_iter().flatten().map(|image| Due { image: Arc::new(image), is_revisit: true });
    let new = new.into_iter().map(|(_, image)| Due { image: Arc::new(image), is_revisit: false });
    let due = again.chain(new).unique_by(|one| one.image.number).collect();
    Ok((due, Progress { stage, cursor: Cursor { next, ..cursor }, revisited }))
}

impl Pace {
    fn find(&mut self, library: &Library, stage: Stage, due: &[Due]) -> Result<Vec<(Seen, Finding)>> {
        if due.is_empty() {
            return Ok(Vec::new());
        }
        // The batch came from the store, which the catalog may still be following.
        library.writer.catch_up()?;
        if stage == Stage::EditedCopies {
            library.copies.keypoints.refresh(library)?;
        }
        let failed_reads = library.originals.failed_reads();
        let found = library.engine.upkeep_pool.install(|| match stage {
            Stage::Duplicates => discovery::find_duplicates(library, due),
            Stage::Keypoints => keypoints::compute_lacking(library, due),
            Stage::Rereading => rereading::find_misread(library, due),
            Stage::EditedCopies => matching::find_edited_copies(library, due),
        })?;
        if library.originals.failed_reads() > failed_reads && self.put_off < MOST_PUT_OFF {
            self.put_off += 1;
            return Err(StoreError::Io { cause: "an original could not be read".into() }.into());
        }
        self.put_off = 0;
        let is_duplicate =
            |(_, finding): &(Seen, Finding)| matches!(finding, Finding::Compared(_, Comparison::Same(_)));
        self.has_new_duplicates |= found.iter().any(is_duplicate);
        Ok(found)
    }
}

fn store(library: &Library, found: Vec<(Seen, Finding)>, stored: Cursor, progress: Progress) -> Result<()> {
    let worth_a_commit = if progress.stage == Stage::EditedCopies { 1 } else { UNSTORED_IMAGES };
    let has_come_far = progress.cursor.next.0 - stored.next.0 >= worth_a_commit;
    if has_come_far || !found.is_empty() || !progress.revisited.is_empty() {
        library.writer.write(move |batch| {
            findings::record(batch, found)?;
            findings::note_progress(batch, progress)
        })?;
    }
    Ok(())
}
