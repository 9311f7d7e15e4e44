//! New files go to a shared bucket ahead of their write, so that no other server waits for their transfer.

use bytes::Bytes;
use hashbrown::HashSet;
use itertools::Itertools;
use parking_lot::Mutex;

use super::Library;
use crate::edit::upload::{Applied, Outcome, Prepared, StoredAhead};
use crate::edit::{Batch, trash};
use crate::error::{Error, Result};
use crate::record::{ContentHash, Holding};
use crate::store::schema::{self, Counters};
use crate::store::{Slot, StoreError};

/// The files that are on their way. Providers stall or refuse when one name is written several times at once.
#[derive(Default)]
pub struct Sending(Mutex<HashSet<ContentHash>>);

pub struct Ahead<'a> {
    library: &'a Library,
    pub files: Vec<(ContentHash, Bytes)>,
    /// Their uploads' places in the write.
    places: Vec<usize>,
}

/// A file that is held, or that another upload is sending, is left to the write itself.
pub fn choose<'a>(library: &'a Library, uploads: &mut [Prepared]) -> Result<Ahead<'a>> {
    let entries = &*library.storage.entries;
    let mut ahead = Ahead { library, files: Vec::new(), places: Vec::new() };
    if !library.storage.blobs.puts_atomically() {
        return Ok(ahead);
    }
    let catalog = library.catalog();
    for (place, Prepared { upload, picture, mends_original, .. }) in uploads.iter().enumerate() {
        if let Some((picture, bytes)) = picture.as_ref().zip(upload.content.bytes()).filter(|_| !mends_original)
            && upload.file.is_none()
            && !catalog.holds_picture(&picture.original.hash, Holding::Copy)?
            && library.sending.0.lock().insert(picture.original.hash)
        {
            ahead.files.push((picture.original.hash, bytes.clone()));
            ahead.places.push(place);
        }
    }
    if ahead.files.is_empty() {
        return Ok(ahead);
    }
    // In this order, so that an erasure shows in the one or in the other.
    let erasures = Counters::read(entries)?.erasures;
    let removals = Slot::read_all(&ahead.files.iter().map(|(hash, _)| schema::unused(hash)).collect_vec(), entries)?;
    for (&place, removal) in ahead.places.iter().zip(removals) {
        uploads[place].stored_ahead =
            Some(removal.map_or(StoredAhead::At { erasures }, |_| StoredAhead::DuringRemoval));
    }
    Ok(ahead)
}

impl Drop for Ahead<'_> {
    fn drop(&mut self) {
        for (hash, _) in &self.files {
            self.library.sending.0.lock().remove(hash);
        }
    }
}

impl Ahead<'_> {
    /// Has those removed that no image came to hold. A store that is away cannot say which they are.
    pub fn release_unused(&self, results: Result<&[Result<Applied>], &Error>) {
        let is_unused = |place: usize| match results {
            Ok(results) => !matches!(results[place], Ok(Applied { outcome: Outcome::Created | Outcome::Replaced, .. })),
            Err(error) => !matches!(error, Error::Store(StoreError::Unavailable { .. })),
        };
        let unused = self.files.iter().zip(&self.places).filter(|&(_, &place)| is_unused(place));
        let unused = unused.map(|((hash, _), _)| *hash).collect_vec();
        let release = move |batch: &mut Batch| {
            unused.iter().for_each(|hash| trash::note_erasure(batch, hash));
            Ok(())
        };
        if self.places.iter().any(|&place| is_unused(place))
            && let Err(error) = self.library.writer.write(release)
        {
            tracing::warn!(%error, "unused files stay in the bucket");
        }
    }
}
