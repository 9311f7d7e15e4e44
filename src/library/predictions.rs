//! Labelling a whole collection: what to ask, what is sure, and what is suspect.

use std::collections::BTreeMap;
use std::sync::Arc;

use hashbrown::HashSet;
use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::{Library, Written, write_cost};
use crate::catalog::Catalog;
use crate::edit::predictions;
use crate::engine::{Ranked, StudyKey};
use crate::error::{Error, Result};
use crate::labelling::{self, Pool, Prediction, SURE, Study};
use crate::record::{Filter, Label};
use crate::search::Comparison;
use crate::turn;

/// Past this, the suspects that were shown earlier are forgotten.
const MOST_SHOWN: usize = 100_000;

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize, utoipa::ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum Queue {
    Ask,
    Sure,
    Suspect,
}

/// What is to be told apart, among which pictures, and by what.
#[derive(Clone, Default, Serialize)]
pub struct Question {
    /// `None` for all labels.
    pub labels: Option<Vec<Label>>,
    pub filter: Filter,
    pub comparison: Option<Comparison>,
}

/// Narrows a queue, and changes no prediction.
#[derive(Clone, Default)]
pub struct Choice {
    pub label: Option<Label>,
    pub min_confidence: f32,
}

/// Where a page of a queue ends.
#[derive(Clone)]
pub enum Place {
    /// For `ask`, whose order is not that of confidence.
    Count(usize),
    Entry {
        confidence: f32,
        id: String,
    },
}

pub struct Predictions {
    pub page: Vec<Prediction>,
    /// Present if more follow.
    pub last: Option<Place>,
    /// On all pages: how many, and how many of each class. `None` for `ask`.
    pub counts: Option<(usize, BTreeMap<Label, usize>)>,
    pub examples: usize,
    pub open: usize,
    /// About how many open pictures have a sure prediction. `None` for `suspect`.
    pub sure: Option<usize>,
}

impl Choice {
    fn check(&self) -> Result<()> {
        let is_valid = (0.0..=1.0).contains(&self.min_confidence);
        is_valid.ok_or_else(|| Error::impossible("min_confidence", "must be from 0 to 1"))
    }

    fn takes(&self, prediction: &Prediction) -> bool {
        prediction.confidence >= self.min_confidence && (self.label.is_none() || self.label == prediction.label)
    }
}

impl Library {
    pub fn predictions(
        &self,
        queue: Queue,
        question: &Question,
        choice: &Choice,
        after: Option<Place>,
        limit: usize,
    ) -> Result<Predictions> {
        choice.check()?;
        let misplaced = || Error::impossible("after", "must be as `next` gave it");
        if queue == Queue::Ask {
            if choice.label.is_some() || choice.min_confidence > 0.0 {
                return Err(Error::impossible("queue", "must be `sure` or `suspect` for `label` and `min_confidence`"));
            }
            let Place::Count(skipped) = after.unwrap_or(Place::Count(0)) else { return Err(misplaced()) };
            return self.ask(question, skipped, limit);
        }
        let ranked = self.ranked(queue, question)?;
        let chosen = ranked.predictions.iter().filter(|prediction| choice.takes(prediction)).collect_vec();
        let start = match after {
            None => 0,
            Some(Place::Count(_)) => return Err(misplaced()),
            Some(Place::Entry { confidence, id }) => chosen.partition_point(|one| {
                one.confidence > confidence || (one.confidence == confidence && *one.image.id <= *id)
            }),
        };
        let page = chosen[start..].iter().take(limit).map(|&prediction| prediction.clone()).collect_vec();
        if queue == Queue::Suspect {
            self.note_shown(&page);
        }
        let last = page.last().filter(|_| start + limit < chosen.len());
        let by_class = chosen.iter().filter_map(|one| one.label.as_ref()).counts();
        Ok(Predictions {
            last: last.map(|last| Place::Entry { confidence: last.confidence, id: last.image.id.to_string() }),
            counts: Some((chosen.len(), by_class.into_iter().map(|(label, count)| (label.clone(), count)).collect())),
            examples: ranked.examples,
            open: ranked.open,
            sure: (queue == Queue::Sure).then(|| ranked.predictions.partition_point(|one| one.confidence >= SURE)),
            page,
        })
    }

    /// Labels the chosen pictures of the `sure` queue, or only those of them that have these ids. Returns how many.
    pub fn accept(&self, question: &Question, choice: &Choice, ids: Option<Vec<String>>) -> Result<Written<usize>> {
        choice.check()?;
        let ids: Option<HashSet<String>> = ids.map(|ids| self.held_ids(ids)).transpose()?.map(HashSet::from_iter);
        let ranked = self.ranked(Queue::Sure, question)?;
        let is_named = |one: &Prediction| ids.as_ref().is_none_or(|ids| ids.contains(&*one.image.id));
        let chosen = ranked.predictions.iter().filter(|one| choice.takes(one) && is_named(one)).cloned().collect_vec();
        let _room = self.room_to_write(write_cost::of_labels(chosen.iter().filter_map(|one| one.label.as_ref())))?;
        self.writer.write_alone(move |batch| predictions::accept(batch, &chosen, &ranked.classes))
    }

    fn ask(&self, question: &Question, skipped: usize, limit: usize) -> Result<Predictions> {
        let catalog = self.catalog();
        let study = self.study(&*catalog, question)?;
        let key = self.study_key(Queue::Ask, question);
        let pools = &self.engine.studies.pools;
        let pool = Pool::renew(pools.get(&key), &study)?;
        pools.insert(key, pool.clone());
        let end = skipped.saturating_add(limit);
        let asked = labelling::ask(&study, &pool, end)?;
        let open = catalog.count(&study.open())?;
        Ok(Predictions {
            page: asked.predictions.into_iter().skip(skipped).collect(),
            last: asked.has_more.then_some(Place::Count(end)),
            counts: None,
            examples: study.examples(),
            sure: Some((asked.sure_share * open as f32).round() as usize),
            open,
        })
    }

    fn ranked(&self, queue: Queue, question: &Question) -> Result<Arc<Ranked>> {
        let catalog = self.catalog();
        let queues = &self.engine.studies.queues;
        let key = self.study_key(queue, question);
        if let Some(ranked) = queues.get(&key).filter(|ranked| ranked.catalog.ptr_eq(&Arc::downgrade(&catalog))) {
            return Ok(ranked);
        }
        turn::step_aside()?;
        let study = self.study(&*catalog, question)?;
        let ranked = Arc::new(Ranked {
            catalog: Arc::downgrade(&catalog),
            predictions: if queue == Queue::Sure { labelling::sure(&study) } else { labelling::suspects(&study) }?,
            examples: study.examples(),
            open: catalog.count(&study.open())?,
            classes: study.labels,
        });
        queues.insert(key, ranked.clone());
        Ok(ranked)
    }

    fn study<'a>(&self, catalog: &'a dyn Catalog, question: &Question) -> Result<Study<'a>> {
        let comparison = question.comparison.clone().unwrap_or_else(|| self.best_comparison());
        Study::new(catalog, &comparison, question.labels.as_deref(), &question.filter, &self.engine.memory.work)
    }

    fn study_key(&self, queue: Queue, question: &Question) -> StudyKey {
        let asked = serde_json::to_vec(&(queue, question, self.best_comparison())).unwrap_or_default();
        (self.number, blake3::hash(&asked))
    }

    fn note_shown(&self, suspects: &[Prediction]) {
        let mut shown = self.shown_suspects.lock();
        if shown.len() > MOST_SHOWN {
            shown.clear();
        }
        shown.extend(suspects.iter().map(|suspect| suspect.image.number));
    }
}
