//! Judgements to a new query or a new order. No I/O.

mod compose;
mod learn;
mod reweigh;
mod space;

pub use compose::{compose, default_mix};
pub use learn::Lesson;
pub use reweigh::reweigh;

use crate::index::Metric;

/// An image or a query: one normalised vector for each [`DistanceShare`] of the distance.
pub type Point = Vec<Vec<f32>>;

/// One descriptor's share of a distance.
#[derive(Clone, Copy, Debug)]
pub struct DistanceShare {
    pub metric: Metric,
    pub weight: f32,
}

pub fn distance(parts: &[DistanceShare], a: &Point, b: &Point) -> f32 {
    itertools::izip!(parts, a, b).map(|(part, a, b)| part.weight * part.metric.distance(a, b)).sum()
}
