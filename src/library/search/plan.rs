//! Turns what a search asks for into a ranking over one catalog.

use super::examples::Examples;
use super::measure::Measure;
use super::ranking::{Phase, Ranking};
use super::spec::{Lambdas, Method, Source, Spec};
use crate::catalog::Catalog;
use crate::descriptor::Kind;
use crate::feedback::{self, Point};
use crate::library::browse::respelt;
use crate::library::{Error, Library, Result};
use crate::record::{Filter, Record};
use crate::store::Vector;

impl Library {
    pub(super) fn plan(&self, spec: &Spec) -> Result<Ranking> {
        let (catalog, kinds) = (self.catalog(), spec.descriptor.kinds());
        if kinds.iter().any(|&kind| self.lineup().column(kind).is_none()) {
            return Err(Error::NoModel { needed_for: "the `neural` descriptor" });
        }
        let record = spec.subject_id().map(|id| catalog.record(id)).transpose()?.flatten();
        let subject = self.subject_point(&*catalog, spec, record.as_deref(), &kinds)?;
        let mut examples = Examples::new(&*catalog, spec, subject, &kinds)?;
        let (mut filter, mut phases) = (respelt(&*catalog, &spec.filter)?, Vec::new());
        if let Source::Label { label, lists_labelled } = &spec.source {
            let label = catalog.spelling(label)?.unwrap_or_else(|| label.clone());
            examples.add_label(&*catalog, spec, &label, &kinds)?;
            if *lists_labelled {
                let labels = [&filter.labels[..], std::slice::from_ref(&label)].concat();
                phases.push(Phase::Listed { filter: Filter { labels, ..filter.clone() }, after: Box::default() });
            }
            filter.not_labels.push(label.clone());
            filter.not_rejected = Some(label);
        }

        let method = choose_method(spec);
        let learns = method == Some(Method::Learn);
        if learns {
            examples.add_background(&*catalog, spec, filter.not_rejected.as_ref(), &kinds)?;
        }
        let (lesson, wanted) = (examples.lesson(spec), examples.wanted());
        let mut unwanted: Vec<&Point> = examples.irrelevant.iter().collect();
        let mut measure = Measure::new(&spec.descriptor, catalog.fit());
        if learns {
            let factors = feedback::reweigh(&measure.parts, &lesson.relevant, &lesson.irrelevant);
            measure = measure.reweighed(&factors, catalog.fit());
        }
        if learns && unwanted.is_empty() && !lesson.relevant.is_empty() {
            unwanted.clone_from(&lesson.background);
        }
        let query = match (&spec.lambdas, &spec.source) {
            (Some(lambdas), _) => compose_as_told(&*catalog, &measure, lambdas, examples.subject.as_ref())?,
            (None, _) if !wanted.is_empty() => {
                feedback::compose(&measure.parts, &feedback::default_mix(&wanted, &unwanted))
            }
            (None, Source::Label { label, .. }) => {
                return Err(match catalog.spelling(label)? {
                    Some(_) => {
                        Error::impossible("irrelevant", "holds every image with this label; mark a relevant one")
                    }
                    None => Error::NoLabel { label: label.as_str().to_owned() },
                });
            }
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
            phase: 0,
        };
        let favoured = ranking.favoured(spec, record.as_deref())?;
        if learns {
            ranking.order_by_classifier(spec, &filter, &lesson, &favoured)?;
        } else {
            ranking.order_by_labels(spec, &filter, &favoured)?;
        }
        // A classifier's doubts end at 1.
        ranking.phases.push(Phase::Nearest { filter, offset: f32::from(learns) });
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

/// `learn` measures better as soon as there is a judgement, even with one side missing: see docs/quality.md.
fn choose_method(spec: &Spec) -> Option<Method> {
    let is_label = matches!(spec.source, Source::Label { .. });
    let default = if is_label || !spec.judgements.is_empty() { Method::Learn } else { Method::Compose };
    let method = if spec.lambdas.is_some() { Method::Compose } else { spec.method.unwrap_or(default) };
    (spec.is_feedback || is_label).then_some(method)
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
        return Err(Error::impossible("weights", "lie on deleted images, or on a label's query, which has no vector"));
    }
    mix.iter_mut().for_each(|(weight, _)| *weight /= total);
    Ok(feedback::compose(&measure.parts, &mix))
}
