//! What can be read of a library, and how that is kept current as changes are stored.
//!
//! The use cases see only [`Catalog`] and [`Keeper`]. [`table`] answers from memory, exactly, and
//! [`postgres`] from the database.

mod fit;
mod lineup;
pub mod postgres;
mod selection;
pub mod table;

use std::sync::Arc;

use hashbrown::HashSet;

pub use fit::Fit;
pub use lineup::Lineup;
pub use selection::ById;

use crate::descriptor::Kind;
use crate::feedback::Point;
use crate::index::{Algorithm, Hit, Query};
use crate::record::{ContentHash, Filter, Label, Record};
use crate::store::{Change, Result};

/// A view of the library. Labels given to it are spelt as the library spells them.
pub trait Catalog: Send + Sync {
    fn fit(&self) -> &Fit;
    fn summary(&self) -> Result<Summary>;
    fn records(&self, ids: &[&str]) -> Result<Vec<Option<Arc<Record>>>>;
    /// Normalised vectors; `None` for an image that is gone or lacks one of the kinds.
    fn points(&self, ids: &[&str], kinds: &[Kind]) -> Result<Vec<Option<Point>>>;
    fn holds_picture(&self, hash: &ContentHash) -> Result<bool>;
    /// Up to `limit` matching records whose ids follow `after`, in the byte order of their ids.
    fn list(&self, filter: &Filter, after: &str, limit: usize) -> Result<Vec<Arc<Record>>>;
    fn count(&self, filter: &Filter) -> Result<usize>;
    /// Images chosen as if at random, but the same each time: those with the lowest hashes.
    fn sample(&self, count: usize) -> Result<Vec<Arc<Record>>>;
    /// Every label with its number of images, in the order of their keys.
    fn labels(&self) -> Result<Vec<(Label, usize)>>;
    /// How the library spells this label, if any image has it.
    fn spelling(&self, label: &Label) -> Result<Option<Label>>;
    fn nearest(&self, request: &Request) -> Result<Found>;
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Summary {
    pub images: usize,
    /// For each [`Kind`] in the lineup, the images that lack its current vector.
    pub missing: [usize; Kind::ALL.len()],
    /// Changes whenever a picture is added, replaced or removed.
    pub revision: u64,
    /// Whether [`Catalog::nearest`] finds the true nearest.
    pub exact: bool,
    /// The memory of this view, and of all earlier ones that it has replaced.
    pub bytes: u64,
    pub retired_bytes: u64,
}

pub struct Request<'a> {
    /// A term's column is its [`Kind`] as a number.
    pub query: &'a Query,
    pub algorithm: Algorithm,
    pub filter: &'a Filter,
    pub count: usize,
    pub max_distance: f32,
    pub excluded: &'a HashSet<&'a str>,
    /// The metadata key that allows one hit per value, and the values that already have theirs.
    pub group_by: Option<(&'a str, &'a HashSet<&'a str>)>,
}

pub struct Found {
    /// In order; fewer than asked for only when there are no more.
    pub hits: Vec<Hit<ById<Arc<Record>>>>,
    pub scored: usize,
}

/// Keeps a catalog in step with the store. Only the library's writer calls it.
pub trait Keeper: Send {
    fn catalog(&self) -> Arc<dyn Catalog>;
    /// Takes in committed changes, this server's or another's.
    fn apply(&mut self, changes: &[Change]);
    /// Starts and finishes background work, and may ask for a change to be committed. Never blocks for long.
    fn tend(&mut self) -> Option<Change>;
    /// Asks for new normalisers if any picture has changed since the last ones.
    fn request_refit(&mut self);
    /// Whether work is due or running that may change rankings.
    fn is_busy(&self) -> bool;
}

impl dyn Catalog + '_ {
    pub fn record(&self, id: &str) -> Result<Option<Arc<Record>>> {
        Ok(self.records(&[id])?.pop().flatten())
    }

    /// Visits every matching record, in the order of their ids.
    pub fn for_each<E: From<crate::store::StoreError>>(
        &self,
        filter: &Filter,
        mut visit: impl FnMut(Arc<Record>) -> Result<(), E>,
    ) -> Result<(), E> {
        const PAGE: usize = 8192;
        let mut after = Box::<str>::default();
        loop {
            let page = self.list(filter, &after, PAGE)?;
            let next = page.get(PAGE - 1).map(|last| last.id.clone());
            page.into_iter().try_for_each(&mut visit)?;
            let Some(next) = next else { return Ok(()) };
            after = next;
        }
    }
}
