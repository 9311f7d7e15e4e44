//! The use cases that concern copies: groups of them, matching a picture, and what a person decides about them.
//!
//! `stages` takes every picture through the comparisons once, in the background, and stores what they find. `groups`
//! and `hits` then mostly read.

mod backlog;
mod discovery;
mod family;
mod groups;
mod hits;
mod keypoints;
mod matching;
mod rereading;
mod stages;
mod verification;

use std::cmp::Reverse;

use itertools::Itertools;
use parking_lot::Mutex;
use rayon::prelude::*;

pub use backlog::Goal;
pub use groups::{Groups, Kinship};
pub use matching::{Match, MatchOptions, MatchSubject, Matches};
pub(super) use verification::Sent;

use self::verification::Specimen;
use super::{Library, Written};
use crate::copies::Comparison;
use crate::edit::duplicates::{self, Merged};
use crate::edit::findings::Seen;
use crate::error::{Error, Result};
use crate::record::{Record, check_length};
use crate::store::StoreError;

const MAX_MERGED: usize = 1000;
const MAX_DISMISSED: usize = 10_000;

#[derive(Default)]
pub(super) struct Copies {
    pub stages: stages::Stages,
    keypoints: keypoints::LoadedKeypoints,
    /// The last answer of each kind, so that paging through it computes it once.
    groups: [Mutex<Option<groups::KnownGroups>>; 2],
}

impl Library {
    /// Passes the labels and metadata of duplicates to one of them, and moves the others to the trash.
    pub fn merge_duplicates(&self, keep: String, ids: Vec<String>) -> Result<Written<Merged>> {
        check_length("the list of ids", ids.len(), MAX_MERGED, "entries")?;
        let ids = std::iter::once(self.held_id(keep)?).chain(self.held_ids(ids)?).unique().collect_vec();
        if ids.len() < 2 {
            return Err(Error::impossible("ids", "must name an image other than the one to keep"));
        }
        self.writer.catch_up()?;
        let records: Vec<_> = ids.iter().map(|id| self.record(id)).try_collect()?;
        if self.file(Specimen::stored(&records[0]))?.is_none() {
            if records[0].original.file.is_some() {
                return Err(Error::FileGone { id: ids[0].clone() });
            }
            let cause = format!("the original of {:?} is missing or changed, so it cannot stand for others", ids[0]);
            return Err(StoreError::damaged(cause).into());
        }
        // A thumbnail can be a duplicate of two pages that differ, so all must also be duplicates of the largest.
        let largest = records.iter().min_by_key(|record| Reverse(record.original.pixels())).unwrap_or(&records[0]);
        let verify =
            |copy: &Record, model: &Record| match self.compare(Specimen::stored(model), Specimen::stored(copy))? {
                Some(Comparison::Same(_)) => Ok(()),
                Some(Comparison::Different) => Err(not_duplicates(&copy.id, "their pictures differ")),
                None => Err(not_duplicates(&copy.id, "an original cannot be read")),
            };
        let verify_all = || {
            records[1..].par_iter().try_for_each(|copy| verify(copy, &records[0]).and_then(|()| verify(copy, largest)))
        };
        self.engine.upload_pool.install(verify_all)?;
        let verified = ids.into_iter().zip(records.iter().map(|record| Seen::from(&*record.image))).collect_vec();
        self.writer.write(move |batch| duplicates::merge(batch, &verified))
    }

    /// Notes that no two of these images are duplicates.
    pub fn dismiss_duplicates(&self, ids: Vec<String>) -> Result<Written<()>> {
        check_length("the list of ids", ids.len(), MAX_DISMISSED, "entries")?;
        let ids = self.held_ids(ids)?.into_iter().unique().collect_vec();
        if ids.len() < 2 {
            return Err(Error::impossible("ids", "must name at least two images"));
        }
        self.writer.write(move |batch| duplicates::dismiss(batch, &ids))
    }
}

fn not_duplicates(id: &str, reason: &'static str) -> Error {
    Error::NotDuplicates { id: id.to_owned(), reason }
}
