//! Backups: a tar file that any back end writes and reads. See docs/operations.md for its entries.

use std::collections::HashSet;
use std::io::{Read, Write};

use bytes::Bytes;
use serde::{Deserialize, Serialize};

use super::{Blobs, Change, FORMAT, Result, Storage, StoreError, decode, encode};
use crate::record::ContentHash;

const HEADER: &str = "lookalike.json";
const TRAILER: &str = "complete.json";
const BATCH: usize = 512;
const BATCH_BYTES: usize = 64 << 20;

#[derive(Serialize, Deserialize)]
struct Header {
    format: u32,
}

#[derive(Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Totals {
    pub images: usize,
    pub originals: usize,
    pub changes: usize,
}

impl Totals {
    fn count(&mut self, change: &Change) {
        self.changes += 1;
        self.images += usize::from(matches!(change, Change::Put(_)));
    }
}

/// The caller keeps originals from being removed meanwhile.
pub fn write(storage: &Storage, out: impl Write) -> Result<Totals> {
    let mut tar = tar::Builder::new(out);
    append(&mut tar, HEADER, &json(&Header { format: FORMAT }))?;
    let (mut totals, mut batch, mut hashes) = (Totals::default(), Vec::new(), HashSet::new());
    storage.records.dump(&mut |change| {
        if let Change::Put(image) = &change {
            hashes.insert(*image.record.hash.as_bytes());
        }
        totals.count(&change);
        batch.push(change);
        if batch.len() == BATCH { append_changes(&mut tar, &mut batch) } else { Ok(()) }
    })?;
    append_changes(&mut tar, &mut batch)?;
    totals.originals = hashes.len();
    for hash in hashes.into_iter().map(ContentHash::from_bytes) {
        let original = storage.blobs.original(&hash)?.filter(|bytes| blake3::hash(bytes) == hash);
        let original =
            original.ok_or_else(|| StoreError::damaged(format!("the original {hash} is missing or changed")))?;
        append(&mut tar, &format!("originals/{hash}"), &original)?;
    }
    append(&mut tar, TRAILER, &json(&totals))?;
    tar.into_inner()?.flush()?;
    Ok(totals)
}

fn json(value: &impl Serialize) -> Vec<u8> {
    serde_json::to_vec(value).expect("plain numbers can be encoded")
}

fn append_changes(tar: &mut tar::Builder<impl Write>, batch: &mut Vec<Change>) -> Result<()> {
    let bytes = encode(&std::mem::take(batch));
    append(tar, &format!("records/{}", blake3::hash(&bytes)), &bytes)
}

fn append(tar: &mut tar::Builder<impl Write>, name: &str, bytes: &[u8]) -> Result<()> {
    let mut header = tar::Header::new_ustar();
    header.set_size(bytes.len() as u64);
    header.set_mode(0o600);
    Ok(tar.append_data(&mut header, name, bytes)?)
}

/// What an archive holds, each part checked against its name.
pub enum Part {
    Changes(Vec<Change>),
    Original(ContentHash, Bytes),
}

/// Reads a whole archive. An error can come after parts were visited, so the caller commits nothing before the end.
pub fn read(input: impl Read, visit: &mut dyn FnMut(Part) -> Result<()>) -> Result<Totals> {
    let mut tar = tar::Archive::new(input);
    let mut entries = tar.entries().map_err(bad)?.map(|entry| {
        let (mut entry, mut bytes) = (entry?, Vec::new());
        entry.read_to_end(&mut bytes)?;
        Ok::<_, std::io::Error>((String::from_utf8_lossy(&entry.path_bytes()).into_owned(), bytes))
    });
    let header = entries.next().and_then(Result::ok).filter(|(name, _)| name == HEADER);
    let Header { format } =
        serde_json::from_slice(&header.ok_or_else(|| bad("it is not a lookalike backup"))?.1).map_err(bad)?;
    if format > FORMAT {
        return Err(StoreError::NewerFormat { found: format });
    }
    let mut totals = Totals::default();
    for entry in entries {
        let (name, bytes) = entry.map_err(bad)?;
        if name == TRAILER {
            let complete = serde_json::from_slice::<Totals>(&bytes).map_err(bad)? == totals;
            return if complete { Ok(totals) } else { Err(bad("entries are missing")) };
        }
        let hash = blake3::hash(&bytes);
        match name.split_once('/').filter(|(_, named)| *named == hash.to_hex().as_str()) {
            Some(("records", _)) => {
                let changes: Vec<Change> = decode(&bytes).map_err(bad)?;
                changes.iter().for_each(|change| totals.count(change));
                visit(Part::Changes(changes))?;
            }
            Some(("originals", _)) => {
                totals.originals += 1;
                visit(Part::Original(hash, bytes.into()))?;
            }
            _ => return Err(bad(format!("{name} is cut off or changed"))),
        }
    }
    Err(bad("it ends early"))
}

/// Reads an archive's originals into `blobs`, and hands its changes to `stage`.
pub fn unpack(input: impl Read, blobs: &dyn Blobs, stage: &mut dyn FnMut(&[Change]) -> Result<()>) -> Result<Totals> {
    let (mut originals, mut bytes) = (Vec::new(), 0);
    let totals = read(input, &mut |part| match part {
        Part::Changes(changes) => stage(&changes),
        Part::Original(hash, original) => {
            bytes += original.len();
            originals.push((hash, original));
            if originals.len() == BATCH || bytes > BATCH_BYTES {
                bytes = 0;
                blobs.put_originals(&std::mem::take(&mut originals))?;
            }
            Ok(())
        }
    })?;
    blobs.put_originals(&originals)?;
    Ok(totals)
}

fn bad(cause: impl ToString) -> StoreError {
    StoreError::BadArchive { cause: cause.to_string() }
}
