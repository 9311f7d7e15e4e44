//! Backups: a tar file that any back end writes and reads. See docs/operations.md for its members.

use std::collections::HashSet;
use std::io::{Read, Write};

use bytes::Bytes;
use serde::{Deserialize, Serialize};

use super::format1::{self, Converter, Earlier};
use super::schema::Trashed;
use super::schema::directory::{self, CollectionId};
use super::{Change, FORMAT, Key, Part, Result, Storage, StoreError, decode, encode};
use crate::record::{ContentHash, Image};

const HEADER: &str = "lookalike.json";
const TRAILER: &str = "complete.json";
const COLLECTIONS: &str = "collections/";
const MEMBER_BYTES: usize = 1 << 20;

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

pub struct Archive<W: Write> {
    tar: tar::Builder<W>,
    totals: Totals,
}

impl<W: Write> Archive<W> {
    pub fn new(out: W) -> Result<Self> {
        let mut tar = tar::Builder::new(out);
        append(&mut tar, HEADER, &json(&ArchiveHeader { format: FORMAT }))?;
        Ok(Self { tar, totals: Totals::default() })
    }

    /// Adds a collection in its `place` in a whole server's backup or, without one, by itself and with no keys. Returns
    /// the collections that it names. The caller keeps originals from being removed meanwhile.
    pub fn add(&mut self, storage: &Storage, place: Option<CollectionId>) -> Result<Vec<CollectionId>> {
        let Self { tar, totals } = self;
        let named = place.filter(|&id| id != CollectionId::DEFAULT);
        let folder = named.map(|id| format!("{COLLECTIONS}{id}/")).unwrap_or_default();
        let mut collections = Vec::new();
        let mut hashes = HashSet::new();
        let mut member = Vec::new();
        let mut member_bytes = 0;
        storage.entries.dump(&mut |key, value| {
            let key = Key::from_bytes(key);
            if key.is(Part::Unused) || key.is(Part::Doomed) || (place.is_none() && directory::holds(&key)) {
                return Ok(());
            } else if key.is(Part::Image) {
                totals.images += 1;
                hashes.extend(decode::<Image>(value)?.original.copy());
            } else if key.is(Part::Trashed) {
                hashes.extend(decode::<Trashed>(value)?.image.original.copy());
            } else if key.is(Part::Collection) {
                collections.push(CollectionId(key.number()));
            }
            totals.changes += 1;
            member_bytes += key.bytes().len() + value.len();
            member.push(Change { key, value: Some(value.to_vec()) });
            if member_bytes >= MEMBER_BYTES {
                member_bytes = 0;
                append_entries(tar, &folder, &std::mem::take(&mut member))?;
            }
            Ok(())
        })?;
        append_entries(tar, &folder, &member)?;
        totals.originals += hashes.len();
        for hash in hashes {
            let original = storage.blobs.original(&hash)?.filter(|bytes| blake3::hash(bytes) == hash);
            let original =
                original.ok_or_else(|| StoreError::damaged(format!("the original {hash} is missing or changed")))?;
            append(tar, &format!("{folder}originals/{hash}"), &original)?;
        }
        Ok(collections)
    }

    pub fn finish(mut self) -> Result<()> {
        append(&mut self.tar, TRAILER, &json(&self.totals))?;
        Ok(self.tar.into_inner()?.flush()?)
    }
}

fn json(value: &impl Serialize) -> Vec<u8> {
    serde_json::to_vec(value).expect("plain numbers can be encoded")
}

fn append_entries(tar: &mut tar::Builder<impl Write>, folder: &str, entries: &[Change]) -> Result<()> {
    let bytes = encode(entries);
    append(tar, &format!("{folder}records/{}", blake3::hash(&bytes)), &bytes)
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
pub fn read(input: impl Read, visit: &mut dyn FnMut(CollectionId, Member) -> Result<()>) -> Result<Totals> {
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
            visit(CollectionId::DEFAULT, Member::Entries(converter.map(Converter::finish).unwrap_or_default()))?;
            return Ok(totals);
        }
        let hash = blake3::hash(&bytes);
        let (collection, own_name) = locate(&name);
        match own_name.split_once('/').filter(|(_, named)| *named == hash.to_hex().as_str()) {
            Some(("records", _)) => {
                let entries = read_entries(&bytes, converter.as_mut(), &mut totals).map_err(bad)?;
                visit(collection, Member::Entries(entries))?;
            }
            Some(("originals", _)) => {
                totals.originals += 1;
                visit(collection, Member::Original(hash, bytes.into()))?;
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

/// The collection that a member belongs to, and its name within that.
fn locate(name: &str) -> (CollectionId, &str) {
    let within = name.strip_prefix(COLLECTIONS).and_then(|rest| rest.split_once('/'));
    within.and_then(|(id, name)| Some((CollectionId::parse(id)?, name))).unwrap_or((CollectionId::DEFAULT, name))
}

fn bad(cause: impl ToString) -> StoreError {
    StoreError::BadArchive { cause: cause.to_string() }
}
