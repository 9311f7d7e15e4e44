//! Fills in, from the originals, the descriptors that stored images lack.
//!
//! Each batch is committed as it is done, so a restart goes on where this stopped. An image whose original cannot be
//! read is passed over until that changes.

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::time::{Duration, Instant};

use itertools::Itertools;
use parking_lot::Mutex;
use rayon::prelude::*;

use super::Library;
use crate::catalog::{Catalog, Fit};
use crate::descriptor::neural::Urgency;
use crate::edit::pictures::{self, Computed};
use crate::error::{Error, Result};
use crate::record::{ContentHash, ImageNumber};
use crate::store::StoreError;
use crate::store::images::{self, Described, Parts};

const BATCH: usize = 32;
const LOG_EVERY: Duration = Duration::from_secs(10);
/// An original can come back without this server's knowledge: through another server, or from a copy.
const LOOK_AGAIN_EVERY: Duration = Duration::from_secs(60);

#[derive(Default)]
pub struct Recomputation {
    progress: Mutex<Pass>,
    is_running: AtomicBool,
    unreadable: Mutex<HashMap<ImageNumber, ContentHash>>,
    /// The size of that map, for every query to read.
    unreadable_count: AtomicUsize,
}

#[derive(Default)]
struct Pass {
    /// Where the pass through the library has come to, while one is under way.
    next: Option<ImageNumber>,
    logged: Option<Instant>,
    /// When the unreadable images were last looked at, and at which revision.
    looked: Option<Instant>,
    revision: u64,
}

impl Recomputation {
    /// The images that it has yet to describe.
    pub fn left(&self, catalog: &dyn Catalog) -> usize {
        catalog.uncomputed().saturating_sub(self.unreadable())
    }

    pub fn unreadable(&self) -> usize {
        self.unreadable_count.load(SeqCst)
    }

    pub fn is_running(&self) -> bool {
        self.is_running.load(SeqCst)
    }

    /// This original has been stored again.
    pub fn take_up(&self, hash: &ContentHash) {
        self.edit_unreadable(|unreadable| unreadable.retain(|_, theirs| theirs != hash));
    }

    /// Does a page of images, and returns whether more follow.
    pub fn step(&self, library: &Library) -> bool {
        let mut progress = self.progress.lock();
        let stepped =
            self.review_unreadable(library, &mut progress).and_then(|()| self.advance(library, &mut progress));
        stepped.inspect_err(|error| tracing::warn!(%error, "recomputing descriptors has paused")).unwrap_or(false)
    }

    fn advance(&self, library: &Library, progress: &mut Pass) -> Result<bool> {
        let catalog = library.catalog();
        let left = self.left(&*catalog);
        if left == 0 && progress.next.is_none() {
            return Ok(false);
        }
        self.is_running.store(true, SeqCst);
        if progress.logged.is_none_or(|logged| logged.elapsed() > LOG_EVERY) {
            tracing::info!(left, "computing missing descriptors");
            progress.logged = Some(Instant::now());
        }
        let fit = catalog.fit().computed();
        let descriptors = fit.descriptor_ids();
        let first = progress.next.unwrap_or_default();
        let page = images::page_from(&*library.storage.entries, first, Parts::vectors(&descriptors))?;
        let unreadable = self.unreadable.lock().clone();
        let lacks_vector = |image: &&Described| image.vectors.iter().any(Option::is_none);
        let is_known = |image: &Described| unreadable.get(&image.record.number) == Some(&image.record.original.hash);
        for batch in page.iter().filter(lacks_vector).filter(|image| !is_known(image)).collect_vec().chunks(BATCH) {
            self.fill_in(library, &fit, batch)?;
        }
        progress.next = page.get(images::PAGE - 1).map(|last| ImageNumber(last.record.number.0 + 1));
        if progress.next.is_none() {
            library.refit();
            self.is_running.store(false, SeqCst);
            progress.logged = None;
            tracing::info!(unreadable = self.unreadable(), "computed the missing descriptors");
        }
        Ok(progress.next.is_some())
    }

    fn fill_in(&self, library: &Library, fit: &Fit, images: &[&Described]) -> Result<()> {
        let pool = &library.engine.upkeep_pool;
        let results: Vec<_> = pool.install(|| images.par_iter().map(|image| compute(library, fit, image)).collect());
        let mut computed = Vec::new();
        for (Described { record, .. }, result) in images.iter().zip(results) {
            match result {
                Ok(one) => computed.push(one),
                Err(Error::NoImage { .. }) => {}
                Err(error @ Error::Store(StoreError::Unavailable { .. } | StoreError::Refused { .. })) => {
                    return Err(error);
                }
                Err(error) => {
                    tracing::warn!(id = ?record.id, %error, "descriptors could not be computed");
                    self.edit_unreadable(|unreadable| unreadable.insert(record.number, record.original.hash));
                }
            }
        }
        library.writer.write(move |batch| pictures::fill_in(batch, &computed)).map(drop)
    }

    /// Forgets those that are gone, have another picture or their vectors, or can be read again.
    fn review_unreadable(&self, library: &Library, progress: &mut Pass) -> Result<()> {
        let catalog = library.catalog();
        let is_time = progress.looked.is_none_or(|looked| looked.elapsed() > LOOK_AGAIN_EVERY);
        if progress.next.is_some() || (!is_time && progress.revision == catalog.summary().revision) {
            return Ok(());
        }
        let known = self.unreadable.lock().clone().into_iter().collect_vec();
        for known in known.chunks(images::PAGE) {
            let numbers = known.iter().map(|(number, _)| *number).collect_vec();
            let descriptors = catalog.fit().computed().descriptor_ids();
            let images = images::read(&*library.storage.entries, &numbers, Parts::vectors(&descriptors))?;
            for ((number, hash), image) in known.iter().zip(images) {
                let lacking = image
                    .filter(|image| image.record.original.hash == *hash && image.vectors.iter().any(Option::is_none));
                let is_over = match lacking {
                    Some(image) if is_time && library.originals.is_damaged(hash) => {
                        library.originals.read(&image.record.original)?.is_some()
                    }
                    lacking => lacking.is_none(),
                };
                if is_over {
                    self.edit_unreadable(|unreadable| unreadable.remove(number));
                }
            }
        }
        progress.revision = catalog.summary().revision;
        if is_time {
            progress.looked = Some(Instant::now());
        }
        Ok(())
    }

    fn edit_unreadable<T>(&self, edit: impl FnOnce(&mut HashMap<ImageNumber, ContentHash>) -> T) {
        let mut unreadable = self.unreadable.lock();
        edit(&mut unreadable);
        self.unreadable_count.store(unreadable.len(), SeqCst);
    }
}

fn compute(library: &Library, fit: &Fit, Described { record, vectors }: &Described) -> Result<Computed> {
    let extractor = &library.engine.extractor;
    let decoded = extractor.decoder.decode(&library.original(record)?, None)?;
    let lacking = fit.columns().iter().zip(vectors).filter(|(_, vector)| vector.is_none());
    let description =
        extractor.describe(&decoded.picture, lacking.map(|(column, _)| &column.descriptor), Urgency::Background);
    Ok(Computed { number: record.number, hash: record.original.hash, vectors: description.vectors })
}
