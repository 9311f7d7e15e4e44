//! Finds the stored pictures that have keypoints like a query's, at 8 bytes a keypoint.
//!
//! Keypoints are filed by the key of their code. Each one that is also near in its signature votes for its picture, and
//! votes count together if they agree on how the picture was turned and scaled.

use std::f32::consts::TAU;

use hashbrown::HashMap;
use itertools::Itertools;
use multiversion::multiversion;

use super::code::KEY_BITS;
use super::keypoints::{Keypoint, Keypoints, Sought};

/// A segment's entries name their picture in 16 bits.
const SEGMENT_PICTURES: usize = 1 << 16;
/// An entry holds the rest of its key, so a small segment needs only a small directory.
const FEWEST_DIRECTORY_BITS: u32 = KEY_BITS as u32 - u8::BITS;
const MAX_SIGNATURE_DISTANCE: u32 = 7;
/// In one segment. A keypoint with more is part of a template, or of a picture that is there very often.
const MAX_VOTES_OF_KEYPOINT: usize = 256;
const ANGLES: u8 = 32;
const SCALES: u8 = 8;
const SCALES_PER_OCTAVE: f32 = 2.0;

#[derive(Clone, Copy, Default)]
struct Entry {
    signature: u32,
    picture: u16,
    /// The angle, and below it the scale.
    pose: u8,
    key_end: u8,
}

struct Segment {
    /// `None` for a picture that has been removed.
    pictures: Vec<Option<u64>>,
    directory_bits: u32,
    /// Where the entries begin whose keys start alike.
    starts: Vec<u32>,
    entries: Vec<Entry>,
}

/// Pictures are known by numbers of the caller's choice.
#[derive(Default)]
pub struct KeypointIndex {
    segments: Vec<Segment>,
}

/// Pictures on their way into an index.
#[derive(Default)]
pub struct Additions {
    pictures: Vec<Option<u64>>,
    entries: Vec<(u32, Entry)>,
}

pub struct Candidate {
    pub picture: u64,
    pub is_mirrored: bool,
    pub votes: f32,
}

struct Vote {
    picture: u64,
    is_mirrored: bool,
    sought: u16,
    /// Tells the picture's keypoints apart.
    stored: u32,
    turn: u8,
    growth: i8,
    weight: f32,
}

impl Additions {
    pub fn is_full(&self) -> bool {
        self.pictures.len() == SEGMENT_PICTURES
    }

    pub fn push(&mut self, picture: u64, keypoints: &Keypoints) {
        assert!(!self.is_full());
        for keypoint in &keypoints.all {
            let key = keypoint.code.key();
            let (angle, scale) = pose(keypoint);
            let entry = Entry {
                signature: keypoint.code.signature(),
                picture: self.pictures.len() as u16,
                pose: angle * SCALES + scale.min(SCALES - 1),
                key_end: key as u8,
            };
            self.entries.push((key, entry));
        }
        self.pictures.push(Some(picture));
    }

    /// Leaves out its removed pictures.
    fn absorb(&mut self, segment: &Segment) {
        let mut places = Vec::with_capacity(segment.pictures.len());
        for picture in &segment.pictures {
            places.push(picture.map(|_| self.pictures.len() as u16));
            self.pictures.extend(picture.map(Some));
        }
        for bucket in 0..1 << segment.directory_bits {
            let key_start = bucket << (KEY_BITS as u32 - segment.directory_bits);
            for entry in segment.bucket(key_start) {
                let moved = places[usize::from(entry.picture)].map(|picture| Entry { picture, ..*entry });
                self.entries.extend(moved.map(|entry| (key_start | u32::from(entry.key_end), entry)));
            }
        }
    }
}

impl KeypointIndex {
    /// Takes in the small segments like a binary counter, so that few stay small.
    pub fn add(&mut self, mut additions: Additions) {
        if additions.pictures.is_empty() {
            return;
        }
        loop {
            let held = additions.pictures.len();
            let fits = |last: &mut Segment| last.pictures.len() <= (2 * held).min(SEGMENT_PICTURES - held);
            let Some(segment) = self.segments.pop_if(fits) else { break };
            additions.absorb(&segment);
        }
        self.segments.push(Segment::new(additions));
    }

    pub fn remove(&mut self, is_unwanted: impl Fn(u64) -> bool) {
        for segment in &mut self.segments {
            for picture in &mut segment.pictures {
                picture.take_if(|picture| is_unwanted(*picture));
            }
            if 2 * segment.pictures.iter().flatten().count() < segment.pictures.len() {
                let mut rest = Additions::default();
                rest.absorb(segment);
                *segment = Segment::new(rest);
            }
        }
        self.segments.retain(|segment| !segment.pictures.is_empty());
    }

    /// The likeliest first.
    pub fn candidates(&self, sought: &Sought) -> Vec<Candidate> {
        let mut votes = Vec::new();
        for (is_mirrored, keypoints) in [false, true].into_iter().zip(&sought.keypoints) {
            for (number, (keypoint, &doubtful)) in (0..).zip(keypoints.iter().zip(&sought.doubtful)) {
                let first = votes.len();
                for segment in &self.segments {
                    let alike = alike(segment, keypoint, doubtful).into_iter();
                    votes.extend(alike.filter_map(|entry| {
                        let picture = segment.pictures[usize::from(entry.picture)]?;
                        Some(Vote::new(picture, entry, keypoint, number, is_mirrored))
                    }));
                }
                // What is common says little.
                let rarity = ((votes.len() - first) as f32).powf(-0.25);
                votes[first..].iter_mut().for_each(|vote| vote.weight *= rarity);
            }
        }
        votes.sort_unstable_by_key(|vote| (vote.picture, vote.is_mirrored));
        let ballots = votes.chunk_by(|one, other| (one.picture, one.is_mirrored) == (other.picture, other.is_mirrored));
        let candidates = ballots.filter(|votes| votes.len() > 1).map(tally);
        candidates.sorted_by(|one, other| other.votes.total_cmp(&one.votes)).collect()
    }
}

impl Segment {
    fn new(Additions { pictures, entries: keyed }: Additions) -> Self {
        let directory_bits = (keyed.len() / 8).max(1).ilog2().clamp(FEWEST_DIRECTORY_BITS, KEY_BITS as u32);
        let bucket_of = |key: u32| (key >> (KEY_BITS as u32 - directory_bits)) as usize;
        let mut starts = vec![0; (1 << directory_bits) + 1];
        for (key, _) in &keyed {
            starts[bucket_of(*key)] += 1;
        }
        for bucket in 1..starts.len() {
            starts[bucket] += starts[bucket - 1];
        }
        // Each bucket fills from its end, which leaves its start behind.
        let mut entries = vec![Entry::default(); keyed.len()];
        for (key, entry) in keyed.into_iter().rev() {
            let start = &mut starts[bucket_of(key)];
            *start -= 1;
            entries[*start as usize] = entry;
        }
        Self { pictures, directory_bits, starts, entries }
    }

    #[inline(always)]
    fn bucket(&self, key: u32) -> &[Entry] {
        let bucket = (key >> (KEY_BITS as u32 - self.directory_bits)) as usize;
        &self.entries[self.starts[bucket] as usize..self.starts[bucket + 1] as usize]
    }
}

#[multiversion(targets("x86_64+avx2+popcnt"))]
fn alike(segment: &Segment, keypoint: &Keypoint, doubtful: u32) -> Vec<Entry> {
    let flips = std::iter::successors(Some(doubtful), |&flips| (flips != 0).then(|| (flips - 1) & doubtful));
    // All buckets are found before any is read, so that the waits for memory overlap.
    let keys = flips.map(|flips| keypoint.code.key() ^ flips);
    let buckets: smallvec::SmallVec<[_; 16]> = keys.map(|key| (key as u8, segment.bucket(key))).collect();
    let signature = keypoint.code.signature();
    let mut found = Vec::new();
    for (key_end, bucket) in buckets.into_iter().rev() {
        for entry in bucket {
            if (entry.signature ^ signature).count_ones() <= MAX_SIGNATURE_DISTANCE && entry.key_end == key_end {
                found.push(*entry);
                if found.len() == MAX_VOTES_OF_KEYPOINT {
                    return found;
                }
            }
        }
    }
    found
}

fn pose(keypoint: &Keypoint) -> (u8, u8) {
    let angle = (keypoint.angle / TAU * f32::from(ANGLES)).round() as i32 as u8 % ANGLES;
    (angle, (keypoint.scale.log2() * SCALES_PER_OCTAVE - 1.0).round() as u8)
}

impl Vote {
    fn new(picture: u64, entry: Entry, keypoint: &Keypoint, sought: u16, is_mirrored: bool) -> Self {
        let (angle, scale) = pose(keypoint);
        let distance = (entry.signature ^ keypoint.code.signature()).count_ones();
        Self {
            picture,
            is_mirrored,
            sought,
            stored: entry.signature,
            turn: angle.wrapping_sub(entry.pose / SCALES) % ANGLES,
            growth: scale.cast_signed() - (entry.pose % SCALES).cast_signed(),
            weight: 1.0 - distance as f32 / (MAX_SIGNATURE_DISTANCE + 3) as f32,
        }
    }
}

/// One picture's best sum of votes that agree. A keypoint's votes share one say, or text and foliage would outvote all.
fn tally(votes: &[Vote]) -> Candidate {
    let mut sums = HashMap::<(u8, i8), f32>::new();
    let sought_counts = votes.iter().counts_by(|vote| vote.sought);
    let stored_counts = votes.iter().counts_by(|vote| vote.stored);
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
