//! Marks the hits that are duplicates of a search's subject.

use itertools::Itertools;

use super::verification::{Place, Sent, Specimen};
use crate::copies::Comparison;
use crate::edit::duplicates::dismissals_of;
use crate::error::Result;
use crate::library::Library;
use crate::record::{Image, Original};
use crate::search::PageHit;
use crate::store::Slot;
use crate::store::schema::copies::{self, Stage};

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
            self.engine.comparisons.keep_subject(file.hash, &sent.bytes);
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
        let image = match subject.place {
            Place::Stored(image) if self.is_ready() => image,
            _ => return self.duplicates_among(subject, candidates, most),
        };
        let found = match self.copies.stages.left(self, &[Stage::Duplicates]) {
            0 => self.duplicates_in_family(image, candidates, most)?,
            _ => self.duplicates_among(subject, candidates, most)?,
        };
        if found.is_empty() {
            return Ok(found);
        }
        let images = found.iter().map(|&place| candidates[place]).chain([image]).collect_vec();
        let mut dismissals = dismissals_of(&*self.storage.entries, &images)?;
        let own = dismissals.pop().unwrap_or_default();
        Ok(found
            .into_iter()
            .zip(dismissals)
            .filter(|(_, theirs)| theirs.is_disjoint(&own))
            .map(|(place, _)| place)
            .collect())
    }

    /// For when every picture has been through the comparisons, so that no other can be a duplicate.
    fn duplicates_in_family(&self, subject: &Image, candidates: &[&Image], most: usize) -> Result<Vec<usize>> {
        let entries = &*self.storage.entries;
        let own = copies::likeness(subject.number).read(entries)?.unwrap_or_default();
        if own.families.is_empty() {
            return Ok(Vec::new());
        }
        let slots = candidates.iter().map(|image| copies::likeness(image.number)).collect_vec();
        let mut found = Vec::new();
        for (place, theirs) in Slot::read_all(&slots, entries)?.into_iter().enumerate() {
            let Some(theirs) = theirs.filter(|theirs| theirs.families.iter().any(|one| own.families.contains(one)))
            else {
                continue;
            };
            let pair = copies::pair(&subject.original.hash, &candidates[place].original.hash);
            let comparison = match own.comparisons.iter().chain(&theirs.comparisons).find(|known| known.pair == pair) {
                Some(known) => Some(known.result),
                None => self.compare(Specimen::stored(subject), Specimen::stored(candidates[place]))?,
            };
            found.extend(matches!(comparison, Some(Comparison::Same(_))).then_some(place));
            if found.len() == most {
                break;
            }
        }
        Ok(found)
    }
}
