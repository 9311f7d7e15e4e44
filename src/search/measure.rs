//! Which descriptors a search compares, and with what weights.

use itertools::{Itertools, izip};
use serde::{Deserialize, Serialize};

use crate::catalog::Fit;
use crate::descriptor::{COMBINED, NEURAL, Name};
use crate::error::{Error, Result};
use crate::feedback::{DistanceShare, Point};
use crate::index::Term;

pub const COMBINED_NAME: &str = "combined";

/// What a query's `descriptor` option asks for.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Comparison {
    /// One descriptor, at its own distance.
    Single(Name),
    /// Positive weights, each for a distance divided by its typical value.
    Weighted(Vec<(Name, f32)>),
}

impl Comparison {
    pub fn combined() -> Self {
        Self::Weighted(COMBINED.map(|(name, weight)| (name.into(), weight)).to_vec())
    }

    pub fn named(name: &str) -> Self {
        if name == COMBINED_NAME { Self::combined() } else { Self::Single(name.into()) }
    }

    pub fn weighted(weights: Vec<(Name, f32)>) -> Result<Self> {
        let is_valid = |weight: f32| weight == 0.0 || (1e-9..=1e9).contains(&weight);
        if !weights.iter().all(|&(_, weight)| is_valid(weight)) || weights.iter().all(|&(_, weight)| weight == 0.0) {
            let rule = "takes weights of 0 or from 1e-9 to 1e9, at least one above 0";
            return Err(Error::impossible("descriptor", rule));
        }
        Ok(Self::Weighted(weights))
    }

    pub fn name(&self) -> &str {
        match self {
            Self::Single(name) => name,
            Self::Weighted(_) => COMBINED_NAME,
        }
    }
}

/// A comparison made concrete for one fit.
#[derive(Clone)]
pub struct Measure {
    pub columns: Vec<usize>,
    pub parts: Vec<DistanceShare>,
    /// For a weighted comparison, each column's share; they sum to 1.
    pub shares: Option<Vec<f32>>,
}

impl Measure {
    pub fn new(comparison: &Comparison, fit: &Fit) -> Result<Self> {
        match comparison {
            Comparison::Single(name) => {
                let column = column_named(name, fit, " or combined")?;
                let parts = vec![DistanceShare { metric: fit.metric(column), weight: 1.0 }];
                Ok(Self { columns: vec![column], parts, shares: None })
            }
            Comparison::Weighted(weights) => {
                let mut used = Vec::new();
                for (name, weight) in weights {
                    match column_named(name, fit, "") {
                        Ok(_) | Err(Error::NoModel { .. }) if *weight == 0.0 => {}
                        column => used.push((column?, *weight)),
                    }
                }
                Ok(Self::weighted(&used, fit))
            }
        }
    }

    fn weighted(weights: &[(usize, f32)], fit: &Fit) -> Self {
        let total: f32 = weights.iter().map(|(_, weight)| weight).sum();
        let part = |&(column, weight): &(usize, f32)| DistanceShare {
            metric: fit.metric(column),
            weight: weight / total / fit.typical_distance(column),
        };
        Self {
            columns: weights.iter().map(|&(column, _)| column).collect(),
            parts: weights.iter().map(part).collect(),
            shares: Some(weights.iter().map(|(_, weight)| weight / total).collect()),
        }
    }

    /// The same columns, each one's share multiplied by its factor.
    pub fn reweighed(self, factors: &[f32], fit: &Fit) -> Self {
        let Some(shares) = &self.shares else { return self };
        let weights = izip!(&self.columns, shares, factors).map(|(&column, share, factor)| (column, share * factor));
        Self::weighted(&weights.collect_vec(), fit)
    }

    pub fn terms(&self, point: Point) -> Vec<Term> {
        let term = |(&column, part, vector): (&usize, &DistanceShare, _)| Term { column, weight: part.weight, vector };
        izip!(&self.columns, &self.parts, point).map(term).collect()
    }
}

fn column_named(name: &Name, fit: &Fit, other_names: &str) -> Result<usize> {
    fit.column_named(name).ok_or_else(|| {
        if **name == *NEURAL {
            return Error::NoModel { needed_for: "the `neural` descriptor" };
        }
        let mut known = fit.columns().iter().map(|column| &*column.descriptor.name).chain([NEURAL]).unique();
        Error::UnknownDescriptor { name: name.clone(), known: known.join(", ") + other_names }
    })
}
