//! What people have said about images, as the classifier's targets.

use hashbrown::HashMap;
use itertools::Itertools;
use ndarray::{Array2, ArrayView2, Axis};
use smallvec::SmallVec;

use crate::feedback::{BACKGROUND_SLACK, Classifier, Training};
use crate::record::{Label, Marks};

/// The kernel falls to 1/e at the typical distance. Half or twice that does as well.
const WIDTH: f32 = 1.0;
/// The fit follows a few examples closely. Among more, it leaves room for neighbours to outvote a wrong one.
const SLACK: (f32, f32) = (0.05, 0.4);
const EXAMPLES_AT_LEAST_SLACK: f32 = 256.0;
const LANDMARKS: usize = 512;
const LANDMARKS_FOR_A_CLASS: usize = 2;

/// The labels that are told apart. Elsewhere a class is its place among them.
pub struct Classes {
    pub labels: Vec<Label>,
    places: HashMap<Label, usize>,
}

/// The classes that an image is said to be in, and not to be in. One with neither is background.
#[derive(Clone, Default)]
pub struct Said {
    pub given: SmallVec<usize, 2>,
    pub rejected: SmallVec<usize, 2>,
}

impl Classes {
    pub fn new(labels: impl IntoIterator<Item = Label>) -> Self {
        let labels = labels.into_iter().sorted().dedup().collect_vec();
        Self { places: labels.iter().cloned().zip(0..).collect(), labels }
    }

    pub fn said(&self, marks: &Marks) -> Said {
        Said { given: self.places_of(marks.taught()), rejected: self.places_of(marks.rejected()) }
    }

    pub fn places_of<'a>(&self, labels: impl Iterator<Item = &'a Label>) -> SmallVec<usize, 2> {
        labels.filter_map(|label| self.places.get(label).copied()).collect()
    }
}

impl Said {
    pub fn is_empty(&self) -> bool {
        self.given.is_empty() && self.rejected.is_empty()
    }

    fn is_only_rejection(&self) -> bool {
        self.given.is_empty() && !self.rejected.is_empty()
    }
}

pub fn landmarks(classes: usize) -> usize {
    LANDMARKS.max(LANDMARKS_FOR_A_CLASS * classes)
}

pub fn train(rows: ArrayView2<f32>, said: &[Said], classes: usize) -> Classifier {
    let mut targets = Array2::zeros((said.len(), classes));
    for (mut target, said) in targets.rows_mut().into_iter().zip(said) {
        said.given.iter().for_each(|&class| target[class] = 1.0);
    }
    // "No cat" says nothing about dogs, so for the other classes such an image gets what the other examples expect.
    let (rejecting, others): (Vec<usize>, Vec<usize>) = (0..said.len()).partition(|&one| said[one].is_only_rejection());
    if !rejecting.is_empty() && classes > 1 {
        let others_said = others.iter().map(|&one| said[one].clone()).collect_vec();
        let first = train(rows.select(Axis(0), &others).view(), &others_said, classes);
        let expected = first.scores(first.distances(rows.select(Axis(0), &rejecting).view()));
        for (&one, expected) in rejecting.iter().zip(expected.rows()) {
            targets.row_mut(one).assign(&expected);
            said[one].rejected.iter().for_each(|&class| targets[[one, class]] = 0.0);
        }
    }
    let judged = (SLACK.0 * said.len() as f32 / EXAMPLES_AT_LEAST_SLACK).clamp(SLACK.0, SLACK.1);
    let slack = said.iter().map(|said| if said.is_empty() { BACKGROUND_SLACK } else { judged }).collect_vec();
    Classifier::fit(Training {
        rows,
        targets: targets.view(),
        slack: &slack,
        width: WIDTH,
        landmarks: landmarks(classes),
    })
}
