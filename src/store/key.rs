//! Keys, changes, and the typed way of reading and writing an entry.

use std::marker::PhantomData;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

use super::{Reader, Result, StoreError};

/// A key's first byte, which says what the entry is. [`super::schema`] has each one's value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u8)]
pub enum Part {
    Model = b'o',
    Descriptor = b'd',
    Fit = b'f',
    Image = b'i',
    Metadata = b'm',
    Vector = b'v',
    Imported = b's',
    Deleted = b'D',
    Erased = b'e',
    Unused = b'u',
    Trashed = b't',
    TrashByTime = b'T',
    TrashById = b'I',
    TrashByPicture = b'P',
    EarlierPictures = b'E',
    Run = b'r',
    Likeness = b'l',
    Sketch = b'k',
    Dismissals = b'n',
    Cursor = b'c',
    Revisit = b'q',
    Collection = b'C',
    Doomed = b'X',
    ApiKey = b'K',
    DirectoryStamp = b'V',
    WatchedFolder = b'W',
    PassedOver = b'p',
    // Every edit writes these. They sort last, away from large values, since sled rewrites an entry's neighbours too.
    Edits = b'w',
    Marks = b'x',
    Counters = b'y',
    History = b'z',
}

/// All keys of a part have one length, and numbers in them are big-endian, so that they sort as numbers.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Key(SmallVec<u8, 24>);

impl Key {
    pub fn new(part: Part, fields: &[&[u8]]) -> Self {
        let mut bytes = SmallVec::from([part as u8]);
        fields.iter().for_each(|field| bytes.extend(*field));
        Self(bytes)
    }

    pub fn from_bytes(bytes: &[u8]) -> Self {
        Self(SmallVec::from(bytes))
    }

    pub fn bytes(&self) -> &[u8] {
        &self.0
    }

    pub(super) fn bytes_mut(&mut self) -> &mut [u8] {
        &mut self.0
    }

    pub fn is(&self, part: Part) -> bool {
        self.0.first() == Some(&(part as u8))
    }

    /// The number that ends the key.
    pub fn number(&self) -> u64 {
        self.0.last_chunk().copied().map_or(0, u64::from_be_bytes)
    }

    /// The number that follows the part.
    pub fn first_number(&self) -> u64 {
        self.0[1..].first_chunk().copied().map_or(0, u64::from_be_bytes)
    }
}

/// From `start` up to, and not including, `end`.
#[derive(Clone)]
pub struct KeyRange {
    pub start: Key,
    pub end: Key,
}

impl KeyRange {
    pub fn everything() -> Self {
        Self { start: Key::from_bytes(&[]), end: Key::from_bytes(b"~") }
    }

    pub fn of(part: Part) -> Self {
        Self { start: Key::new(part, &[]), end: Key::from_bytes(&[part as u8 + 1]) }
    }

    pub fn from(self, start: Key) -> Self {
        Self { start, ..self }
    }

    pub fn after(self, key: &Key) -> Self {
        self.from(successor(key))
    }

    pub fn before(self, end: Key) -> Self {
        Self { end, ..self }
    }

    pub fn contains(&self, key: &Key) -> bool {
        self.start <= *key && *key < self.end
    }

    pub fn between(first: Key, last: &Key) -> Self {
        Self { start: first, end: successor(last) }
    }
}

/// The next key of the same length.
fn successor(key: &Key) -> Key {
    let mut next = key.clone();
    for byte in next.bytes_mut().iter_mut().rev() {
        *byte = byte.wrapping_add(1);
        if *byte != 0 {
            break;
        }
    }
    next
}

/// Sets an entry or, without a value, removes it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Change {
    pub key: Key,
    #[serde(with = "serde_bytes")]
    pub value: Option<Vec<u8>>,
}

impl Change {
    pub fn decoded<T: DeserializeOwned>(&self) -> Result<Option<T>> {
        self.value.as_deref().map(decode).transpose()
    }
}

/// A key, with the type of its value.
pub struct Slot<T> {
    pub key: Key,
    value: PhantomData<fn() -> T>,
}

impl<T: Serialize> Slot<T> {
    pub(super) fn new(part: Part, fields: &[&[u8]]) -> Self {
        Self { key: Key::new(part, fields), value: PhantomData }
    }

    pub fn set(self, value: &T) -> Change {
        self.set_or_remove(Some(value))
    }

    pub fn remove(self) -> Change {
        self.set_or_remove(None)
    }

    pub fn set_or_remove(self, value: Option<&T>) -> Change {
        Change { key: self.key, value: value.map(encode) }
    }
}

impl<T: DeserializeOwned> Slot<T> {
    pub fn read(&self, reader: &dyn Reader) -> Result<Option<T>> {
        Ok(Self::read_all(std::slice::from_ref(self), reader)?.pop().flatten())
    }

    /// In one round trip to a database.
    pub fn read_all(slots: &[Self], reader: &dyn Reader) -> Result<Vec<Option<T>>> {
        let keys: Vec<&Key> = slots.iter().map(|slot| &slot.key).collect();
        reader.get_bytes(&keys)?.iter().map(|bytes| bytes.as_deref().map(decode).transpose()).collect()
    }
}

impl KeyRange {
    /// The first `limit` entries, which must be of the type `T`.
    pub fn read<T: DeserializeOwned>(&self, limit: usize, reader: &dyn Reader) -> Result<Vec<(Key, T)>> {
        let mut entries = Vec::new();
        reader.scan(self, limit, &mut |key, value| {
            entries.push((Key::from_bytes(key), decode(value)?));
            Ok(())
        })?;
        Ok(entries)
    }

    /// Every entry, a page at a time. Writes made meanwhile may or may not be seen.
    pub fn pages<T: DeserializeOwned>(
        self,
        size: usize,
        reader: &dyn Reader,
    ) -> impl Iterator<Item = Result<Vec<(Key, T)>>> {
        let mut rest = Some(self);
        std::iter::from_fn(move || {
            let range = rest.take()?;
            let page = range.read(size, reader);
            let last = page.as_ref().ok().and_then(|page| page.get(size - 1));
            rest = last.map(|(key, _)| range.after(key));
            Some(page)
        })
    }
}

pub fn encode(value: &(impl Serialize + ?Sized)) -> Vec<u8> {
    postcard::to_vec(value).expect("stored types can be encoded")
}

pub fn decode<T: DeserializeOwned>(bytes: &[u8]) -> Result<T> {
    postcard::from_bytes(bytes).map_err(|error| StoreError::damaged(format!("a record cannot be read ({error})")))
}
