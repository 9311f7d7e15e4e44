//! Turns what a search asks for into a ranking over one catalog.

use std::collections::{HashSet, VecDeque};
use std::sync::Arc;

use itertools::Itertools;

use super::measure::Measure;
use super::neighbours;
use super::ranking::{Phase, Ranking};
use super::spec::{Lambdas, Method, Source, Spec};
use crate::catalog::{Catalog, Request};
use crate::descriptor::Kind;
use crate::feedback::{self, Classifier, Point};
use crate::library::browse::respelt;
use crate::library::{Error, Library, Result};
use crate::record::{Filter, Label, Record};
use crate::store::Vector;

/// How many of the composed query's nearest images a classifier or the labels put in a new order.
const RERANKED: usize = 1000;
/// The classifier learns from at most this many of the latest examples on each side.
const EXAMPLES: usize = 128;
/// Most of a library does not deserve a given label, so a few images taken at random serve as counter-examples.
const BACKGROUND: usize = 32;

/// Normalised vectors of what is wanted and what is not, the latest first.
#[derive(Default)]
struct Examples {
    subject: Option<Point>,
    relevant: Vec<Point>,
    irrelevant: Vec<Point>,
    background: Vec<Point>,
}

impl Library {
    pub(super) fn plan(&self, spec: &Spec) -> Result<Ranking> {
        let (catalog, kinds) = (self.catalog(), spec.descriptor.kinds());
        if kinds.iter().any(|&kind| self.lineup().column(kind).is_none()) {
            return Err(Error::NoModel { needed_for: "the `neural` descriptor" });
        }
        let record = spec.subject_id().map(|id| catalog.record(id)).transpose()?.flatten();
        let mut examples = Examples {
            subject: self.subject_point(&*catalog, spec, record.as_deref(), &kinds)?,
            relevant: points(&*catalog, spec.judged(true).rev(), &kinds)?,
            irrelevant: points(&*catalog, spec.judged(false).rev(), &kinds)?,
            ..Examples::default()
        };
        let (mut filter, mut phases) = (respelt(&*catalog, &spec.filter)?, VecDeque::new());
        if let Source::Label { label, lists_labelled } = &spec.source {
            let label = catalog.spelling(label)?.unwrap_or_else(|| label.clone());
            examples.add_label(&*catalog, spec, &label, &kinds)?;
            if *lists_labelled {
                let labels = [&filter.labels[..], std::slice::from_ref(&label)].concat();
                phases.push_back(Phase::Listed { filter: Filter { labels, ..filter.clone() }, after: Box::default() });
            }
            filter.not_labels.push(label.clone());
            filter.not_rejected = Some(label);
        }

        let wanted: Vec<&Point> = examples.subject.iter().chain(&examples.relevant).collect();
        let unwanted: Vec<&Point> = examples.irrelevant.iter().collect();
        let method = choose_method(spec, &examples);
        let mut measure = Measure::new(&spec.descriptor, catalog.fit());
        // Words lie apart from all pictures, so they guide the candidates but would mislead a classifier.
        let pictured = &wanted[usize::from(matches!(spec.source, Source::Text(_)) && wanted.len() > 1)..];
        if method == Some(Method::Learn) {
            let factors = feedback::reweigh(&measure.parts, pictured, &unwanted);
            measure = measure.reweighed(&factors, catalog.fit());
        }
        let query = match (&spec.lambdas, &spec.source) {
            (Some(lambdas), _) => compose_as_told(&*catalog, &measure, lambdas, examples.subject.as_ref())?,
            (None, _) if !wanted.is_empty() => {
                feedback::compose(&measure.parts, &feedback::default_mix(&wanted, &unwanted))
            }
            (None, Source::Label { label, .. }) => return Err(Error::NoLabel { label: label.as_str().to_owned() }),
            (None, _) => return Err(Error::no_image(spec.subject_id().unwrap_or_default())),
        };

        let mut ranking = Ranking {
            query: measure.terms(query),
            fingerprint: match &spec.source {
                Source::Picture(seen) | Source::Image { cropped: Some(seen), .. } => Some(seen.fingerprint.clone()),
                _ => record.as_ref().map(|record| record.fingerprint.clone()),
            },
            own_group: record.as_ref().zip(spec.group_by.as_ref()).and_then(|(record, key)| record.metadata.group(key)),
            scored: 0,
            catalog,
            measure,
            method,
            phases,
        };
        let mut offset = 0.0;
        if method == Some(Method::Learn) {
            let unwanted: Vec<&Point> = unwanted.into_iter().take(EXAMPLES).chain(&examples.background).collect();
            ranking.order_by_classifier(spec, &filter, &pictured[..pictured.len().min(EXAMPLES)], &unwanted)?;
            offset = 1.0;
        } else if spec.use_labels {
            ranking.order_by_labels(spec, &filter, record.as_deref())?;
        }
        ranking.phases.push_back(Phase::Nearest { filter, offset });
        Ok(ranking)
    }

    /// `None` for a label, and for an image that has been deleted.
    fn subject_point(
        &self,
        catalog: &dyn Catalog,
        spec: &Spec,
        record: Option<&Record>,
        kinds: &[Kind],
    ) -> Result<Option<Point>> {
        let normalize = |vectors: &[Vector], remedy| {
            let vector = |&kind: &Kind| {
                catalog.fit().normalize(kind, vectors).ok_or(Error::NoVector { descriptor: kind.name(), remedy })
            };
            kinds.iter().map(vector).collect::<Result<Point>>().map(Some)
        };
        const START_ANEW: &str = "start a new search with that descriptor";
        match (&spec.source, record) {
            (Source::Text(vectors), _) => normalize(vectors, "text is compared by `neural` alone"),
            (Source::Picture(seen) | Source::Image { cropped: Some(seen), .. }, _) => {
                normalize(&seen.vectors, START_ANEW)
            }
            (Source::Image { id, .. }, Some(record)) => match catalog.points(&[id], kinds)?.pop().flatten() {
                Some(point) => Ok(Some(point)),
                // The background work has not reached this image yet.
                None => normalize(&self.describe_query(&self.original(record)?, None, kinds)?.vectors, START_ANEW),
            },
            _ => Ok(None),
        }
    }
}

/// A classifier needs something to tell apart; until then composing does better.
fn choose_method(spec: &Spec, examples: &Examples) -> Option<Method> {
    let is_label = matches!(spec.source, Source::Label { .. });
    let has_both_sides = !examples.relevant.is_empty() && !examples.irrelevant.is_empty();
    let default = if is_label || has_both_sides { Method::Learn } else { Method::Compose };
    (spec.is_feedback || is_label).then(|| spec.method.unwrap_or(default))
}

fn points<'a>(catalog: &dyn Catalog, ids: impl Iterator<Item = &'a str>, kinds: &[Kind]) -> Result<Vec<Point>> {
    let ids: Vec<&str> = ids.collect();
    Ok(if ids.is_empty() { Vec::new() } else { catalog.points(&ids, kinds)?.into_iter().flatten().collect() })
}

fn compose_as_told(
    catalog: &dyn Catalog,
    measure: &Measure,
    lambdas: &Lambdas,
    subject: Option<&Point>,
) -> Result<Point> {
    let images = catalog.points(&lambdas.images.keys().map(String::as_str).collect::<Vec<_>>(), &measure.kinds)?;
    let weighted = [(lambdas.query, subject)]
        .into_iter()
        .chain(lambdas.images.values().copied().zip(images.iter().map(Option::as_ref)));
    let mut mix: Vec<(f32, &Point)> = weighted.filter_map(|(weight, point)| Some((weight, point?))).collect();
    // The weight of an image that has been deleted goes to the others.
    let total: f32 = mix.iter().map(|(weight, _)| weight).sum();
    if total < 0.01 {
        return Err(Error::impossible("weights", "lie on images that have been deleted; give new ones"));
    }
    mix.iter_mut().for_each(|(weight, _)| *weight /= total);
    Ok(feedback::compose(&measure.parts, &mix))
}

impl Examples {
    fn add_label(&mut self, catalog: &dyn Catalog, spec: &Spec, label: &Label, kinds: &[Kind]) -> Result<()> {
        let judged: HashSet<&str> = spec.judgements.iter().map(|(id, _)| id.as_str()).collect();
        let unjudged = |records: Vec<Arc<Record>>, count: usize| {
            // Ids often group like pictures, so examples are taken by hash, which does not.
            let chosen = records
                .iter()
                .filter(|record| !judged.contains(&*record.id))
                .k_smallest_by_key(count, |record| record.hash.as_bytes());
            points(catalog, chosen.map(|record| &*record.id), kinds)
        };
        let matching = |filter: Filter| catalog.list(&filter, "", 64 * EXAMPLES);
        self.relevant
            .extend(unjudged(matching(Filter { labels: vec![label.clone()], ..Filter::default() })?, EXAMPLES)?);
        self.irrelevant
            .extend(unjudged(matching(Filter { rejected: Some(label.clone()), ..Filter::default() })?, EXAMPLES)?);
        // In a small library, the few images left are the very ones to suggest.
        let count = BACKGROUND.min(catalog.summary()?.images / 16);
        let mut background = catalog.sample(count)?;
        background.retain(|record| !record.has_label(label));
        self.background = unjudged(background, count)?;
        Ok(())
    }
}

impl Ranking {
    /// The query's nearest images that may be hits.
    fn candidates(&mut self, spec: &Spec, filter: &Filter, count: usize) -> Result<Vec<(f32, Arc<Record>)>> {
        let excluded = &spec.hidden().collect();
        let (query, algorithm) = (&self.query[..], spec.algorithm);
        let request =
            Request { query, algorithm, filter, count, max_distance: f32::INFINITY, excluded, group_by: None };
        let found = self.catalog.nearest(&request)?;
        self.scored += found.scored;
        Ok(found.hits.into_iter().map(|hit| (hit.distance, hit.key.0)).collect())
    }

    fn order_by_classifier(
        &mut self,
        spec: &Spec,
        filter: &Filter,
        wanted: &[&Point],
        unwanted: &[&Point],
    ) -> Result<()> {
        let candidates = self.candidates(spec, filter, RERANKED)?;
        let ids: Vec<&str> = candidates.iter().map(|(_, record)| &*record.id).collect();
        let points = self.catalog.points(&ids, &self.measure.kinds)?;
        let classifier = Classifier::train(&self.measure.parts, wanted, unwanted);
        let doubts = points.iter().map(|point| point.as_ref().map_or(1.0, |point| classifier.doubt(point)));
        let reranked = doubts.zip(candidates).map(|(doubt, (_, record))| (doubt, record)).collect();
        self.push_ordered(reranked);
        Ok(())
    }

    /// Shortens the distance of images that share labels with the subject or its labelled neighbours.
    fn order_by_labels(&mut self, spec: &Spec, filter: &Filter, subject: Option<&Record>) -> Result<()> {
        const STRONGEST_PULL: f32 = 0.6;
        let mut votes = neighbours::votes(&*self.catalog, &self.query, &self.measure, spec.subject_id())?;
        votes.extend(subject.iter().flat_map(|record| &record.labels).map(|label| (label.clone(), 1.0)));
        if votes.is_empty() {
            return Ok(());
        }
        let mut candidates = self.candidates(spec, filter, RERANKED)?;
        // Only what comes no later than the last candidate can be placed before the exact search goes on.
        let horizon = candidates.last().map_or(0.0, |(distance, _)| *distance);
        candidates.extend(self.candidates(spec, &Filter { labelled: true, ..filter.clone() }, RERANKED)?);
        let pulled = candidates.into_iter().unique_by(|(_, record)| record.id.clone()).map(|(distance, record)| {
            let share =
                record.labels.iter().filter_map(|label| votes.get(label)).fold(0.0_f32, |best, &share| best.max(share));
            (distance * (1.0 - STRONGEST_PULL * share), record)
        });
        self.push_ordered(pulled.filter(|(distance, _)| *distance <= horizon).collect());
        Ok(())
    }

    /// The sort is stable, so equal scores keep the order of the exact search.
    fn push_ordered(&mut self, mut scored: Vec<(f32, Arc<Record>)>) {
        scored.sort_by(|a, b| a.0.total_cmp(&b.0));
        self.phases.push_back(Phase::Ordered(scored.into()));
    }
}
