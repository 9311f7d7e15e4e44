//! A large table's arrays, in a mapped file: a start need not build them again, and the system can page them out.
//!
//! The file is derived and never synced. It names the place in the journal from which it was built, and has a checksum
//! for each array; if any of that fails to fit, it is not used.

use std::fs::{self, File};
use std::io::{self, Write};
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::Path;

use bytes::Bytes;
use memmap2::{Mmap, MmapOptions};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use tempfile::NamedTempFile;

use super::frames::Frames;
use super::journal::Header;
use crate::index::Shelf;
use crate::simd::Line;
use crate::store::{Result, decode, encode};

pub const TABLE_FILE: &str = "table";
const DRAFT_PREFIX: &str = "table.new";
/// Large writes let the system cache the file in large pages.
const BUFFER_BYTES: usize = 2 << 20;
const CHECKED_AT_ONCE: usize = 16 << 20;

/// A place in a journal. The checksum of the bytes before it tells that journal from a copy that went another way.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Bookmark {
    pub header: Header,
    pub offset: u64,
    checksum: u32,
}

impl Bookmark {
    pub fn at(header: Header, offset: u64, journal: &Frames) -> io::Result<Self> {
        let mut before = vec![0; offset.min(1 << 16) as usize];
        let start = offset - before.len() as u64;
        journal.file.read_exact_at(&mut before, start)?;
        Ok(Self { header, offset, checksum: crc32fast::hash(&before) })
    }
}

/// Follows the arrays, and is followed by its own length and checksum.
#[derive(Serialize, Deserialize)]
struct Directory {
    bookmark: Bookmark,
    arrays: Vec<(Range<usize>, u32)>,
}

pub struct Draft {
    file: NamedTempFile,
    buffer: Vec<u8>,
    directory: Directory,
    /// The array that is being put.
    array: Range<usize>,
    checksum: crc32fast::Hasher,
}

impl Draft {
    pub fn new(folder: &Path, bookmark: Bookmark) -> io::Result<Self> {
        Ok(Self {
            file: NamedTempFile::with_prefix_in(DRAFT_PREFIX, folder)?,
            buffer: Vec::with_capacity(BUFFER_BYTES),
            directory: Directory { bookmark, arrays: Vec::new() },
            array: 0..0,
            checksum: crc32fast::Hasher::new(),
        })
    }

    pub fn bookmark(&self) -> Bookmark {
        self.directory.bookmark
    }

    pub fn install(mut self, folder: &Path) -> io::Result<()> {
        let directory = encode(&self.directory);
        let end = [directory.len() as u32, crc32fast::hash(&directory)].map(u32::to_le_bytes);
        self.file.write_all(&[&directory, end.as_flattened()].concat())?;
        // Renaming over a file would make ext4 write this one out at once, and commits would wait behind that.
        super::files::remove_if_present(&folder.join(TABLE_FILE))?;
        self.file.persist(folder.join(TABLE_FILE))?;
        Ok(())
    }

    fn write_buffer(&mut self) -> io::Result<()> {
        self.checksum.update(&self.buffer);
        self.file.write_all(&self.buffer)?;
        self.array.end += self.buffer.len();
        self.buffer.clear();
        Ok(())
    }
}

impl Shelf for Draft {
    fn extend(&mut self, mut bytes: &[u8]) -> io::Result<()> {
        loop {
            let room = BUFFER_BYTES - (self.array.end + self.buffer.len()) % BUFFER_BYTES;
            let Some((fitting, rest)) = bytes.split_at_checked(room) else { break };
            self.buffer.extend_from_slice(fitting);
            self.write_buffer()?;
            bytes = rest;
        }
        self.buffer.extend_from_slice(bytes);
        Ok(())
    }

    fn finish(&mut self) -> io::Result<Bytes> {
        self.write_buffer()?;
        let next = self.array.end.next_multiple_of(align_of::<Line>());
        self.file.write_all(&vec![0; next - self.array.end])?;
        let array = std::mem::replace(&mut self.array, next..next);
        self.directory.arrays.push((array.clone(), std::mem::take(&mut self.checksum).finalize()));
        map(self.file.as_file(), array)
    }
}

fn map(file: &File, part: Range<usize>) -> io::Result<Bytes> {
    // SAFETY: the folder is locked, and a part that has been written is never written again.
    let mapped = unsafe { MmapOptions::new().offset(part.start as u64).len(part.len()).map(file) }?;
    Ok(Bytes::from_owner(Mapping(Some(mapped))))
}

/// Is let go on a thread of its own. The last mapping of a removed file frees all of that, which can take a second, and
/// a write or a query may be its last user.
struct Mapping(Option<Mmap>);

impl AsRef<[u8]> for Mapping {
    fn as_ref(&self) -> &[u8] {
        self.0.as_deref().unwrap_or_default()
    }
}

impl Drop for Mapping {
    fn drop(&mut self) {
        let mapped = self.0.take();
        // Without a thread it is let go here.
        let _ = std::thread::Builder::new().name("unmap".into()).spawn(move || {
            #[cfg(target_os = "linux")]
            let _ = rustix::process::nice(10);
            drop(mapped);
        });
    }
}

/// A table's file whose directory is sound.
pub struct Saved {
    bytes: Bytes,
    directory: Directory,
}

impl Saved {
    pub fn open(folder: &Path) -> Option<Self> {
        let file = File::open(folder.join(TABLE_FILE)).ok()?;
        let bytes = map(&file, 0..file.metadata().ok()?.len() as usize).ok()?;
        let (rest, checksum) = bytes.split_last_chunk()?;
        let (rest, length) = rest.split_last_chunk()?;
        let directory = &rest[rest.len().checked_sub(u32::from_le_bytes(*length) as usize)?..];
        let directory = Some(directory).filter(|bytes| crc32fast::hash(bytes) == u32::from_le_bytes(*checksum))?;
        Some(Self { directory: decode(directory).ok()?, bytes })
    }

    pub fn bookmark(&self) -> Bookmark {
        self.directory.bookmark
    }

    /// Reads them all; `None` if any is damaged.
    pub fn arrays(&self) -> Option<Vec<Bytes>> {
        let checked = |(array, checksum): &(Range<usize>, u32)| {
            (checksum_of(self.bytes.get(array.clone())?) == *checksum).then(|| self.bytes.slice(array.clone()))
        };
        self.directory.arrays.par_iter().map(checked).collect()
    }
}

fn checksum_of(bytes: &[u8]) -> u32 {
    let of_part = |part: &[u8]| {
        let mut hasher = crc32fast::Hasher::new();
        hasher.update(part);
        hasher
    };
    let joined = |mut first: crc32fast::Hasher, second| {
        first.combine(&second);
        first
    };
    bytes.par_chunks(CHECKED_AT_ONCE).map(of_part).reduce(crc32fast::Hasher::new, joined).finalize()
}

/// Also those that are being written, which then fail to be installed.
pub fn remove_drafts(folder: &Path) -> Result<()> {
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        if entry.file_name().as_encoded_bytes().starts_with(DRAFT_PREFIX.as_bytes()) {
            super::files::remove_if_present(&entry.path())?;
        }
    }
    Ok(())
}
