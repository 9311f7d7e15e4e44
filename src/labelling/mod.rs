//! What the labels that people gave say about the other pictures. Predicted labels are never learnt from.
//!
//! A [`Study`] fits the classifier to a catalog's examples, and `calibration` makes its scores probabilities. Each
//! queue is a view of that: [`sure`], [`suspects`] and, through the `coverage` of a pool of pictures, [`ask`].

mod ask;
mod calibration;
mod coverage;
mod queues;
mod study;

use std::sync::Arc;

pub use ask::{Asked, Pool, ask};
pub use queues::{sure, suspects};
pub use study::Study;

use crate::record::{Image, Label};

/// From this confidence on, a prediction is called sure.
pub const SURE: f32 = 0.9;

#[derive(Clone)]
pub struct Prediction {
    pub image: Arc<Image>,
    /// `None` while there is no class that it could be in.
    pub label: Option<Label>,
    pub confidence: f32,
}
