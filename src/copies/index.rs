//! Finds the stored pictures that have keypoints like a query's, at 8 bytes a keypoint.
//!
//! Keypoints are filed by the key of their code. Each one that is also near in its signature votes for its picture.

use std::ops::Range;

use super::code::KEY_BITS;
use super::keypoints::{Keypoint, Keypoints, Sought};
use super::votes::{self, Candidate, MAX_SIGNATURE_DISTANCE, Partner, Vote};
use crate::simd::{prefetch, vectorized};

/// Fewer segments are quicker to search, but building one takes 2.5 times its own room.
const SEGMENT_PICTURES: usize = 1 << 18;
/// A segment's directory has a bucket for about this many keypoints, until it has one for each key.
const BUCKET: usize = 8;
/// A keypoint with more is part of a template, or of a picture that is there very often.
const MAX_VOTES_OF_KEYPOINT: usize = 1024;
/// The signatures in a cache line.
const RUN: usize = 16;

#[derive(Clone, Copy)]
struct Entry {
    key: u32,
    signature: u32,
    /// The picture's place in its segment, and in the lowest byte the keypoint's angle and scale.
    owner: u32,
}

struct Segment {
    /// `None` for a picture that has been removed.
    pictures: Vec<Option<u64>>,
    /// Keys that differ only in so many last bits share a bucket.
    spare_bits: u32,
    /// Where each bucket's entries begin.
    starts: Vec<u32>,
    /// The two halves of the entries, since a search reads many signatures and few owners. An owner is followed by its
    /// key's spare bits. Those fit, as a segment that has many of them has few pictures.
    signatures: Vec<u32>,
    owners: Vec<u32>,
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
    entries: Vec<Entry>,
}

impl Additions {
    pub fn is_full(&self) -> bool {
        self.pictures.len() == SEGMENT_PICTURES
    }

    pub fn push(&mut self, picture: u64, keypoints: &Keypoints) {
        assert!(!self.is_full());
        for keypoint in &keypoints.all {
            let owner = owner(self.pictures.len(), votes::pose_byte(keypoint));
            self.entries.push(Entry { key: keypoint.code.key(), signature: keypoint.code.signature(), owner });
        }
        self.pictures.extend((!keypoints.all.is_empty()).then_some(Some(picture)));
    }

    /// Leaves out its removed pictures.
    fn absorb(&mut self, segment: &Segment) {
        let mut places = Vec::with_capacity(segment.pictures.len());
        for picture in &segment.pictures {
            places.push(picture.map(|_| self.pictures.len()));
            self.pictures.extend(picture.map(Some));
        }
        for key in (0..1 << KEY_BITS).step_by(1 << segment.spare_bits) {
            for entry in segment.bucket(key).map(|place| segment.entry(key, place)) {
                let moved =
                    places[entry.picture()].map(|picture| Entry { owner: owner(picture, entry.pose()), ..entry });
                self.entries.extend(moved);
            }
        }
    }
}

fn owner(picture: usize, pose: u8) -> u32 {
    (picture as u32) << u8::BITS | u32::from(pose)
}

impl Entry {
    fn picture(self) -> usize {
        (self.owner >> u8::BITS) as usize
    }

    fn pose(self) -> u8 {
        self.owner as u8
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
            let doubts = keypoints.iter().zip(&sought.doubtful);
            // Each keypoint's memory is asked for while the one before is being read.
            let mut look_ups =
                doubts.map(|(keypoint, &doubtful)| buckets(&self.segments, keypoint, doubtful)).peekable();
            for (number, keypoint) in (0..).zip(keypoints) {
                let Some(buckets) = look_ups.next() else { break };
                look_ups.peek();
                let alike = alike(&buckets, keypoint);
                // What is common says little.
                let rarity = (alike.len() as f32).powf(-0.25);
                votes
                    .extend(alike.into_iter().map(|partner| Vote::new(partner, keypoint, number, is_mirrored, rarity)));
            }
        }
        votes::count(votes)
    }
}

impl Segment {
    fn new(Additions { pictures, entries }: Additions) -> Self {
        let spare_bits = (KEY_BITS as u32).saturating_sub((entries.len() / BUCKET).max(1).ilog2());
        let bucket_of = |entry: &Entry| (entry.key >> spare_bits) as usize;
        let mut starts = vec![0; (1 << KEY_BITS >> spare_bits) + 1];
        for entry in &entries {
            starts[bucket_of(entry)] += 1;
        }
        for bucket in 1..starts.len() {
            starts[bucket] += starts[bucket - 1];
        }
        // Each bucket fills from its end, which leaves its start behind.
        let mut signatures = vec![0; entries.len()];
        let mut owners = vec![0; entries.len()];
        for entry in entries.into_iter().rev() {
            let start = &mut starts[bucket_of(&entry)];
            *start -= 1;
            signatures[*start as usize] = entry.signature;
            owners[*start as usize] = (entry.owner << spare_bits) | (entry.key % (1 << spare_bits));
        }
        Self { pictures, spare_bits, starts, signatures, owners }
    }

    /// The places of the entries that may have this key.
    #[inline(always)]
    fn bucket(&self, key: u32) -> Range<usize> {
        let bucket = (key >> self.spare_bits) as usize;
        self.starts[bucket] as usize..self.starts[bucket + 1] as usize
    }

    /// `key` is any of those of its bucket.
    #[inline(always)]
    fn entry(&self, key: u32, place: usize) -> Entry {
        let spare = (1 << self.spare_bits) - 1;
        let packed = self.owners[place];
        Entry {
            key: key & !spare | packed & spare,
            signature: self.signatures[place],
            owner: packed >> self.spare_bits,
        }
    }
}

/// A key, and where its entries may lie.
type Bucket<'a> = (u32, &'a Segment, Range<usize>);

/// Those of a keypoint's key, with its doubtful bits either way. Their first signatures are on their way on return.
fn buckets<'a>(segments: &'a [Segment], keypoint: &Keypoint, doubtful: u32) -> Vec<Bucket<'a>> {
    let mut buckets = Vec::with_capacity(segments.len() << doubtful.count_ones());
    let mut flips = 0_u32;
    loop {
        let key = keypoint.code.key() ^ flips;
        buckets.extend(segments.iter().map(|segment| (key, segment, segment.bucket(key))));
        if flips == doubtful {
            break;
        }
        flips = flips.wrapping_sub(doubtful) & doubtful;
    }
    for (_, segment, places) in &buckets {
        let signatures = &segment.signatures[places.start..];
        prefetch(&signatures[..signatures.len().min(RUN + places.len().min(3 * RUN))]);
    }
    buckets
}

vectorized! { widest:
    /// The stored keypoints that are near one.
    fn alike(buckets: &[Bucket], keypoint: &Keypoint) -> Vec<Partner> {
        let is_near = |signature: &u32| (signature ^ keypoint.code.signature()).count_ones() <= MAX_SIGNATURE_DISTANCE;
        let mut found = Vec::new();
        for &(key, segment, ref places) in buckets {
            for start in places.clone().step_by(RUN) {
                // A whole run vectorises, and what lies past the bucket's end is left out below.
                let run = segment.signatures[start..].first_chunk::<RUN>();
                if run.is_some_and(|run| run.iter().map(|signature| u32::from(is_near(signature))).sum::<u32>() == 0) {
                    continue;
                }
                for place in (start..places.end.min(start + RUN)).filter(|&place| is_near(&segment.signatures[place])) {
                    let entry = segment.entry(key, place);
                    let picture = segment.pictures[entry.picture()].filter(|_| entry.key == key);
                    found.extend(picture.map(|picture| Partner {
                        picture,
                        signature: entry.signature,
                        pose: entry.pose(),
                    }));
                }
                if found.len() >= MAX_VOTES_OF_KEYPOINT {
                    return found;
                }
            }
        }
        found
    }
}

#[cfg(test)]
mod tests {
    use image::{Rgb, RgbImage};
    use itertools::Itertools;

    use super::*;
    use crate::picture::Picture;

    fn blotches(seed: u64) -> Picture {
        let mut random = fastrand::Rng::with_seed(seed);
        Picture::new(RgbImage::from_fn(45, 30, |_, _| Rgb([random.u8(..); 3]))).resized(270, 180)
    }

    #[test]
    fn the_answer_does_not_depend_on_how_pictures_came_and_went() {
        let all = (0..40).map(|seed| Keypoints::from_bytes(&Keypoints::of(&blotches(seed)).to_bytes())).collect_vec();
        let add = |index: &mut KeypointIndex, pictures: &[u64]| {
            let mut additions = Additions::default();
            pictures.iter().for_each(|&picture| additions.push(picture, &all[picture as usize]));
            index.add(additions);
        };
        let is_kept = |picture: &u64| picture.is_multiple_of(3);
        let mut at_once = KeypointIndex::default();
        add(&mut at_once, &(0..40).filter(is_kept).collect_vec());
        let mut one_by_one = KeypointIndex::default();
        for picture in 0..40 {
            add(&mut one_by_one, &[picture]);
            one_by_one.remove(|other| other + 5 < picture && !is_kept(&other));
        }
        one_by_one.remove(|picture| !is_kept(&picture));
        assert!(one_by_one.segments.len() <= 6);
        for seed in 0..40 {
            let sought = Sought::new(&blotches(seed));
            let strong = |index: &KeypointIndex| {
                index.candidates(&sought).iter().filter(|one| one.votes > 5.0).map(|one| one.picture).collect_vec()
            };
            assert_eq!(strong(&at_once), Vec::from_iter(Some(seed).filter(is_kept)));
            assert_eq!(strong(&one_by_one), strong(&at_once));
        }
    }
}
