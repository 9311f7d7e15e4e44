//! The classifier, fitted to all of a catalog's examples of some classes.

use hashbrown::HashMap;
use itertools::{Itertools, izip};
use ndarray::{Array1, Array2, ArrayView1, Axis, s};

use super::Prediction;
use super::calibration::{Calibration, Familiarity, Trial};
use crate::catalog::Catalog;
use crate::error::{Error, Result};
use crate::feedback::{Classifier, Space};
use crate::memory::{Budget, Loan};
use crate::record::{Filter, Label, Record, Rule};
use crate::search::classes::{self, Classes, Said};
use crate::search::{Comparison, Measure, with_points};
use crate::turn;

const MAX_CLASSES: usize = 1000;
/// Of more, each class gives an equal share.
const MOST_EXAMPLES: usize = 16_384;
/// These show how far apart pictures are, and whether the examples stand for them.
const SAMPLE: usize = 1024;
/// A class with many examples outscores a rare one between them, so scores are divided by this power of its size.
const BALANCE: f32 = 0.25;
/// Pictures are scored this many at a time.
pub(super) const AT_ONCE: usize = 4096;

pub struct Study<'a> {
    pub(super) catalog: &'a dyn Catalog,
    /// The pictures that it is about. Examples come from the whole library.
    pub(super) filter: Filter,
    /// Those that exclude each other, whether or not they have examples.
    pub labels: Vec<Label>,
    pub(super) classes: Classes,
    pub(super) examples: Vec<Record>,
    pub(super) classifier: Classifier,
    pub(super) space: Space,
    columns: Vec<usize>,
    /// A factor for each class's scores.
    balance: Array1<f32>,
    calibration: Calibration,
    familiarity: Familiarity,
    _room: Loan,
}

/// What the classifier makes of a picture.
pub(super) struct Opinion {
    pub prediction: Prediction,
    /// By how much its class leads the next one, or none.
    pub margin: f32,
    /// To the nearest landmark, squared.
    pub distance: f32,
}

impl<'a> Study<'a> {
    /// Without `labels`, all of the library's are classes.
    pub fn new(
        catalog: &'a dyn Catalog,
        comparison: &Comparison,
        labels: Option<&[Label]>,
        filter: &Filter,
        budget: &Budget,
    ) -> Result<Self> {
        let Measure { columns, parts, .. } = Measure::new(comparison, catalog.fit())?;
        let labels = match labels {
            Some(labels) => labels.iter().map(|label| catalog.spelling(label)).flatten_ok().try_collect()?,
            None => catalog.labels()?.into_iter().map(|(label, _)| label).collect_vec(),
        };
        if labels.len() > MAX_CLASSES {
            let rule =
                format!("must name at most {MAX_CLASSES} classes, since the library has {} labels", labels.len());
            return Err(Error::impossible("labels", rule));
        }
        let examples = choose_examples(catalog, &Classes::new(labels.iter().cloned()))?;
        let width: usize = columns.iter().map(|&column| catalog.fit().columns()[column].descriptor.dimensions).sum();
        let of_a_row = 2 * width + 2 * classes::landmarks(labels.len()) + 4 * labels.len();
        let rows = examples.len() + AT_ONCE.min(catalog.summary().images);
        let room = budget.borrow_blocking((rows * of_a_row * size_of::<f32>()) as u64)?;

        let (examples, points) = with_points(catalog, &columns, examples)?;
        let (sample, sampled) = with_points(catalog, &columns, catalog.sample(filter, SAMPLE)?)?;
        let around = sampled.iter().chain(&points).take(sampled.len().max(SAMPLE / 16)).collect_vec();
        let space = Space::around(&parts, &around);
        let named = Classes::new(labels.iter().cloned());
        let taught = examples.iter().flat_map(|example| named.said(&example.marks).given);
        let classes = Classes::new(taught.unique().map(|class| named.labels[class].clone()));
        let said = examples.iter().map(|example| classes.said(&example.marks)).collect_vec();
        let rows = space.rows(&points.iter().collect_vec());
        drop(points);
        turn::check()?;
        let classifier = classes::train(rows.view(), &said, classes.labels.len());

        let open = sample.iter().zip(&sampled).filter(|(record, _)| classes.said(&record.marks).is_empty());
        let of_pictures =
            nearest(&classifier.distances(space.rows(&open.map(|(_, point)| point).collect_vec()).view()));
        let mut among_examples = classifier.distances(rows.slice(s![..rows.nrows().min(SAMPLE), ..]));
        among_examples.diag_mut().fill(f32::MAX);
        let balance = balance(&said, classes.labels.len());
        Ok(Self {
            calibration: Calibration::new(&trials(&(&classifier.held_out * &balance), &said)),
            balance,
            familiarity: Familiarity::new(nearest(&among_examples), &of_pictures),
            filter: filter.clone(),
            _room: room,
            catalog,
            labels,
            classes,
            examples,
            classifier,
            space,
            columns,
        })
    }

    /// The images with a label or a rejection that it has learnt from.
    pub fn examples(&self) -> usize {
        self.examples.len()
    }

    /// The pictures that have none of the classes.
    pub fn open(&self) -> Filter {
        self.filter.clone().and(Rule::has_any_label(&self.labels).negated())
    }

    /// Leaves out those that lack a vector.
    pub(super) fn rows(&self, records: Vec<Record>) -> Result<(Vec<Record>, Array2<f32>)> {
        turn::check()?;
        let (records, points) = with_points(self.catalog, &self.columns, records)?;
        // A space around no points has no width.
        let known = if self.space.width() == 0 { 0 } else { records.len() };
        Ok((records.into_iter().take(known).collect(), self.space.rows(&points[..known].iter().collect_vec())))
    }

    pub(super) fn opinions(&self, records: &[Record], rows: &Array2<f32>) -> Vec<Opinion> {
        let distances = self.classifier.distances(rows.view());
        let nearest = nearest(&distances);
        let scores = self.classifier.scores(distances) * &self.balance;
        let opinion = |(record, scores, distance): (&Record, ArrayView1<f32>, f32)| {
            let best = leader(scores, &self.classes.places_of(record.marks.rejected()));
            let confidence = |(_, margin)| self.calibration.confidence(margin) * self.familiarity.chance(distance);
            let label = best.map(|(class, _)| self.classes.labels[class].clone());
            Opinion {
                prediction: Prediction { image: record.image.clone(), label, confidence: best.map_or(0.0, confidence) },
                margin: best.map_or(0.0, |(_, margin)| margin),
                distance,
            }
        };
        izip!(records, scores.rows(), nearest).map(opinion).collect()
    }

    /// Visits the matching records, some thousands at a time.
    pub(super) fn in_pages(&self, filter: &Filter, mut visit: impl FnMut(Vec<Record>) -> Result<()>) -> Result<()> {
        let mut page = Vec::new();
        self.catalog.for_each::<Error>(filter, |record| {
            page.push(record);
            if page.len() == AT_ONCE { visit(std::mem::take(&mut page)) } else { Ok(()) }
        })?;
        visit(page)
    }
}

/// The classes take turns, so that each is among the landmarks. Within one, hashes decide, since ids group like pictures.
fn choose_examples(catalog: &dyn Catalog, classes: &Classes) -> Result<Vec<Record>> {
    let mut by_class = HashMap::<Option<usize>, Vec<Record>>::new();
    catalog.for_each::<Error>(&Rule::is_taught().into(), |record| {
        let said = classes.said(&record.marks);
        if !said.is_empty() {
            by_class.entry(said.given.first().copied()).or_default().push(record);
        }
        Ok(())
    })?;
    let hash = |record: &Record| *record.original.hash.as_bytes();
    let turns = by_class.into_values().flat_map(|records| records.into_iter().sorted_by_cached_key(hash).enumerate());
    let in_turn = turns.sorted_by_cached_key(|(turn, record)| (*turn, hash(record), record.number));
    Ok(in_turn.take(MOST_EXAMPLES).map(|(_, record)| record).collect())
}

fn balance(said: &[Said], classes: usize) -> Array1<f32> {
    let mut sizes = Array1::<f32>::zeros(classes);
    said.iter().flat_map(|said| &said.given).for_each(|&class| sizes[class] += 1.0);
    let usual = sizes.mean().unwrap_or(1.0);
    (sizes / usual).powf(-BALANCE)
}

/// The best class that is not ruled out, and its lead over the next or over none.
fn leader(scores: ArrayView1<f32>, ruled_out: &[usize]) -> Option<(usize, f32)> {
    let mut best = None;
    let mut second = 0.0_f32;
    for (class, &score) in scores.iter().enumerate().filter(|(class, _)| !ruled_out.contains(class)) {
        match best {
            Some((_, lead)) if lead >= score => second = second.max(score),
            _ => second = second.max(best.replace((class, score)).map_or(0.0, |(_, lead)| lead)),
        }
    }
    best.map(|(class, score)| (class, score - second))
}

/// A rejection shows only that one prediction is wrong.
fn trials(held_out: &Array2<f32>, said: &[Said]) -> Vec<Trial> {
    let trial = |(scores, said): (ArrayView1<f32>, &Said)| {
        let (class, margin) = leader(scores, &[])?;
        let is_known = !said.given.is_empty() || said.rejected.contains(&class);
        is_known.then(|| Trial { margin, is_right: said.given.contains(&class), class: said.given.first().copied() })
    };
    held_out.rows().into_iter().zip(said).filter_map(trial).collect()
}

fn nearest(distances: &Array2<f32>) -> Vec<f32> {
    distances.map_axis(Axis(1), |row| row.fold(f32::MAX, |least, &distance| least.min(distance))).to_vec()
}
