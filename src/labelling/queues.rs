//! Every open picture's likeliest class, and the labels that seem to be wrong.

use hashbrown::HashMap;
use itertools::Itertools;
use ndarray::ArrayView1;

use super::calibration::logistic;
use super::{Prediction, Study};
use crate::error::Result;
use crate::record::{ImageNumber, Record, Rule};

/// A score below this is no more than noise.
const LEAST_SCORE: f32 = 0.05;
/// An example cannot vouch for itself, so one of a class of n is granted this much over n.
const BENEFIT_OF_THE_DOUBT: f32 = 0.5;
/// A label is as likely wrong as right when it scores this share of another, and its odds change with this slope.
const EVEN_SHARE: f32 = 0.35;
const STEEPNESS: f32 = 8.0;

/// The surest first.
pub fn sure(study: &Study) -> Result<Vec<Prediction>> {
    let mut predictions = Vec::new();
    if !study.classes.labels.is_empty() {
        study.in_pages(&study.open(), |page| {
            let (records, rows) = study.rows(page)?;
            predictions.extend(study.opinions(&records, &rows).into_iter().map(|opinion| opinion.prediction));
            Ok(())
        })?;
    }
    Ok(in_order(predictions))
}

/// The labelled pictures that the other examples would put in another class, the most suspect first.
pub fn suspects(study: &Study) -> Result<Vec<Prediction>> {
    let places: HashMap<ImageNumber, usize> = study.examples.iter().map(|example| example.number).zip(0..).collect();
    let sizes = study.examples.iter().flat_map(|example| study.classes.said(&example.marks).given).counts();
    let sizes = Vec::from_iter((0..study.classes.labels.len()).map(|class| sizes[&class] as f32));
    let mut suspects = Vec::new();
    study.in_pages(&study.filter.clone().and(Rule::has_any_label(&study.classes.labels)), |page| {
        let (examples, others): (Vec<_>, Vec<_>) =
            page.into_iter().partition(|record| places.contains_key(&record.number));
        let held_out = examples.iter().map(|record| (record, study.classifier.held_out.row(places[&record.number])));
        let (others, rows) = study.rows(others)?;
        let scores = study.classifier.scores(study.classifier.distances(rows.view()));
        let all = held_out.chain(others.iter().zip(scores.rows()));
        suspects.extend(all.filter_map(|(record, scores)| suspicion(study, record, scores, &sizes)));
        Ok(())
    })?;
    Ok(in_order(suspects))
}

fn suspicion(study: &Study, record: &Record, scores: ArrayView1<f32>, sizes: &[f32]) -> Option<Prediction> {
    let given = study.classes.places_of(record.marks.labels());
    let unconfirmed = given.iter().filter(|&&class| !record.marks.confirms(&study.classes.labels[class]));
    let own = unconfirmed.map(|&class| scores[class] + BENEFIT_OF_THE_DOUBT / sizes[class]).reduce(f32::min)?;
    let rejected = study.classes.places_of(record.marks.rejected());
    let others = scores.iter().enumerate().filter(|(class, _)| !given.contains(class) && !rejected.contains(class));
    let (rival, &score) = others.max_by(|one, other| one.1.total_cmp(other.1))?;
    let share = own / score.max(LEAST_SCORE);
    (own < score).then(|| Prediction {
        image: record.image.clone(),
        label: Some(study.classes.labels[rival].clone()),
        confidence: logistic((STEEPNESS * (EVEN_SHARE - share)).into()) as f32,
    })
}

fn in_order(mut predictions: Vec<Prediction>) -> Vec<Prediction> {
    predictions.sort_by(|one, other| {
        other.confidence.total_cmp(&one.confidence).then_with(|| one.image.id.cmp(&other.image.id))
    });
    predictions
}
