//! Immutable, normalised, mean-sorted tables and exact search over them. No I/O, no async.
//!
//! EFVQCS skips a row when the gap between its mean and the query's proves it too far. A mean is a projection on one
//! unit axis, and the proof holds for any orthonormal axes, so this index adds the leading principal axes: a box
//! around each cluster, then ever longer int8 codes of each row. Only rows that no bound rules out are scored.

mod basis;
mod clusters;
mod codes;
mod matrix;
mod metric;
mod nearest;
mod normalizer;
mod probe;
mod search;
mod segment;
mod sieve;
mod simd;
#[cfg(test)]
mod tests;

pub use matrix::Matrix;
pub use metric::Metric;
pub use nearest::{Collector, Hit, Nearest};
pub use normalizer::{Moments, Normalizer};
pub use probe::{Query, Term};
pub use search::{Algorithm, Scope, search};
pub use segment::{Schema, Segment};
pub use simd::Cpu;

/// Rows that one SIMD step handles.
const LANES: usize = 16;
/// Past this size a value's square, summed and weighted, could overflow, and no bound is trusted.
const LARGEST_BOUNDED: f32 = 1e12;
/// Rows in a cluster; only a segment's last cluster is shorter.
const CLUSTER_ROWS: usize = 256;
const CLUSTER_GROUPS: usize = CLUSTER_ROWS / LANES;
