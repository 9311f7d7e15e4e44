//! What can be read of a library, and how that is kept current as changes are stored.
//!
//! The use cases see only [`Catalog`] and [`Updater`]. `table` answers from memory, exactly, and `postgres` from the
//! database.

mod description;
mod fit;
mod postgres;
mod refit;
pub mod registry;
mod selection;
mod table;
mod task;
#[cfg(test)]
pub(crate) mod testing;
mod updater;

use std::sync::Arc;

use hashbrown::HashSet;

pub use description::{Description, Extracted};
pub use fit::Fit;
pub use registry::Column;
pub use updater::{Searched, Updater};

use crate::feedback::Point;
use crate::index::{Algorithm, Query};
use crate::record::{ContentHash, Filter, Holding, Image, ImageNumber, Label, Position, Record, Sorting};
use crate::store::{Result, StoreError};
use crate::turn;

/// A view of the library, without its trash. A column is given by its place in [`Fit::columns`].
pub trait Catalog: Send + Sync {
    fn fit(&self) -> &Fit;
    fn summary(&self) -> &Summary;
    fn records(&self, ids: &[&str]) -> Result<Vec<Option<Record>>>;
    fn numbered(&self, numbers: &[ImageNumber]) -> Result<Vec<Option<Record>>>;
    /// The images whose fingerprints have any of these keys, in the order of their numbers.
    fn filed_under(&self, keys: &[u32]) -> Result<Vec<Arc<Image>>>;
    /// Normalised vectors; `None` for an image that is gone or lacks one of the columns.
    fn points(&self, ids: &[&str], columns: &[usize]) -> Result<Vec<Option<Point>>>;
    fn holds_picture(&self, hash: &ContentHash, holding: Holding) -> Result<bool>;
    /// Up to `limit` matching records whose ids follow `after`, in the byte order of their ids.
    fn list(&self, filter: &Filter, after: &str, limit: usize) -> Result<Vec<Record>>;
    /// As [`Self::list`], in another order. It goes through all that match.
    fn sorted(&self, filter: &Filter, sorting: &Sorting, limit: usize) -> Result<Vec<(Record, Position)>>;
    fn count(&self, filter: &Filter) -> Result<usize>;
    /// Matching images chosen as if at random, but the same each time: those with the lowest hashes.
    fn sample(&self, filter: &Filter, count: usize) -> Result<Vec<Record>>;
    /// Every label with its number of images, in the order of their keys.
    fn labels(&self) -> Result<Vec<(Label, usize)>>;
    /// How the library spells this label, if any image has it.
    fn spelling(&self, label: &Label) -> Result<Option<Label>>;
    fn nearest(&self, request: &NearestRequest) -> Result<Found>;
}

#[derive(Clone, Debug, Default)]
pub struct Summary {
    pub images: usize,
    /// For each column, the images that lack its vector.
    pub missing: Vec<usize>,
    /// Rises whenever a picture or its vectors come, change or go.
    pub revision: u64,
    /// Whether [`Catalog::nearest`] finds the true nearest.
    pub exact: bool,
    /// The memory of this view, and of all earlier ones that it has replaced.
    pub bytes: u64,
    pub retired_bytes: u64,
}

pub struct NearestRequest<'a> {
    pub query: &'a Query,
    pub algorithm: Algorithm,
    pub filter: &'a Filter,
    pub count: usize,
    pub max_distance: f32,
    pub excluded: &'a HashSet<&'a str>,
    pub group_by: Option<Grouping<'a>>,
}

/// Allows one hit for each value of a metadata key.
#[derive(Clone, Copy)]
pub struct Grouping<'a> {
    pub key: &'a str,
    /// The values that have had their hit.
    pub taken: &'a HashSet<&'a str>,
}

#[derive(Clone)]
pub struct Scored {
    pub distance: f32,
    pub record: Record,
}

pub struct Found {
    /// By distance and then id; fewer than asked for only when there are no more.
    pub hits: Vec<Scored>,
    /// The rows whose full distance was computed.
    pub scored: usize,
}

impl dyn Catalog + '_ {
    pub fn record(&self, id: &str) -> Result<Option<Record>> {
        Ok(self.records(&[id])?.pop().flatten())
    }

    /// The most images that lack any one vector that the server computes.
    pub fn uncomputed(&self) -> usize {
        let missing = self.fit().columns().iter().zip(&self.summary().missing);
        missing.filter(|(column, _)| column.is_computed()).map(|(_, &missing)| missing).max().unwrap_or(0)
    }

    pub fn point(&self, id: &str, columns: &[usize]) -> Result<Option<Point>> {
        Ok(self.points(&[id], columns)?.pop().flatten())
    }

    /// Visits every matching record, in the order of their ids.
    pub fn for_each<E: From<StoreError>>(
        &self,
        filter: &Filter,
        mut visit: impl FnMut(Record) -> Result<(), E>,
    ) -> Result<(), E> {
        // A table shares its records, and a database sends copies.
        let size = if self.summary().exact { 8192 } else { 512 };
        let mut after = Box::<str>::default();
        loop {
            turn::check().map_err(StoreError::from)?;
            let page = self.list(filter, &after, size)?;
            let next = page.get(size - 1).map(|last| last.id.clone());
            page.into_iter().try_for_each(&mut visit)?;
            let Some(next) = next else { return Ok(()) };
            after = next;
        }
    }
}
