//! How many of the other pictures are predicted rightly, as a simulated person answers more and more.

use anyhow::Result;
use itertools::Itertools;

use super::labels::{label, relabel};
use super::report::{Answers, AnswersStep};
use super::set::Set;
use crate::edit::labels::LabelEdit;
use crate::labelling::{Prediction, SURE};
use crate::library::{Choice, Question, Queue, Targets};
use crate::record::{Filter, Rule};
use crate::search::PAGE;

/// Those that are at most half of the set are measured.
const STEPS: [usize; 8] = [2, 16, 32, 64, 100, 200, 300, 400];

pub fn measure(set: &Set) -> Result<Answers> {
    let ids = set.images.iter().map(|image| image.record.id.clone()).sorted().collect_vec();
    let question = Question { filter: Filter::from(Rule::IdIn(ids.clone())), ..Question::default() };
    let queue = |queue, limit| -> Result<Vec<Prediction>> {
        Ok(set.library.predictions(queue, &question, &Choice::default(), None, limit)?.page)
    };
    let mut shuffled = ids.clone();
    fastrand::Rng::with_seed(0).shuffle(&mut shuffled);
    let curve = |choose: &mut dyn FnMut(usize) -> Result<Vec<Box<str>>>| -> Result<Vec<AnswersStep>> {
        relabel(set, |_| 0, 0)?;
        let mut given = 0;
        let step = |answers: usize| {
            while given < answers {
                let count = PAGE.min(answers - given);
                answer(set, choose(count)?)?;
                given += count;
            }
            Ok(score(set, answers, &queue(Queue::Sure, ids.len())?))
        };
        STEPS.into_iter().filter(|&answers| 2 * answers <= ids.len()).map(step).collect()
    };
    Ok(Answers {
        asked: curve(&mut |count| Ok(queue(Queue::Ask, count)?.iter().map(|one| one.image.id.clone()).collect()))?,
        random: curve(&mut |count| Ok(shuffled.drain(..count).collect()))?,
    })
}

fn answer(set: &Set, ids: Vec<Box<str>>) -> Result<()> {
    for (class, ids) in ids.into_iter().map(String::from).into_group_map_by(|id| set.class_of(id)) {
        let add = Vec::from_iter(class.map(label).transpose()?);
        set.library.annotate(Targets::Ids(ids), LabelEdit { add, ..LabelEdit::default() })?;
    }
    Ok(())
}

fn score(set: &Set, answers: usize, predictions: &[Prediction]) -> AnswersStep {
    let is_right = |one: &&Prediction| set.class_of(&one.image.id).and_then(|class| label(class).ok()) == one.label;
    let share = |some: &[Prediction]| some.iter().filter(is_right).count() as f64 / some.len() as f64;
    let sure = &predictions[..predictions.partition_point(|one| one.confidence >= SURE)];
    AnswersStep {
        answers,
        right: share(predictions),
        sure: sure.len() as f64 / predictions.len() as f64,
        right_when_sure: (!sure.is_empty()).then(|| share(sure)),
    }
}
