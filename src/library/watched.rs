//! What the watcher of a folder reads and changes.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use hashbrown::{HashMap, HashSet};
use itertools::Itertools;
use serde::Serialize;

use super::Library;
use crate::edit::Batch;
use crate::edit::watched::{self as edit, Loss, Relocation};
use crate::error::{Error, Result};
use crate::record::{ContentHash, Filter, Image, WatchedFile};
use crate::store::schema::watched::{self, PassedOver};
use crate::store::schema::{Digest, Trashed};
use crate::store::{KeyRange, Part, images};

/// Other writes get their turn between commits of this many images.
const AT_ONCE: usize = 4 * images::PAGE;

/// `away` while it is missing or empty, as when its disk is unplugged.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, utoipa::ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum FolderState {
    Present,
    Away,
}

/// An image whose picture is a file of the watched folder.
pub struct Owner {
    pub image: Arc<Image>,
    pub standing: Standing,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Standing {
    Live,
    /// By a person.
    Trashed,
    Missing,
}

impl Owner {
    pub fn file(&self) -> &WatchedFile {
        self.image.original.file.as_ref().expect("only images with a file are owners")
    }
}

impl Library {
    pub fn watched_folder(&self) -> Result<Option<PathBuf>> {
        Ok(watched::folder().read(&*self.storage.entries)?.map(PathBuf::from))
    }

    pub fn set_watched_folder(&self, folder: &Path) -> Result<()> {
        if self.watched_folder()?.as_deref() == Some(folder) {
            return Ok(());
        }
        let folder = folder.to_owned();
        self.write_plainly(move |batch| edit::set_folder(batch, &folder))
    }

    pub fn folder_state(&self) -> Option<FolderState> {
        *self.folder_state.lock()
    }

    /// Returns the one before.
    pub fn set_folder_state(&self, state: FolderState) -> Option<FolderState> {
        self.folder_state.lock().replace(state)
    }

    /// The live ones first, and of the others the latest.
    pub fn owners(&self) -> Result<Vec<Owner>> {
        self.writer.catch_up()?;
        let mut owners = Vec::new();
        self.catalog().for_each::<Error>(&Filter::default(), |record| {
            owners.extend(
                record.original.file.is_some().then_some(Owner { image: record.image, standing: Standing::Live }),
            );
            Ok(())
        })?;
        let mut trashed = Vec::new();
        for page in KeyRange::of(Part::Trashed).pages::<Trashed>(images::PAGE, &*self.storage.entries) {
            let page = page?.into_iter().map(|(_, one)| one);
            trashed.extend(page.filter(|one| one.replaced_in.is_none() && one.image.original.file.is_some()));
        }
        trashed.sort_by_key(|one| (one.is_missing, std::cmp::Reverse(one.time)));
        owners.extend(trashed.into_iter().map(|one| Owner {
            standing: if one.is_missing { Standing::Missing } else { Standing::Trashed },
            image: Arc::new(one.image),
        }));
        Ok(owners)
    }

    pub fn passed_over(&self) -> Result<HashMap<Digest, PassedOver>> {
        let mut all = HashMap::new();
        for page in KeyRange::of(Part::PassedOver).pages::<PassedOver>(AT_ONCE, &*self.storage.entries) {
            all.extend(page?.into_iter().map(|(_, entry)| (entry.path, entry)));
        }
        Ok(all)
    }

    /// Enters or removes each path's entry.
    pub fn pass_over(&self, changes: &[(Digest, Option<PassedOver>)]) -> Result<()> {
        for changes in changes.chunks(AT_ONCE).map(<[_]>::to_vec) {
            self.write_plainly(move |batch| edit::pass_over(batch, &changes))?;
        }
        Ok(())
    }

    /// Whether the last attempt to read this picture failed.
    pub fn has_missed(&self, hash: &ContentHash) -> bool {
        self.originals.is_damaged(hash)
    }

    /// Returns the images that are in the library afterwards.
    pub fn relocate(&self, relocations: Vec<Relocation>) -> Result<Vec<Arc<Image>>> {
        let missed = relocations.iter().filter(|one| one.was_missed).map(|one| one.image.original.hash).collect_vec();
        let old_ids: HashSet<Box<str>> = relocations.iter().map(|one| one.image.id.clone()).collect();
        let waits_for_another = |one: &Relocation| one.id != one.image.id && old_ids.contains(&one.id);
        let (entangled, independent): (Vec<_>, Vec<_>) = relocations.into_iter().partition(waits_for_another);
        let mut commits = independent.into_iter().chunks(AT_ONCE).into_iter().map(Vec::from_iter).collect_vec();
        commits.extend(Some(entangled).filter(|entangled| !entangled.is_empty()));
        let mut images = Vec::new();
        for commit in commits {
            images.extend(self.writer.write_alone(move |batch| edit::relocate(batch, &commit))?.value);
        }
        for hash in &missed {
            self.originals.note_stored(hash);
            self.recomputation.take_up(hash);
        }
        Ok(images)
    }

    /// Returns how many went to the trash.
    pub fn note_losses(&self, losses: Vec<Loss>) -> Result<usize> {
        let mut count = 0;
        for commit in losses.into_iter().chunks(AT_ONCE).into_iter().map(Vec::from_iter) {
            count += self.writer.write_alone(move |batch| edit::note_losses(batch, &commit))?.value;
        }
        Ok(count)
    }

    fn write_plainly(&self, work: impl FnOnce(&mut Batch) + Send + 'static) -> Result<()> {
        let write = |batch: &mut Batch| {
            work(batch);
            Ok(())
        };
        self.writer.write(write).map(drop)
    }
}
