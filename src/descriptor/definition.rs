//! A descriptor as data: what a library's registry stores about it.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::CallerMetric;

/// The name of every model's descriptor. Models differ in its version.
pub const NEURAL: &str = "neural";

pub type Name = Arc<str>;

/// Values can be compared only if their descriptors agree in name and version.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Descriptor {
    pub name: Name,
    /// For a model, the identity of its weights.
    pub version: u32,
    pub dimensions: usize,
    /// `None` for values that no search table holds, such as keypoints. They are bytes of any length.
    pub scaling: Option<Scaling>,
    pub producer: Producer,
}

/// The metric, and how raw vectors are prepared for it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Scaling {
    /// Each component is centred on the library's mean, divided by 3σ, clipped to ±1 and multiplied by its weight;
    /// then squared Euclidean distance.
    Gaussian { weights: Vec<f32> },
    /// Chi-square distance on non-negative bins that sum to 1.
    Histogram,
    /// Squared Euclidean distance on vectors of length 1.
    Unit,
    /// Squared Euclidean distance on 32-bit values, which for a cosine are brought to length 1.
    Exact(CallerMetric),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Producer {
    BuiltIn,
    Model,
    Caller,
}

impl Descriptor {
    pub fn neural(version: u32, dimensions: usize) -> Self {
        Self { name: NEURAL.into(), version, dimensions, scaling: Some(Scaling::Unit), producer: Producer::Model }
    }

    pub fn is_same_as(&self, other: &Self) -> bool {
        self.name == other.name && self.version == other.version
    }

    /// An older built-in descriptor is of no further use. Another model's vectors are dear to compute, and stay.
    pub fn supersedes(&self, other: &Self) -> bool {
        self.producer == Producer::BuiltIn && self.name == other.name && self.version > other.version
    }
}
