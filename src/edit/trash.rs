//! The two ways in which an image leaves: into the trash, from which it comes back whole, and by erasure.

use itertools::Itertools;

use super::history::KEPT_FOR;
use super::{Batch, Cause, findings, pictures};
use crate::error::{Error, Result};
use crate::record::{self, ContentHash, Filter, Image, ImageNumber, Record, Time};
use crate::store::schema::history::{Action, Before, Edit};
use crate::store::schema::{self, Digest, Trashed};
use crate::store::{Entries, KeyRange, Part, Reader, Slot, images};

/// Of the pictures deleted under one id, imports keep out this many of the latest.
const DELETIONS_KEPT: usize = 256;

/// Names a trashed image. Several can have one id; without a number, the latest is meant.
pub struct TrashedName {
    pub id: String,
    pub number: Option<ImageNumber>,
}

impl TrashedName {
    pub fn find(&self, reader: &dyn Reader) -> Result<Trashed> {
        let numbers = schema::trash_by_id(&self.id).read(reader)?.unwrap_or_default();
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

/// Up to `limit` images that were trashed before the cursor, the latest first.
pub fn list(entries: &dyn Entries, before: Option<Cursor>, limit: usize) -> Result<Vec<(Record, Time)>> {
    let mut older = KeyRange::of(Part::TrashByTime);
    if let Some(Cursor { time, number }) = before {
        older = older.before(schema::trash_by_time(time, number).key);
    }
    let slots = entries.last_keys(&older, limit)?.into_iter().map(|key| schema::trashed(ImageNumber(key.number())));
    let trashed = Slot::read_all(&slots.collect_vec(), entries)?.into_iter().flatten();
    let (images, times): (Vec<Image>, Vec<Time>) = trashed.map(|one| (one.image, one.time)).unzip();
    Ok(images::records(entries, images)?.into_iter().zip(times).collect())
}

/// Up to a page of the images that were trashed before `time`.
pub fn older_than(reader: &dyn Reader, time: Time) -> Result<Vec<ImageNumber>> {
    let older = KeyRange::of(Part::TrashByTime).before(schema::trash_by_time(time, ImageNumber(0)).key);
    Ok(older.read::<()>(images::PAGE, reader)?.iter().map(|(key, ())| ImageNumber(key.number())).collect())
}

pub fn expiry(trashed: Time) -> Time {
    trashed.plus(KEPT_FOR)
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
            None => take_away(batch, record).and_then(|()| erase_parts(batch, record))?,
        }
    }
    Ok(records.iter().map(|record| record.id.clone()).collect())
}

pub fn restore(batch: &mut Batch, name: &TrashedName, new_id: Option<&str>) -> Result<Record> {
    batch.cause = Some(Action::Restore.into());
    let trashed = name.find(batch)?;
    let id = new_id.unwrap_or(&name.id);
    record::check_id(id)?;
    if batch.record(id)?.is_some() {
        return Err(Error::IdTaken { id: id.to_owned() });
    }
    bring_back(batch, &trashed, id)
}

/// Erases an image, and its earlier pictures in the trash, which have copies of its labels and metadata.
pub fn erase(batch: &mut Batch, id: &str) -> Result<()> {
    let record = batch.existing(id)?;
    take_away(batch, &record)?;
    erase_parts(batch, &record)
}

pub fn erase_named(batch: &mut Batch, name: &TrashedName) -> Result<()> {
    erase_trashed(batch, &name.find(batch)?)
}

/// Erases those that are in the trash, and were put there before `time`. Returns how many they were.
pub fn erase_older(batch: &mut Batch, numbers: &[ImageNumber], time: Time) -> Result<usize> {
    let mut erased = 0;
    for &number in numbers {
        if let Some(trashed) = batch.get(schema::trashed(number))?.filter(|trashed| trashed.time < time) {
            unfile(batch, &trashed)?;
            erase_own_parts(batch, &trashed.image);
            erased += 1;
        }
    }
    Ok(erased)
}

fn erase_trashed(batch: &mut Batch, trashed: &Trashed) -> Result<()> {
    unfile(batch, trashed)?;
    erase_parts(batch, &trashed.image)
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
    let new = pictures.map(|picture| Digest::of_deletion(&record.id, picture));
    let earlier = batch.get(schema::deleted(&record.id))?.unwrap_or_default();
    let deletions = new.chain(earlier).unique().take(DELETIONS_KEPT).collect();
    batch.push(schema::deleted(&record.id).set(&deletions));
    batch.push(schema::image(record.number).remove());
    batch.counters.revision += 1;
    batch.bind(&record.id, None);
    Ok(())
}

/// The image that was last trashed with this id and this picture, other than as an earlier picture.
pub(super) fn find_picture(batch: &Batch, id: &str, hash: ContentHash) -> Result<Option<Trashed>> {
    let numbers = batch.get(schema::trash_by_id(id))?.unwrap_or_default();
    let namesakes = Slot::read_all(&numbers.into_iter().map(schema::trashed).collect_vec(), batch)?;
    Ok(namesakes.into_iter().flatten().rfind(|one| one.image.original.hash == hash && one.replaced_in.is_none()))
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

/// Enters an image in the trash and its indexes.
pub(super) fn file(batch: &mut Batch, image: Image, replaced_in: Option<ImageNumber>) -> Result<()> {
    edit_list(batch, schema::trash_by_id(&image.id), |numbers| numbers.push(image.number))?;
    if let Some(owner) = replaced_in {
        edit_list(batch, schema::earlier_pictures(owner), |numbers| numbers.push(image.number))?;
    }
    let holders = batch.get(schema::trash_by_picture(&image.original.hash))?.unwrap_or(0);
    batch.push(schema::trash_by_picture(&image.original.hash).set(&(holders + 1)));
    batch.push(schema::trash_by_time(batch.now, image.number).set(&()));
    batch.push(schema::trashed(image.number).set(&Trashed { image, time: batch.now, replaced_in }));
    Ok(())
}

pub(super) fn unfile(batch: &mut Batch, Trashed { image, time, replaced_in }: &Trashed) -> Result<()> {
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
