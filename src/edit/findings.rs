//! Keeps what was found out about copies true to the pictures. None of it enters the history.

use hashbrown::HashMap;
use itertools::Itertools;

use super::Batch;
use super::pictures::{self, NewPicture};
use crate::catalog::Extracted;
use crate::copies::{Comparison, Sketch};
use crate::error::Result;
use crate::record::{ContentHash, Image, ImageNumber, Time};
use crate::store::Slot;
use crate::store::schema::copies::{self, Compared, Cursor, Likeness, Stage};
use crate::store::schema::{self, Digest};

/// An image's oldest comparisons and edited copies are forgotten past this.
const KEPT_OF_EACH: usize = 64;

/// An image with the picture that it had when it was looked at.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Seen {
    pub number: ImageNumber,
    pub hash: ContentHash,
}

impl From<&Image> for Seen {
    fn from(image: &Image) -> Self {
        Self { number: image.number, hash: image.original.hash }
    }
}

pub enum Finding {
    Keypoints(Extracted),
    /// How its file is read now.
    Misread(Box<NewPicture>),
    Sketch(Sketch),
    SurvivingDetail(u32),
    Compared(Seen, Comparison),
    EditedCopy(Seen),
}

/// What a step of a stage has dealt with.
pub struct Progress {
    pub stage: Stage,
    pub cursor: Cursor,
    /// The entries that asked for a revisit, as they were read.
    pub revisited: Vec<(ImageNumber, u64)>,
}

/// Stores those that still hold: an image may have got another picture, or left.
pub fn record(batch: &mut Batch, findings: Vec<(Seen, Finding)>) -> Result<()> {
    let both = |(own, finding): &(Seen, Finding)| match finding {
        Finding::Compared(other, _) | Finding::EditedCopy(other) => [*own, *other],
        _ => [*own; 2],
    };
    let seen = findings.iter().flat_map(both).unique().collect_vec();
    let images = Slot::read_all(&seen.iter().map(|one| schema::image(one.number)).collect_vec(), batch)?;
    let stored = Slot::read_all(&seen.iter().map(|one| copies::likeness(one.number)).collect_vec(), batch)?;
    let unchanged = itertools::izip!(seen, images, stored)
        .filter(|(seen, image, _)| image.as_ref().is_some_and(|image| image.original.hash == seen.hash));
    let before: HashMap<Seen, Likeness> =
        unchanged.map(|(seen, _, stored)| (seen, stored.unwrap_or_default())).collect();
    let mut after = before.clone();
    for finding in findings {
        match both(&finding).map(|seen| before.contains_key(&seen)) {
            [true, true] => apply(batch, &mut after, finding)?,
            // The one that is gone may have stood for further images with its file.
            [true, false] => revisit(batch, finding.0.number),
            [false, _] => {}
        }
    }
    for (seen, likeness) in after.iter().filter(|(seen, likeness)| before[*seen] != **likeness) {
        batch.push(copies::likeness(seen.number).set(likeness));
        batch.counters.findings += 1;
    }
    Ok(())
}

fn apply(batch: &mut Batch, all: &mut HashMap<Seen, Likeness>, (own, finding): (Seen, Finding)) -> Result<()> {
    if let Finding::Compared(other, Comparison::Same(_)) = finding {
        join_families(all, own, other, batch.now);
    }
    let likeness = all.entry(own).or_default();
    match finding {
        Finding::Keypoints(keypoints) => pictures::fill_in_one(batch, own.number, &[keypoints])?,
        Finding::Misread(picture) => pictures::mend(batch, own.number, *picture)?,
        Finding::Sketch(sketch) => batch.push(copies::sketch(own.number).set(&(own.hash, sketch))),
        Finding::SurvivingDetail(detail) => likeness.surviving_detail = Some(detail),
        Finding::Compared(other, _) if other.hash == own.hash => {}
        Finding::Compared(other, result) => {
            let pair = copies::pair(&own.hash, &other.hash);
            keep_latest(&mut likeness.comparisons, Compared { with: other.number, pair, result });
        }
        Finding::EditedCopy(other) => {
            keep_latest(&mut likeness.edited, (other.number, copies::pair(&own.hash, &other.hash)))
        }
    }
    Ok(())
}

fn join_families(all: &mut HashMap<Seen, Likeness>, one: Seen, other: Seen, now: Time) {
    let mut families = [other, one].iter().flat_map(|seen| all[seen].families.clone()).unique().collect_vec();
    if families.is_empty() {
        families.push(Digest::of_family(one.number, now));
    }
    families.truncate(KEPT_OF_EACH);
    for seen in [one, other] {
        all.entry(seen).or_default().families.clone_from(&families);
    }
}

fn keep_latest<T: PartialEq>(list: &mut Vec<T>, new: T) {
    if !list.contains(&new) {
        list.push(new);
        list.drain(..list.len().saturating_sub(KEPT_OF_EACH));
    }
}

/// Another server may have come further, and an image may have asked for a revisit again.
pub fn note_progress(batch: &mut Batch, Progress { stage, cursor, revisited }: Progress) -> Result<()> {
    let stored = batch.get(copies::cursor(stage))?;
    if stored.is_none_or(|stored| stored.version != cursor.version || stored.next < cursor.next) {
        batch.push(copies::cursor(stage).set(&cursor));
    }
    let slots = revisited.iter().map(|&(number, _)| copies::revisit(stage, number)).collect_vec();
    for ((number, read), now) in revisited.into_iter().zip(Slot::read_all(&slots, batch)?) {
        if now == Some(read) {
            batch.push(copies::revisit(stage, number).remove());
        }
    }
    Ok(())
}

/// For an image that has a new picture, has come back, or whose file can be read again.
pub(super) fn revisit(batch: &mut Batch, number: ImageNumber) {
    batch.counters.revision += 1;
    for stage in Stage::ALL {
        batch.push(copies::revisit(stage, number).set(&batch.counters.revision));
    }
}

/// For an image that loses its picture.
pub(super) fn forget(batch: &mut Batch, number: ImageNumber) {
    batch.push(copies::likeness(number).remove());
    batch.push(copies::sketch(number).remove());
    for stage in Stage::ALL {
        batch.push(copies::revisit(stage, number).remove());
    }
}
