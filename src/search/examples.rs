//! The vectors that a search learns from: its subject, its judgements and a label's images.

use std::collections::HashSet;

use itertools::Itertools;

use super::{Anchor, Spec};
use crate::catalog::Catalog;
use crate::error::Result;
use crate::feedback::{Lesson, Point};
use crate::record::{Filter, Label, Record, Rule};

/// The classifier learns from at most this many of the latest examples on each side.
const EXAMPLES: usize = 128;
/// Most of a library is irrelevant to any one search, so images taken at random serve as weak counter-examples.
const BACKGROUND: usize = 96;

/// Normalised vectors of what is wanted and what is not, the latest first.
pub struct Examples {
    pub subject: Option<Point>,
    pub relevant: Vec<Point>,
    pub irrelevant: Vec<Point>,
    background: Vec<Point>,
}

impl Examples {
    pub fn new(catalog: &dyn Catalog, spec: &Spec, subject: Option<Point>, columns: &[usize]) -> Result<Self> {
        let judged = |as_relevant| points(catalog, spec.judged(as_relevant).rev(), columns);
        Ok(Self { subject, relevant: judged(true)?, irrelevant: judged(false)?, background: Vec::new() })
    }

    /// Adds the images that were given the label, and those that rejected it. Where no image of the first kind has another
    /// label, labels are classes that exclude each other, and the images of the other classes count as rejections.
    pub fn add_label(&mut self, catalog: &dyn Catalog, spec: &Spec, label: &Label, columns: &[usize]) -> Result<()> {
        let judged = judged_ids(spec);
        let unjudged = |rule: Rule| -> Result<Vec<Record>> {
            let sample = catalog.sample(&rule.into(), EXAMPLES + judged.len())?.into_iter();
            Ok(sample.filter(|record| !judged.contains(&*record.id)).take(EXAMPLES).collect())
        };
        let given = unjudged(Rule::was_taught(label))?;
        let mut unwanted = unjudged(Rule::rejects(label))?;
        if given.iter().all(|record| record.marks.taught().count() == 1) {
            let others = [Rule::is_taught(), Rule::has_label(label).negated(), Rule::rejects(label).negated()];
            let of_others = unjudged(Rule::all(others.into()))?.into_iter();
            unwanted.extend(of_others.filter(|record| record.marks.taught().next().is_some()));
        }
        self.relevant.extend(with_points(catalog, columns, given)?.1);
        self.irrelevant.extend(with_points(catalog, columns, unwanted)?.1);
        Ok(())
    }

    pub fn add_background(
        &mut self,
        catalog: &dyn Catalog,
        spec: &Spec,
        label: Option<&Label>,
        columns: &[usize],
    ) -> Result<()> {
        let sample = background(catalog)?;
        let judged = judged_ids(spec);
        let unknown = sample.iter().filter(|record| {
            !judged.contains(&*record.id) && label.is_none_or(|label| !record.marks.taught().contains(label))
        });
        self.background = points(catalog, unknown.map(|record| &*record.id), columns)?;
        Ok(())
    }

    /// The subject and all that is relevant.
    pub fn wanted(&self) -> Vec<&Point> {
        self.subject.iter().chain(&self.relevant).collect()
    }

    pub fn lesson(&self, spec: &Spec) -> Lesson<'_> {
        let words = self.subject.as_ref().filter(|_| matches!(spec.anchor, Anchor::Text(_)));
        Lesson {
            relevant: self.wanted().into_iter().skip(usize::from(words.is_some())).take(EXAMPLES).collect(),
            irrelevant: self.irrelevant.iter().take(EXAMPLES).collect(),
            background: self.background.iter().collect(),
            words,
        }
    }
}

/// In a small library, the few images left are the very ones to find.
pub fn background(catalog: &dyn Catalog) -> Result<Vec<Record>> {
    Ok(catalog.sample(&Filter::default(), BACKGROUND.min(catalog.summary().images / 8))?)
}

fn judged_ids(spec: &Spec) -> HashSet<&str> {
    spec.judgements.iter().map(|(id, _)| id.as_str()).chain(spec.subject_id()).collect()
}

/// Leaves out the images that are gone or lack a vector.
pub fn points<'a>(catalog: &dyn Catalog, ids: impl Iterator<Item = &'a str>, columns: &[usize]) -> Result<Vec<Point>> {
    let ids: Vec<&str> = ids.collect();
    Ok(if ids.is_empty() { Vec::new() } else { catalog.points(&ids, columns)?.into_iter().flatten().collect() })
}

/// The records that have a vector, and their vectors.
pub fn with_points(
    catalog: &dyn Catalog,
    columns: &[usize],
    records: Vec<Record>,
) -> Result<(Vec<Record>, Vec<Point>)> {
    let points = catalog.points(&records.iter().map(|record| &*record.id).collect_vec(), columns)?;
    Ok(records.into_iter().zip(points).filter_map(|(record, point)| Some((record, point?))).unzip())
}
