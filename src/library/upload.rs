//! Adding pictures: describe them on all cores, then commit them together.

use itertools::Itertools;
use rayon::prelude::*;

use super::{Library, Written, ahead, write_cost};
use crate::descriptor::neural::Urgency;
use crate::edit::Cause;
use crate::edit::pictures::NewPicture;
use crate::edit::upload::{self, Applied, Content, Fate, Outcome, Prepared, Upload};
use crate::error::Result;
use crate::record::{self, ContentHash, Original};
use crate::turn;

const MAX_FILENAME_BYTES: usize = 1024;
/// Hex digits of the hash in an id that the service chooses.
const ID_DIGITS: usize = 32;
/// A large upload takes the pool a piece at a time, so that others get their turn in between.
const PICTURES_FOR_EACH_CORE: usize = 32;

pub struct Uploaded {
    pub id: String,
    pub result: Result<Applied>,
}

/// An error of the whole means that none was stored.
pub fn upload_all(library: &Library, uploads: Vec<Upload>, cause: Cause) -> Result<Written<Vec<Uploaded>>> {
    let mut written = attempt(library, &uploads, cause)?;
    for (upload, uploaded) in uploads.into_iter().zip(&mut written.value) {
        // Another write got in between, so a picture that seemed to be there is needed after all.
        let is_needed = matches!(uploaded.result, Ok(Applied { outcome: Outcome::Needed, .. }));
        if is_needed && upload.content.bytes().is_some() {
            match upload_all(library, vec![upload], cause) {
                Ok(mut again) => {
                    *uploaded = again.value.remove(0);
                    written.change = written.change.or(again.change);
                }
                Err(error) => uploaded.result = Err(error),
            }
        }
    }
    Ok(written)
}

fn attempt(library: &Library, uploads: &[Upload], cause: Cause) -> Result<Written<Vec<Uploaded>>> {
    let pool = &library.engine.upload_pool;
    let turn = turn::current();
    let prepare = |upload| turn::within(turn.clone(), || identify_and_prepare(library, upload));
    let mut all = Vec::with_capacity(uploads.len());
    for piece in uploads.chunks(PICTURES_FOR_EACH_CORE * pool.current_num_threads()) {
        match piece.iter().any(|upload| upload.content.bytes().is_some()) {
            true => pool.install(|| all.par_extend(piece.par_iter().map(prepare))),
            false => all.extend(piece.iter().map(prepare)),
        }
    }
    turn::check()?;
    let _room = library.room_to_write(uploads.iter().map(write_cost::of_upload).sum())?;
    let mut refusals = Vec::new();
    let mut ready = Vec::new();
    for (id, prepared) in all {
        refusals.push((id, prepared.map(|prepared| ready.push(prepared)).err()));
    }
    let mended = ready.iter().filter(|prepared| prepared.mends_original && prepared.upload.content.bytes().is_some());
    let mended = mended.filter_map(|prepared| prepared.hash).collect_vec();
    let ahead = ahead::choose(library, &mut ready)?;
    let write = || {
        library.storage.blobs.put_originals(&ahead.files)?;
        library.writer.write(move |batch| upload::apply_all(batch, ready, cause))
    };
    let written = if uploads.len() > 1 { on_own_thread(write) } else { write() };
    ahead.release_unused(written.as_ref().map(|written| &written.value[..]));
    let Written { value, change } = written?;
    for hash in &mended {
        library.originals.note_stored(hash);
        library.recomputation.take_up(hash);
    }
    let mut applied = value.into_iter();
    let uploaded = refusals.into_iter().filter_map(|(id, refusal)| {
        let result = refusal.map(Err).or_else(|| applied.next())?;
        Some(Uploaded { id, result })
    });
    Ok(Written { value: uploaded.collect(), change })
}

/// The caller's thread serves queries next, and the kernel makes one that has just run for long wait before it runs again.
fn on_own_thread<T: Send>(work: impl FnOnce() -> T + Send) -> T {
    std::thread::scope(|scope| scope.spawn(work).join()).unwrap_or_else(|panic| std::panic::resume_unwind(panic))
}

fn identify_and_prepare(library: &Library, upload: &Upload) -> (String, Result<Prepared>) {
    let hash = upload.content.hash();
    let id = upload.id.clone().or_else(|| Some(hash?.to_hex()[..ID_DIGITS].to_owned())).unwrap_or_default();
    let held_id = match (upload.statements.is_some(), hash) {
        _ if upload.is_id_exact => Ok(id.clone()),
        (true, _) => library.imported_id(&id),
        (false, None) => library.held_id(id.clone()),
        (false, Some(_)) => Ok(id.clone()),
    };
    let prepared = held_id.and_then(|id| prepare(library, &id, hash, upload));
    (prepared.as_ref().map_or(id, |prepared| prepared.id.clone()), prepared)
}

fn prepare(library: &Library, id: &str, hash: Option<ContentHash>, upload: &Upload) -> Result<Prepared> {
    record::check_id(id)?;
    let filename_bytes = upload.filename.as_ref().map_or(0, String::len);
    record::check_length("the file name", filename_bytes, MAX_FILENAME_BYTES, "bytes")?;
    let mut prepared = Prepared {
        id: id.to_owned(),
        upload: upload.clone(),
        hash,
        picture: None,
        mends_original: false,
        stored_ahead: None,
    };
    let Some(hash) = hash else { return Ok(prepared) };
    let held = library.catalog().record(id)?;
    match (upload.fate(&*library.storage.entries, id, Some(hash), held.as_ref())?, &upload.content) {
        (Fate::Held, _) if upload.file.is_some() || held.is_some_and(|held| held.original.file.is_some()) => {}
        (Fate::Held, _) => prepared.mends_original = library.originals.needs_mending(&hash)?,
        (Fate::Taken, Content::Bytes(bytes)) => {
            prepared.picture = Some(describe(library, hash, bytes, upload)?);
            prepared.mends_original = upload.file.is_none()
                && library.originals.is_damaged(&hash)
                && library.originals.needs_mending(&hash)?;
        }
        _ => {}
    }
    Ok(prepared)
}

fn describe(library: &Library, hash: ContentHash, bytes: &[u8], upload: &Upload) -> Result<NewPicture> {
    turn::check()?;
    library.engine.memory.check_room()?;
    let extractor = &library.engine.extractor;
    let decoded = extractor.decoder.decode(bytes, None)?;
    let description = extractor.describe(&decoded.picture, &extractor.descriptors, Urgency::Background);
    let original = Original {
        source: upload.source(),
        filename: upload.filename.as_deref().map(Into::into),
        embedded: extractor.facts(decoded.format, bytes)?,
        sidecar: upload.sidecar.clone().unwrap_or_default(),
        file: upload.file.clone(),
        ..Original::new(hash, bytes, &decoded, description.fingerprint)
    };
    Ok(NewPicture { original, vectors: description.vectors })
}
