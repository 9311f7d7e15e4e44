//! A support-vector classifier over the judgements, and the descriptors' weights that suit them.

use super::{Part, Point, distance};

/// The most that one example can weigh, which limits the harm of a wrong click.
const PENALTY: f32 = 3.0;
/// The kernel falls to 1/e at this share of the mean distance between examples.
const KERNEL_WIDTH: f32 = 1.0;
const SWEEPS: usize = 60;

/// Scales each descriptor's weight by how well it keeps the relevant together and the irrelevant away.
/// The result is the factor for each part; none falls below a half, since a few judgements can mislead.
pub fn reweigh(parts: &[Part], relevant: &[&Point], irrelevant: &[&Point]) -> Vec<f32> {
    const COMPARED: usize = 32;
    if parts.len() < 2 || relevant.len() < 2 || irrelevant.is_empty() {
        return vec![1.0; parts.len()];
    }
    let (relevant, irrelevant) =
        (&relevant[..relevant.len().min(COMPARED)], &irrelevant[..irrelevant.len().min(COMPARED)]);
    let separations: Vec<f32> = (parts.iter().enumerate())
        .map(|(index, part)| {
            let total = |others: &[&Point]| -> f32 {
                itertools::iproduct!(relevant, others).map(|(a, b)| part.metric.distance(&a[index], &b[index])).sum()
            };
            let within = total(relevant) / (relevant.len() - 1) as f32;
            let between = total(irrelevant) / irrelevant.len() as f32;
            ((between - within) / (between + within).max(f32::MIN_POSITIVE)).max(0.0)
        })
        .collect();
    let mean = separations.iter().sum::<f32>() / parts.len() as f32;
    separations.iter().map(|separation| if mean > 0.0 { 0.5 + 0.5 * separation / mean } else { 1.0 }).collect()
}

pub struct Classifier<'a> {
    parts: &'a [Part],
    /// The examples that matter, each with its signed weight.
    supports: Vec<(f32, &'a Point)>,
    sharpness: f32,
}

impl<'a> Classifier<'a> {
    pub fn train(parts: &'a [Part], relevant: &[&'a Point], irrelevant: &[&'a Point]) -> Self {
        let signed = |sign: f32| move |&point: &&'a Point| (sign, point);
        let examples: Vec<_> = relevant.iter().map(signed(1.0)).chain(irrelevant.iter().map(signed(-1.0))).collect();
        let count = examples.len();
        let mut kernel = ndarray::Array2::zeros((count, count));
        for (a, b) in (0..count).flat_map(|a| (0..a).map(move |b| (a, b))) {
            kernel[[a, b]] = distance(parts, examples[a].1, examples[b].1);
            kernel[[b, a]] = kernel[[a, b]];
        }
        let mean = kernel.sum() / (count * count.saturating_sub(1)).max(1) as f32;
        let sharpness = if mean > 1e-12 { (KERNEL_WIDTH * mean).recip() } else { 1.0 };
        kernel.mapv_inplace(|distance| (-sharpness * distance).exp());

        // Coordinate ascent on the dual. The bias is fixed at −1, so what resembles no example counts as irrelevant.
        let mut weights = ndarray::Array1::<f32>::zeros(count);
        for (index, &(sign, _)) in examples.iter().enumerate().cycle().take(SWEEPS * count) {
            let margin = sign * (kernel.row(index).dot(&weights) - 1.0);
            weights[index] = sign * (sign * weights[index] + 1.0 - margin).clamp(0.0, PENALTY);
        }
        let supports = weights.iter().zip(examples).filter(|(weight, _)| **weight != 0.0);
        Self { parts, supports: supports.map(|(&weight, (_, point))| (weight, point)).collect(), sharpness }
    }

    /// Between 0 and 1; below a half for what the classifier takes to be relevant.
    pub fn doubt(&self, point: &Point) -> f32 {
        let vote =
            |(weight, support): &(f32, &Point)| weight * (-self.sharpness * distance(self.parts, support, point)).exp();
        let margin = self.supports.iter().map(vote).sum::<f32>() - 1.0;
        (1.0 + (2.0 * margin).exp()).recip()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::index::Metric;

    const PART: Part = Part { metric: Metric::SquaredEuclidean, weight: 1.0 };

    #[test]
    fn finds_two_separate_kinds_of_relevant_image() {
        let point = |x: f32| vec![vec![x]];
        let (relevant, irrelevant) = ([-2.0, -1.8, 1.8, 2.0].map(point), [-0.2, 0.0, 0.2].map(point));
        let classifier = Classifier::train(&[PART], &relevant.each_ref(), &irrelevant.each_ref());
        assert!(classifier.doubt(&point(1.9)) < 0.5 && classifier.doubt(&point(-1.9)) < 0.5);
        assert!(classifier.doubt(&point(0.1)) > 0.5 && classifier.doubt(&point(30.0)) > 0.5);
    }

    #[test]
    fn favours_the_descriptor_that_explains_the_judgements() {
        let point = |telling: f32, noise: f32| vec![vec![telling], vec![noise]];
        let (relevant, irrelevant) = ([point(0.0, 0.0), point(0.1, 1.0)], [point(1.0, 0.1), point(0.9, 0.9)]);
        assert_eq!(reweigh(&[PART; 2], &relevant.each_ref(), &irrelevant.each_ref()), [1.5, 0.5]);
    }
}
