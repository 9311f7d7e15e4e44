//! Turns the classifier's margins into the chance of being right, and errs on the low side.
//!
//! Its evidence is each example as the others alone would have predicted it.

use itertools::Itertools;

/// The odds at a margin m are e^(a + b m). These are the prior means of a and b, and their standard deviations.
const PRIOR: [f64; 2] = [-1.0, 4.0];
const PRIOR_SPREAD: [f64; 2] = [1.5, 4.0];
const NEWTON_STEPS: usize = 30;
/// The odds are lowered by this many standard errors: for a classifier that knows all, and one that only guesses.
const CAUTION: (f64, f64) = (1.0, 3.0);
/// Where most classes cannot be told apart, or have not been seen yet, this share of the clearest cases is taken to be
/// wrong: no margin shows a class that is missing.
const BLIND_SHARE: f64 = 0.3;
const DISTANCE_BANDS: usize = 8;
/// With this many times its share of pictures in the farthest band, there are kinds that no example shows.
const CROWDED: f64 = 3.0;

/// An example, held out.
pub struct Trial {
    pub margin: f32,
    pub is_right: bool,
    /// `None` for an image that has only rejections.
    pub class: Option<usize>,
}

pub struct Calibration {
    line: [f64; 2],
    /// The variance of a, the covariance, and the variance of b.
    covariance: [f64; 3],
    caution: f64,
    ceiling: f64,
}

impl Calibration {
    pub fn new(trials: &[Trial]) -> Self {
        let sizes = trials.iter().map(|trial| trial.class).counts();
        // With one class and no rejection, no trial could have gone wrong.
        let trials = if sizes.len() > 1 { trials } else { &[] };
        let mut line = PRIOR;
        let mut covariance = [0.0; 3];
        for _ in 0..NEWTON_STEPS {
            (line, covariance) = newton_step(line, trials);
        }
        let had_a_chance = trials.iter().filter(|trial| sizes[&trial.class] > 1);
        // By Good and Turing, the share of examples that are alone in their class is that of pictures in unseen ones.
        let unseen = 1.0 - had_a_chance.clone().count() as f64 / trials.len().max(1) as f64;
        // Examples are often the hard cases, so only a large share of errors among them tells.
        let ceiling = 1.0 - BLIND_SHARE * ignorance(had_a_chance).powi(3).max(unseen.powi(2));
        let caution = CAUTION.0 + (CAUTION.1 - CAUTION.0) * ignorance(trials.iter()).powi(3);
        Self { line, covariance, caution, ceiling }
    }

    pub fn confidence(&self, margin: f32) -> f32 {
        let margin = f64::from(margin);
        let [of_a, of_both, of_b] = self.covariance;
        let error = (of_a + 2.0 * of_both * margin + of_b * margin * margin).max(0.0).sqrt();
        (self.ceiling * logistic(self.line[0] + self.line[1] * margin - self.caution * error)) as f32
    }
}

pub fn logistic(log_odds: f64) -> f64 {
    (1.0 + (-log_odds).exp()).recip()
}

/// Its errors as a share of those of always naming the largest class: 0 when it knows all, 1 when it knows nothing.
fn ignorance<'a>(trials: impl Iterator<Item = &'a Trial> + Clone) -> f64 {
    let largest = trials.clone().map(|trial| trial.class).counts().into_values().max().unwrap_or(0);
    let errors = trials.clone().filter(|trial| !trial.is_right).count();
    ((errors + 1) as f64 / (trials.count() - largest + 1) as f64).min(1.0)
}

/// Half a step towards the most probable line, and the covariance there.
fn newton_step([a, b]: [f64; 2], trials: &[Trial]) -> ([f64; 2], [f64; 3]) {
    let precision = PRIOR_SPREAD.map(|spread| spread.powi(-2));
    let mut gradient = [precision[0] * (PRIOR[0] - a), precision[1] * (PRIOR[1] - b)];
    let mut curvature = [precision[0], 0.0, precision[1]];
    for trial in trials {
        let margin = f64::from(trial.margin);
        let chance = logistic(a + b * margin);
        let miss = f64::from(trial.is_right) - chance;
        let weight = chance * (1.0 - chance);
        gradient = [gradient[0] + miss, gradient[1] + miss * margin];
        curvature = [curvature[0] + weight, curvature[1] + weight * margin, curvature[2] + weight * margin * margin];
    }
    let determinant = curvature[0] * curvature[2] - curvature[1] * curvature[1];
    let inverse = [curvature[2], -curvature[1], curvature[0]].map(|entry| entry / determinant);
    let step =
        [inverse[0] * gradient[0] + inverse[1] * gradient[1], inverse[1] * gradient[0] + inverse[2] * gradient[1]];
    ([a + step[0].clamp(-2.0, 2.0) / 2.0, b + step[1].clamp(-4.0, 4.0) / 2.0], inverse)
}

/// The chance that a picture is of any kind that the examples show, by its distance to the nearest of them.
///
/// If the examples stand for all pictures, those lie as far from them as they do from each other. Any excess is strangers.
#[derive(Default)]
pub struct Familiarity {
    /// Where each band after the first begins. Each holds as many examples.
    edges: Vec<f32>,
    chances: Vec<f32>,
}

impl Familiarity {
    pub fn new(mut of_examples: Vec<f32>, of_pictures: &[f32]) -> Self {
        if of_examples.len() < 2 {
            return Self::default();
        }
        of_examples.sort_by(f32::total_cmp);
        let bands = (of_examples.len() / 4).clamp(2, DISTANCE_BANDS);
        let edges = (1..bands).map(|band| of_examples[band * of_examples.len() / bands]).collect_vec();
        let mut counts = vec![1.0; bands];
        of_pictures.iter().for_each(|&distance| counts[edges.partition_point(|&edge| edge < distance)] += 1.0);
        let (near, far) = counts.split_at(bands / 2);
        let usual = near.iter().sum::<f64>() / near.len() as f64;
        if counts[bands - 1] <= CROWDED * usual {
            return Self::default();
        }
        let mut chances = vec![1.0_f32; near.len()];
        for count in far {
            chances.push(chances[chances.len() - 1].min((usual / count) as f32));
        }
        Self { edges, chances }
    }

    pub fn chance(&self, distance: f32) -> f32 {
        self.chances.get(self.edges.partition_point(|&edge| edge < distance)).copied().unwrap_or(1.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn much_evidence_gives_the_true_chance_and_none_gives_doubt() {
        let mut random = fastrand::Rng::with_seed(0);
        let chance = |margin: f32| logistic(f64::from(8.0 * margin));
        let trial = |class: usize| {
            let margin = random.f32();
            Trial { margin, is_right: random.f64() < chance(margin), class: Some(class % 10) }
        };
        let calibration = Calibration::new(&(0..20_000).map(trial).collect_vec());
        for margin in [0.0, 0.2, 0.5, 1.0] {
            assert!((f64::from(calibration.confidence(margin)) - chance(margin)).abs() < 0.03, "{margin}");
        }
        let one_class = (0..100).map(|_| Trial { margin: 1.0, is_right: true, class: Some(0) }).collect_vec();
        assert!(Calibration::new(&one_class).confidence(1.0) < 0.5);
    }
}
