//! Puts a query's nearest images in a new order, by a classifier or by labels.

use std::collections::HashMap;

use itertools::Itertools;

use super::ranking::{Phase, Ranking};
use super::{Spec, neighbours, with_points};
use crate::catalog::{NearestRequest, Scored};
use crate::error::Result;
use crate::feedback::Lesson;
use crate::index::Term;
use crate::record::{Filter, Label, Record, Rule};

const RERANKED: usize = 1000;
/// The share of its distance that an image loses for a label that surely fits the query.
const STRONGEST_PULL: f32 = 0.9;

/// The labels that a search with `use_labels` favours, each with its score.
#[derive(Default)]
pub struct Favoured(HashMap<Label, f32>);

impl Favoured {
    fn pull(&self, Scored { distance, record }: Scored) -> Scored {
        let share =
            record.marks.labels().filter_map(|label| self.0.get(label)).fold(0.0, |best, share| share.max(best));
        Scored { distance: distance * (1.0 - STRONGEST_PULL * share), record }
    }
}

impl Ranking {
    /// The labels of the subject and of the query's labelled neighbours.
    pub fn favoured(&self, spec: &Spec, subject: Option<&Record>) -> Result<Favoured> {
        if !spec.use_labels {
            return Ok(Favoured::default());
        }
        let mut scores = neighbours::scores(&*self.catalog, &self.query, &self.measure, spec.subject_id())?;
        scores.extend(subject.iter().flat_map(|record| record.marks.taught()).map(|label| (label.clone(), 1.0)));
        Ok(Favoured(scores))
    }

    pub fn order_by_classifier(
        &mut self,
        spec: &Spec,
        filter: &Filter,
        lesson: &Lesson,
        favoured: &Favoured,
    ) -> Result<()> {
        let mut candidates = self.candidates(self.query.clone(), spec, filter)?;
        // Any picture in a composed query drowns the words, so their own matches are fetched as well.
        if let Some(words) = lesson.words {
            candidates.extend(self.candidates(self.measure.terms(words.clone()), spec, filter)?);
        }
        let records = without_repeats(candidates).map(|hit| hit.record).collect();
        let (records, points) = with_points(&*self.catalog, &self.measure.columns, records)?;
        let scores = lesson.scores(&self.measure.parts, &points.iter().collect_vec()).into_iter().zip(records);
        self.push_ordered(scores.map(|(distance, record)| favoured.pull(Scored { distance, record })).collect());
        Ok(())
    }

    pub fn order_by_labels(&mut self, spec: &Spec, filter: &Filter, favoured: &Favoured) -> Result<()> {
        if favoured.0.is_empty() {
            return Ok(());
        }
        let mut candidates = self.candidates(self.query.clone(), spec, filter)?;
        // Only what comes no later than the last candidate can be placed before the exact search goes on.
        let horizon = candidates.last().map_or(0.0, |last| last.distance);
        candidates.extend(self.candidates(self.query.clone(), spec, &filter.clone().and(Rule::is_labelled()))?);
        let pulled = without_repeats(candidates).map(|hit| favoured.pull(hit));
        self.push_ordered(pulled.filter(|hit| hit.distance <= horizon).collect());
        Ok(())
    }

    /// A query's nearest images that may be hits.
    fn candidates(&mut self, query: Vec<Term>, spec: &Spec, filter: &Filter) -> Result<Vec<Scored>> {
        let found = self.catalog.nearest(&NearestRequest {
            query: &query,
            algorithm: spec.algorithm,
            filter,
            count: RERANKED,
            max_distance: f32::INFINITY,
            excluded: &spec.hidden().collect(),
            group_by: None,
        })?;
        self.scored += found.scored;
        Ok(found.hits)
    }

    /// The sort is stable, so equal scores keep the order of the exact search.
    fn push_ordered(&mut self, mut scored: Vec<Scored>) {
        scored.sort_by(|a, b| a.distance.total_cmp(&b.distance));
        self.phases.push(Phase::Ordered { hits: scored, given: 0 });
    }
}

fn without_repeats(candidates: Vec<Scored>) -> impl Iterator<Item = Scored> {
    candidates.into_iter().unique_by(|hit| hit.record.number)
}
