//! Values of any length in sled, which never syncs the files that its large values spill into.
//!
//! sled's key is ours and a piece's number; a piece's first byte says whether more follow. A crash can leave a value
//! half replaced, which the journal then mends, and later pieces that nothing leads to.

use smallvec::SmallVec;

use crate::store::{Result, StoreError};

pub const PIECE_BYTES: usize = 3800;

/// Where a value's first piece lies.
#[derive(Clone, Copy)]
pub struct PieceKey<'a> {
    pub key: &'a [u8],
    pub piece: u32,
}

impl<'a> PieceKey<'a> {
    pub fn of(key: &'a [u8]) -> Self {
        Self { key, piece: 0 }
    }

    /// `None` for any other piece than a key's very first.
    pub fn first_of(sled_key: &'a [u8]) -> Option<Self> {
        sled_key.strip_suffix(&[0; 3]).map(Self::of)
    }

    fn sled_key(self, piece: usize) -> SmallVec<u8, 24> {
        let mut bytes = SmallVec::from(self.key);
        bytes.extend(&(self.piece + piece as u32).to_be_bytes()[1..]);
        bytes
    }

    /// Sets or removes the value, and returns the length of the one that it replaced.
    pub fn write(self, db: &sled::Db, value: Option<&[u8]>) -> Result<Option<usize>> {
        let bytes = value.unwrap_or_default();
        let pieces = value.map_or(0, |_| bytes.len().div_ceil(PIECE_BYTES).max(1));
        let mut replaced_bytes = None;
        for piece in 0.. {
            let replaced = if piece < pieces {
                let part = &bytes[piece * PIECE_BYTES..bytes.len().min((piece + 1) * PIECE_BYTES)];
                db.insert(self.sled_key(piece), [&[u8::from(piece + 1 < pieces)], part].concat())?
            } else {
                db.remove(self.sled_key(piece))?
            };
            if let Some(replaced) = &replaced {
                *replaced_bytes.get_or_insert(0) += body(replaced).len();
            }
            if piece + 1 >= pieces && !replaced.is_some_and(|replaced| has_more(&replaced)) {
                break;
            }
        }
        Ok(replaced_bytes)
    }

    pub fn read(self, db: &sled::Db) -> Result<Option<Vec<u8>>> {
        let Some(first) = db.get(self.sled_key(0))? else { return Ok(None) };
        Ok(Some(self.join(db, &first)?.into_owned()))
    }

    /// The value that begins with this piece.
    pub fn join<'p>(self, db: &sled::Db, first: &'p [u8]) -> Result<std::borrow::Cow<'p, [u8]>> {
        let mut value = std::borrow::Cow::Borrowed(body(first));
        let mut is_whole = !has_more(first);
        let mut piece = 0;
        while !is_whole {
            piece += 1;
            let next = db.get(self.sled_key(piece))?.ok_or_else(lacks_piece)?;
            value.to_mut().extend_from_slice(body(&next));
            is_whole = !has_more(&next);
        }
        Ok(value)
    }
}

pub fn lacks_piece() -> StoreError {
    StoreError::damaged("a record in sled lacks its end")
}

fn has_more(piece: &[u8]) -> bool {
    piece.first() == Some(&1)
}

fn body(piece: &[u8]) -> &[u8] {
    piece.get(1..).unwrap_or_default()
}
