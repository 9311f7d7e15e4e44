//! What a search asks for, as it is remembered.

use std::collections::HashSet;

use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::{Comparison, Feedback, Lambdas, MAX_JUDGEMENTS, Method, Options, PAGE, check_limit};
use crate::catalog::{Description, Extracted};
use crate::descriptor::Name;
use crate::error::{Error, Result};
use crate::index::Algorithm;
use crate::record::{Filter, Label, Original, Record, check_length};
use crate::store::schema::Vector;

/// A subject without its bytes. Vectors are raw, so they outlast a refit.
#[derive(Clone, Serialize, Deserialize)]
pub enum Anchor {
    /// `file` is absent for a crop, which has no duplicates.
    Picture {
        description: Description,
        file: Option<Box<Original>>,
    },
    Image {
        id: String,
        cropped: Option<Description>,
    },
    Text(Vec<Extracted>),
    /// Unlike the others, it is not raw.
    Vector {
        descriptor: Name,
        values: Vector,
    },
    Label {
        label: Label,
        lists_labelled: bool,
    },
}

impl Anchor {
    /// Present when the subject's pixels were described for this search.
    pub fn description(&self) -> Option<&Description> {
        match self {
            Self::Picture { description, .. } => Some(description),
            Self::Image { cropped, .. } => cropped.as_ref(),
            Self::Text(_) | Self::Vector { .. } | Self::Label { .. } => None,
        }
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Spec {
    pub anchor: Anchor,
    pub comparison: Comparison,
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
    pub fn new(anchor: Anchor, comparison: Comparison) -> Self {
        Self {
            anchor,
            comparison,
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
        if let Some(comparison) = options.comparison {
            self.comparison = comparison;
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
        if let Anchor::Image { id, .. } = &self.anchor { Some(id) } else { None }
    }

    /// Whether this searches for a label that the image has rejected or, if it is to be suggested, already has.
    pub fn has_settled(&self, record: &Record) -> bool {
        let Anchor::Label { label, lists_labelled } = &self.anchor else { return false };
        record.marks.rejects(label) || (!lists_labelled && record.marks.has(label))
    }

    /// The ids that are never hits.
    pub fn hidden(&self) -> impl Iterator<Item = &str> {
        self.judged(false).chain(self.judged(true).filter(|_| self.hide_judged)).chain(self.subject_id())
    }

    /// Every image that it names.
    pub fn ids(&self) -> impl Iterator<Item = &str> {
        let judged = self.judgements.iter().map(|(id, _)| id);
        let weighted = self.lambdas.iter().flat_map(|lambdas| lambdas.images.keys());
        judged.chain(weighted).map(String::as_str).chain(self.subject_id())
    }

    /// Roughly the memory that this holds.
    pub fn bytes(&self) -> usize {
        size_of::<Self>() + self.filter.bytes() + self.ids().map(|id| id.len() + 48).sum::<usize>()
    }
}
