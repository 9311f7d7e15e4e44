//! JSON with one long list. Its items are written as the client reads, so an unread answer holds next to nothing.

use axum::body::Body;
use axum::http::header;
use axum::response::{IntoResponse, Response};
use bytes::Bytes;
use serde::Serialize;

use super::loans::FREE_BYTES;
use crate::error::Result;
use crate::memory::Memory;

const CHUNK_BYTES: usize = 48 << 10;

pub struct List<T, W> {
    /// The list's name in the envelope, where it is empty.
    pub key: &'static str,
    pub items: Vec<T>,
    /// The memory that an item alone keeps alive, beyond its own size.
    pub held_bytes: fn(&T) -> usize,
    pub write: W,
}

pub fn write_json<T: Serialize>(value: &T, out: &mut Vec<u8>) {
    serde_json::to_writer(out, value).expect("an answer can be written as JSON");
}

/// The JSON before the items of an empty list, and after them.
pub fn around_list(key: &str, envelope: &impl Serialize, mut head: Vec<u8>) -> (Vec<u8>, Vec<u8>) {
    write_json(envelope, &mut head);
    // Inside a text, the quotes would be escaped.
    let opening = format!("\"{key}\":[");
    let start = memchr::memmem::find(&head, opening.as_bytes()).expect("the envelope has the list");
    let tail = head.split_off(start + opening.len());
    (head, tail)
}

impl<T: Send + 'static, W: Fn(&T, &mut Vec<u8>) + Send + 'static> List<T, W> {
    pub fn within(self, envelope: &impl Serialize, memory: &Memory) -> Result<Response> {
        let (head, tail) = around_list(self.key, envelope, Vec::with_capacity(4096));
        let mut chunks = Chunks { items: self.items.into_iter(), write: self.write, tail: Some(tail) };
        let first = chunks.fill(head);
        let body = if chunks.tail.is_none() {
            Body::from(first)
        } else {
            let held =
                chunks.items.as_slice().iter().map(|item| (size_of::<T>() + (self.held_bytes)(item)) as u64).sum();
            let loan = (held > FREE_BYTES).then(|| memory.transit.try_borrow(held)).transpose()?;
            let rest = std::iter::from_fn(move || {
                let _held = &loan;
                chunks.tail.is_some().then(|| chunks.fill(Vec::new()))
            });
            Body::from_stream(futures_util::stream::iter([first].into_iter().chain(rest).map(Ok::<_, !>)))
        };
        Ok(([(header::CONTENT_TYPE, "application/json")], body).into_response())
    }
}

struct Chunks<T, W> {
    items: std::vec::IntoIter<T>,
    write: W,
    /// What follows the list, until it has been written.
    tail: Option<Vec<u8>>,
}

impl<T, W: Fn(&T, &mut Vec<u8>)> Chunks<T, W> {
    fn fill(&mut self, mut chunk: Vec<u8>) -> Bytes {
        while chunk.len() < CHUNK_BYTES
            && let Some(item) = self.items.next()
        {
            (self.write)(&item, &mut chunk);
            chunk.extend((self.items.len() > 0).then_some(b','));
        }
        if self.items.len() == 0 {
            chunk.extend(self.tail.take().unwrap_or_default());
        }
        chunk.into()
    }
}
