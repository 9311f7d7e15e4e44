//! What an image's nearest labelled neighbours say about it.

use std::collections::HashMap;

use super::measure::Measure;
use crate::catalog::{Catalog, Request};
use crate::index::{Algorithm, Query};
use crate::library::{Library, Result};
use crate::record::{Filter, Label, Record};

const VOTERS: usize = 10;
/// A neighbour's vote fades to nothing at the distance between two unrelated images; this makes it fade early.
const FADING: i32 = 4;
/// The weight of "no label at all", which keeps a lone, distant neighbour from deciding.
const ABSTENTION: f32 = 0.02;
const LEAST_SUGGESTED: f32 = 0.25;

/// Each label's share of the votes, from 0 to 1.
pub fn votes(
    catalog: &dyn Catalog,
    query: &Query,
    measure: &Measure,
    own_id: Option<&str>,
) -> Result<HashMap<Label, f32>> {
    let voters = catalog.nearest(&Request {
        query,
        algorithm: Algorithm::Efvqcs,
        filter: &Filter { labelled: true, ..Filter::default() },
        count: VOTERS,
        max_distance: measure.typical_distance,
        excluded: &own_id.into_iter().collect(),
        group_by: None,
    })?;
    let weight = |distance: f32| (1.0 - distance / measure.typical_distance).powi(FADING);
    let total = ABSTENTION + voters.hits.iter().map(|hit| weight(hit.distance)).sum::<f32>();
    let mut votes = HashMap::new();
    for hit in &voters.hits {
        for label in &hit.key.0.labels {
            *votes.entry(label.clone()).or_default() += weight(hit.distance) / total;
        }
    }
    Ok(votes)
}

impl Library {
    /// Labels that the image neither has nor has rejected, the likeliest first, each with its share of the votes.
    pub fn suggested_labels(&self, record: &Record) -> Result<Vec<(Label, f32)>> {
        let catalog = self.catalog();
        let measure = Measure::new(&self.best_descriptor()?, catalog.fit());
        let Some(point) = catalog.points(&[&record.id], &measure.kinds)?.pop().flatten() else { return Ok(Vec::new()) };
        let mut suggested: Vec<_> = votes(&*catalog, &measure.terms(point), &measure, Some(&record.id))?
            .into_iter()
            .filter(|(label, share)| {
                *share >= LEAST_SUGGESTED && !record.has_label(label) && !record.rejected.contains(&label.key())
            })
            .collect();
        suggested.sort_by(|a, b| b.1.total_cmp(&a.1).then_with(|| a.0.cmp(&b.0)));
        Ok(suggested)
    }
}
