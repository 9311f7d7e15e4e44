//! Packs the marks of neighbouring images into one row. PostgreSQL's cost is by the row, and a rename writes them all.

use std::collections::BTreeMap;

use serde_bytes::Bytes;

use crate::record::ImageNumber;
use crate::store::{Change, Key, Part, Result, StoreError, encode, schema};

pub const CELLS: usize = 8;

type Cells<'a> = [Option<&'a Bytes>; CELLS];

/// Also for a key that goes on past the number, as the start of a range can.
fn number_of(key: &[u8]) -> Option<u64> {
    let number = key.strip_prefix(&[Part::Marks as u8])?.first_chunk()?;
    Some(u64::from_be_bytes(*number))
}

fn cell_of(number: u64) -> usize {
    (number % CELLS as u64) as usize
}

pub fn is_packed(key: &Key) -> bool {
    number_of(key.bytes()).is_some()
}

/// The key of the row that holds this one.
pub fn holder(key: &Key) -> Key {
    match number_of(key.bytes()) {
        Some(number) => schema::marks(ImageNumber(number - cell_of(number) as u64)).key,
        None => key.clone(),
    }
}

fn cells(row: Option<&[u8]>) -> Result<Cells<'_>> {
    Ok(row.map(postcard::from_bytes).transpose().map_err(StoreError::damaged)?.unwrap_or_default())
}

/// A key's value, from that of its holder.
pub fn value_in<'a>(row: Option<&'a [u8]>, key: &Key) -> Result<Option<&'a [u8]>> {
    let Some(number) = number_of(key.bytes()) else { return Ok(row) };
    Ok(cells(row)?[cell_of(number)].map(|value| &**value))
}

/// The keys that a row holds or could hold, in order.
pub fn keys_in(row: &[u8]) -> impl DoubleEndedIterator<Item = Key> + use<> {
    let first = number_of(row);
    let packed = first.into_iter().flat_map(|first| first..first + CELLS as u64);
    let own = first.is_none().then(|| Key::from_bytes(row));
    packed.map(|number| schema::marks(ImageNumber(number)).key).chain(own)
}

/// The rows that changes to packed keys leave. `read` gives the present values of rows.
pub fn rows_after<'a>(
    changes: impl Iterator<Item = &'a Change>,
    read: impl FnOnce(&[&Key]) -> Result<Vec<Option<Vec<u8>>>>,
) -> Result<Vec<Change>> {
    let mut by_row = BTreeMap::<Key, Vec<&Change>>::new();
    for change in changes {
        by_row.entry(holder(&change.key)).or_default().push(change);
    }
    let before = read(&Vec::from_iter(by_row.keys()))?;
    let changed = |((key, changes), before): ((Key, Vec<&Change>), Option<Vec<u8>>)| {
        let mut cells = cells(before.as_deref())?;
        for change in changes {
            cells[cell_of(change.key.number())] = change.value.as_deref().map(Bytes::new);
        }
        Ok(Change { key, value: cells.iter().any(Option::is_some).then(|| encode(&cells)) })
    };
    by_row.into_iter().zip(before).map(changed).collect()
}
