//! Turns what a search asks for into a ranking over one catalog.

use std::sync::Arc;

use itertools::Itertools;

use super::examples::Examples;
use super::ranking::{Phase, Ranking};
use super::{Anchor, Lambdas, Measure, Method, Spec};
use crate::catalog::{Catalog, Column, Description, Extracted};
use crate::descriptor::{Name, unit_length};
use crate::error::{Error, Result};
use crate::feedback::{self, Lesson, Point};
use crate::record::{Filter, Label, Record, Rule};
use crate::store::schema::Vector;

/// `undescribed` stands in for the vectors of a stored subject that the background work has not reached yet.
pub fn plan(catalog: Arc<dyn Catalog>, spec: &Spec, undescribed: Option<&Description>) -> Result<Ranking> {
    let mut measure = Measure::new(&spec.comparison, catalog.fit())?;
    let record = spec.subject_id().map(|id| catalog.record(id)).transpose()?.flatten();
    let subject = subject_point(&*catalog, spec, undescribed, &measure.columns)?;
    let mut examples = Examples::new(&*catalog, spec, subject, &measure.columns)?;
    let mut filter = spec.filter.clone();
    let mut phases = Vec::new();
    if let Anchor::Label { label, lists_labelled } = &spec.anchor {
        examples.add_label(&*catalog, spec, label, &measure.columns)?;
        if *lists_labelled {
            phases.push(labelled_images(&filter, label));
        }
        filter = filter.and(Rule::has_label(label).negated()).and(Rule::rejects(label).negated());
    }

    let method = choose_method(spec);
    let learns = method == Some(Method::Learn);
    if learns {
        let label = if let Anchor::Label { label, .. } = &spec.anchor { Some(label) } else { None };
        examples.add_background(&*catalog, spec, label, &measure.columns)?;
    }
    let lesson = examples.lesson(spec);
    if learns {
        let factors = feedback::reweigh(&measure.parts, &lesson.relevant, &lesson.irrelevant);
        measure = measure.reweighed(&factors, catalog.fit());
    }
    let query = match &spec.lambdas {
        Some(lambdas) => compose_as_told(&*catalog, &measure, lambdas, examples.subject.as_ref())?,
        None if examples.wanted().is_empty() => return Err(nothing_to_search_for(&*catalog, spec, &measure)?),
        None => compose(&measure, &examples, learns.then_some(&lesson)),
    };

    let mut ranking = Ranking {
        query: measure.terms(query),
        subject: record.as_ref().filter(|_| spec.anchor.description().is_none()).map(|record| record.image.clone()),
        own_group: record.as_ref().zip(spec.group_by.as_ref()).and_then(|(record, key)| record.metadata.group(key)),
        scored: 0,
        catalog,
        measure,
        method,
        phases,
        phase: 0,
    };
    rerank(&mut ranking, spec, &filter, record.as_ref(), learns.then_some(&lesson))?;
    // A classifier's scores end at 1.
    ranking.phases.push(Phase::Nearest { filter, offset: f32::from(learns) });
    Ok(ranking)
}

fn labelled_images(filter: &Filter, label: &Label) -> Phase {
    Phase::Listed { filter: filter.clone().and(Rule::has_label(label)), after: Box::default() }
}

fn rerank(
    ranking: &mut Ranking,
    spec: &Spec,
    filter: &Filter,
    subject: Option<&Record>,
    lesson: Option<&Lesson>,
) -> Result<()> {
    let favoured = ranking.favoured(spec, subject)?;
    match lesson {
        Some(lesson) => ranking.order_by_classifier(spec, filter, lesson, &favoured),
        None => ranking.order_by_labels(spec, filter, &favoured),
    }
}

/// `None` for a label, and for an image that has been deleted.
fn subject_point(
    catalog: &dyn Catalog,
    spec: &Spec,
    undescribed: Option<&Description>,
    columns: &[usize],
) -> Result<Option<Point>> {
    let (extracted, remedy) = match (&spec.anchor, spec.anchor.description().or(undescribed)) {
        (Anchor::Vector { descriptor, values }, _) => {
            let point =
                columns.iter().map(|&column| given_vector(&catalog.fit().columns()[column], descriptor, values));
            return point.collect::<Result<Point>>().map(Some);
        }
        (Anchor::Text(vectors), _) => (vectors, "text is compared by `neural` alone"),
        (_, Some(description)) => (&description.vectors, "start a new search with that descriptor"),
        (Anchor::Image { id, .. }, None) => return Ok(catalog.point(id, columns)?),
        _ => return Ok(None),
    };
    let normalize = |&column: &usize| {
        let descriptor = &catalog.fit().columns()[column].descriptor;
        match Extracted::find(extracted, descriptor) {
            Some(raw) => Ok(catalog.fit().normalize(column, raw)),
            None if descriptor.caller_metric().is_some() => Err(lacks_callers_vector(&descriptor.name)),
            None => Err(Error::NoVector { descriptor: descriptor.name.clone(), remedy }),
        }
    };
    columns.iter().map(normalize).collect::<Result<Point>>().map(Some)
}

fn given_vector(column: &Column, name: &Name, values: &Vector) -> Result<Vec<f32>> {
    let descriptor = &column.descriptor;
    if descriptor.name != *name {
        return Err(Error::NoVector {
            descriptor: descriptor.name.clone(),
            remedy: "`vector` is compared by one alone",
        });
    }
    let values = values.exact_values();
    descriptor.check(&values).map_err(|fault| Error::impossible("vector", fault))?;
    Ok(if descriptor.is_directional() { unit_length(values) } else { values })
}

fn lacks_callers_vector(descriptor: &Name) -> Error {
    Error::NoVector { descriptor: descriptor.clone(), remedy: "search with `vector`, or by images that have one" }
}

/// `learn` measures better as soon as there is a judgement, even with one side missing: see docs/quality.md.
fn choose_method(spec: &Spec) -> Option<Method> {
    let is_label = matches!(spec.anchor, Anchor::Label { .. });
    let default = if is_label || !spec.judgements.is_empty() { Method::Learn } else { Method::Compose };
    let method = if spec.lambdas.is_some() { Method::Compose } else { spec.method.unwrap_or(default) };
    (spec.is_feedback || is_label).then_some(method)
}

/// With a `lesson`, its background stands in for irrelevant images while there are none.
fn compose(measure: &Measure, examples: &Examples, lesson: Option<&Lesson>) -> Point {
    let unwanted = match lesson {
        Some(lesson) if examples.irrelevant.is_empty() && !lesson.relevant.is_empty() => lesson.background.clone(),
        _ => examples.irrelevant.iter().collect(),
    };
    feedback::compose(&measure.parts, &feedback::default_mix(&examples.wanted(), &unwanted))
}

fn compose_as_told(
    catalog: &dyn Catalog,
    measure: &Measure,
    lambdas: &Lambdas,
    subject: Option<&Point>,
) -> Result<Point> {
    let images = catalog.points(&lambdas.images.keys().map(String::as_str).collect_vec(), &measure.columns)?;
    let of_images = lambdas.images.values().copied().zip(images.iter().map(Option::as_ref));
    let weighted = std::iter::once((lambdas.query, subject)).chain(of_images);
    let mut mix: Vec<(f32, &Point)> = weighted.filter_map(|(weight, point)| Some((weight, point?))).collect();
    // The weight of an image that has been deleted goes to the others.
    let total: f32 = mix.iter().map(|(weight, _)| weight).sum();
    if total < 0.01 {
        return Err(Error::impossible("weights", "lie on deleted images, or on a label's query, which has no vector"));
    }
    mix.iter_mut().for_each(|(weight, _)| *weight /= total);
    Ok(feedback::compose(&measure.parts, &mix))
}

fn nothing_to_search_for(catalog: &dyn Catalog, spec: &Spec, measure: &Measure) -> Result<Error> {
    let mut columns = measure.columns.iter().map(|&column| &catalog.fit().columns()[column]);
    if let Some(column) = columns.find(|column| !column.is_computed())
        && spec.subject_id().map_or(Ok(true), |id| catalog.record(id).map(|record| record.is_some()))?
    {
        return Ok(lacks_callers_vector(&column.descriptor.name));
    }
    let Anchor::Label { label, .. } = &spec.anchor else {
        return Ok(Error::no_image(spec.subject_id().unwrap_or_default()));
    };
    Ok(match catalog.spelling(label)? {
        Some(_) => Error::impossible(
            "irrelevant",
            "holds every image that a person gave this label, if any; mark a relevant one",
        ),
        None => Error::no_label(label),
    })
}
