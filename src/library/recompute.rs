//! Fills in, from the originals, the descriptors that stored images lack or hold in an older version.
//!
//! Each batch is committed as it is done, so a restart goes on where this stopped.

use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use rayon::prelude::*;

use super::analyst::Description;
use super::{Activity, Error, Library, Result};
use crate::descriptor::Kind;
use crate::descriptor::neural::Urgency;
use crate::store::{self, Change, Image, StoreError};

const BATCH: usize = 32;
const PAUSE: Duration = Duration::from_secs(1);
const LOG_EVERY: Duration = Duration::from_secs(10);

/// The thread also tidies the open searches, and ends after the library is dropped.
pub fn start(library: Weak<Library>) -> std::io::Result<()> {
    let watch = move || {
        while let Some(library) = library.upgrade() {
            if let Err(error) = library.recompute() {
                tracing::warn!(%error, "recomputing descriptors has paused");
            }
            drop(library);
            std::thread::sleep(PAUSE);
        }
    };
    std::thread::Builder::new().name("recompute".into()).spawn(watch).map(drop)
}

impl Library {
    fn recompute(&self) -> Result<()> {
        self.tidy_searches();
        let total = self.status()?.recomputing;
        if total == 0 {
            return Ok(());
        }
        let _pending = Activity::new(&self.recomputations);
        tracing::info!(images = total, "computing missing descriptors");
        let (mut unreadable, mut logged) = (0, Instant::now());
        for page in store::pages(&*self.storage.records) {
            let mut lacking = page?;
            lacking.retain(|image| !self.analyst.lineup.lacking(&image.vectors).is_empty());
            for batch in lacking.chunks(BATCH) {
                unreadable += self.recompute_batch(batch)?;
                self.tidy_searches();
                if logged.elapsed() > LOG_EVERY {
                    tracing::info!(left = self.status()?.recomputing, of = total, "computing missing descriptors");
                    logged = Instant::now();
                }
            }
        }
        self.unreadable.store(unreadable, SeqCst);
        self.refit();
        tracing::info!(images = total, unreadable, "computed the missing descriptors");
        Ok(())
    }

    /// Returns how many originals could not be read.
    fn recompute_batch(&self, batch: &[Image]) -> Result<usize> {
        let describe = |image: &Image| -> Result<Description> {
            let decoded = self.analyst.decoder.decode(&self.original(&image.record)?, None)?;
            Ok(self.analyst.describe(
                &decoded.picture,
                &self.analyst.lineup.lacking(&image.vectors),
                Urgency::Background,
            ))
        };
        let results: Vec<_> = self.upkeep_pool.install(|| batch.par_iter().map(describe).collect());
        let (mut described, mut unreadable) = (Vec::new(), 0);
        for (image, result) in batch.iter().zip(results) {
            match result {
                Ok(description) => described.push((image.record.clone(), description)),
                Err(Error::NoImage { .. }) => {}
                Err(error @ (Error::Picture(_) | Error::Store(StoreError::Damaged { .. }))) => {
                    tracing::warn!(id = ?image.record.id, %error, "descriptors could not be computed");
                    unreadable += 1;
                }
                Err(error) => return Err(error),
            }
        }
        self.writer.write(move |draft| {
            for (record, Description { vectors, fingerprint }) in described {
                let Some(mut image) = draft.image(&record.id)?.filter(|image| image.record.hash == record.hash) else {
                    continue;
                };
                // Other models' vectors are dear to compute and stay; an older built-in one is of no further use.
                let is_superseded = |old: &store::Vector| {
                    vectors
                        .iter()
                        .any(|new| new.kind == old.kind && (new.kind != Kind::Neural || new.version == old.version))
                };
                image.vectors.retain(|old| !is_superseded(old));
                image.vectors.extend(vectors);
                Arc::make_mut(&mut image.record).fingerprint = fingerprint;
                draft.push(Change::Put(image));
            }
            Ok(unreadable)
        })
    }
}
