//! Finds how a stored picture lies in a query, from their keypoints alone.
//!
//! One pair of keypoints gives a place, a scale and a turn. Each good pair is tried, and the best grow into full maps.

use std::f32::consts::{PI, TAU};

use itertools::Itertools;

use super::code::Code;
use super::grey::Point;
use super::homography::{Freedom, Homography, centroid, distance};
use super::keypoints::{Keypoint, Keypoints, Sought};
use crate::simd::vectorized;

const MAX_CODE_DISTANCE: u32 = 13;
const PARTNERS: usize = 2;
const RUN: usize = 32;
const SEEDS: usize = 48;
const FEWEST_INLIERS: usize = 4;
const FEWEST_FOR_PERSPECTIVE: usize = 10;
/// Radians, and the logarithm of a ratio.
const TURN_TOLERANCE: f32 = 0.45;
const SCALE_TOLERANCE: f32 = 0.35;
/// In pixels of the stored picture, round by round.
const PLACE_TOLERANCES: [f32; 4] = [6.0, 4.0, 3.0, 2.0];
/// How far a stretched or tilted copy strays from a plain one, as a share of the way from the seed.
const DISTORTION: f32 = 0.2;

struct Pair {
    stored: Point,
    sought: Point,
    growth: f32,
    turn: f32,
}

/// The map from fractions of the stored picture to pixels of the query's grey plane.
pub fn align(sought: &Sought, stored: &Keypoints, is_mirrored: bool) -> Option<Homography> {
    let pairs = pairs(&sought.keypoints[usize::from(is_mirrored)], &stored.all);
    let near_each = pairs.iter().take(SEEDS).map(|seed| (seed, near(seed, &pairs)));
    let (seed, fellows) = near_each.rev().max_by_key(|(_, fellows)| fellows.len())?;
    let map = Homography::stretch(stored.size[0], stored.size[1]).then(grow(seed, fellows, &pairs)?);
    Some(if is_mirrored { map.then(Homography::mirror(sought.grey.width as f32)) } else { map })
}

vectorized! { widest:
    /// The most alike first.
    fn pairs(sought: &[Keypoint], stored: &[Keypoint]) -> Vec<Pair> {
        let codes = sought.iter().map(|keypoint| keypoint.code).collect_vec();
        let mut found = Vec::new();
        for own in stored {
            let first = found.len();
            let is_near = |code: &Code| code.distance(own.code) <= MAX_CODE_DISTANCE;
            for (codes, others) in codes.chunks(RUN).zip(sought.chunks(RUN)) {
                // Most runs have none, and a whole one vectorises.
                if codes.first_chunk::<RUN>().is_some_and(|run| run.iter().filter(|code| is_near(code)).count() == 0) {
                    continue;
                }
                let near = codes.iter().zip(others).filter(|(code, _)| is_near(code));
                found.extend(near.map(|(code, other)| (code.distance(own.code), own, other)));
            }
            found[first..].sort_by_key(|(distance, ..)| *distance);
            found.truncate(first + PARTNERS);
        }
        found.sort_by_key(|(distance, ..)| *distance);
        let pair = |(_, own, other): (u32, &Keypoint, &Keypoint)| Pair {
            stored: own.centre,
            sought: other.centre,
            growth: (other.scale / own.scale).ln(),
            turn: other.angle - own.angle,
        };
        found.into_iter().map(pair).collect()
    }
}

impl Pair {
    fn is_posed_like(&self, other: &Self) -> bool {
        (self.growth - other.growth).abs() < SCALE_TOLERANCE
            && ((self.turn - other.turn + PI).rem_euclid(TAU) - PI).abs() < TURN_TOLERANCE
    }
}

/// The pairs that roughly follow one.
fn near(seed: &Pair, pairs: &[Pair]) -> Vec<(Point, Point)> {
    let scale = seed.growth.exp();
    let map = Homography::similarity(seed.stored, seed.sought, scale, seed.turn);
    let follows = |pair: &&Pair| {
        let allowed = PLACE_TOLERANCES[0] / 2.0 + DISTORTION * distance(pair.stored, seed.stored);
        pair.is_posed_like(seed) && distance(map.apply(pair.stored), pair.sought) < scale * allowed
    };
    pairs.iter().filter(follows).map(|pair| (pair.stored, pair.sought)).collect()
}

fn grow(seed: &Pair, mut inliers: Vec<(Point, Point)>, pairs: &[Pair]) -> Option<Homography> {
    let scale = seed.growth.exp();
    let posed = pairs.iter().filter(|pair| pair.is_posed_like(seed)).map(|pair| (pair.stored, pair.sought));
    let posed = posed.collect_vec();
    for tolerance in PLACE_TOLERANCES {
        let map = fit_without_strays(inliers, scale * tolerance)?;
        inliers = posed.iter().copied().filter(|&pair| error(&map, pair) < scale * tolerance).collect();
    }
    let map = fit(&inliers)?;
    let gain = map.area_gain(centroid(inliers.iter().map(|pair| pair.0))) / scale.powi(2);
    (0.4..2.5).contains(&gain).then_some(map)
}

/// Drops the worst pairs until the others agree.
fn fit_without_strays(mut pairs: Vec<(Point, Point)>, tolerance: f32) -> Option<Homography> {
    loop {
        let map = fit(&pairs)?;
        let worst = pairs.iter().map(|&pair| error(&map, pair)).fold(0.0, f32::max);
        if worst < tolerance {
            return Some(map);
        }
        pairs.retain(|&pair| error(&map, pair) < 0.8 * worst);
    }
}

/// Perspective is allowed only where it shows, since it makes a map stray far from its pairs.
fn fit(pairs: &[(Point, Point)]) -> Option<Homography> {
    let affine = (pairs.len() >= FEWEST_INLIERS).then(|| Homography::fit(pairs, Freedom::Affine))?;
    let projective = (pairs.len() >= FEWEST_FOR_PERSPECTIVE).then(|| Homography::fit(pairs, Freedom::Projective));
    let total_error = |map: &Homography| pairs.iter().map(|&pair| error(map, pair)).sum::<f32>();
    Some(projective.filter(|map| total_error(map) < 0.8 * total_error(&affine)).unwrap_or(affine))
}

fn error(map: &Homography, (stored, sought): (Point, Point)) -> f32 {
    distance(map.apply(stored), sought)
}
