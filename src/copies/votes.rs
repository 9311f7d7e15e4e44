//! Ranks stored pictures by their keypoints' votes, which count together if they agree on the turn and the scale.

use std::f32::consts::TAU;

use hashbrown::{DefaultHashBuilder, HashMap};
use itertools::Itertools;

use super::keypoints::Keypoint;

pub const MAX_SIGNATURE_DISTANCE: u32 = 7;
const ANGLES: u8 = 32;
const SCALES: u8 = 8;
const SCALES_PER_OCTAVE: f32 = 2.0;

/// A stored keypoint that is like one of the query's.
pub struct Partner {
    pub picture: u64,
    pub signature: u32,
    pub pose: u8,
}

pub struct Candidate {
    pub picture: u64,
    pub is_mirrored: bool,
    pub votes: f32,
}

pub struct Vote {
    picture: u64,
    is_mirrored: bool,
    sought: u16,
    /// Tells the picture's keypoints apart.
    stored: u32,
    turn: u8,
    growth: i8,
    weight: f32,
}

/// The likeliest first.
pub fn count(mut votes: Vec<Vote>) -> Vec<Candidate> {
    votes.sort_unstable_by_key(|vote| (vote.picture, vote.is_mirrored));
    let ballots = votes.chunk_by(|one, other| (one.picture, one.is_mirrored) == (other.picture, other.is_mirrored));
    let candidates = ballots.filter(|votes| votes.len() > 1).map(tally);
    candidates.sorted_by(|one, other| other.votes.total_cmp(&one.votes)).collect()
}

/// A keypoint's angle and scale, coarsely.
pub fn pose_byte(keypoint: &Keypoint) -> u8 {
    let (angle, scale) = pose(keypoint);
    angle * SCALES + scale.min(SCALES - 1)
}

fn pose(keypoint: &Keypoint) -> (u8, u8) {
    let angle = (keypoint.angle / TAU * f32::from(ANGLES)).round() as i32 as u8 % ANGLES;
    (angle, (keypoint.scale.log2() * SCALES_PER_OCTAVE - 1.0).round() as u8)
}

impl Vote {
    pub fn new(partner: Partner, keypoint: &Keypoint, sought: u16, is_mirrored: bool, rarity: f32) -> Self {
        let (angle, scale) = pose(keypoint);
        let distance = (partner.signature ^ keypoint.code.signature()).count_ones();
        Self {
            picture: partner.picture,
            is_mirrored,
            sought,
            stored: partner.signature,
            turn: angle.wrapping_sub(partner.pose / SCALES) % ANGLES,
            growth: scale.cast_signed() - (partner.pose % SCALES).cast_signed(),
            weight: rarity * (1.0 - distance as f32 / (MAX_SIGNATURE_DISTANCE + 3) as f32),
        }
    }
}

/// One picture's best sum of votes that agree. A keypoint's votes share one say, or text and foliage would outvote all.
fn tally(votes: &[Vote]) -> Candidate {
    let mut sums = HashMap::<(u8, i8), f32>::with_capacity(6 * votes.len().min(64));
    let sought_counts = votes.iter().counts_by_with_hasher(|vote| vote.sought, DefaultHashBuilder::default());
    let stored_counts = votes.iter().counts_by_with_hasher(|vote| vote.stored, DefaultHashBuilder::default());
    for vote in votes {
        let weight = vote.weight / sought_counts[&vote.sought].max(stored_counts[&vote.stored]) as f32;
        for (turn, growth) in (0..3).cartesian_product(0..2) {
            *sums.entry(((vote.turn + turn) % ANGLES, vote.growth + growth)).or_default() += weight;
        }
    }
    Candidate {
        picture: votes[0].picture,
        is_mirrored: votes[0].is_mirrored,
        votes: sums.into_values().fold(0.0, f32::max),
    }
}
