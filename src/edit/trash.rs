//! The two ways in which an image leaves: into the trash, from which it comes back whole, and by erasure.

use std::ops::Range;

use itertools::Itertools;

use super::history::KEPT_FOR;
use super::{Batch, Cause, findings, pictures};
use crate::error::{Error, Result};
use crate::record::{self, ContentHash, Filter, Image, ImageNumber, Record, Time};
use crate::store::schema::history::{Action, Before, Edit};
use crate::store::schema::watched::{self, PassedOver};
use crate::store::schema::{self, Digest, Trashed};
use crate::store::{Entries, Key, KeyRange, Part, Reader, Slot, images};

/// Of the pictures deleted under one id, imports keep out this many of the latest.
const DELETIONS_KEPT: usize = 256;

/// Names a trashed image. Several can have one id; without a number, the latest is meant.
pub struct TrashedName {
    pub id: String,
    pub number: Option<ImageNumber>,
}

impl TrashedName {
    pub fn find(&self, reader: &dyn Reader) -> Result<Trashed> {
        let spellings = record::id::spellings(&self.id).iter().map(|id| schema::trash_by_id(id)).collect_vec();
        let numbers = Slot::read_all(&spellings, reader)?.into_iter().flatten().next().unwrap_or_default();
        let number = numbers.into_iter().rfind(|&number| self.number.is_none_or(|wanted| wanted == number));
        let trashed = number.map(|number| schema::trashed(number).read(reader)).transpose()?.flatten();
        trashed.ok_or_else(|| Error::NotInTrash { id: self.id.clone() })
    }
}

/// A place in the trash, which is ordered by time.
#[derive(Clone, Copy)]
pub struct Cursor {
    pub time: Time,
    pub number: ImageNumber,
}

/// An image in the trash, as it is listed.
pub struct Entry {
    pub record: Record,
    pub time: Time,
    /// `None` for one that waits for its file.
    pub expires: Option<Time>,
}

/// Up to `limit` images that were trashed before the cursor, the latest first.
pub fn list(entries: &dyn Entries, before: Option<Cursor>, limit: usize) -> Result<Vec<Entry>> {
    let mut older = KeyRange::of(Part::TrashByTime);
    if let Some(Cursor { time, number }) = before {
        older = older.before(schema::trash_by_time(time, number).key);
    }
    let slots = entries.last_keys(&older, limit)?.into_iter().map(|key| schema::trashed(ImageNumber(key.number())));
    let trashed = Slot::read_all(&slots.collect_vec(), entries)?.into_iter().flatten();
    let (images, times): (Vec<Image>, Vec<_>) = trashed.map(|one| (one.image, (one.time, one.is_missing))).unzip();
    let entry = |(record, (time, is_missing)): (Record, (Time, bool))| Entry {
        record,
        time,
        expires: (!is_missing).then(|| time.plus(KEPT_FOR)),
    };
    Ok(images::records(entries, images)?.into_iter().zip(times).map(entry).collect())
}

/// The images that were trashed in this period, a page at a time, each with whether it is missing.
pub fn within(reader: &dyn Reader, period: Range<Time>) -> impl Iterator<Item = Result<Vec<(ImageNumber, bool)>>> {
    let [start, end] = [period.start, period.end].map(|time| schema::trash_by_time(time, ImageNumber(0)).key);
    let numbered = |(key, is_missing): (Key, bool)| (ImageNumber(key.number()), is_missing);
    KeyRange { start, end }.pages(images::PAGE, reader).map(move |page| Ok(page?.into_iter().map(numbered).collect()))
}

pub fn move_to_trash(batch: &mut Batch, id: &str) -> Result<()> {
    batch.cause = Some(Action::Trash.into());
    put(batch, &batch.existing(id)?, id, None)
}

/// Moves up to a page of the matching images to the trash as part of this change or, without one, erases them. Returns
/// their ids. The batch must be committed alone.
pub fn remove_matching(
    batch: &mut Batch,
    filter: &Filter,
    after: &str,
    change: Option<Cause>,
) -> Result<Vec<Box<str>>> {
    batch.cause = change;
    let records = batch.catalog.list(filter, after, 4 * images::PAGE)?;
    let read = |record: &Record| {
        [
            schema::imported(record.number).key,
            schema::deleted(&record.id).key,
            schema::earlier_pictures(record.number).key,
        ]
    };
    batch.prefetch(records.iter().flat_map(read).collect())?;
    for record in &records {
        match change {
            Some(_) => put(batch, record, &record.id, None)?,
            None => erase_live(batch, record)?,
        }
    }
    Ok(records.iter().map(|record| record.id.clone()).collect())
}

pub fn restore(batch: &mut Batch, name: &TrashedName, new_id: Option<&str>) -> Result<Record> {
    batch.cause = Some(Action::Restore.into());
    let trashed = name.find(batch)?;
    if trashed.is_missing {
        return Err(Error::FileGone { id: name.id.clone() });
    }
    let id = new_id.unwrap_or(&trashed.image.id);
    record::check_id(id)?;
    if batch.record(id)?.is_some() {
        return Err(Error::IdTaken { id: id.to_owned() });
    }
    bring_back(batch, &trashed, id)
}

/// Erases an image, and its earlier pictures in the trash, which have copies of its labels and metadata.
pub fn erase(batch: &mut Batch, id: &str) -> Result<()> {
    erase_live(batch, &batch.existing(id)?)
}

pub fn erase_named(batch: &mut Batch, name: &TrashedName) -> Result<()> {
    erase_trashed(batch, &name.find(batch)?)
}

/// Erases those that are in the trash, and were put there before `time`.
pub fn erase_older(batch: &mut Batch, numbers: &[ImageNumber], time: Time) -> Result<()> {
    for &number in numbers {
        if let Some(trashed) = batch.get(schema::trashed(number))?.filter(|trashed| trashed.time < time) {
            unfile(batch, &trashed)?;
            erase_own_parts(batch, &trashed.image);
            keep_out(batch, &trashed.image, trashed.is_missing);
        }
    }
    Ok(())
}

fn erase_trashed(batch: &mut Batch, trashed: &Trashed) -> Result<()> {
    unfile(batch, trashed)?;
    keep_out(batch, &trashed.image, trashed.is_missing);
    erase_parts(batch, &trashed.image)
}

fn erase_live(batch: &mut Batch, record: &Record) -> Result<()> {
    take_away(batch, record)?;
    keep_out(batch, record, false);
    erase_parts(batch, record)
}

/// The file of an erased image stays in the watched folder, and must not pass for a new one when it moves.
fn keep_out(batch: &mut Batch, image: &Image, is_missing: bool) {
    if let Some(file) = image.original.file.as_ref().filter(|_| !is_missing) {
        let path = Digest::of(&*file.path);
        batch.push(watched::passed_over(path).set(&PassedOver { path, stamp: file.stamp, is_erased: true }));
    }
}

fn erase_parts(batch: &mut Batch, image: &Image) -> Result<()> {
    erase_own_parts(batch, image);
    for number in batch.get(schema::earlier_pictures(image.number))?.unwrap_or_default() {
        if let Some(earlier) = batch.get(schema::trashed(number))? {
            erase_trashed(batch, &earlier)?;
        }
    }
    Ok(())
}

fn erase_own_parts(batch: &mut Batch, image: &Image) {
    let number = image.number;
    pictures::write_vectors(batch, number, &vec![None; batch.descriptors().count()]);
    batch.push(schema::marks(number).remove());
    batch.push(schema::metadata(number).remove());
    batch.push(schema::imported(number).remove());
    batch.push(schema::copies::dismissals(number).remove());
    findings::forget(batch, number);
    batch.push(schema::erased(number).set(&()));
    note_erasure(batch, &image.original.hash);
}

/// The picture's file goes unless another image has it, and a compaction becomes due.
pub fn note_erasure(batch: &mut Batch, hash: &ContentHash) {
    batch.push(schema::unused(hash).set(hash));
    batch.note_erasure();
}

/// A compaction that began at `started`, after so many `erasures`, has wiped those out.
pub fn note_compaction(batch: &mut Batch, erasures: u64, started: Time) {
    batch.counters.erased_since = (batch.counters.erasures > erasures).then_some(started);
}

/// Moves a live image to the trash, under this id.
pub(super) fn put(batch: &mut Batch, record: &Record, id: &str, replaced_in: Option<ImageNumber>) -> Result<()> {
    batch.edits.push(Edit::new(record.number, Before::Live { id: record.id.clone() }));
    take_away(batch, record)?;
    file(batch, Image { id: id.into(), ..(*record.image).clone() }, replaced_in)
}

/// Takes an image out of the library, and keeps imports from bringing it back.
fn take_away(batch: &mut Batch, record: &Record) -> Result<()> {
    let displaced = batch.get(schema::imported(record.number))?.and_then(|imported| imported.displaced);
    let pictures = std::iter::once(Digest::of_picture(&record.original.hash)).chain(displaced);
    remember_deletions(batch, &record.id, pictures)?;
    remove(batch, record);
    Ok(())
}

pub(super) fn remember_deletions(batch: &mut Batch, id: &str, pictures: impl Iterator<Item = Digest>) -> Result<()> {
    let new = pictures.map(|picture| Digest::of_deletion(id, picture));
    let earlier = batch.get(schema::deleted(id))?.unwrap_or_default();
    let deletions = new.chain(earlier).unique().take(DELETIONS_KEPT).collect();
    batch.push(schema::deleted(id).set(&deletions));
    Ok(())
}

pub(super) fn remove(batch: &mut Batch, record: &Record) {
    batch.push(schema::image(record.number).remove());
    batch.counters.revision += 1;
    batch.bind(&record.id, None);
}

/// The wanted image that was last trashed with this id, other than as an earlier picture.
pub(super) fn find_last(batch: &Batch, id: &str, is_wanted: impl Fn(&Trashed) -> bool) -> Result<Option<Trashed>> {
    let numbers = batch.get(schema::trash_by_id(id))?.unwrap_or_default();
    let namesakes = Slot::read_all(&numbers.into_iter().map(schema::trashed).collect_vec(), batch)?;
    Ok(namesakes.into_iter().flatten().rfind(|one| one.replaced_in.is_none() && is_wanted(one)))
}

/// The id must be free.
pub(super) fn bring_back(batch: &mut Batch, trashed: &Trashed, id: &str) -> Result<Record> {
    let number = trashed.image.number;
    batch
        .edits
        .push(Edit::new(number, Before::Trashed { id: trashed.image.id.clone(), replaced_in: trashed.replaced_in }));
    unfile(batch, trashed)?;
    let record = images::records(batch, vec![Image { id: id.into(), ..trashed.image.clone() }])?.remove(0);
    // Every part is written again, so that catalogs need read nothing more.
    images::insert(&record).for_each(|change| batch.push(change));
    let vectors = pictures::read_vectors(batch, number)?;
    pictures::write_vectors(batch, number, &vectors);
    findings::revisit(batch, number);
    batch.bind(id, Some(record.clone()));
    // The library may have come to spell a label otherwise.
    let marks =
        record.marks.respelt(|label| if record.marks.has(label) { batch.spell(label) } else { Ok(label.clone()) })?;
    Ok(batch.annotate(&record, marks, record.metadata.clone()))
}

pub(super) fn file(batch: &mut Batch, image: Image, replaced_in: Option<ImageNumber>) -> Result<()> {
    enter(batch, &Trashed { image, time: batch.now, replaced_in, is_missing: false })
}

/// Enters an image in the trash and its indexes.
pub(super) fn enter(batch: &mut Batch, trashed @ Trashed { image, .. }: &Trashed) -> Result<()> {
    edit_list(batch, schema::trash_by_id(&image.id), |numbers| numbers.push(image.number))?;
    if let Some(owner) = trashed.replaced_in {
        edit_list(batch, schema::earlier_pictures(owner), |numbers| numbers.push(image.number))?;
    }
    let holders = batch.get(schema::trash_by_picture(&image.original.hash))?.unwrap_or(0);
    batch.push(schema::trash_by_picture(&image.original.hash).set(&(holders + 1)));
    batch.push(schema::trash_by_time(trashed.time, image.number).set(&trashed.is_missing));
    batch.push(schema::trashed(image.number).set(trashed));
    Ok(())
}

pub(super) fn unfile(batch: &mut Batch, Trashed { image, time, replaced_in, .. }: &Trashed) -> Result<()> {
    let leave_out = |numbers: &mut Vec<ImageNumber>| numbers.retain(|&number| number != image.number);
    edit_list(batch, schema::trash_by_id(&image.id), leave_out)?;
    if let Some(owner) = *replaced_in {
        edit_list(batch, schema::earlier_pictures(owner), leave_out)?;
    }
    let holders = batch.get(schema::trash_by_picture(&image.original.hash))?.unwrap_or(0).saturating_sub(1);
    batch.push(schema::trash_by_picture(&image.original.hash).set_or_remove((holders > 0).then_some(&holders)));
    batch.push(schema::trash_by_time(*time, image.number).remove());
    batch.push(schema::trashed(image.number).remove());
    Ok(())
}

fn edit_list(batch: &mut Batch, list: Slot<Vec<ImageNumber>>, edit: impl FnOnce(&mut Vec<ImageNumber>)) -> Result<()> {
    let mut numbers = list.read(batch)?.unwrap_or_default();
    edit(&mut numbers);
    batch.push(list.set_or_remove(Some(&numbers).filter(|left| !left.is_empty())));
    Ok(())
}
