//! The vectors that a search learns from: its subject, its judgements and a label's images.

use std::collections::HashSet;

use itertools::Itertools;

use super::{Anchor, Spec};
use crate::catalog::Catalog;
use crate::error::Result;
use crate::feedback::{Lesson, Point};
use crate::record::{Label, Rule};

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

    /// Adds the images that have the label, and those that rejected it.
    pub fn add_label(&mut self, catalog: &dyn Catalog, spec: &Spec, label: &Label, columns: &[usize]) -> Result<()> {
        let judged = judged_ids(spec);
        let matching = |rule: Rule| {
            let records = catalog.list(&rule.into(), "", 64 * EXAMPLES)?;
            let unjudged = records.iter().filter(|record| !judged.contains(&*record.id));
            // Ids often group like pictures, so examples are taken by hash, which does not.
            let chosen = unjudged.k_smallest_by_key(EXAMPLES, |record| record.original.hash.as_bytes());
            points(catalog, chosen.map(|record| &*record.id), columns)
        };
        self.relevant.extend(matching(Rule::has_label(label))?);
        self.irrelevant.extend(matching(Rule::rejects(label))?);
        Ok(())
    }

    pub fn add_background(
        &mut self,
        catalog: &dyn Catalog,
        spec: &Spec,
        label: Option<&Label>,
        columns: &[usize],
    ) -> Result<()> {
        // In a small library, the few images left are the very ones to find.
        let sample = catalog.sample(BACKGROUND.min(catalog.summary().images / 8))?;
        let judged = judged_ids(spec);
        let unknown = sample
            .iter()
            .filter(|record| !judged.contains(&*record.id) && label.is_none_or(|label| !record.marks.has(label)));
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

fn judged_ids(spec: &Spec) -> HashSet<&str> {
    spec.judgements.iter().map(|(id, _)| id.as_str()).chain(spec.subject_id()).collect()
}

/// Leaves out the images that are gone or lack a vector.
pub fn points<'a>(catalog: &dyn Catalog, ids: impl Iterator<Item = &'a str>, columns: &[usize]) -> Result<Vec<Point>> {
    let ids: Vec<&str> = ids.collect();
    Ok(if ids.is_empty() { Vec::new() } else { catalog.points(&ids, columns)?.into_iter().flatten().collect() })
}
