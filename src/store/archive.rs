//! Backups: a tar file that any back end writes and reads. See docs/operations.md for its members.

use std::collections::HashSet;
use std::io::{Read, Write};

use bytes::Bytes;
use serde::{Deserialize, Serialize};

use super::format1::{self, Converter, Earlier};
use super::schema::Trashed;
use super::{Blobs, Change, FORMAT, Key, Part, Result, Storage, StoreError, decode, encode};
use crate::record::{ContentHash, Image};

const HEADER: &str = "lookalike.json";
const TRAILER: &str = "complete.json";
const MEMBER_BYTES: usize = 1 << 20;
const ORIGINALS_AT_ONCE: usize = 512;
const ORIGINAL_BYTES_AT_ONCE: usize = 64 << 20;

#[derive(Serialize, Deserialize)]
struct ArchiveHeader {
    format: u32,
}

#[derive(Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Totals {
    pub images: usize,
    pub originals: usize,
    pub changes: usize,
}

/// The caller keeps originals from being removed meanwhile.
pub fn write(storage: &Storage, out: impl Write) -> Result<Totals> {
    let mut tar = tar::Builder::new(out);
    append(&mut tar, HEADER, &json(&ArchiveHeader { format: FORMAT }))?;
    let mut totals = Totals::default();
    let mut hashes = HashSet::new();
    let mut member = Vec::new();
    let mut member_bytes = 0;
    storage.entries.dump(&mut |key, value| {
        let key = Key::from_bytes(key);
        if key.is(Part::Unused) {
            return Ok(());
        } else if key.is(Part::Image) {
            totals.images += 1;
            hashes.insert(*decode::<Image>(value)?.original.hash.as_bytes());
        } else if key.is(Part::Trashed) {
            hashes.insert(*decode::<Trashed>(value)?.image.original.hash.as_bytes());
        }
        totals.changes += 1;
        member_bytes += key.bytes().len() + value.len();
        member.push(Change { key, value: Some(value.to_vec()) });
        if member_bytes >= MEMBER_BYTES {
            member_bytes = 0;
            append_entries(&mut tar, &std::mem::take(&mut member))?;
        }
        Ok(())
    })?;
    append_entries(&mut tar, &member)?;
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

fn append_entries(tar: &mut tar::Builder<impl Write>, entries: &[Change]) -> Result<()> {
    let bytes = encode(entries);
    append(tar, &format!("records/{}", blake3::hash(&bytes)), &bytes)
}

fn append(tar: &mut tar::Builder<impl Write>, name: &str, bytes: &[u8]) -> Result<()> {
    let mut header = tar::Header::new_ustar();
    header.set_size(bytes.len() as u64);
    header.set_mode(0o600);
    Ok(tar.append_data(&mut header, name, bytes)?)
}

/// What an archive holds, checked against its name and in today's format.
pub enum Member {
    Entries(Vec<Change>),
    Original(ContentHash, Bytes),
}

/// Reads a whole archive. An error can come after members were visited, so the caller commits nothing before the end.
pub fn read(input: impl Read, visit: &mut dyn FnMut(Member) -> Result<()>) -> Result<Totals> {
    let mut tar = tar::Archive::new(input);
    let mut members = tar.entries().map_err(bad)?.map(|member| {
        let mut member = member?;
        let mut bytes = Vec::new();
        member.read_to_end(&mut bytes)?;
        Ok::<_, std::io::Error>((String::from_utf8_lossy(&member.path_bytes()).into_owned(), bytes))
    });
    let header = members.next().and_then(Result::ok).filter(|(name, _)| name == HEADER);
    let (_, header) = header.ok_or_else(|| bad("it is not a lookalike backup"))?;
    let mut converter = match serde_json::from_slice::<ArchiveHeader>(&header).map_err(bad)?.format {
        1 => Some(Converter::default()),
        FORMAT => None,
        0 => return Err(bad("it names no format")),
        found => return Err(StoreError::NewerFormat { found }),
    };
    let mut totals = Totals::default();
    for member in members {
        let (name, bytes) = member.map_err(bad)?;
        if name == TRAILER {
            if serde_json::from_slice::<Totals>(&bytes).map_err(bad)? != totals {
                return Err(bad("entries are missing"));
            }
            visit(Member::Entries(converter.map(Converter::finish).unwrap_or_default()))?;
            return Ok(totals);
        }
        let hash = blake3::hash(&bytes);
        match name.split_once('/').filter(|(_, named)| *named == hash.to_hex().as_str()) {
            Some(("records", _)) => {
                let entries = read_entries(&bytes, converter.as_mut(), &mut totals).map_err(bad)?;
                visit(Member::Entries(entries))?;
            }
            Some(("originals", _)) => {
                totals.originals += 1;
                visit(Member::Original(hash, bytes.into()))?;
            }
            _ => return Err(bad(format!("{name} is cut off or changed"))),
        }
    }
    Err(bad("it ends early"))
}

fn read_entries(bytes: &[u8], converter: Option<&mut Converter>, totals: &mut Totals) -> Result<Vec<Change>> {
    let mut entries: Vec<Change> = Vec::new();
    if let Some(converter) = converter {
        for change in decode::<Vec<format1::Change>>(bytes)? {
            totals.changes += 1;
            entries.extend(converter.convert(change, Earlier::default())?);
        }
    } else {
        entries = decode(bytes)?;
        totals.changes += entries.len();
    }
    totals.images += entries.iter().filter(|entry| entry.key.is(Part::Image)).count();
    Ok(entries)
}

/// Reads an archive's originals into `blobs`, and hands its entries to `stage`.
pub fn unpack(input: impl Read, blobs: &dyn Blobs, stage: &mut dyn FnMut(&[Change]) -> Result<()>) -> Result<Totals> {
    let mut originals = Vec::new();
    let mut bytes = 0;
    let totals = read(input, &mut |member| match member {
        Member::Entries(entries) => stage(&entries),
        Member::Original(hash, original) => {
            bytes += original.len();
            originals.push((hash, original));
            if originals.len() == ORIGINALS_AT_ONCE || bytes > ORIGINAL_BYTES_AT_ONCE {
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
