//! Judgements to a new query or a new order, and the classifier that learns from them and from labels. No I/O.

mod classifier;
mod compose;
mod learn;
mod reweigh;
mod space;

pub use classifier::{Classifier, Training};
pub use compose::{compose, default_mix};
pub use learn::{BACKGROUND_SLACK, Lesson};
pub use reweigh::reweigh;
pub use space::{Space, similarities, squared_distances};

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
