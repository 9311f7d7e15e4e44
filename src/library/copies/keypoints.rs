//! A library's keypoints: filled in where images lack them, and indexed from the first match on.

use hashbrown::HashSet;
use itertools::Itertools;
use parking_lot::{RwLock, RwLockWriteGuard};
use rayon::prelude::*;

use super::stages::Due;
use super::verification::Specimen;
use crate::catalog::{Extracted, registry};
use crate::copies::{Additions, Candidate, KEYPOINTS, KeypointIndex, Keypoints, Sought};
use crate::edit::pictures::{self, Computed};
use crate::error::{Error, Result};
use crate::library::Library;
use crate::record::ImageNumber;
use crate::store::Slot;
use crate::store::images::{self, Described, Parts};
use crate::store::schema::{self, DescriptorId};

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
    /// Among all that was committed before the call. Also returns where their keypoints are stored.
    pub fn candidates(&self, library: &Library, sought: &Sought) -> Result<(Vec<Candidate>, DescriptorId)> {
        let is_current = |slot: &Option<Loaded>| {
            slot.as_ref().is_some_and(|loaded| loaded.reloads == library.writer.reloads())
                && !library.writer.changed_pictures().has_any()
        };
        let mut slot = self.0.read();
        if !is_current(&slot) {
            drop(slot);
            let mut writing = self.0.write();
            // After a failure it has missed changes, and stays away until it is loaded again.
            let held = writing.take().filter(|loaded| loaded.reloads == library.writer.reloads());
            *writing = Some(match held {
                Some(loaded) => loaded.updated(library)?,
                None => Loaded::new(library)?,
            });
            slot = RwLockWriteGuard::downgrade(writing);
        }
        let loaded = slot.as_ref().expect("it has just been loaded");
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
pub fn fill_in(library: &Library, due: &[Due]) -> Result<()> {
    let descriptor = descriptor_id(library)?;
    let slots = due.iter().map(|one| schema::vector(descriptor, one.image.number)).collect_vec();
    let stored = Slot::read_all(&slots, &*library.storage.entries)?;
    let compute = |one: &Due| -> Result<Option<Computed>> {
        let file = library.file(Specimen::stored(&one.image))?;
        let decoded = file.and_then(|file| library.engine.extractor.decoder.decode(&file, None).ok());
        Ok(decoded.map(|decoded| Computed {
            number: one.image.number,
            hash: one.image.original.hash,
            vectors: vec![Extracted::keypoints(&decoded.picture)],
        }))
    };
    let lacking = due.par_iter().zip(stored).filter(|(_, stored)| stored.is_none());
    let computed: Vec<Computed> = lacking.filter_map(|(one, _)| compute(one).transpose()).collect::<Result<_>>()?;
    if !computed.is_empty() {
        library.writer.write(move |batch| pictures::fill_in(batch, &computed))?;
    }
    Ok(())
}
