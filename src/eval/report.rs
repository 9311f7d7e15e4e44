//! The results. docs/quality.md defines each figure, and the field names are those of `--json`.

use serde::Serialize;

use crate::index::Algorithm;

/// Precision is sampled at a recall of 1/20, 2/20 and so on.
pub const CURVE_POINTS: usize = 20;

#[derive(Serialize)]
pub struct Report {
    pub images: usize,
    pub classes: usize,
    pub queries: usize,
    pub model: Option<String>,
    pub descriptors: Vec<Retrieval>,
    /// Colour, texture and shape alone.
    pub classic_parts: Vec<Retrieval>,
    pub orientation: Vec<Orientation>,
    pub feedback: Vec<Sessions>,
    /// The class names as queries, for a model that reads text.
    pub text: Option<Sessions>,
    pub labels: Labels,
    pub answers: Answers,
    pub timing: Vec<Timing>,
}

#[derive(Serialize)]
pub struct Retrieval {
    pub descriptor: String,
    pub precision_at_16: f64,
    pub recall_at_16: f64,
    pub f_measure: f64,
    pub mean_average_precision: f64,
    /// Pairs of recall and precision.
    pub curve: Vec<[f64; 2]>,
}

/// How often an altered picture's first hit is its original.
#[derive(Serialize)]
pub struct Orientation {
    pub descriptor: String,
    pub turned: f64,
    pub mirrored: f64,
}

#[derive(Serialize)]
pub struct Sessions {
    pub descriptor: String,
    pub first_page: f64,
    /// The precision of the next three pages, without feedback.
    pub turning_the_page: f64,
    pub users: Vec<Methods>,
}

/// The precision of three rounds of feedback from one kind of user.
#[derive(Serialize)]
pub struct Methods {
    pub judges: &'static str,
    pub compose: f64,
    pub learn: f64,
}

#[derive(Serialize)]
pub struct Labels {
    /// The precision of the first 16 suggestions for a label.
    pub suggestions: f64,
    /// The share of images that are offered a label, and the share of those whose first offer is right.
    pub offered: f64,
    pub offered_rightly: f64,
    pub use_labels: Vec<UseLabels>,
}

/// With the pictures that `ask` chooses, and with random ones.
#[derive(Serialize)]
pub struct Answers {
    pub asked: Vec<AnswersStep>,
    pub random: Vec<AnswersStep>,
}

/// Shares of the pictures that have no label yet.
#[derive(Serialize)]
pub struct AnswersStep {
    pub answers: usize,
    pub right: f64,
    pub sure: f64,
    pub right_when_sure: Option<f64>,
}

#[derive(Serialize)]
pub struct UseLabels {
    pub descriptor: String,
    pub without: f64,
    pub with: f64,
}

#[derive(Serialize)]
pub struct Timing {
    pub algorithm: Algorithm,
    /// For 1 to 10 pages of hits.
    pub milliseconds: Vec<f64>,
    /// The share of the library whose full distance is computed for one page.
    pub scored: f64,
}

impl Timing {
    pub fn name(&self) -> String {
        format!("{:?}", self.algorithm).to_lowercase()
    }
}
