//! A file of frames: each is a marker, a length, a CRC-32 and a payload. The marker lets a reader get past damage.

use std::fs::File;
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::Path;

use crate::store::{Result, StoreError};

pub const HEAD: usize = 12;

pub type Marker = [u8; 4];

pub struct Frame {
    pub span: Range<u64>,
    pub checksum: u32,
    pub payload: Vec<u8>,
}

pub fn framed(marker: Marker, payload: &[u8]) -> Result<Vec<u8>> {
    let length = u32::try_from(payload.len()).map_err(|_| StoreError::Io { cause: "one write exceeds 4 GB".into() })?;
    Ok([&marker, &length.to_le_bytes(), &crc32fast::hash(payload).to_le_bytes(), payload].concat())
}

/// Reads a file up to `end`, whatever is appended to it or renamed over it later.
pub struct Frames {
    pub file: File,
    pub marker: Marker,
    pub end: u64,
}

impl Frames {
    pub fn open(path: &Path, marker: Marker) -> Result<Self> {
        let file = File::open(path)?;
        Ok(Self { end: file.metadata()?.len(), file, marker })
    }

    /// `None` where no sound frame begins.
    pub fn at(&self, offset: u64) -> Result<Option<Frame>> {
        let Some(room) = self.end.checked_sub(offset + HEAD as u64) else { return Ok(None) };
        let mut head = [[0; 4]; 3];
        self.file.read_exact_at(head.as_flattened_mut(), offset)?;
        let [marker, length, checksum] = head;
        let length = u32::from_le_bytes(length);
        let checksum = u32::from_le_bytes(checksum);
        if marker != self.marker || length == 0 || u64::from(length) > room {
            return Ok(None);
        }
        let mut payload = vec![0; length as usize];
        self.file.read_exact_at(&mut payload, offset + HEAD as u64)?;
        let span = offset..offset + HEAD as u64 + u64::from(length);
        Ok((crc32fast::hash(&payload) == checksum).then_some(Frame { span, checksum, payload }))
    }

    /// Visits every sound frame from `offset` on, and returns the stretches that hold none.
    pub fn read_from(&self, mut offset: u64, mut visit: impl FnMut(Frame) -> Result<()>) -> Result<Vec<Range<u64>>> {
        let mut gaps = Vec::new();
        while offset < self.end {
            match self.at(offset)? {
                Some(frame) => {
                    offset = frame.span.end;
                    visit(frame)?;
                }
                None => {
                    let next = self.next_after(offset)?;
                    gaps.push(offset..next);
                    offset = next;
                }
            }
        }
        Ok(gaps)
    }

    /// Where the first sound frame after `offset` begins, or else the end.
    fn next_after(&self, offset: u64) -> Result<u64> {
        const BLOCK: usize = 1 << 16;
        for start in (offset + 1..self.end).step_by(BLOCK) {
            let mut block = vec![0; (BLOCK + self.marker.len()).min((self.end - start) as usize)];
            self.file.read_exact_at(&mut block, start)?;
            for found in memchr::memmem::find_iter(&block, &self.marker) {
                if self.at(start + found as u64)?.is_some() {
                    return Ok(start + found as u64);
                }
            }
        }
        Ok(self.end)
    }
}

pub fn broken_at(gap: &Range<u64>) -> StoreError {
    StoreError::damaged(format!("the journal fails its checksum at byte {}", gap.start))
}

pub fn refuse_gaps(gaps: &[Range<u64>]) -> Result<()> {
    gaps.first().map_or(Ok(()), |gap| Err(broken_at(gap)))
}
