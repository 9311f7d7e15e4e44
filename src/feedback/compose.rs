//! Paper 1's vector composition (eq. 10 and 11).

use super::{DistanceShare, Point};
use crate::index::Metric;

/// How far the default mix steps away from the irrelevant images.
const REPULSION: f32 = 0.6;

/// The default weights, which sum to 1: the mean of what is wanted, pushed away from the mean of what is not.
pub fn default_mix<'a>(wanted: &[&'a Point], unwanted: &[&'a Point]) -> Vec<(f32, &'a Point)> {
    let repulsion = if unwanted.is_empty() { 0.0 } else { REPULSION };
    let wanted_mix = wanted.iter().map(|&point| ((1.0 + repulsion) / wanted.len() as f32, point));
    wanted_mix.chain(unwanted.iter().map(|&point| (-repulsion / unwanted.len() as f32, point))).collect()
}

/// The weighted sum of at least one point. It is not normalised again.
pub fn compose(parts: &[DistanceShare], mix: &[(f32, &Point)]) -> Point {
    let compose_part = |(index, part): (usize, &DistanceShare)| {
        let mut sum = vec![0.0; mix[0].1[index].len()];
        for (weight, point) in mix {
            sum.iter_mut().zip(&point[index]).for_each(|(sum, value)| *sum += weight * value);
        }
        if part.metric == Metric::ChiSquare && sum.iter().any(|&bin| bin < 0.0) {
            let before: f32 = sum.iter().sum();
            let kept: f32 = sum.iter().map(|bin| bin.max(0.0)).sum();
            sum.iter_mut().for_each(|bin| *bin = bin.max(0.0) * before.max(0.0) / kept.max(f32::MIN_POSITIVE));
        }
        sum
    };
    parts.iter().enumerate().map(compose_part).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn negative_weights_leave_a_histogram_a_histogram() {
        let parts = [Metric::SquaredEuclidean, Metric::ChiSquare].map(|metric| DistanceShare { metric, weight: 1.0 });
        let wanted = vec![vec![1.0, 0.0]; 2];
        let unwanted = vec![vec![0.0, 1.0]; 2];
        assert_eq!(compose(&parts, &[(1.5, &wanted), (-0.5, &unwanted)]), [[1.5, -0.5], [1.0, 0.0]]);
    }

    #[test]
    fn the_default_weights_sum_to_one() {
        let point = vec![vec![0.0]];
        for unwanted in [&[][..], &[&point, &point, &point]] {
            let total: f32 = default_mix(&[&point, &point], unwanted).iter().map(|(weight, _)| weight).sum();
            assert!((total - 1.0).abs() < 1e-6);
        }
    }
}
