//! The directories of a TIFF structure, which Exif blocks and most raw files are.
//!
//! The `tiff` crate wants a picture in the first one, which these often lack.

use std::collections::VecDeque;

const ENTRY_BYTES: usize = 12;
/// Sub-directories, Exif, GPS and interoperability.
const POINTERS: [u16; 4] = [0x14A, 0x8769, 0x8825, 0xA005];
const LONGEST_CHAIN: usize = 8;
const MOST_DIRECTORIES: usize = 64;
const MOST_ENTRIES: u32 = 1000;
const RATIONAL: u32 = 5;

#[derive(Clone, Copy)]
pub struct Directory<'a> {
    block: &'a [u8],
    start: usize,
}

impl<'a> Directory<'a> {
    pub fn first(block: &'a [u8]) -> Option<Self> {
        let header = Self { block, start: 0 };
        let has_byte_order = block.starts_with(b"II") || block.starts_with(b"MM");
        header.at(header.word(4, 4).filter(|_| has_byte_order)?)
    }

    /// The first few, and all below them. `None` if there is more in them than any camera writes.
    pub fn all(block: &'a [u8]) -> Option<Vec<Self>> {
        let mut waiting: VecDeque<Self> =
            std::iter::successors(Self::first(block), Self::following).take(LONGEST_CHAIN).collect();
        let mut all: Vec<Self> = Vec::new();
        while let Some(directory) = waiting.pop_front() {
            if all.iter().any(|known| known.start == directory.start) {
                continue;
            }
            if directory.count() > MOST_ENTRIES || all.len() == MOST_DIRECTORIES {
                return None;
            }
            for entry in POINTERS.into_iter().flat_map(|tag| directory.entries(tag)) {
                let starts = directory.numbers_in(entry).take(MOST_DIRECTORIES);
                waiting.extend(starts.filter_map(|start| directory.at(start)));
            }
            all.push(directory);
        }
        Some(all)
    }

    pub fn number(&self, tag: u16) -> Option<u32> {
        self.numbers(tag).next()
    }

    /// Of any unsigned type. Fractions are rounded down.
    pub fn numbers(&self, tag: u16) -> impl Iterator<Item = u32> {
        self.entries(tag).take(1).flat_map(|entry| self.numbers_in(entry))
    }

    pub fn bytes(&self, tag: u16) -> Option<&'a [u8]> {
        let (start, size, count) = self.values(self.entries(tag).next()?)?;
        self.block.get(start..start + size * count)
    }

    /// The part of the block whose start and length these two entries give.
    pub fn part(&self, start: u16, length: u16) -> Option<&'a [u8]> {
        self.block.get(self.number(start)? as usize..)?.get(..self.number(length)? as usize)
    }

    fn at(&self, start: u32) -> Option<Self> {
        let directory = Self { block: self.block, start: start as usize };
        (start != 0 && directory.word(directory.start, 2).is_some()).then_some(directory)
    }

    fn following(&self) -> Option<Self> {
        self.at(self.word(self.start + 2 + ENTRY_BYTES * self.count() as usize, 4)?)
    }

    fn count(&self) -> u32 {
        self.word(self.start, 2).unwrap_or(0)
    }

    fn entries(&self, tag: u16) -> impl Iterator<Item = usize> {
        let all = (0..self.count() as usize).map(|entry| self.start + 2 + ENTRY_BYTES * entry);
        all.filter(move |&entry| self.word(entry, 2) == Some(tag.into()))
    }

    /// Where an entry's values start, the size of each, and their number.
    fn values(&self, entry: usize) -> Option<(usize, usize, usize)> {
        let size = match self.word(entry + 2, 2)? {
            1 | 2 | 7 => 1,
            3 => 2,
            4 | 13 => 4,
            RATIONAL => 8,
            _ => return None,
        };
        let count = self.word(entry + 4, 4)? as usize;
        let start = if size * count <= 4 { entry + 8 } else { self.word(entry + 8, 4)? as usize };
        Some((start, size, count))
    }

    fn numbers_in(&self, entry: usize) -> impl Iterator<Item = u32> {
        let (start, size, count) = self.values(entry).unwrap_or_default();
        (0..count).map(move |place| start + size * place).map_while(move |at| match size {
            8 => self.word(at, 4)?.checked_div(self.word(at + 4, 4)?),
            _ => self.word(at, size),
        })
    }

    fn word(&self, at: usize, length: usize) -> Option<u32> {
        let bytes = self.block.get(at..at + length)?.iter();
        let add = |number: u32, byte: &u8| number << 8 | u32::from(*byte);
        Some(if self.block.starts_with(b"II") { bytes.rfold(0, add) } else { bytes.fold(0, add) })
    }
}
