//! One entry of the directory, whose library is opened once.

use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;

use crate::catalog::Searched;
use crate::engine::Engine;
use crate::error::{Error, Result};
use crate::library::Library;
use crate::store::Site;
use crate::store::schema::directory::CollectionId;

pub struct Collection {
    pub id: CollectionId,
    pub name: Arc<str>,
    library: OnceLock<Arc<Library>>,
    /// Held while it opens.
    is_closed: Mutex<bool>,
}

impl Collection {
    pub(super) fn new(id: CollectionId, name: Arc<str>) -> Self {
        Self { id, name, library: OnceLock::new(), is_closed: Mutex::new(false) }
    }

    pub(super) fn of_default(library: Arc<Library>) -> Self {
        Self { library: library.into(), ..Self::new(CollectionId::DEFAULT, super::DEFAULT.into()) }
    }

    /// It does not block. One that has turned out to be damaged counts as not open, except for `default`.
    pub fn opened(&self) -> Option<Arc<Library>> {
        self.library.get().filter(|library| self.id == CollectionId::DEFAULT || !library.is_damaged()).cloned()
    }

    pub(super) fn open(&self, engine: &Arc<Engine>, site: &dyn Site) -> Result<Arc<Library>> {
        let is_closed = self.is_closed.lock();
        if *is_closed {
            return Err(Error::no_collection(&self.name));
        }
        if let Some(library) = self.opened() {
            return Ok(library);
        }
        if let Some(damaged) = self.library.get() {
            return damaged.check_store().map(|()| damaged.clone());
        }
        let library = Library::open(engine, site.open(self.id)?, Searched::InMemory)?;
        library.allow_rest();
        Ok(self.library.get_or_init(|| library).clone())
    }

    /// Damage is logged where it is found, and any other failure is met again by the next write.
    pub(super) fn check(&self) {
        let is_closed = self.is_closed.lock();
        if let Some(library) = self.library.get().filter(|_| !*is_closed && self.id != CollectionId::DEFAULT) {
            let _ = library.check_store();
        }
    }

    /// Waits for a write that is under way, and refuses all later ones.
    pub(super) fn close(&self) {
        *self.is_closed.lock() = true;
        if let Some(library) = self.library.get() {
            library.close();
        }
    }
}
