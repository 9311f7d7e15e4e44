//! Immutable, normalised, mean-sorted tables and exact search over them. No I/O, no async.
//!
//! EFVQCS skips a row when the gap between its mean and the query's proves it too far. A mean is a projection on one
//! unit axis, and the proof holds for any orthonormal axes, so this index adds the leading principal axes: a box
//! around each cluster, a short sketch of each row, and then ever longer codes. Only rows that no bound rules out are
//! scored.

mod array;
mod basis;
mod blend;
mod clusters;
mod codes;
mod column;
mod eligible;
mod matrix;
mod metric;
mod nearest;
mod normalizer;
mod probe;
mod scoring;
mod search;
mod segment;
mod sieve;
mod sketch;
#[cfg(test)]
mod tests;
mod walk;

pub use array::Shelf;
pub use blend::{BYTES_PER_ROW as BLEND_BYTES_PER_ROW, factor as blend_factor};
pub use matrix::Matrix;
pub use metric::Metric;
pub use nearest::{Collector, Hit, Nearest};
pub use normalizer::{Moments, Normalizer};
pub use probe::{Query, Term};
pub use search::{Algorithm, Scope, search};
pub use segment::{Schema, Segment};

/// Past this size a value's square, summed and weighted, could overflow, and no bound is trusted.
const LARGEST_BOUNDED: f32 = 1e12;
/// Rows in a cluster, which one SIMD step handles. Only a segment's last cluster is shorter.
const CLUSTER_ROWS: usize = crate::simd::Lanes::COUNT;
