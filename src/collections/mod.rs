//! A server's collections and keys. Each collection is a [`Library`] on a store of its own, so none shows through another.
//!
//! The directory that names them is kept in `default`, and every server looks at it several times a second.

mod backup;
mod collection;
mod keys;

use std::collections::BTreeMap;
use std::sync::{Arc, Weak};

use arc_swap::ArcSwap;
pub use backup::restore_one;
pub use collection::Collection;
use hashbrown::{HashMap, HashSet};
pub use keys::NewKey;
use parking_lot::Mutex;

use crate::edit::directory as edit;
use crate::engine::{Chore, HasChores};
use crate::error::{Error, Result};
use crate::library::Library;
use crate::record::{Time, check_collection_name};
use crate::store::schema::directory::{self, ApiKey, CollectionId};
use crate::store::{KeyRange, Part, Site};
use crate::turn;

pub const DEFAULT: &str = "default";

pub struct Collections {
    default: Arc<Library>,
    site: Arc<dyn Site>,
    directory: ArcSwap<Directory>,
    /// Held while the directory is read, so that an older reading never replaces a newer.
    reading: Mutex<()>,
    /// The doomed stores that this server has erased once.
    erased: Mutex<HashSet<CollectionId>>,
}

#[derive(Default)]
struct Directory {
    stamp: Option<u64>,
    by_name: BTreeMap<Arc<str>, Arc<Collection>>,
    keys: HashMap<blake3::Hash, ApiKey>,
    doomed: Vec<(CollectionId, Time)>,
}

impl Collections {
    /// The others open in the background, or when they are first asked for.
    pub fn open(default: Arc<Library>, site: Arc<dyn Site>) -> Result<Arc<Self>> {
        let by_name = [(DEFAULT.into(), Arc::new(Collection::of_default(default.clone())))].into();
        let directory = ArcSwap::from_pointee(Directory { by_name, ..Directory::default() });
        let collections =
            Arc::new(Self { default, site, directory, reading: Mutex::default(), erased: Mutex::default() });
        collections.refresh()?;
        collections.default.engine().add_library(Arc::downgrade(&collections) as Weak<dyn HasChores>);
        collections.open_all_meanwhile()?;
        Ok(collections)
    }

    /// Opens them all, and then checks their stores, one at a time.
    fn open_all_meanwhile(self: &Arc<Self>) -> Result<()> {
        let collections = self.clone();
        std::thread::Builder::new().name("open".into()).spawn(move || {
            collections.open_all();
            collections.all().iter().for_each(|collection| collection.check());
        })?;
        Ok(())
    }

    fn open_all(&self) {
        let waiting = Mutex::new(self.all());
        let next = || waiting.lock().pop();
        let open_some = || {
            while let Some(collection) = next() {
                if let Err(error) = self.library(&collection) {
                    tracing::error!(collection = &*collection.name, %error, "a collection could not be opened");
                }
            }
        };
        // Each waits for the disk about half of the time.
        let threads = 2 * std::thread::available_parallelism().map_or(1, usize::from);
        std::thread::scope(|scope| (0..threads).for_each(|_| drop(scope.spawn(open_some))));
    }

    pub fn default_library(&self) -> &Arc<Library> {
        &self.default
    }

    pub fn find(&self, name: &str) -> Option<Arc<Collection>> {
        self.directory.load().by_name.get(name).cloned()
    }

    /// In the order of their names.
    pub fn all(&self) -> Vec<Arc<Collection>> {
        self.directory.load().by_name.values().cloned().collect()
    }

    /// Opens it if need be.
    pub fn library(&self, collection: &Collection) -> Result<Arc<Library>> {
        turn::uninterrupted(|| collection.open(self.default.engine(), &*self.site))
    }

    /// Also finds one that another server has only just created.
    pub fn look_up(&self, name: &str) -> Result<Arc<Library>> {
        turn::uninterrupted(|| self.refresh())?;
        self.library(&*self.find(name).ok_or_else(|| Error::no_collection(name))?)
    }

    /// Also returns whether it is new.
    pub fn create(&self, name: &str) -> Result<(Arc<Library>, bool)> {
        check_collection_name(name)?;
        self.refresh()?;
        let mut is_new = false;
        if self.find(name).is_none() {
            self.default.engine().memory.check_room()?;
            let id = CollectionId::random();
            self.site.create(id)?;
            let own = name.to_owned();
            is_new = self.edit(move |batch| edit::add_collection(batch, id, own))?;
            if !is_new {
                self.site.erase(id)?;
            }
        }
        let collection = self.find(name).ok_or_else(|| Error::no_collection(name))?;
        Ok((self.library(&collection)?, is_new))
    }

    /// With its keys. Once the name is gone, an erasure that fails is taken up again in the background.
    pub fn erase(&self, name: &str) -> Result<()> {
        if name == DEFAULT {
            let rule = "cannot be `default`, which always exists; empty it with DELETE /images";
            return Err(Error::impossible("collection", rule));
        }
        let own = name.to_owned();
        let id = self.edit(move |batch| edit::remove_collection(batch, &own))?;
        turn::uninterrupted(|| self.erase_once(id))
    }

    fn erase_once(&self, id: CollectionId) -> Result<()> {
        let mut erased = self.erased.lock();
        if !erased.contains(&id) {
            self.site.erase(id)?;
            erased.insert(id);
        }
        Ok(())
    }

    fn erase_doomed(&self, now: Time) -> Result<()> {
        for (id, last_time) in self.directory.load().doomed.clone() {
            self.erase_once(id)?;
            if now >= last_time {
                self.site.erase(id)?;
                self.edit(move |batch| {
                    edit::forget_doomed(batch, id);
                    Ok(())
                })?;
                self.erased.lock().remove(&id);
            }
        }
        Ok(())
    }

    /// This server follows the change at once.
    fn edit<T: Send + 'static>(
        &self,
        work: impl FnOnce(&mut crate::edit::Batch) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let value = self.default.edit_directory(work)?;
        turn::uninterrupted(|| self.refresh()).map(|()| value)
    }

    fn refresh(&self) -> Result<()> {
        let _reading = self.reading.lock();
        let entries = &*self.default.storage().entries;
        let known = self.directory.load_full();
        // First, so that a change meanwhile leads to another reading.
        let stamp = directory::stamp().read(entries)?;
        if stamp == known.stamp {
            return Ok(());
        }
        let mut by_name = BTreeMap::new();
        for (id, name) in edit::collections(entries)?.into_iter().chain([(CollectionId::DEFAULT, DEFAULT.into())]) {
            let held = known.by_name.get(name.as_str()).filter(|held| held.id == id).cloned();
            let collection = held.unwrap_or_else(|| Arc::new(Collection::new(id, name.into())));
            by_name.insert(collection.name.clone(), collection);
        }
        let keys = edit::keys(entries)?.into_iter().map(|key| (key.hash, key)).collect();
        let doomed = KeyRange::of(Part::Doomed).read(usize::MAX, entries)?;
        let doomed = doomed.into_iter().map(|(key, time)| (CollectionId(key.number()), time)).collect();
        for (name, collection) in &known.by_name {
            if by_name.get(name).is_none_or(|present| present.id != collection.id) {
                collection.close();
            }
        }
        self.directory.store(Arc::new(Directory { stamp, by_name, keys, doomed }));
        Ok(())
    }
}

impl HasChores for Collections {
    fn step(&self, chore: Chore) -> bool {
        let done = match chore {
            _ if !self.default.is_ready() && chore != Chore::WatchDirectory => Ok(()),
            Chore::WatchDirectory if self.default.storage().entries.cluster().is_some() => self.refresh(),
            Chore::KeepHouse => self.erase_doomed(Time::now()),
            _ => Ok(()),
        };
        if let Err(error) = done {
            tracing::debug!(%error, "the directory of collections is not up to date");
        }
        false
    }

    fn bytes(&self) -> u64 {
        0
    }
}
