//! Fuzzy local information c-means (Krinidis and Chatzis) on colours, with fuzziness 2.
//!
//! As in fuzzy c-means, a pixel belongs most to the nearest centre. It also pays for each neighbour that is far from
//! that centre and does not belong to it, which absorbs noise without any parameter.

use std::array;

use multiversion::multiversion;

use super::plane::{Patch, Plane, Rgb, combine, opponent, sum};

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

#[multiversion(targets("x86_64+avx2"))]
fn squared_distances(rgb: &Rgb, centre: [f32; 3]) -> Plane {
    combine(rgb.each_ref(), |[red, green, blue]| {
        let (red, green, blue) = (red - centre[0], green - centre[1], blue - centre[2]);
        red * red + green * green + blue * blue
    })
}

/// Each pixel's squared distance to the centre, plus the fuzzy factor G of its neighbours.
#[multiversion(targets("x86_64+avx2"))]
fn local_cost(rgb: &Rgb, cluster: &Cluster) -> Plane {
    let distances = squared_distances(rgb, cluster.centre);
    let dissent = combine([&cluster.membership, &distances], |[share, far]| (1.0 - share) * (1.0 - share) * far);
    let factor = dissent.filter(Some(0.0), |[[a, b, c], [d, _, f], [g, h, i]]: Patch<f32>| {
        SIDE_WEIGHT * ((b + h) + (d + f)) + CORNER_WEIGHT * ((a + i) + (c + g))
    });
    combine([&distances, &factor], |[distance, factor]| distance + factor)
}

/// Memberships in inverse proportion to the costs, and the centres that follow from them.
#[multiversion(targets("x86_64+avx2"))]
fn assign<const N: usize>(rgb: &Rgb, mut costs: [Plane; N]) -> [Cluster; N] {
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

fn is_settled(old: &Plane, new: &Plane) -> bool {
    old.values.iter().zip(&new.values).all(|(old, new)| (old - new).abs() <= SETTLED)
}
