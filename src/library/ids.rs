//! Finds an image under any spelling of its id. A library that holds two spellings keeps them apart.

use itertools::Itertools;

use super::Library;
use crate::error::Result;
use crate::record::id;
use crate::search::Feedback;
use crate::store::{Slot, schema};

impl Library {
    /// As the library spells it, or as it was given if no image has it.
    pub(super) fn held_id(&self, id: String) -> Result<String> {
        Ok(if id.is_ascii() { None } else { self.held_spelling(&id)? }.unwrap_or(id))
    }

    pub(super) fn held_ids(&self, ids: Vec<String>) -> Result<Vec<String>> {
        ids.into_iter().map(|id| self.held_id(id)).collect()
    }

    pub(super) fn with_held_ids(&self, mut feedback: Feedback) -> Result<Feedback> {
        if let Some(weights) = &mut feedback.weights {
            let images = std::mem::take(&mut weights.images).into_iter();
            weights.images = images.map(|(id, weight)| self.held_id(id).map(|id| (id, weight))).try_collect()?;
        }
        Ok(Feedback {
            relevant: self.held_ids(feedback.relevant)?,
            irrelevant: self.held_ids(feedback.irrelevant)?,
            ..feedback
        })
    }

    /// The spelling that is held, or that was deleted, or else the one that people type.
    pub(super) fn imported_id(&self, id: &str) -> Result<String> {
        if id.is_ascii() {
            return Ok(id.to_owned());
        }
        if let Some(held) = self.held_spelling(id)? {
            return Ok(held);
        }
        let spellings = id::spellings(id);
        let deletions =
            Slot::read_all(&spellings.iter().map(|id| schema::deleted(id)).collect_vec(), &*self.storage.entries)?;
        let deleted =
            spellings.into_iter().zip(deletions).find(|(_, all)| all.as_ref().is_some_and(|all| !all.is_empty()));
        Ok(deleted.map_or_else(|| id::composed(id), |(spelling, _)| spelling))
    }

    fn held_spelling(&self, id: &str) -> Result<Option<String>> {
        let spellings = id::spellings(id);
        let records = self.catalog().records(&spellings.iter().map(String::as_str).collect_vec())?;
        Ok(records.into_iter().flatten().next().map(|record| record.id.to_string()))
    }
}
