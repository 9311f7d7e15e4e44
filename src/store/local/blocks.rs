//! Packs the images, marks or vectors of neighbouring numbers into one value. They are most of a library, and sled's cost
//! is by the value, not by the byte.
//!
//! A block is a single piece, so a crash never leaves a neighbour half written. A value too long for its share lies
//! apart, in pieces of its own behind the block's.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};

use super::journal::RawChange;
use super::pieces::{PIECE_BYTES, PieceKey, lacks_piece};
use crate::store::{Key, Part, Result, StoreError, encode};

const CELLS: usize = 4;
const CELL_BYTES: usize = PIECE_BYTES / CELLS - 4;
const PIECES_APART: u32 = 1 << 20;

#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
enum Cell<'a> {
    #[default]
    Empty,
    Inside(#[serde(with = "serde_bytes")] &'a [u8]),
    Apart,
}

pub fn is_packed(key: &[u8]) -> bool {
    key.len() > size_of::<u64>() && [Part::Image as u8, Part::Marks as u8, Part::Vector as u8].contains(&key[0])
}

/// The key under which sled holds this one: its own, or its block's.
pub fn holder(key: &[u8]) -> Key {
    if !is_packed(key) {
        return Key::from_bytes(key);
    }
    with_cell(key, 0)
}

fn cell_of(key: &[u8]) -> usize {
    key.last().map_or(0, |&last| usize::from(last) % CELLS)
}

fn with_cell(key: &[u8], cell: usize) -> Key {
    let mut key = Key::from_bytes(key);
    let own = cell_of(key.bytes());
    if let Some(last) = key.bytes_mut().last_mut() {
        *last = *last - own as u8 + cell as u8;
    }
    key
}

fn apart(block: &[u8], cell: usize) -> PieceKey<'_> {
    PieceKey { key: block, piece: (cell as u32 + 1) * PIECES_APART }
}

pub struct Block<'a> {
    key: &'a [u8],
    cells: [Cell<'a>; CELLS],
}

impl<'a> Block<'a> {
    pub fn decode(key: &'a [u8], bytes: Option<&'a [u8]>) -> Result<Self> {
        let cells = bytes.map(postcard::from_bytes).transpose();
        let cells = cells.map_err(|error| StoreError::damaged(format!("a record in sled cannot be read ({error})")))?;
        Ok(Self { key, cells: cells.unwrap_or_default() })
    }

    /// Those that have a value, in order.
    pub fn keys(&self) -> impl DoubleEndedIterator<Item = Key> {
        (0..CELLS).filter(|&cell| self.cells[cell] != Cell::Empty).map(|cell| with_cell(self.key, cell))
    }

    pub fn value(&self, db: &sled::Db, key: &[u8]) -> Result<Option<Cow<'a, [u8]>>> {
        Ok(match self.cells[cell_of(key)] {
            Cell::Empty => None,
            Cell::Inside(bytes) => Some(bytes.into()),
            Cell::Apart => Some(apart(self.key, cell_of(key)).read(db)?.ok_or_else(lacks_piece)?.into()),
        })
    }

    /// Stores it with these changes, and returns the length of each value that they replaced.
    pub fn write(mut self, db: &sled::Db, changes: &[RawChange<'a>]) -> Result<Vec<Option<usize>>> {
        let mut replaced = Vec::with_capacity(changes.len());
        for &(key, value) in changes {
            let cell = cell_of(key);
            let long = value.filter(|value| value.len() > CELL_BYTES);
            let old = self.cells[cell];
            let old_apart =
                if long.is_some() || old == Cell::Apart { apart(self.key, cell).write(db, long)? } else { None };
            replaced.push(if let Cell::Inside(bytes) = old { Some(bytes.len()) } else { old_apart });
            self.cells[cell] = if long.is_some() { Cell::Apart } else { value.map_or(Cell::Empty, Cell::Inside) };
        }
        let is_empty = self.keys().next().is_none();
        PieceKey::of(self.key).write(db, (!is_empty).then(|| encode(&self.cells)).as_deref())?;
        Ok(replaced)
    }
}
