//! Marks the hits that are duplicates of a search's subject.

use bytes::Bytes;
use itertools::Itertools;

use super::verification::{Place, Sent, Specimen};
use crate::edit::duplicates::dismissals_of;
use crate::error::Result;
use crate::library::Library;
use crate::record::{Image, Original};
use crate::search::PageHit;
use crate::store::Slot;
use crate::store::schema::copies::{self, Likeness, Stage};

impl Library {
    pub(in crate::library) fn mark_duplicates_of_image(&self, subject: &Image, hits: &mut [PageHit]) {
        self.mark(Specimen::stored(subject), hits);
    }

    /// `sent` is there for a search's first page.
    pub(in crate::library) fn mark_duplicates_of_file(
        &self,
        file: &Original,
        sent: Option<&Sent>,
        hits: &mut [PageHit],
    ) {
        let is_needed_later = |hit: &PageHit| hit.record.original.fingerprint.may_be_copy_of(&file.fingerprint);
        if let Some(sent) = sent.filter(|_| hits.iter().any(is_needed_later)) {
            // A copy, since the request's own bytes hold its share of the memory for bodies.
            self.engine.comparisons.subjects.get_with(file.hash, || Bytes::copy_from_slice(&sent.bytes));
        }
        self.mark(Specimen { original: file, place: sent.map_or(Place::SentEarlier, Place::Sent) }, hits);
    }

    /// What cannot be verified is not marked.
    fn mark(&self, subject: Specimen, hits: &mut [PageHit]) {
        let is_proposed =
            |hit: &&mut PageHit| hit.record.original.fingerprint.may_be_copy_of(&subject.original.fingerprint);
        let mut proposed = hits.iter_mut().filter(is_proposed).collect_vec();
        if proposed.is_empty() {
            return;
        }
        let images = proposed.iter().map(|hit| &*hit.record.image).collect_vec();
        match self.verified(subject, &images, images.len()) {
            Ok(places) => places.into_iter().for_each(|place| proposed[place].is_duplicate = true),
            Err(error) => tracing::debug!(%error, "duplicates could not be verified"),
        }
    }

    /// As [`Self::duplicates_among`], with what the store knows of a stored subject.
    pub(super) fn verified(&self, subject: Specimen, candidates: &[&Image], most: usize) -> Result<Vec<usize>> {
        let open = match subject.place {
            Place::Stored(image) if self.is_ready() => self.not_ruled_out(image, candidates)?,
            _ => (0..candidates.len()).collect(),
        };
        let found = self.duplicates_among(subject, &open.iter().map(|&place| candidates[place]).collect_vec(), most)?;
        Ok(found.into_iter().map(|place| open[place]).collect())
    }

    fn not_ruled_out(&self, subject: &Image, candidates: &[&Image]) -> Result<Vec<usize>> {
        let entries = &*self.storage.entries;
        let is_settled = self.copies.stages.left(self, &[Stage::Duplicates]) == 0;
        let own = copies::likeness(subject.number).read(entries)?.unwrap_or_default();
        if is_settled && own.families.is_empty() {
            return Ok(Vec::new());
        }
        let slots = candidates.iter().map(|image| copies::likeness(image.number)).collect_vec();
        let theirs: Vec<Likeness> =
            Slot::read_all(&slots, entries)?.into_iter().map(Option::unwrap_or_default).collect();
        self.recall_comparisons(theirs.iter().chain([&own]));
        let own_dismissals = dismissals_of(entries, &[subject])?.remove(0);
        let dismissals = dismissals_of(entries, candidates)?;
        // Two families can be one by way of a third picture, so any family will do.
        let is_open = |&place: &usize| {
            (!is_settled || !theirs[place].families.is_empty()) && dismissals[place].is_disjoint(&own_dismissals)
        };
        Ok((0..candidates.len()).filter(is_open).collect())
    }

    pub(super) fn recall_comparisons<'a>(&self, stored: impl IntoIterator<Item = &'a Likeness>) {
        for &(pair, comparison) in stored.into_iter().flat_map(|likeness| &likeness.comparisons) {
            self.engine.comparisons.pairs.get_with(pair, || comparison);
        }
    }
}
