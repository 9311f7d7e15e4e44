//! What a search asks for: as a caller gives it, and as it is remembered.

use std::collections::{BTreeMap, HashSet};

use bytes::Bytes;
use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::measure::Descriptor;
use crate::index::Algorithm;
use crate::library::analyst::Description;
use crate::library::{Error, Result};
use crate::picture::Crop;
use crate::record::{Filter, Label, Record, check_length};
use crate::store::Vector;

const MAX_LIMIT: usize = 1000;
pub const MAX_JUDGEMENTS: usize = 10_000;
pub const PAGE: usize = 16;
const MAX_LAMBDA: f32 = 100.0;

pub fn check_limit(limit: usize) -> Result<usize> {
    let refusal = || Error::impossible("limit", format!("must be from 1 to {MAX_LIMIT}; use `next` for more"));
    (1..=MAX_LIMIT).contains(&limit).then_some(limit).ok_or_else(refusal)
}

pub enum Subject {
    Picture(Bytes),
    Image(String),
    Text(String),
    /// The images with a label, then their likeliest relatives.
    Label(Label),
    /// Those relatives alone.
    Suggestions(Label),
}

/// `None` keeps the default or, in feedback, the earlier search's value.
#[derive(Clone, Default)]
pub struct Options {
    pub limit: Option<usize>,
    pub descriptor: Option<Descriptor>,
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
    pub(super) fn ids(&self) -> Vec<&str> {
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
    fn check(&self) -> Result<()> {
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

/// A subject without its bytes. Vectors are raw, so they outlast a refit.
#[derive(Clone, Serialize, Deserialize)]
pub enum Source {
    Picture(Description),
    Image { id: String, cropped: Option<Description> },
    Text(Vec<Vector>),
    Label { label: Label, lists_labelled: bool },
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Spec {
    pub source: Source,
    pub descriptor: Descriptor,
    pub limit: usize,
    pub algorithm: Algorithm,
    pub filter: Filter,
    pub max_distance: Option<f32>,
    pub group_by: Option<String>,
    pub use_labels: bool,
    /// Each id once, with whether it is relevant; the latest last.
    pub judgements: Vec<(String, bool)>,
    pub is_feedback: bool,
    pub method: Option<Method>,
    pub lambdas: Option<Lambdas>,
    pub hide_judged: bool,
}

impl Spec {
    pub fn new(source: Source, descriptor: Descriptor) -> Self {
        Self {
            source,
            descriptor,
            limit: PAGE,
            algorithm: Algorithm::default(),
            filter: Filter::default(),
            max_distance: None,
            group_by: None,
            use_labels: false,
            judgements: Vec::new(),
            is_feedback: false,
            method: None,
            lambdas: None,
            hide_judged: false,
        }
    }

    pub fn set_options(&mut self, options: Options) -> Result<()> {
        if options.max_distance.is_some_and(|distance| !(0.0..=f32::MAX).contains(&distance)) {
            return Err(Error::impossible("max_distance", "must be a finite number, 0 or more"));
        }
        check_length("`group_by`", options.group_by.as_ref().map_or(0, String::len), 1024, "bytes")?;
        self.limit = check_limit(options.limit.unwrap_or(self.limit))?;
        self.algorithm = options.algorithm.unwrap_or(self.algorithm);
        self.max_distance = options.max_distance.or(self.max_distance);
        self.group_by = options.group_by.or(self.group_by.take());
        self.use_labels = options.use_labels.unwrap_or(self.use_labels);
        if let Some(descriptor) = options.descriptor {
            self.descriptor = descriptor;
        }
        if let Some(filter) = options.filter {
            self.filter = filter;
        }
        Ok(())
    }

    pub fn add_feedback(&mut self, feedback: Feedback) -> Result<()> {
        let relevant: HashSet<&String> = feedback.relevant.iter().collect();
        if let Some(id) = feedback.irrelevant.iter().find(|id| relevant.contains(id)) {
            return Err(Error::Contradiction { name: id.clone(), one: "relevant", other: "irrelevant" });
        }
        if let Some(weights) = &feedback.weights {
            weights.check()?;
            if feedback.method == Some(Method::Learn) {
                return Err(Error::impossible("weights", "belong to the method `compose`; leave out one of the two"));
            }
        }
        let judged = |ids: Vec<String>, is_relevant| ids.into_iter().map(move |id| (id, is_relevant));
        self.judgements.extend(judged(feedback.relevant, true).chain(judged(feedback.irrelevant, false)));
        self.judgements = self.judgements.drain(..).rev().unique_by(|(id, _)| id.clone()).collect();
        self.judgements.reverse();
        check_length("this search", self.judgements.len(), MAX_JUDGEMENTS, "judgements")?;
        self.method = feedback.method.or(self.method);
        self.lambdas = feedback.weights;
        self.hide_judged = feedback.hide_judged.unwrap_or(self.hide_judged);
        self.is_feedback = true;
        Ok(())
    }

    pub fn judged(&self, as_relevant: bool) -> impl DoubleEndedIterator<Item = &str> {
        self.judgements.iter().filter(move |(_, is_relevant)| *is_relevant == as_relevant).map(|(id, _)| id.as_str())
    }

    pub fn subject_id(&self) -> Option<&str> {
        if let Source::Image { id, .. } = &self.source { Some(id) } else { None }
    }

    /// Whether this searches for a label that the image has rejected or, if it is to be suggested, already has.
    pub fn has_settled(&self, record: &Record) -> bool {
        let Source::Label { label, lists_labelled } = &self.source else { return false };
        record.rejected.contains(&label.key()) || (!lists_labelled && record.has_label(label))
    }

    /// The ids that are never hits.
    pub fn hidden(&self) -> impl Iterator<Item = &str> {
        self.judged(false).chain(self.judged(true).filter(|_| self.hide_judged)).chain(self.subject_id())
    }

    /// Roughly the memory that this holds.
    pub fn bytes(&self) -> usize {
        let ids = self
            .judgements
            .iter()
            .map(|(id, _)| id)
            .chain(self.lambdas.iter().flat_map(|lambdas| lambdas.images.keys()));
        let filter = if self.filter.is_empty() {
            0
        } else {
            8 * serde_json::to_string(&self.filter).map_or(0, |json| json.len())
        };
        size_of::<Self>() + filter + ids.map(|id| id.len() + 48).sum::<usize>()
    }
}
