//! Files fingerprints so that their likes are found without comparing all pairs. PostgreSQL stores the keys, so they are
//! part of the format.
//!
//! A key is the signs of random projections of the luma steps, which copies share but for the projections nearest to
//! zero: those are tried both ways. Pictures too faint for steady signs are also filed by colour.

use std::array;
use std::sync::LazyLock;

use smallvec::SmallVec;

use super::{COLOUR_NOISE, Fingerprint, Steps, dot, size};
use crate::simd::vectorized;

const SIGN_KEYS: usize = 4;
const SIGN_BITS: usize = 24;
/// How many of a key's bits are tried both ways.
const DOUBTFUL_BITS: usize = 3;
/// Steps smaller than this are swayed by the noise of compression.
const FAINT: f32 = 8.0;

/// Rows of ±1, the same on every run.
static PROJECTIONS: LazyLock<[[Steps; SIGN_BITS]; SIGN_KEYS]> = LazyLock::new(|| {
    let mut random = blake3::Hasher::new().finalize_xof();
    array::from_fn(|_| {
        array::from_fn(|_| {
            let mut bytes = [0; _];
            random.fill(&mut bytes);
            bytes.map(|byte| if byte % 2 == 0 { 1 } else { -1 })
        })
    })
});

impl Fingerprint {
    /// What it is filed under. All are below 2³¹.
    pub fn keys(&self) -> impl Iterator<Item = u32> + use<> {
        keys(self).into_iter().map(|key| key.bits)
    }

    /// What a copy of it is likely to be filed under.
    pub fn keys_of_copies(&self) -> impl Iterator<Item = u32> + use<> {
        keys(self).into_iter().flat_map(Key::variants)
    }
}

struct Key {
    bits: u32,
    /// A copy's key may differ by any of these masks, or several.
    flips: [u32; DOUBTFUL_BITS],
}

impl Key {
    fn variants(self) -> impl Iterator<Item = u32> {
        (0..1 << DOUBTFUL_BITS).map(move |choice: u32| {
            self.flips.iter().enumerate().fold(self.bits, |bits, (at, mask)| bits ^ (mask * (choice >> at & 1)))
        })
    }
}

fn keys(fingerprint: &Fingerprint) -> SmallVec<Key, { SIGN_KEYS + 1 }> {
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

vectorized! { narrow:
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
