//! What an image's nearest labelled neighbours say about it.

use std::collections::HashMap;

use super::examples::points;
use super::{Comparison, Measure};
use crate::catalog::{Catalog, NearestRequest};
use crate::error::Result;
use crate::feedback::{self, Point};
use crate::index::{Algorithm, Query};
use crate::record::{Filter, Label, Record, Rule};

const VOTERS: usize = 10;
/// The nearest images, labelled or not, that show what "near" is for this one; and the random ones that show "far".
const NEAREST: usize = 8;
const STRANGERS: usize = 64;
/// The limits of "near" as a share of "far". Without them, copies would silence all other neighbours, and an image
/// unlike any other would take the labels of the least unlike.
const NEARNESS: (f32, f32) = (0.2, 0.55);
/// A near neighbour's vote weighs 1, and falls by e to this power on the way to far.
const FADING: f32 = 8.0;
/// The weight of "no label at all", which keeps a lone, distant neighbour from deciding.
const ABSTENTION: f32 = 0.6;
const LEAST_SUGGESTED: f32 = 0.25;

/// Each label's share of the votes, from 0 to 1.
///
/// Near and far are the query's own, since a plain picture is fairly close to everything and a busy one to nothing.
pub fn votes(
    catalog: &dyn Catalog,
    query: &Query,
    measure: &Measure,
    own_id: Option<&str>,
) -> Result<HashMap<Label, f32>> {
    let excluded = &own_id.into_iter().collect();
    let nearest = |labelled: bool, count: usize| {
        let filter = &if labelled { Rule::is_labelled().into() } else { Filter::default() };
        let algorithm = Algorithm::Efvqcs;
        let request =
            NearestRequest { query, algorithm, filter, count, max_distance: f32::INFINITY, excluded, group_by: None };
        catalog.nearest(&request).map(|found| found.hits)
    };
    let voters = nearest(true, VOTERS)?;
    let mut votes = HashMap::new();
    if voters.is_empty() {
        return Ok(votes);
    }
    let point: Point = query.iter().map(|term| term.vector.clone()).collect();
    let sample = catalog.sample(STRANGERS)?;
    let strangers = sample.iter().map(|record| &*record.id).filter(|&id| Some(id) != own_id);
    let strangers = points(catalog, strangers, &measure.columns)?;
    let far = mean(strangers.iter().map(|stranger| feedback::distance(&measure.parts, &point, stranger))).max(1e-6);
    let near = mean(nearest(false, NEAREST)?.iter().map(|hit| hit.distance)).clamp(NEARNESS.0 * far, NEARNESS.1 * far);

    let weight = |distance: f32| (FADING * (near - distance) / (far - near)).exp();
    let total = ABSTENTION + voters.iter().map(|hit| weight(hit.distance)).sum::<f32>();
    for hit in voters.iter().take_while(|hit| hit.distance < far) {
        for label in hit.record.marks.labels() {
            *votes.entry(label.clone()).or_default() += weight(hit.distance) / total;
        }
    }
    Ok(votes)
}

fn mean(values: impl ExactSizeIterator<Item = f32>) -> f32 {
    let count = values.len().max(1);
    values.sum::<f32>() / count as f32
}

/// Labels that the image neither has nor has rejected, the likeliest first, each with its share of the votes.
pub fn suggested_labels(catalog: &dyn Catalog, comparison: &Comparison, record: &Record) -> Result<Vec<(Label, f32)>> {
    let measure = Measure::new(comparison, catalog.fit())?;
    let Some(point) = catalog.point(&record.id, &measure.columns)? else { return Ok(Vec::new()) };
    let mut suggested = Vec::from_iter(votes(catalog, &measure.terms(point), &measure, Some(&record.id))?);
    suggested.retain(|(label, share)| *share >= LEAST_SUGGESTED && record.marks.get(label).is_none());
    suggested.sort_by(|a, b| b.1.total_cmp(&a.1).then_with(|| a.0.cmp(&b.0)));
    Ok(suggested)
}
