//! What a search asks for, as a caller gives it.

use std::collections::BTreeMap;

use bytes::Bytes;
use serde::{Deserialize, Serialize};

use super::Comparison;
use crate::error::{Error, Result};
use crate::index::Algorithm;
use crate::picture::Crop;
use crate::record::{Filter, Label};

const MAX_LIMIT: usize = 1000;
pub const MAX_JUDGEMENTS: usize = 10_000;
pub const PAGE: usize = 16;
const MAX_LAMBDA: f32 = 100.0;

pub fn check_limit(limit: usize) -> Result<usize> {
    let refusal = || Error::impossible("limit", format!("must be from 1 to {MAX_LIMIT}"));
    (1..=MAX_LIMIT).contains(&limit).then_some(limit).ok_or_else(refusal)
}

pub enum Subject {
    Picture(Bytes),
    Image(String),
    Text(String),
    /// As its descriptor is searched.
    Vector(Vec<f32>),
    /// The images with a label, then their likeliest relatives.
    Label(Label),
    /// Those relatives alone.
    Suggestions(Label),
}

/// `None` keeps the default or, in feedback, the earlier search's value.
#[derive(Clone, Default)]
pub struct Options {
    pub limit: Option<usize>,
    pub comparison: Option<Comparison>,
    pub algorithm: Option<Algorithm>,
    pub filter: Option<Filter>,
    pub max_distance: Option<f32>,
    pub group_by: Option<String>,
    pub crop: Option<Crop>,
    pub use_labels: Option<bool>,
}

#[derive(Clone, Default)]
pub struct Feedback {
    pub relevant: Vec<String>,
    pub irrelevant: Vec<String>,
    /// `None` takes whichever suits the judgements.
    pub method: Option<Method>,
    pub weights: Option<Lambdas>,
    pub hide_judged: Option<bool>,
}

impl Feedback {
    pub fn ids(&self) -> Vec<&str> {
        let weighted = self.weights.iter().flat_map(|weights| weights.images.keys());
        self.relevant.iter().chain(&self.irrelevant).chain(weighted).map(String::as_str).collect()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, utoipa::ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum Method {
    /// Searches with a weighted sum of the query's and the judged images' vectors.
    Compose,
    /// Ranks with a classifier that is trained on the judgements.
    Learn,
}

/// The weights of `compose`, which sum to 1.
#[derive(Clone, Debug, Serialize, Deserialize, utoipa::ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Lambdas {
    #[serde(default)]
    pub query: f32,
    #[serde(default)]
    pub images: BTreeMap<String, f32>,
}

impl Lambdas {
    pub(super) fn check(&self) -> Result<()> {
        let all = || self.images.values().chain([&self.query]);
        let sum: f32 = all().sum();
        if !all().all(|weight| weight.abs() <= MAX_LAMBDA) {
            return Err(Error::impossible("weights", format!("must each lie between -{MAX_LAMBDA} and {MAX_LAMBDA}")));
        }
        if (sum - 1.0).abs() > 0.011 {
            return Err(Error::impossible("weights", format!("must sum to 1, and these sum to {sum}")));
        }
        Ok(())
    }
}
