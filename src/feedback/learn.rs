//! Orders candidates by what a search's judgements teach the classifier: 1 for relevant, and 0 for all else.

use itertools::{chain, izip};
use ndarray::{Array1, Array2, ArrayView2, Axis, s};

use super::space::squared_distances;
use super::{Classifier, DistanceShare, Point, Space, Training, distance};

/// How loosely the fit follows an example: enough for its neighbours to outvote a wrong click.
const JUDGED_SLACK: f32 = 0.25;
/// Nobody looked at a background image, and it may well be relevant.
pub const BACKGROUND_SLACK: f32 = 3.0;
/// The kernel falls to 1/e at this multiple of the mean distance from the judged images to the candidates.
const KERNEL_WIDTH: f32 = 1.1;
/// The score of the best match to the words before any judgement; the worst starts at 0.
const TRUST_IN_WORDS: f32 = 0.5;
/// Distances below this may be rounding alone.
const RESOLUTION: f32 = 1e-5;
/// The space takes its centre and scale from about this many points.
const SPACE_SAMPLE: usize = 64;

#[derive(Default)]
pub struct Lesson<'a> {
    pub relevant: Vec<&'a Point>,
    pub irrelevant: Vec<&'a Point>,
    /// Images taken at random. They show what is merely common in the library.
    pub background: Vec<&'a Point>,
    /// A text query. Words lie apart from all pictures, so they set the starting scores and are no example.
    pub words: Option<&'a Point>,
}

impl Lesson<'_> {
    /// For each candidate a number between 0 and 1: the lower, the likelier it is to be relevant.
    pub fn scores(&self, parts: &[DistanceShare], candidates: &[&Point]) -> Vec<f32> {
        let points: Vec<&Point> =
            chain!(&self.relevant, &self.irrelevant, &self.background, candidates).copied().collect();
        let mut scores = self.starting_scores(parts, &points);
        let examples = points.len() - candidates.len();
        if examples > 0 && !candidates.is_empty() {
            let sample = Vec::from_iter(points.iter().copied().step_by(points.len().div_ceil(SPACE_SAMPLE)));
            let rows = Space::around(parts, &sample).rows(&points);
            let learnt = self.learn(&rows, &scores.as_slice().expect("contiguous")[..examples]);
            scores.slice_mut(s![examples..]).scaled_add(1.0, &learnt);
        }
        scores.iter().skip(examples).map(|score| (1.0 + (4.0 * (score - 0.5)).exp()).recip()).collect()
    }

    fn starting_scores(&self, parts: &[DistanceShare], points: &[&Point]) -> Array1<f32> {
        let Some(words) = self.words else { return Array1::zeros(points.len()) };
        let distances: Array1<f32> = points.iter().map(|point| distance(parts, words, point)).collect();
        let (nearest, farthest) = distances.fold((f32::MAX, 0.0_f32), |(least, most), &d| (least.min(d), most.max(d)));
        (farthest - distances) * (TRUST_IN_WORDS / (farthest - nearest).max(1e-6))
    }

    /// What the examples add to each candidate's score. The rows are the examples, then the candidates.
    fn learn(&self, rows: &Array2<f32>, starting_scores: &[f32]) -> Array1<f32> {
        let judged = self.relevant.len() + self.irrelevant.len();
        let (examples, candidates) = rows.view().split_at(Axis(0), starting_scores.len());
        let distances = squared_distances(candidates, examples);
        let twins = twins(distances.slice(s![.., judged..]));
        let spread = distances.slice(s![.., ..judged.max(1)]).mean().unwrap_or_default();
        let slack = |example: usize| if example < judged { JUDGED_SLACK } else { BACKGROUND_SLACK };
        let target = |(example, _)| f32::from(example < self.relevant.len()) - starting_scores[example];
        let classifier = Classifier::fit(Training {
            rows: examples,
            targets: Array2::from_shape_fn((examples.nrows(), 1), target).view(),
            slack: &Vec::from_iter((0..examples.nrows()).map(slack)),
            width: (KERNEL_WIDTH * spread).max(100.0 * RESOLUTION),
            landmarks: usize::MAX,
        });
        let mut scores = classifier.scores(distances).remove_axis(Axis(1));
        // A candidate that was drawn as background is scored as if it had not been.
        for (score, twin) in izip!(&mut scores, twins) {
            *score = twin.map_or(*score, |twin| classifier.held_out[[judged + twin, 0]]);
        }
        scores
    }
}

/// For each row, a column at no distance from it.
fn twins(distances: ArrayView2<f32>) -> Vec<Option<usize>> {
    distances.rows().into_iter().map(|row| row.iter().position(|&distance| distance <= RESOLUTION)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::index::Metric;

    const PARTS: [DistanceShare; 1] = [DistanceShare { metric: Metric::SquaredEuclidean, weight: 1.0 }];

    fn points(places: &[f32]) -> Vec<Point> {
        places.iter().map(|&place| vec![vec![place]]).collect()
    }

    fn scores([relevant, irrelevant, background]: [&[f32]; 3], words: Option<f32>, candidates: &[f32]) -> Vec<f32> {
        let lists = [relevant, irrelevant, background, words.as_slice(), candidates].map(points);
        let [relevant, irrelevant, background, words, candidates] = lists.each_ref().map(Vec::from_iter);
        Lesson { relevant, irrelevant, background, words: words.first().copied() }.scores(&PARTS, &candidates)
    }

    #[test]
    fn finds_two_separate_kinds_of_relevant_image() {
        let found = scores([&[-2.0, -1.8, 1.8, 2.0], &[-0.2, 0.0, 0.2], &[]], None, &[1.9, -1.9, 0.1, 7.0]);
        assert!(found[0] < 0.5 && found[1] < 0.5 && found[2] > 0.5 && found[3] > 0.5, "{found:?}");
    }

    #[test]
    fn neighbours_outvote_a_wrong_click() {
        let found = scores([&[0.0, 0.1, 0.3, 0.4], &[0.2, 3.0, 3.2], &[]], None, &[0.21, 3.1]);
        assert!(found[0] < 0.5 && found[1] > 0.5, "{found:?}");
    }

    #[test]
    fn being_drawn_as_background_does_not_count_against_an_image() {
        let with = scores([&[0.0], &[2.0], &[0.5, 3.0]], None, &[0.5, 1.5]);
        let without = scores([&[0.0], &[2.0], &[3.0]], None, &[0.5, 1.5]);
        assert!((with[0] - without[0]).abs() < 1e-4 && with[1] != without[1], "{with:?} {without:?}");
    }

    #[test]
    fn words_order_what_the_judgements_leave_open() {
        let found = scores([&[], &[0.0], &[]], Some(50.0), &[-1.0, 1.0]);
        assert!(found[1] < found[0], "{found:?}");
    }

    #[test]
    fn one_picture_judged_both_ways_gives_finite_doubts() {
        for place in [0.0, 5.0] {
            let found = scores([&[place; 3], &[place; 3], &[place]], None, &[place; 2]);
            assert!(found.iter().all(|doubt| (0.0..=1.0).contains(doubt)), "{found:?}");
        }
    }
}
