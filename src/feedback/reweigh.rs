//! The descriptors' weights that suit the judgements.

use super::{DistanceShare, Point};

/// Scales each descriptor's weight by how well it keeps the relevant together and the irrelevant away.
/// The result is the factor for each part; none falls below a half, since a few judgements can mislead.
pub fn reweigh(parts: &[DistanceShare], relevant: &[&Point], irrelevant: &[&Point]) -> Vec<f32> {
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

#[cfg(test)]
mod tests {
    use super::*;
    use crate::index::Metric;

    const PART: DistanceShare = DistanceShare { metric: Metric::SquaredEuclidean, weight: 1.0 };

    #[test]
    fn favours_the_descriptor_that_explains_the_judgements() {
        let point = |telling: f32, noise: f32| vec![vec![telling], vec![noise]];
        let relevant = [point(0.0, 0.0), point(0.1, 1.0)];
        let irrelevant = [point(1.0, 0.1), point(0.9, 0.9)];
        assert_eq!(reweigh(&[PART; 2], &relevant.each_ref(), &irrelevant.each_ref()), [1.5, 0.5]);
    }
}
