//! Which descriptors a search compares, and with what weights.

use serde::{Deserialize, Serialize};

use crate::catalog::Fit;
use crate::descriptor::{COMBINED, Kind};
use crate::feedback::{Part, Point};
use crate::index::Term;
use crate::library::{Error, Result};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Descriptor {
    /// One descriptor, at its own distance.
    Single(Kind),
    /// Positive weights, each for a distance divided by its typical value.
    Weighted(Vec<(Kind, f32)>),
}

impl Descriptor {
    pub fn combined() -> Self {
        Self::Weighted(COMBINED.to_vec())
    }

    pub fn from_name(name: &str) -> Option<Self> {
        if name == "combined" { Some(Self::combined()) } else { Kind::from_name(name).map(Self::Single) }
    }

    pub fn weighted(weights: impl IntoIterator<Item = (Kind, f32)>) -> Result<Self> {
        let weights: Vec<_> = weights.into_iter().filter(|(_, weight)| *weight != 0.0).collect();
        if weights.is_empty() || !weights.iter().all(|(_, weight)| (1e-9..=1e9).contains(weight)) {
            return Err(Error::impossible(
                "descriptor",
                "takes weights of 0 or from 1e-9 to 1e9, at least one above 0",
            ));
        }
        Ok(Self::Weighted(weights))
    }

    pub fn name(&self) -> &'static str {
        match self {
            Self::Single(kind) => kind.name(),
            Self::Weighted(_) => "combined",
        }
    }

    pub fn kinds(&self) -> Vec<Kind> {
        match self {
            Self::Single(kind) => vec![*kind],
            Self::Weighted(weights) => weights.iter().map(|(kind, _)| *kind).collect(),
        }
    }
}

/// A descriptor made concrete for one fit.
#[derive(Clone)]
pub struct Measure {
    pub kinds: Vec<Kind>,
    pub parts: Vec<Part>,
    /// For a weighted descriptor, each kind's share; they sum to 1.
    pub shares: Option<Vec<f32>>,
    /// The mean distance between two images of the library.
    pub typical_distance: f32,
}

impl Measure {
    pub fn new(descriptor: &Descriptor, fit: &Fit) -> Self {
        let kinds = descriptor.kinds();
        let part = |kind: Kind, weight: f32| Part { metric: fit.metric(kind), weight };
        match descriptor {
            &Descriptor::Single(kind) => {
                Self { kinds, parts: vec![part(kind, 1.0)], shares: None, typical_distance: fit.typical_distance(kind) }
            }
            Descriptor::Weighted(weights) => {
                let total: f32 = weights.iter().map(|(_, weight)| weight).sum();
                let parts =
                    weights.iter().map(|&(kind, weight)| part(kind, weight / total / fit.typical_distance(kind)));
                let shares = Some(weights.iter().map(|(_, weight)| weight / total).collect());
                Self { kinds, parts: parts.collect(), shares, typical_distance: 1.0 }
            }
        }
    }

    /// The same descriptors, each one's share multiplied by its factor.
    pub fn reweighed(self, factors: &[f32], fit: &Fit) -> Self {
        let Some(shares) = &self.shares else { return self };
        let weights =
            itertools::izip!(&self.kinds, shares, factors).map(|(&kind, share, factor)| (kind, share * factor));
        Self::new(&Descriptor::Weighted(weights.collect()), fit)
    }

    pub fn terms(&self, point: Point) -> Vec<Term> {
        let term =
            |(&kind, part, vector): (&Kind, &Part, _)| Term { column: kind as usize, weight: part.weight, vector };
        itertools::izip!(&self.kinds, &self.parts, point).map(term).collect()
    }
}
