//! The pictures whose labels would teach the most.
//!
//! Each is chosen to stand for as much doubt as it can, of what the examples and the earlier choices leave. With no label
//! all pictures are doubtful, so that gives a typical one of each cluster. Later it gives those between classes.

use std::sync::Arc;

use hashbrown::HashMap;
use itertools::Itertools;

use super::coverage::Coverage;
use super::study::{AT_ONCE, Opinion};
use super::{Prediction, SURE, Study};
use crate::error::Result;
use crate::record::{Filter, ImageNumber, Label, Rule};
use crate::search::PAGE;

/// The most doubtful of the pool are tried, and some others.
const DOUBTFUL_CANDIDATES: usize = 768;
const OTHER_CANDIDATES: usize = 256;
/// However clear a picture seems, it may be of a class that no example shows.
const LEAST_DOUBT: f32 = 0.2;
/// Of a page, at most this many seem to be of one class, as long as there are others.
const MOST_OF_A_CLASS: usize = 3 * PAGE / 4;

/// A sample of the open pictures. It serves many rounds of answers.
pub struct Pool {
    numbers: Vec<ImageNumber>,
    coverage: Coverage,
    /// The library's revision, and the number of pictures that could be asked about, when it was drawn.
    revision: u64,
    askable: usize,
}

pub struct Asked {
    pub predictions: Vec<Prediction>,
    pub has_more: bool,
    /// Of the open pictures, as the pool suggests.
    pub sure_share: f32,
}

impl Pool {
    /// The earlier one, unless pictures have changed, labels have gone, or half of it is used up.
    pub fn renew(earlier: Option<Arc<Self>>, study: &Study) -> Result<Arc<Self>> {
        let filter = askable(study);
        let revision = study.catalog.summary().revision;
        let askable = study.catalog.count(&filter)?;
        let serves = |pool: &Arc<Self>| {
            let used = pool.askable.checked_sub(askable);
            pool.revision == revision && used.is_some_and(|used| 2 * used < AT_ONCE)
        };
        if let Some(pool) = earlier.filter(serves) {
            return Ok(pool);
        }
        let (records, rows) = study.rows(study.catalog.sample(&filter, AT_ONCE)?)?;
        let numbers = records.iter().map(|record| record.number).collect();
        Ok(Arc::new(Self { numbers, coverage: Coverage::new(rows.view()), revision, askable }))
    }

    pub fn bytes(&self) -> usize {
        size_of_val(&self.numbers[..]) + self.coverage.bytes()
    }
}

/// A picture that has rejected a class has had its turn.
fn askable(study: &Study) -> Filter {
    study.open().and(Rule::rejects_any(&study.labels).negated())
}

/// The best `count`, in order.
pub fn ask(study: &Study, pool: &Pool, count: usize) -> Result<Asked> {
    let places: HashMap<ImageNumber, usize> = pool.numbers.iter().copied().zip(0..).collect();
    let filter = askable(study);
    let records = study.catalog.numbered(&pool.numbers)?.into_iter().flatten();
    let (records, rows) = study.rows(records.filter(|record| filter.passes(record)).collect())?;
    let opinions: HashMap<usize, Opinion> =
        records.iter().map(|record| places[&record.number]).zip(study.opinions(&records, &rows)).collect();

    let mut doubts = vec![0.0; pool.numbers.len()];
    let mut covered = vec![0; pool.numbers.len()];
    let (inside, outside): (Vec<_>, Vec<_>) =
        study.examples.iter().map(|one| places.get(&one.number)).partition(Option::is_some);
    for (&place, opinion) in &opinions {
        doubts[place] = LEAST_DOUBT + (1.0 - LEAST_DOUBT) * (1.0 - opinion.margin).clamp(0.0, 1.0);
        covered[place] = if outside.is_empty() { 0 } else { Coverage::at_distance(opinion.distance) };
    }
    inside.into_iter().flatten().for_each(|&place| pool.coverage.cover(&mut covered, place));
    let most_doubtful = |&one: &usize, &other: &usize| doubts[other].total_cmp(&doubts[one]).then(one.cmp(&other));
    let doubtful = opinions.keys().copied().sorted_by(most_doubtful).take(DOUBTFUL_CANDIDATES);
    let others = opinions.keys().copied().k_smallest(OTHER_CANDIDATES);
    let candidates = doubtful.chain(others).unique().collect_vec();
    let chosen = pool.coverage.choose(&candidates, &doubts, covered).map(|place| opinions[&place].prediction.clone());
    let sure = opinions.values().filter(|opinion| opinion.prediction.confidence >= SURE).count();
    Ok(Asked {
        predictions: if study.classes.labels.len() > 1 { varied(chosen, count) } else { chosen.take(count).collect() },
        has_more: candidates.len() > count,
        sure_share: sure as f32 / opinions.len().max(1) as f32,
    })
}

/// Puts off to a later page those whose class has had its share of this one.
fn varied(mut chosen: impl Iterator<Item = Prediction>, count: usize) -> Vec<Prediction> {
    let mut taken: Vec<Prediction> = Vec::new();
    let mut waiting: Vec<Prediction> = Vec::new();
    while taken.len() < count {
        let page = &taken[taken.len() - taken.len() % PAGE..];
        let has_room = |label: &Option<Label>| page.iter().filter(|one| one.label == *label).count() < MOST_OF_A_CLASS;
        let mut next = waiting.iter().position(|one| has_room(&one.label));
        while next.is_none()
            && let Some(one) = chosen.next()
        {
            next = has_room(&one.label).then_some(waiting.len());
            waiting.push(one);
        }
        if waiting.is_empty() {
            break;
        }
        taken.push(waiting.remove(next.unwrap_or(0)));
    }
    taken
}
