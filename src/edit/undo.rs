//! Takes a change back. The undo is a change too, so it can be undone in turn.

use hashbrown::{HashMap, HashSet};
use itertools::Itertools;

use super::reversal::{self, Restoration, Reversal};
use super::{Batch, Cause, duplicates, history, labels, pictures, trash, vectors};
use crate::error::{Error, Result};
use crate::record::{ImageNumber, Label, Mark, Marks, Record};
use crate::store::schema::history::{Action, Before, ChangeId, Edit};
use crate::store::schema::{self, Trashed};
use crate::store::{Slot, images};

/// Numbers of images. One whose edits were taken back in part counts in both.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Undone {
    pub undone: usize,
    pub skipped: usize,
}

/// The batch must be committed alone.
pub fn undo(batch: &mut Batch, change: ChangeId) -> Result<Undone> {
    let summary = batch.get(schema::change_summary(change))?;
    let summary = summary.ok_or_else(|| Error::NoChange { id: change.0.to_string() })?;
    batch.cause = Some(Cause { is_renaming: summary.is_renaming, ..Action::Undo.into() });
    let reversals = reversal::plan(batch, change)?;
    // The edits of an image that was erased may be gone from the logs.
    let mut total = Undone { undone: 0, skipped: summary.images.saturating_sub(reversals.len()) };
    if let Some((old, new)) = reversals.values().find_map(|reversal| reversal.respelt.clone()) {
        let is_in_force = batch.catalog.spelling(&new)?.is_some_and(|spelling| spelling.is_spelt_as(&new));
        return Ok(match is_in_force {
            true => Undone { undone: labels::respell(batch, &new, &old)?, skipped: 0 },
            false => Undone { undone: 0, skipped: summary.images },
        });
    }
    for page in &reversals.into_iter().chunks(images::PAGE) {
        let (numbers, reversals): (Vec<_>, Vec<_>) = page.unzip();
        let mut found = locate(batch, &numbers)?;
        for (number, reversal) in numbers.into_iter().zip(reversals) {
            let edits_before = batch.edits.len();
            let is_whole = match found.remove(&number) {
                Some(image) => revert(batch, image, reversal, summary.is_renaming)?,
                None => false,
            };
            total.undone += usize::from(batch.edits.len() > edits_before);
            total.skipped += usize::from(!is_whole);
        }
    }
    Ok(total)
}

/// An image, in the library or in the trash.
struct Located {
    record: Record,
    trashed: Option<Trashed>,
}

fn locate(batch: &Batch, numbers: &[ImageNumber]) -> Result<HashMap<ImageNumber, Located>> {
    let live = Slot::read_all(&numbers.iter().map(|&number| schema::image(number)).collect_vec(), batch)?;
    let others = numbers.iter().zip(&live).filter(|(_, image)| image.is_none());
    let trashed = Slot::read_all(&others.map(|(&number, _)| schema::trashed(number)).collect_vec(), batch)?;
    let mut trashed: HashMap<_, _> = trashed.into_iter().flatten().map(|one| (one.image.number, one)).collect();
    let all = live.into_iter().flatten().chain(trashed.values().map(|one| one.image.clone())).collect();
    let located = |record: Record| (record.number, Located { trashed: trashed.remove(&record.number), record });
    Ok(images::records(batch, all)?.into_iter().map(located).collect())
}

/// Returns whether all of the change's edits to the image were taken back.
fn revert(
    batch: &mut Batch,
    Located { mut record, trashed }: Located,
    reversal: Reversal,
    is_renaming: bool,
) -> Result<bool> {
    let mut marks = Vec::new();
    let mut values = Vec::new();
    let mut given_vectors = Vec::new();
    let mut presence = None;
    let mut picture = None;
    for restoration in reversal.restorations {
        match restoration.before {
            Before::Mark { .. } | Before::Order { .. } => marks.push(restoration),
            Before::Value { .. } => values.push(restoration),
            Before::Vector { .. } => given_vectors.push(restoration),
            Before::Picture { .. } => picture = Some(restoration),
            Before::Dismissal { number, held } => {
                let first_edit = batch.edits.len();
                duplicates::set_dismissal(batch, record.number, number, held)?;
                note_reverted(batch, first_edit, restoration.log);
            }
            _ => presence = Some(restoration),
        }
    }
    if is_renaming && reversal.is_partial {
        // What someone has since done to the new name was meant for the label, so the old name must not bring it back.
        marks.retain(|one| matches!(&one.before, Before::Mark { label, .. } if record.marks.get(label).is_some()));
    }
    let comes_back = presence.as_ref().is_some_and(|presence| matches!(presence.before, Before::Live { .. }));
    // Taking an image away would take what was done to it since.
    let leaves = presence.is_some() && !comes_back && !reversal.has_later_work;

    let mut is_whole = !reversal.is_partial;
    is_whole &= restore_marks(batch, &mut record, &marks, trashed.is_none() && !leaves)?;
    is_whole &= restore_values(batch, &mut record, &values);
    for Restoration { before, log } in given_vectors {
        let first_edit = batch.edits.len();
        is_whole &= vectors::restore(batch, &record, before)?;
        note_reverted(batch, first_edit, log);
    }
    if let Some(Restoration { before: Before::Picture { kept: Some(kept) }, log }) = picture {
        let first_edit = batch.edits.len();
        let swapped = if trashed.is_none() { pictures::swap_with_kept(batch, &record, kept)? } else { None };
        is_whole &= swapped.is_some();
        record = swapped.unwrap_or(record);
        note_reverted(batch, first_edit, log);
    }
    let Some(Restoration { before, log }) = presence else { return Ok(is_whole) };
    let first_edit = batch.edits.len();
    match (before, trashed) {
        (Before::Live { id }, Some(trashed)) if batch.record(&id)?.is_none() => {
            trash::bring_back(batch, &trashed, &id)?;
        }
        (Before::Absent, None) if leaves => trash::put(batch, &record, &record.id, None)?,
        (Before::Trashed { id, replaced_in }, None) if leaves => trash::put(batch, &record, &id, replaced_in)?,
        _ => is_whole = false,
    }
    note_reverted(batch, first_edit, log);
    Ok(is_whole)
}

fn note_reverted(batch: &mut Batch, edit: usize, log: u64) {
    if let Some(edit) = batch.edits.get_mut(edit) {
        edit.reverts = Some(log);
    }
}

/// Returns false, and does nothing, if the image has no room for them any more.
fn restore_marks(batch: &mut Batch, record: &mut Record, restorations: &[Restoration], is_live: bool) -> Result<bool> {
    if restorations.is_empty() {
        return Ok(true);
    }
    let held = record.marks.clone();
    let found = history::MarksBefore::new(&held);
    let mut concerned = HashSet::<&Label>::new();
    let mut returning = Vec::new();
    let mut edits = Vec::new();
    for Restoration { before, log } in restorations {
        let Before::Mark { label, held } = before else { continue };
        concerned.insert(label);
        edits.push(Edit { image: record.number, before: found.of(label), reverts: Some(*log) });
        if let Some((verdict, place)) = *held {
            let mut mark = Mark { label: label.clone(), verdict };
            if is_live && mark.is_given() {
                mark.label = batch.spell(label)?;
            }
            returning.push((place, mark));
        }
    }
    let mut marks = record.marks.without(|mark| concerned.contains(&mark.label)).all().to_vec();
    for (place, mark) in returning.into_iter().sorted_by_key(|(place, _)| *place) {
        marks.insert(place.min(marks.len()), mark);
    }
    for Restoration { before, log } in restorations {
        let Before::Order { labels } = before else { continue };
        edits.push(Edit { image: record.number, before: history::order_before(&record.marks), reverts: Some(*log) });
        let places: HashMap<&Label, usize> = labels.iter().zip(0..).collect();
        marks.sort_by_key(|mark| places.get(&mark.label).copied().unwrap_or(usize::MAX));
    }
    let Ok(marks) = Marks::new(marks) else { return Ok(false) };
    batch.push(images::set_marks(record.number, &marks));
    batch.edits.extend(edits);
    record.marks = marks;
    Ok(true)
}

/// Returns false, and does nothing, if the image has no room for them any more.
fn restore_values(batch: &mut Batch, record: &mut Record, restorations: &[Restoration]) -> bool {
    if restorations.is_empty() {
        return true;
    }
    let current = record.metadata.fields();
    let mut values = Vec::new();
    let mut edits = Vec::new();
    for Restoration { before, log } in restorations {
        let Before::Value { key, json } = before else { continue };
        let now = Before::Value { key: key.clone(), json: current.get(key.as_str()).map(|&json| json.to_owned()) };
        edits.push(Edit { image: record.number, before: now, reverts: Some(*log) });
        values.push((key.clone(), json.as_deref().and_then(|json| serde_json::from_str(json).ok())));
    }
    let Ok(metadata) = record.metadata.with(values) else { return false };
    batch.push(images::set_metadata(record.number, &metadata));
    batch.edits.extend(edits);
    record.metadata = metadata;
    true
}
