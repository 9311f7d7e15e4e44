//! A library's keypoints: filled in where images lack them, and indexed from the first match on.

use hashbrown::HashSet;
use itertools::Itertools;
use parking_lot::RwLock;
use rayon::prelude::*;

use super::stages::Due;
use super::verification::Specimen;
use crate::catalog::{Extracted, registry};
use crate::copies::{Additions, Candidate, KEYPOINTS, KeypointIndex, Keypoints, Sought};
use crate::edit::findings::{Finding, Seen};
use crate::error::{Error, Result};
use crate::library::Library;
use crate::record::ImageNumber;
use crate::store::images::{self, Described, Parts};
use crate::store::schema::{self, DescriptorId};
use crate::store::{Slot, StoreError};

#[derive(Default)]
pub struct LoadedKeypoints(RwLock<Option<Loaded>>);

struct Loaded {
    reloads: u64,
    descriptor: DescriptorId,
    index: KeypointIndex,
    /// No image from this number on is in the index.
    end: ImageNumber,
}

impl LoadedKeypoints {
    /// Takes in all that has been committed. A pool's task must not call it, since it waits for tasks under its lock.
    pub fn refresh(&self, library: &Library) -> Result<()> {
        let is_usable = |loaded: &Loaded| loaded.reloads == library.writer.reloads();
        if self.0.read().as_ref().is_some_and(is_usable) && !library.writer.changed_pictures().has_any() {
            return Ok(());
        }
        let mut slot = self.0.write();
        // After a failure it has missed changes, and stays away until it is loaded again.
        *slot = Some(match slot.take().filter(is_usable) {
            Some(loaded) => loaded.updated(library)?,
            None => Loaded::new(library)?,
        });
        Ok(())
    }

    /// Also returns where their keypoints are stored.
    pub fn candidates(&self, sought: &Sought) -> Result<(Vec<Candidate>, DescriptorId)> {
        let slot = self.0.read();
        let lost = || StoreError::Unavailable { service: "the store", cause: "keypoints could not be read".into() };
        let loaded = slot.as_ref().ok_or_else(lost)?;
        Ok((loaded.index.candidates(sought), loaded.descriptor))
    }
}

impl Loaded {
    fn new(library: &Library) -> Result<Self> {
        let reloads = library.writer.reloads();
        let descriptor = descriptor_id(library)?;
        library.writer.changed_pictures().take();
        let mut loaded = Self { reloads, descriptor, index: KeypointIndex::default(), end: ImageNumber(0) };
        let mut additions = Additions::default();
        let descriptors = [descriptor];
        let add = |page: Vec<_>| loaded.add(&mut additions, page);
        images::for_each_page(&*library.storage.entries, Parts::vectors(&descriptors), decoded, add)?;
        loaded.index.add(additions);
        Ok(loaded)
    }

    fn updated(mut self, library: &Library) -> Result<Self> {
        let changed: HashSet<ImageNumber> = library.writer.changed_pictures().take();
        if changed.iter().any(|&number| number < self.end) {
            self.index.remove(|number| changed.contains(&ImageNumber(number)));
        }
        let mut additions = Additions::default();
        for numbers in changed.into_iter().sorted_unstable().collect_vec().chunks(images::PAGE) {
            let page = images::read(&*library.storage.entries, numbers, Parts::vectors(&[self.descriptor]))?;
            self.add(&mut additions, decoded(page.into_iter().flatten().collect()));
        }
        self.index.add(additions);
        Ok(self)
    }

    fn add(&mut self, additions: &mut Additions, page: Vec<(ImageNumber, Keypoints)>) {
        for (number, keypoints) in page {
            if additions.is_full() {
                self.index.add(std::mem::take(additions));
            }
            additions.push(number.0, &keypoints);
            self.end = self.end.max(ImageNumber(number.0 + 1));
        }
    }
}

fn decoded(page: Vec<Described>) -> Vec<(ImageNumber, Keypoints)> {
    let of_image = |image: Described| Some((image.record.number, Keypoints::from_bytes(&image.vectors[0].as_ref()?.0)));
    page.into_iter().filter_map(of_image).collect()
}

fn descriptor_id(library: &Library) -> Result<DescriptorId> {
    let column = registry::find(&registry::all(&*library.storage.entries)?, &KEYPOINTS);
    column.map(|column| column.id).ok_or(Error::NoMatching)
}

/// An upload brings its own, unless it went to a server without matching. An unreadable original is passed over.
pub fn compute_lacking(library: &Library, due: &[Due]) -> Result<Vec<(Seen, Finding)>> {
    let descriptor = descriptor_id(library)?;
    let slots = due.iter().map(|one| schema::vector(descriptor, one.image.number)).collect_vec();
    let stored = Slot::read_all(&slots, &*library.storage.entries)?;
    let compute = |one: &Due| {
        let file = library.file(Specimen::stored(&one.image))?;
        let decoded = file.and_then(|file| library.engine.extractor.decoder.decode(&file, None).ok());
        Ok(decoded.map(|decoded| (Seen::from(&*one.image), Finding::Keypoints(Extracted::keypoints(&decoded.picture)))))
    };
    let lacking = due.par_iter().zip(stored).filter(|(_, stored)| stored.is_none());
    lacking.filter_map(|(one, _)| compute(one).transpose()).collect()
}
