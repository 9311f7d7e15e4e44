//! One descriptor's value for one image.

use half::f16;
use half::slice::HalfFloatSliceExt;
use serde::{Deserialize, Serialize};

/// A descriptor's number in a library's registry.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct DescriptorId(pub u64);

/// For a descriptor that is searched, its raw components as little-endian `f16` or, if it is a caller's, `f32`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Vector(#[serde(with = "serde_bytes")] pub Vec<u8>);

impl Vector {
    pub fn new(values: &[f32]) -> Self {
        let mut halves = vec![f16::ZERO; values.len()];
        halves.convert_from_f32_slice(values);
        Self(halves.into_iter().flat_map(f16::to_le_bytes).collect())
    }

    pub fn exact(values: &[f32]) -> Self {
        Self(values.iter().flat_map(|value| value.to_le_bytes()).collect())
    }

    pub fn exact_values(&self) -> Vec<f32> {
        self.0.as_chunks().0.iter().map(|&bytes| f32::from_le_bytes(bytes)).collect()
    }

    pub fn values(&self) -> Vec<f32> {
        match bytemuck::try_cast_slice::<u8, f16>(&self.0) {
            Ok(halves) if cfg!(target_endian = "little") => halves.to_f32_vec(),
            _ => self.0.as_chunks().0.iter().map(|&pair| f16::from_le_bytes(pair).to_f32()).collect(),
        }
    }
}
