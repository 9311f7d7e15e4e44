//! Finds the groups of copies without comparing all pairs.
//!
//! Each group is filed under a few keys of its first picture, and a picture is compared only with the groups under its
//! own keys. A key is the signs of random projections of the luma steps, which copies share but for the projections
//! nearest to zero: those are tried both ways. Pictures too faint for steady signs are also filed by colour.

use std::array;
use std::collections::BTreeMap;
use std::iter;
use std::mem;
use std::sync::LazyLock;

use fixedbitset::FixedBitSet;
use hashbrown::HashMap;
use multiversion::multiversion;
use rayon::prelude::*;
use smallvec::SmallVec;

use super::{COLOUR_NOISE, Fingerprint, Steps, dot, size};

const SIGN_KEYS: usize = 3;
const SIGN_BITS: usize = 24;
/// How many of a key's bits are tried both ways.
const DOUBTFUL_BITS: usize = 3;
/// Steps smaller than this are swayed by the noise of compression.
const FAINT: f32 = 6.0;
/// Only so many of the latest groups under one key are tried, which keeps the cost linear whatever the pictures.
const MAX_TRIED: usize = 512;
const KEYED_AT_ONCE: usize = 4096;

/// Rows of ±1, the same on every run.
static PROJECTIONS: LazyLock<[[Steps; SIGN_BITS]; SIGN_KEYS]> = LazyLock::new(|| {
    let mut random = fastrand::Rng::with_seed(1);
    array::from_fn(|_| array::from_fn(|_| array::from_fn(|_| if random.bool() { 1 } else { -1 })))
});

/// The groups of two or more copies, as positions in `fingerprints`, ordered by their first.
///
/// Every member is a copy of its group's first, so a chain of small changes does not join different pictures.
pub fn groups(fingerprints: &[&Fingerprint]) -> Vec<Vec<usize>> {
    let mut buckets = Buckets::new(fingerprints.len());
    let mut first_of: HashMap<&Fingerprint, usize> = HashMap::with_capacity(fingerprints.len());
    let mut last_tried_for = vec![usize::MAX; fingerprints.len()];
    let mut groups: BTreeMap<usize, Vec<usize>> = BTreeMap::new();
    let keys_of = |chunk: &[&Fingerprint]| chunk.par_iter().map(|one| keys(one)).collect::<Vec<_>>();
    let all_keys = fingerprints.chunks(KEYED_AT_ONCE).flat_map(keys_of);
    for (position, (&fingerprint, keys)) in fingerprints.iter().zip(all_keys).enumerate() {
        let first = *first_of.entry(fingerprint).or_insert_with(|| {
            let candidates = keys.iter().flat_map(Key::variants).flat_map(|key| buckets.under(key).take(MAX_TRIED));
            let untried = candidates.filter(|&first| mem::replace(&mut last_tried_for[first], position) != position);
            untried.filter(|&first| fingerprint.is_copy_of(fingerprints[first])).min().unwrap_or_else(|| {
                keys.iter().for_each(|key| buckets.add(key.bits, position));
                position
            })
        });
        if first != position {
            groups.entry(first).or_insert_with(|| vec![first]).push(position);
        }
    }
    groups.into_values().collect()
}

struct Key {
    bits: u32,
    /// A copy's key may differ by any of these masks, or several.
    flips: [u32; DOUBTFUL_BITS],
}

impl Key {
    fn variants(&self) -> impl Iterator<Item = u32> {
        (0..1 << DOUBTFUL_BITS).map(|choice: u32| {
            self.flips.iter().enumerate().fold(self.bits, |bits, (at, mask)| bits ^ (mask * (choice >> at & 1)))
        })
    }
}

fn keys(fingerprint: &Fingerprint) -> SmallVec<[Key; SIGN_KEYS + 1]> {
    let steps = fingerprint.steps();
    let mut keys = SmallVec::new();
    if size(&steps) < FAINT {
        keys.push(colour_key(fingerprint));
    }
    if size(&steps) > 0.0 {
        keys.extend((0..SIGN_KEYS).map(|index| sign_key(&steps, index)));
    }
    keys
}

#[multiversion(targets("x86_64+avx2"))]
fn sign_key(steps: &Steps, index: usize) -> Key {
    let mut bits = (index as u32 + 1) << SIGN_BITS;
    // Each holds a projection's distance from zero, and below that the number of its bit.
    let mut nearest = [u32::MAX; DOUBTFUL_BITS];
    for (bit, projection) in (0..).zip(&PROJECTIONS[index]) {
        let value = dot(steps, projection);
        bits |= u32::from(value > 0) << bit;
        let mut carried = value.unsigned_abs() * u32::BITS + bit;
        for kept in &mut nearest {
            (*kept, carried) = (carried.min(*kept), carried.max(*kept));
        }
    }
    Key { bits, flips: nearest.map(|kept| 1 << (kept % u32::BITS)) }
}

/// The box of colour space that holds the picture's middle, and on each axis the nearer box beside it.
fn colour_key(fingerprint: &Fingerprint) -> Key {
    let [blueness, redness] = fingerprint.chroma[fingerprint.chroma.len() / 2].map(|value| f32::from(value) + 128.0);
    let mut key = Key { bits: 0, flips: [0; _] };
    for (axis, value) in [fingerprint.brightness(), blueness, redness].into_iter().enumerate() {
        let place = (value + 0.5) / (2.0 * COLOUR_NOISE) + 1.0;
        let (own, beside) = (place as u32, if place.fract() < 0.5 { place - 1.0 } else { place + 1.0 } as u32);
        key.bits |= own << (8 * axis);
        key.flips[axis] = (own ^ beside) << (8 * axis);
    }
    key
}

/// The groups' first pictures by key.
struct Buckets {
    /// Nearly every look-up finds nothing, so a bitmap that fits in the cache answers first.
    occupied: FixedBitSet,
    /// The latest entry under each key.
    latest: HashMap<u32, usize>,
    /// A picture, and the entry before it under the same key.
    entries: Vec<(usize, Option<usize>)>,
}

impl Buckets {
    fn new(pictures: usize) -> Self {
        let entries = pictures * SIGN_KEYS;
        Self {
            occupied: FixedBitSet::with_capacity((16 * entries).next_power_of_two()),
            latest: HashMap::with_capacity(entries),
            entries: Vec::with_capacity(entries),
        }
    }

    fn flag(&self, key: u32) -> usize {
        // Sign bits are random already; only the number of the key, above them, needs spreading.
        (key ^ (key >> SIGN_BITS).wrapping_mul(0x9E37_79B9)) as usize & (self.occupied.len() - 1)
    }

    fn add(&mut self, key: u32, picture: usize) {
        self.occupied.insert(self.flag(key));
        let before = self.latest.insert(key, self.entries.len());
        self.entries.push((picture, before));
    }

    /// Latest first.
    fn under(&self, key: u32) -> impl Iterator<Item = usize> {
        let latest = if self.occupied[self.flag(key)] { self.latest.get(&key).copied() } else { None };
        iter::successors(latest, |&entry| self.entries[entry].1).map(|entry| self.entries[entry].0)
    }
}
