//! Finds the groups of copies without comparing all pairs.
//!
//! Each group is filed under a few keys of its first picture, and a picture is compared only with the groups under its
//! own keys. A key is the signs of random projections of the luma steps, which copies share but for the projections
//! nearest to zero: those are tried both ways. Pictures too faint for steady signs are also filed by colour.

use std::array;
use std::collections::HashMap;

use super::{COLOUR_NOISE, Fingerprint, STEPS, mean_product, size};

const SIGN_KEYS: usize = 3;
const SIGN_BITS: usize = 20;
/// How many of a key's bits are tried both ways.
const DOUBTFUL_BITS: usize = 3;
/// Steps smaller than this are swayed by the noise of compression.
const FAINT: f32 = 6.0;
/// Only so many of the latest groups under one key are tried, which keeps the cost linear whatever the pictures.
const MAX_TRIED: usize = 512;

/// Rows of ±1, the same on every run.
static PROJECTIONS: [[i16; STEPS]; SIGN_KEYS * SIGN_BITS] = {
    let mut rows = [[0; STEPS]; _];
    let (mut state, mut at) = (1u64, 0);
    while at < rows.len() * STEPS {
        state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        rows[at / STEPS][at % STEPS] = if state >> 63 == 0 { -1 } else { 1 };
        at += 1;
    }
    rows
};

/// The groups of two or more copies, as positions in `fingerprints`, ordered by their first.
///
/// Every member is a copy of its group's first, so a chain of small changes does not join different pictures.
pub fn groups(fingerprints: &[&Fingerprint]) -> Vec<Vec<usize>> {
    let mut groups: Vec<Vec<usize>> = Vec::new();
    let mut firsts: Vec<&Fingerprint> = Vec::new();
    let mut seen: HashMap<&Fingerprint, usize> = HashMap::with_capacity(fingerprints.len());
    let mut files = Files::new(fingerprints.len());
    for (position, &fingerprint) in fingerprints.iter().enumerate() {
        let group = *seen.entry(fingerprint).or_insert_with(|| {
            let keys = keys(fingerprint);
            let mut candidates = keys.iter().flat_map(Key::variants).flat_map(|key| files.under(key).take(MAX_TRIED));
            let found = candidates.find(|&group| fingerprint.is_copy_of(firsts[group]));
            drop(candidates);
            found.unwrap_or_else(|| {
                keys.iter().for_each(|key| files.add(key.bits, groups.len()));
                firsts.push(fingerprint);
                groups.push(Vec::new());
                groups.len() - 1
            })
        });
        groups[group].push(position);
    }
    groups.retain(|group| group.len() > 1);
    groups
}

struct Key {
    bits: u32,
    /// A copy's key may differ by any of these masks, or several.
    doubts: [u32; DOUBTFUL_BITS],
}

impl Key {
    fn variants(&self) -> impl Iterator<Item = u32> {
        (0..1 << DOUBTFUL_BITS).map(|choice: u32| {
            self.doubts.iter().enumerate().fold(self.bits, |bits, (at, mask)| bits ^ (mask * (choice >> at & 1)))
        })
    }
}

fn keys(fingerprint: &Fingerprint) -> Vec<Key> {
    let steps = fingerprint.steps();
    let mut keys = Vec::with_capacity(SIGN_KEYS + 1);
    if size(&steps) < FAINT {
        keys.push(colour_key(fingerprint));
    }
    if size(&steps) > 0.0 {
        keys.extend((0..SIGN_KEYS).map(|index| sign_key(&steps, index)));
    }
    keys
}

fn sign_key(steps: &[i16; STEPS], index: usize) -> Key {
    let mut projected: [(f32, u32); SIGN_BITS] =
        array::from_fn(|bit| (mean_product(steps, &PROJECTIONS[index * SIGN_BITS + bit]), 1 << bit));
    let signs: u32 = projected.iter().map(|&(value, bit)| bit * u32::from(value > 0.0)).sum();
    projected.select_nth_unstable_by(DOUBTFUL_BITS, |a, b| a.0.abs().total_cmp(&b.0.abs()));
    Key { bits: (index as u32 + 1) << 24 | signs, doubts: array::from_fn(|rank| projected[rank].1) }
}

/// The box of colour space that holds the picture's middle, and on each axis the nearer box beside it.
fn colour_key(fingerprint: &Fingerprint) -> Key {
    let [blueness, redness] = fingerprint.chroma[fingerprint.chroma.len() / 2].map(|value| f32::from(value) + 128.0);
    let mut key = Key { bits: 0, doubts: [0; _] };
    for (axis, value) in [fingerprint.brightness(), blueness, redness].into_iter().enumerate() {
        let place = (value + 0.5) / (2.0 * COLOUR_NOISE) + 1.0;
        let (own, beside) = (place as u32, if place.fract() < 0.5 { place - 1.0 } else { place + 1.0 } as u32);
        key.bits |= own << (8 * axis);
        key.doubts[axis] = (own ^ beside) << (8 * axis);
    }
    key
}

/// Groups by key. Nearly every look-up finds nothing, so a bitmap that fits in the cache answers first.
struct Files {
    occupied: Vec<u64>,
    groups: HashMap<u32, Vec<usize>>,
}

impl Files {
    fn new(pictures: usize) -> Self {
        Self { occupied: vec![0; pictures.next_power_of_two()], groups: HashMap::with_capacity(pictures * SIGN_KEYS) }
    }

    fn flag(&self, key: u32) -> (usize, u64) {
        let hash = (u64::from(key).wrapping_mul(0x9E37_79B9_7F4A_7C15) >> 32) as usize;
        ((hash / 64) & (self.occupied.len() - 1), 1 << (hash % 64))
    }

    fn add(&mut self, key: u32, group: usize) {
        let (word, bit) = self.flag(key);
        self.occupied[word] |= bit;
        self.groups.entry(key).or_default().push(group);
    }

    /// Latest first.
    fn under(&self, key: u32) -> impl Iterator<Item = usize> {
        let (word, bit) = self.flag(key);
        let groups = if self.occupied[word] & bit == 0 { None } else { self.groups.get(&key) };
        groups.into_iter().flatten().rev().copied()
    }
}
