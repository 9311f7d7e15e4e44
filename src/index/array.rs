//! The large arrays of a segment, which lie on the heap or in bytes that someone else holds, such as a mapped file.

use std::io;
use std::ops::Deref;

use bytemuck::Pod;
use bytes::Bytes;

/// Takes arrays off the heap, one after another. What it gives back is aligned to a cache line.
pub trait Shelf: Send {
    /// Adds to the array that is being put.
    fn extend(&mut self, bytes: &[u8]) -> io::Result<()>;
    /// Ends it, and returns it as it now lies.
    fn finish(&mut self) -> io::Result<Bytes>;

    fn put(&mut self, array: &[u8]) -> io::Result<Bytes> {
        self.extend(array)?;
        self.finish()
    }
}

pub enum Array<T> {
    Heap(Vec<T>),
    Shelved(Bytes),
}

impl<T: Pod> Array<T> {
    /// Fails unless the bytes are `length` values.
    pub fn shelved(bytes: Bytes, length: usize) -> io::Result<Self> {
        match bytemuck::try_cast_slice::<u8, T>(&bytes) {
            _ if length == 0 => Ok(Self::default()),
            Ok(values) if values.len() == length => Ok(Self::Shelved(bytes)),
            _ => Err(io::ErrorKind::InvalidData.into()),
        }
    }

    pub fn shelve(&mut self, shelf: &mut dyn Shelf) -> io::Result<()> {
        *self = Self::shelved(shelf.put(bytemuck::cast_slice(self))?, self.len())?;
        Ok(())
    }

    pub fn to_mut(&mut self) -> &mut Vec<T> {
        if let Self::Shelved(_) = self {
            *self = Self::Heap(self.to_vec());
        }
        let Self::Heap(values) = self else { unreachable!("it was just copied there") };
        values
    }

    pub fn heap_bytes(&self) -> usize {
        if let Self::Heap(values) = self { size_of_val(&values[..]) } else { 0 }
    }
}

impl<T> Default for Array<T> {
    fn default() -> Self {
        Self::Heap(Vec::new())
    }
}

impl<T: Pod> Deref for Array<T> {
    type Target = [T];

    #[inline(always)]
    fn deref(&self) -> &[T] {
        match self {
            Self::Heap(values) => values,
            Self::Shelved(bytes) => bytemuck::cast_slice(bytes),
        }
    }
}
