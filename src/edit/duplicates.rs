//! What a person decides about duplicates: to keep one of them, or that they are none.

use std::collections::BTreeMap;

use hashbrown::HashSet;
use itertools::Itertools;
use serde_json::Value;

use super::findings::Seen;
use super::{Batch, trash};
use crate::error::{Error, Result};
use crate::record::{Image, ImageNumber, Label, Mark, Marks, Metadata, Record, check_length};
use crate::store::schema::Digest;
use crate::store::schema::copies::{self, Dismissal};
use crate::store::schema::history::{Action, Before, Edit};
use crate::store::{self, Reader, Slot};

const MAX_DISMISSALS: usize = 10_000;

pub struct Merged {
    pub kept: Record,
    pub trashed: Vec<String>,
    pub conflicts: Vec<Conflict>,
}

/// What a trashed copy said, where the kept image says otherwise.
pub enum Conflict {
    Value {
        id: String,
        key: String,
        kept: Value,
        dropped: Value,
    },
    /// One has the label, and the other has rejected it.
    Label {
        id: String,
        label: Label,
        is_kept: bool,
    },
}

/// The first image is kept. All were found to be its duplicates, with the pictures that they had then.
pub fn merge(batch: &mut Batch, verified: &[(String, Seen)]) -> Result<Merged> {
    batch.cause = Some(Action::Deduplicate.into());
    let records = existing(batch, verified.iter().map(|(id, _)| id))?;
    let dismissals = dismissals_of(batch, &records.iter().map(|record| &*record.image).collect_vec())?;
    let mut all_dismissals = HashSet::new();
    for ((record, (_, seen)), own) in records.iter().zip(verified).zip(&dismissals) {
        let refusal = |reason| Error::NotDuplicates { id: record.id.to_string(), reason };
        if Seen::from(&*record.image) != *seen {
            return Err(refusal("its picture has just been replaced"));
        }
        if !own.is_disjoint(&all_dismissals) {
            return Err(refusal("it and one of them were dismissed; undo that first"));
        }
        all_dismissals.extend(own);
    }
    let (kept, copies) = records.split_first().expect("one is kept");
    let mut conflicts = Vec::new();
    let kept = absorb(batch, kept, copies, &mut conflicts)?;
    for &number in all_dismissals.difference(&dismissals[0]).sorted() {
        set_dismissal(batch, kept.number, number, Some(Digest::of_picture(&kept.original.hash)))?;
    }
    for copy in copies {
        trash::put(batch, copy, &copy.id, None)?;
    }
    Ok(Merged { kept, trashed: copies.iter().map(|copy| copy.id.to_string()).collect(), conflicts })
}

/// Gives an image the labels, rejections and metadata of its copies, where it does not say otherwise.
pub(super) fn absorb(
    batch: &mut Batch,
    kept: &Record,
    copies: &[Record],
    conflicts: &mut Vec<Conflict>,
) -> Result<Record> {
    let marks = merged_marks(kept, copies, conflicts)?;
    let metadata = merged_metadata(kept, copies, conflicts)?;
    Ok(batch.annotate(kept, marks, metadata))
}

fn merged_marks(kept: &Record, copies: &[Record], conflicts: &mut Vec<Conflict>) -> Result<Marks> {
    let mut marks = kept.marks.clone();
    for copy in copies {
        let mut all: Vec<Mark> = marks.all().to_vec();
        for mark in copy.marks.all() {
            match marks.get(&mark.label).map(Mark::is_given) {
                None => all.push(mark.clone()),
                Some(is_kept) if is_kept != mark.is_given() => {
                    conflicts.push(Conflict::Label { id: copy.id.to_string(), label: mark.label.clone(), is_kept });
                }
                Some(_) => {}
            }
        }
        marks = Marks::new(all)?;
        // An import may withdraw its own labels, but not those that a person gave too.
        for (verdict, said) in
            copy.marks.all().iter().filter(|mark| mark.is_given()).chunk_by(|mark| mark.verdict).into_iter()
        {
            let agreed = said.map(|mark| mark.label.clone()).filter(|label| marks.has(label)).collect_vec();
            marks = marks.marking(&agreed, verdict)?;
        }
    }
    Ok(marks)
}

fn merged_metadata(kept: &Record, copies: &[Record], conflicts: &mut Vec<Conflict>) -> Result<Metadata> {
    let mut values: BTreeMap<String, Value> = kept.metadata.to_map().into_iter().collect();
    for copy in copies {
        for (key, value) in copy.metadata.to_map() {
            let held = values.entry(key.clone()).or_insert_with(|| value.clone());
            if *held != value {
                conflicts.push(Conflict::Value { id: copy.id.to_string(), key, kept: held.clone(), dropped: value });
            }
        }
    }
    Ok(Metadata::new(values.into_iter().collect())?)
}

pub fn dismiss(batch: &mut Batch, ids: &[String]) -> Result<()> {
    batch.cause = Some(Action::Dismiss.into());
    let records = existing(batch, ids.iter())?;
    let held = dismissals_of(batch, &records.iter().map(|record| &*record.image).collect_vec())?;
    if held.into_iter().reduce(|one, other| &one & &other).is_some_and(|shared| !shared.is_empty()) {
        return Ok(());
    }
    // This change takes that log, so no other dismissal has its number.
    let number = batch.counters.next_edit_log;
    batch.prefetch(records.iter().map(|record| copies::dismissals(record.number).key).collect())?;
    for record in &records {
        set_dismissal(batch, record.number, number, Some(Digest::of_picture(&record.original.hash)))?;
    }
    Ok(())
}

/// Enters an image in a dismissal or, without a `picture`, takes it out.
pub(super) fn set_dismissal(batch: &mut Batch, image: ImageNumber, number: u64, picture: Option<Digest>) -> Result<()> {
    let mut all = batch.get(copies::dismissals(image))?.unwrap_or_default();
    let held = all.extract_if(.., |one| one.number == number).last().map(|one| one.picture);
    all.extend(picture.map(|picture| Dismissal { number, picture }));
    check_length("the image", all.len(), MAX_DISMISSALS, "dismissals")?;
    batch.push(copies::dismissals(image).set_or_remove(Some(&all).filter(|all| !all.is_empty())));
    batch.edits.push(Edit::new(image, Before::Dismissal { number, held }));
    Ok(())
}

/// For each image, the numbers of the dismissals that hold for its present picture.
pub fn dismissals_of(reader: &dyn Reader, images: &[&Image]) -> store::Result<Vec<HashSet<u64>>> {
    let stored = Slot::read_all(&images.iter().map(|image| copies::dismissals(image.number)).collect_vec(), reader)?;
    let in_force = |(image, all): (&&Image, Option<Vec<Dismissal>>)| {
        let all = all.into_iter().flatten();
        all.filter(|one| one.picture == Digest::of_picture(&image.original.hash)).map(|one| one.number).collect()
    };
    Ok(images.iter().zip(stored).map(in_force).collect())
}

fn existing<'a>(batch: &Batch, ids: impl Iterator<Item = &'a String>) -> Result<Vec<Record>> {
    let ids = ids.map(String::as_str).collect_vec();
    ids.iter().zip(batch.records(&ids)?).map(|(id, record)| record.ok_or_else(|| Error::no_image(id))).collect()
}
