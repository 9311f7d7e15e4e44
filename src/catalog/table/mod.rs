//! The catalog in memory.
//!
//! Vectors lie in segments that never change. A new picture is a row in a new, small segment, and the row of one that
//! goes is marked dead from that version on. Labels and metadata lie beside the segments, so editing them moves no
//! vector. Small segments are merged as they pile up, and the table is rebuilt in the background when much has changed.

mod annotations;
mod backend;
mod base;
mod filtering;
mod postings;
mod segment;
mod snapshot;
#[cfg(test)]
mod tests;

pub(super) use backend::TableBackend;

/// An image's place among the labels and metadata. Unlike its row, it stays when segments are merged.
type AnnotationSlot = u32;
