//! Logs what each request found, so that it can be undone, and keeps those logs within their bounds.

use std::time::Duration;

use hashbrown::{HashMap, HashSet};
use itertools::{EitherOrBoth, Itertools};

use super::{Batch, Cause};
use crate::error::Result;
use crate::record::{ImageNumber, Label, Mark, Marks, Metadata, Record, Time};
use crate::store::schema::history::{Before, ChangeId, ChangeSummary, Edit, EditLog};
use crate::store::schema::{self, Counters};
use crate::store::{Entries, KeyRange, Part, Reader, Slot, encode};

/// How long a change can be undone, and how long the trash keeps an image.
pub const KEPT_DAYS: u64 = 30;
pub const KEPT_FOR: Duration = Duration::from_secs(KEPT_DAYS * 24 * 60 * 60);
const LOG_BYTES: usize = 64 << 10;
pub const LOGS_AT_ONCE: usize = 64;

/// An edit for each label whose mark differs, and one for their order if the others have changed places.
pub(super) fn mark_edits(record: &Record, marks: &Marks) -> Vec<Edit> {
    let old = record.marks.all();
    let new = marks.all();
    let before = MarksBefore::new(&record.marks);
    let new_by_label: HashMap<&Label, &Mark> = new.iter().map(|mark| (&mark.label, mark)).collect();
    let is_unchanged = |mark: &&Mark| before.mark(&mark.label) == new_by_label.get(&mark.label).copied();
    let changed = old.iter().filter(|mark| !is_unchanged(mark));
    let added = new.iter().filter(|mark| before.mark(&mark.label).is_none());
    let is_reordered = !old.iter().filter(is_unchanged).eq(new.iter().filter(is_unchanged));
    let order = is_reordered.then(|| order_before(&record.marks));
    let befores = changed.chain(added).map(|mark| before.of(&mark.label)).chain(order);
    befores.map(|before| Edit::new(record.number, before)).collect()
}

pub(super) fn order_before(marks: &Marks) -> Before {
    Before::Order { labels: marks.all().iter().map(|mark| mark.label.clone()).collect() }
}

/// An image's marks with their places, as an edit finds them.
pub(super) struct MarksBefore<'a>(HashMap<&'a Label, (&'a Mark, usize)>);

impl<'a> MarksBefore<'a> {
    pub fn new(marks: &'a Marks) -> Self {
        Self(marks.all().iter().zip(0..).map(|(mark, place)| (&mark.label, (mark, place))).collect())
    }

    pub fn mark(&self, label: &Label) -> Option<&'a Mark> {
        self.0.get(label).map(|&(mark, _)| mark)
    }

    pub fn of(&self, label: &Label) -> Before {
        match self.0.get(label) {
            Some(&(mark, place)) => Before::Mark { label: mark.label.clone(), held: Some((mark.verdict, place)) },
            None => Before::Mark { label: label.clone(), held: None },
        }
    }
}

/// An edit for each key whose value differs.
pub(super) fn metadata_edits(record: &Record, metadata: &Metadata) -> Vec<Edit> {
    let pairs = record.metadata.fields().into_iter().merge_join_by(metadata.fields(), |old, new| old.0.cmp(&new.0));
    let edits = pairs.filter_map(|pair| {
        let (key, json) = match pair {
            EitherOrBoth::Both((_, old), (_, new)) if old == new => return None,
            EitherOrBoth::Both((key, old), _) | EitherOrBoth::Left((key, old)) => (key, Some(old.to_owned())),
            EitherOrBoth::Right((key, _)) => (key, None),
        };
        Some(Edit::new(record.number, Before::Value { key: key.into_owned(), json }))
    });
    edits.collect()
}

/// Stores a batch's edits. Returns their change, unless none of them can be taken back.
pub(super) fn record(batch: &mut Batch) -> Result<Option<ChangeId>> {
    let edits = std::mem::take(&mut batch.edits);
    let Some(cause) = batch.cause.filter(|_| !edits.is_empty()) else { return Ok(None) };
    let restorable = edits.iter().filter(|edit| edit.before.can_be_restored());
    let images = restorable.map(|edit| edit.image).collect::<HashSet<_>>().len();
    let (change, mut summary) = open_change(batch, cause)?;
    if images > 0 {
        summary.images += images;
        batch.push(schema::change_summary(change).set(&summary));
        if let Some(run) = cause.run {
            batch.push(schema::run(run).set(&change));
        }
    }
    let mut edits = edits.into_iter().peekable();
    while edits.peek().is_some() {
        let mut bytes = 0;
        let fitting = edits.peeking_take_while(|edit| {
            let has_room = bytes < LOG_BYTES;
            bytes += edit.before.text_bytes() + 8;
            has_room
        });
        let log = EditLog { change, time: batch.now, edits: fitting.collect() };
        let stored = schema::edit_log(batch.counters.next_edit_log).set(&log);
        batch.counters.next_edit_log += 1;
        batch.counters.history_bytes += stored.value.as_ref().map_or(0, Vec::len) as u64;
        batch.push(stored);
    }
    Ok((images > 0).then_some(change))
}

/// The change that this run has begun, or a new one.
fn open_change(batch: &Batch, Cause { action, source, run, is_renaming }: Cause) -> Result<(ChangeId, ChangeSummary)> {
    if let Some(run) = run
        && let Some(change) = batch.get(schema::run(run))?
        && let Some(summary) = batch.get(schema::change_summary(change))?
    {
        return Ok((change, summary));
    }
    Ok((
        ChangeId(batch.counters.next_edit_log),
        ChangeSummary { time: batch.now, action, source, images: 0, run, is_renaming },
    ))
}

/// Up to `limit` changes that are older than `before`, the newest first.
pub fn list(entries: &dyn Entries, before: Option<ChangeId>, limit: usize) -> Result<Vec<(ChangeId, ChangeSummary)>> {
    let older = KeyRange::of(Part::History).before(schema::change_summary(before.unwrap_or(ChangeId(u64::MAX))).key);
    let ids = entries.last_keys(&older, limit)?.iter().map(|key| ChangeId(key.number())).collect_vec();
    let summaries = Slot::read_all(&ids.iter().map(|&id| schema::change_summary(id)).collect_vec(), entries)?;
    Ok(ids.into_iter().zip(summaries).filter_map(|(id, summary)| Some((id, summary?))).collect())
}

/// The history's limits at one moment.
#[derive(Clone, Copy)]
pub struct Retention {
    pub now: Time,
    pub max_bytes: u64,
}

impl Retention {
    fn drops(self, oldest: &EditLog, counters: &Counters) -> bool {
        counters.history_bytes > self.max_bytes || oldest.time.plus(KEPT_FOR) < self.now
    }

    pub fn is_exceeded(self, reader: &dyn Reader) -> Result<bool> {
        let Some((_, oldest)) = KeyRange::of(Part::Edits).read(1, reader)?.pop() else { return Ok(false) };
        Ok(self.drops(&oldest, &Counters::read(reader)?))
    }
}

/// Forgets some of the oldest logs. A change goes with its first one. The batch must be committed alone.
pub fn trim(batch: &mut Batch, retention: Retention) -> Result<()> {
    for (key, log) in KeyRange::of(Part::Edits).read::<EditLog>(LOGS_AT_ONCE, batch)? {
        if !retention.drops(&log, &batch.counters) {
            break;
        }
        batch.counters.history_bytes = batch.counters.history_bytes.saturating_sub(encode(&log).len() as u64);
        batch.push(schema::edit_log(key.number()).remove());
        let Some(summary) = batch.get(schema::change_summary(log.change))? else { continue };
        batch.push(schema::change_summary(log.change).remove());
        if let Some(run) = summary.run {
            batch.push(schema::run(run).remove());
        }
    }
    Ok(())
}

/// Takes erased images' edits out of these logs.
pub fn scrub(batch: &mut Batch, logs: &[u64], erased: &HashSet<ImageNumber>) -> Result<()> {
    for &number in logs {
        let Some(mut log) = batch.get(schema::edit_log(number))? else { continue };
        let bytes_before = encode(&log).len();
        log.edits.retain(|edit| !erased.contains(&edit.image));
        let freed = bytes_before - encode(&log).len();
        batch.counters.history_bytes = batch.counters.history_bytes.saturating_sub(freed as u64);
        batch.push(schema::edit_log(number).set(&log));
    }
    Ok(())
}

pub fn note_scrubbed(batch: &mut Batch, erased: &HashSet<ImageNumber>) {
    for &number in erased {
        batch.push(schema::erased(number).remove());
    }
}
