//! Fuzzy local information c-means (Krinidis and Chatzis) on colours, with fuzziness 2.
//!
//! As in fuzzy c-means, a pixel belongs most to the nearest centre. It also pays for each neighbour that is far from
//! that centre and does not belong to it, which absorbs noise without any parameter.

use std::array;

use super::plane::{Patch, Plane, Rgb, combine, opponent, sum};
use crate::simd::vectorized;

const MAX_ITERATIONS: usize = 12;
/// Iteration stops when no membership changes by more than this.
const SETTLED: f32 = 0.02;
/// A neighbour at distance d weighs 1 / (1 + d).
const SIDE_WEIGHT: f32 = 0.5;
const CORNER_WEIGHT: f32 = 1.0 / (1.0 + std::f32::consts::SQRT_2);
/// Added to each cost, so that a pixel exactly on a centre does not divide by zero.
const LEAST_COST: f32 = 0.01;

pub(super) struct Cluster {
    pub centre: [f32; 3],
    /// Sums to 1 over the clusters at each pixel.
    pub membership: Plane,
}

/// Divides the pixels among `N` clusters, darkest first.
pub(super) fn cluster<const N: usize>(rgb: &Rgb) -> [Cluster; N] {
    let mut clusters = start(rgb);
    for _ in 0..MAX_ITERATIONS {
        let costs = clusters.each_ref().map(|cluster| local_cost(rgb, cluster));
        let next = assign(rgb, costs);
        let settled = clusters.iter().zip(&next).all(|(old, new)| is_settled(&old.membership, &new.membership));
        clusters = next;
        if settled {
            break;
        }
    }
    clusters.sort_by(|a, b| opponent(a.centre)[0].total_cmp(&opponent(b.centre)[0]));
    clusters
}

/// The index of the cluster that each pixel belongs to most.
pub(super) fn labels<const N: usize>(clusters: &[Cluster; N]) -> Plane<u8> {
    combine(clusters.each_ref().map(|cluster| &cluster.membership), |shares| {
        (1..N).fold(0, |best, next| if shares[next] > shares[best] { next } else { best }) as u8
    })
}

/// One step of plain fuzzy c-means, from centres spread along the line on which the colours vary most.
fn start<const N: usize>(rgb: &Rgb) -> [Cluster; N] {
    let means = rgb.each_ref().map(Plane::mean);
    let covariance = |i: usize, j: usize| {
        sum([&rgb[i], &rgb[j]], |[a, b]| (a - means[i]) * (b - means[j])) / rgb[i].values.len() as f32
    };
    let variances: [f32; 3] = array::from_fn(|channel| covariance(channel, channel));
    let widest = (1..3).fold(0, |best, next| if variances[next] > variances[best] { next } else { best });
    let axis: [f32; 3] = array::from_fn(|channel| covariance(channel, widest) / variances[widest].sqrt().max(1.0));
    let costs = array::from_fn(|index| {
        let deviations = 3.0 * ((index as f32 + 0.5) / N as f32 - 0.5);
        squared_distances(rgb, array::from_fn(|channel| means[channel] + deviations * axis[channel]))
    });
    assign(rgb, costs)
}

vectorized! { narrow:
    fn squared_distances(rgb: &Rgb, centre: [f32; 3]) -> Plane {
        combine(rgb.each_ref(), |[red, green, blue]| {
            let (red, green, blue) = (red - centre[0], green - centre[1], blue - centre[2]);
            red * red + green * green + blue * blue
        })
    }
}

vectorized! { narrow:
    /// Each pixel's squared distance to the centre, plus the fuzzy factor G of its neighbours.
    fn local_cost(rgb: &Rgb, cluster: &Cluster) -> Plane {
        let distances = squared_distances(rgb, cluster.centre);
        let dissent = combine([&cluster.membership, &distances], |[share, far]| (1.0 - share) * (1.0 - share) * far);
        let factor = dissent.filter(Some(0.0), |[[a, b, c], [d, _, f], [g, h, i]]: Patch<f32>| {
            SIDE_WEIGHT * ((b + h) + (d + f)) + CORNER_WEIGHT * ((a + i) + (c + g))
        });
        combine([&distances, &factor], |[distance, factor]| distance + factor)
    }
}

vectorized! { narrow:
    /// Memberships in inverse proportion to the costs, and the centres that follow from them.
    fn assign<const N: usize>(rgb: &Rgb, costs: [Plane; N]) -> [Cluster; N] {
        let mut costs = costs;
        let mut total = Plane::filled(rgb[0].width, rgb[0].height, 0.0f32);
        for cost in &mut costs {
            for (cost, total) in cost.values.iter_mut().zip(&mut total.values) {
                *cost = 1.0 / (*cost + LEAST_COST);
                *total += *cost;
            }
        }
        let mut clusters = costs.map(|membership| Cluster { centre: [0.0; 3], membership });
        for Cluster { centre, membership } in &mut clusters {
            for (share, total) in membership.values.iter_mut().zip(&total.values) {
                *share /= total;
            }
            let mass = sum([membership], |[share]| share * share);
            for (mean, channel) in centre.iter_mut().zip(rgb) {
                *mean = sum([membership, channel], |[share, value]| share * share * value) / mass;
            }
        }
        clusters
    }
}

fn is_settled(old: &Plane, new: &Plane) -> bool {
    old.values.iter().zip(&new.values).all(|(old, new)| (old - new).abs() <= SETTLED)
}

#[cfg(test)]
mod tests {
    use super::*;

    const SIDE: usize = 48;

    fn grey(plane: Plane) -> Rgb {
        [plane.clone(), plane.clone(), plane]
    }

    /// Upright bands of grey, with 15% of the pixels turned black or white.
    fn noisy_bands(levels: &[f32]) -> Rgb {
        grey(Plane::from_fn(SIDE, SIDE, |x, y| match fastrand::Rng::with_seed((y * SIDE + x) as u64).u8(..40) {
            0..3 => 0.0,
            3..6 => 255.0,
            _ => levels[x * levels.len() / SIDE],
        }))
    }

    fn plain_fuzzy_c_means<const N: usize>(rgb: &Rgb) -> [Cluster; N] {
        (0..50).fold(start(rgb), |clusters, _| assign(rgb, clusters.map(|old| squared_distances(rgb, old.centre))))
    }

    #[test]
    fn recovers_three_grey_levels_under_noise_where_plain_fuzzy_c_means_does_not() {
        let levels = [50.0, 128.0, 200.0];
        let rgb = noisy_bands(&levels);
        let worst_error = |clusters: [Cluster; 3]| {
            clusters.iter().zip(levels).map(|(cluster, level)| (cluster.centre[0] - level).abs()).fold(0.0, f32::max)
        };
        let (local, plain) = (worst_error(cluster(&rgb)), worst_error(plain_fuzzy_c_means(&rgb)));
        assert!(local < 2.0 && plain > 8.0, "off by {local} and {plain}");
    }

    #[test]
    fn a_speck_joins_the_region_around_it() {
        let rgb = noisy_bands(&[50.0, 200.0]);
        let strays = |clusters: [Cluster; 2]| {
            let is_stray = |&(at, &label): &(usize, &u8)| usize::from(label) != at % SIDE * 2 / SIDE;
            labels(&clusters).values.iter().enumerate().filter(is_stray).count()
        };
        let (local, plain) = (strays(cluster(&rgb)), strays(plain_fuzzy_c_means(&rgb)));
        assert!(local * 5 < plain, "{local} and {plain} strays");
    }

    #[test]
    fn the_cost_adds_each_neighbours_dissent_by_its_distance() {
        let rgb = grey(Plane { width: 2, height: 2, values: vec![1.0, 2.0, 4.0, 6.0] });
        let membership = Plane { width: 2, height: 2, values: vec![0.9, 0.5, 0.75, 0.0] };
        let cost = local_cost(&rgb, &Cluster { centre: [0.0; 3], membership }).values[0];
        let expected = 3.0 * (1.0 + 0.25 * 4.0 / 2.0 + 0.0625 * 16.0 / 2.0 + 36.0 / (1.0 + 2f32.sqrt()));
        assert!((cost - expected).abs() < 1e-4, "{cost} for {expected}");
    }

    #[test]
    fn separates_colours_of_equal_brightness() {
        let colours = [[200.0, 50.0, 100.0], [50.0, 126.4, 100.0]];
        let rgb = [0, 1, 2].map(|channel| Plane::from_fn(8, 8, |x, _| colours[x / 4][channel]));
        let labels = labels(&cluster::<2>(&rgb));
        let left = labels.values[0];
        assert_eq!(labels.values, Plane::from_fn(8, 8, |x, _| if x < 4 { left } else { 1 - left }).values);
    }
}
