//! Descriptors whose vectors the caller brings.

use serde::{Deserialize, Serialize};

use super::{Descriptor, Producer, Scaling};

pub const MAX_DIMENSIONS: usize = 4096;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, utoipa::ToSchema)]
#[serde(rename_all = "lowercase")]
#[schema(as = Metric)]
pub enum CallerMetric {
    /// The distance is 2 − 2 × cosine.
    Cosine,
    /// The distance is the squared Euclidean one.
    Euclidean,
}

impl Descriptor {
    pub fn callers(name: &str, version: u32, dimensions: usize, metric: CallerMetric) -> Self {
        Self {
            name: name.into(),
            version,
            dimensions,
            scaling: Some(Scaling::Exact(metric)),
            producer: Producer::Caller,
        }
    }

    pub fn caller_metric(&self) -> Option<CallerMetric> {
        if let Some(Scaling::Exact(metric)) = self.scaling { Some(metric) } else { None }
    }

    /// Whether only a vector's direction counts.
    pub fn is_directional(&self) -> bool {
        matches!(self.scaling, Some(Scaling::Unit | Scaling::Exact(CallerMetric::Cosine)))
    }

    /// The error says what is wrong with a vector from outside, as in "it …".
    pub fn check(&self, values: &[f32]) -> Result<(), String> {
        let Self { name, dimensions, .. } = self;
        if values.len() != *dimensions {
            return Err(format!("has {} numbers, where `{name}` takes {dimensions}", values.len()));
        }
        if let Some(place) = values.iter().position(|value| !value.is_finite()) {
            return Err(format!("has {} at index {place}, where `{name}` takes finite 32-bit numbers", values[place]));
        }
        if self.is_directional() && values.iter().all(|&value| value == 0.0) {
            return Err(format!("is all zeros, where `{name}` needs a direction for its cosine"));
        }
        if self.scaling == Some(Scaling::Histogram) && values.iter().any(|&value| value < 0.0) {
            return Err(format!("has a negative number, where `{name}` takes a histogram"));
        }
        Ok(())
    }
}

/// In 64 bits, since the squares of a 32-bit vector can overflow or vanish.
pub fn unit_length(mut vector: Vec<f32>) -> Vec<f32> {
    let length = vector.iter().map(|&value| f64::from(value).powi(2)).sum::<f64>().sqrt();
    let scale = length.max(f64::MIN_POSITIVE).recip();
    vector.iter_mut().for_each(|value| *value = (f64::from(*value) * scale) as f32);
    vector
}
