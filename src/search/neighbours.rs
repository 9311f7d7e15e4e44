//! The labels that fit one picture, by the classifier fitted to the nearest images that people have marked.

use std::collections::HashMap;

use itertools::Itertools;

use super::classes::{self, Classes};
use super::examples::{background, with_points};
use super::{Comparison, Measure};
use crate::catalog::{Catalog, NearestRequest};
use crate::error::Result;
use crate::feedback::{Point, Space};
use crate::index::{Algorithm, Query};
use crate::record::{Filter, Label, Record, Rule};

const EXAMPLES: usize = 96;
const MOST_LABELS: usize = 1000;
const LEAST_SUGGESTED: f32 = 0.25;
/// Enough pictures to tell how far apart they lie.
const STRANGERS: usize = 32;

/// Each label's score, from 0 to 1.
pub fn scores(
    catalog: &dyn Catalog,
    query: &Query,
    measure: &Measure,
    own_id: Option<&str>,
) -> Result<HashMap<Label, f32>> {
    let nearest = catalog.nearest(&NearestRequest {
        query,
        algorithm: Algorithm::Efvqcs,
        filter: &Rule::is_taught().into(),
        count: EXAMPLES,
        max_distance: f32::INFINITY,
        excluded: &own_id.into_iter().collect(),
        group_by: None,
    })?;
    let mut examples = nearest.hits.into_iter().map(|hit| hit.record).collect_vec();
    let classes =
        Classes::new(examples.iter().flat_map(|record| record.marks.taught()).unique().take(MOST_LABELS).cloned());
    if classes.labels.is_empty() {
        return Ok(HashMap::new());
    }
    // Without these, a label with few examples would fit everything.
    let is_unknown = |record: &Record| Some(&*record.id) != own_id && classes.said(&record.marks).is_empty();
    examples.extend(background(catalog)?.into_iter().filter(is_unknown));
    let (examples, points) = with_points(catalog, &measure.columns, examples)?;
    let (_, strangers) = with_points(catalog, &measure.columns, catalog.sample(&Filter::default(), STRANGERS)?)?;
    let subject: Point = query.iter().map(|term| term.vector.clone()).collect();
    let space = Space::around(
        &measure.parts,
        &strangers.iter().chain(&points[..points.len().min(2)]).chain([&subject]).collect_vec(),
    );
    let said = examples.iter().map(|record| classes.said(&record.marks)).collect_vec();
    let classifier = classes::train(space.rows(&points.iter().collect_vec()).view(), &said, classes.labels.len());
    let scores = classifier.scores(classifier.distances(space.rows(&[&subject]).view()));
    Ok(classes
        .labels
        .into_iter()
        .zip(scores)
        .filter(|&(_, score)| score > 0.0)
        .map(|(label, score)| (label, score.min(1.0)))
        .collect())
}

/// Labels that the image neither has nor has rejected, the likeliest first, each with its score.
pub fn suggested_labels(catalog: &dyn Catalog, comparison: &Comparison, record: &Record) -> Result<Vec<(Label, f32)>> {
    let measure = Measure::new(comparison, catalog.fit())?;
    let Some(point) = catalog.point(&record.id, &measure.columns)? else { return Ok(Vec::new()) };
    let mut suggested = Vec::from_iter(scores(catalog, &measure.terms(point), &measure, Some(&record.id))?);
    suggested.retain(|(label, score)| *score >= LEAST_SUGGESTED && record.marks.get(label).is_none());
    suggested.sort_by(|a, b| b.1.total_cmp(&a.1).then_with(|| a.0.cmp(&b.0)));
    Ok(suggested)
}
