//! What surrounds a blob, in 56 bits that outlast turning, scaling and recolouring.
//!
//! The surroundings are turned so that their brighter side is on the right. Each bit is then the sign of one of their
//! lowest frequencies. Those of photos are nearly independent, so nothing needs training.

use std::array;
use std::sync::LazyLock;

use itertools::Itertools;

use super::grey::{Point, sample};
use super::spectrum::{CosineTransform, FREQUENCIES};
use crate::descriptor::plane::Plane;
use crate::simd::vectorized;

pub const BITS: usize = 56;
/// The lowest frequencies are the steadiest, and file a keypoint in the index.
pub const KEY_BITS: usize = 20;
/// How many of a key's bits a query tries both ways.
const DOUBTFUL_BITS: usize = 4;

const SIDE: usize = 12;
const COARSE_SAMPLES: usize = 8 * 8;
/// These largely follow from the blob's own shape and from the turn, so they would crowd the keys together.
const PREDICTABLE: [(usize, usize); 5] = [(1, 2), (3, 0), (4, 0), (2, 4), (4, 2)];
/// From a blob's centre to the side of its patch, in multiples of its scale.
pub const REACH: f32 = 5.5;

/// The lowest frequency is the lowest bit.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Code(pub u64);

pub struct Surroundings {
    /// In radians, clockwise from the right.
    pub angle: f32,
    pub code: Code,
    /// The bits of the key that came closest to being otherwise, as a mask.
    pub doubtful: u32,
}

/// Each sample's place in a square, from −1 to 1.
struct Grid<const N: usize> {
    across: [f32; N],
    down: [f32; N],
}

struct Tables {
    patch: Grid<{ SIDE * SIDE }>,
    /// For finding the brighter side, with weights that favour the middle.
    coarse: Grid<COARSE_SAMPLES>,
    window: [f32; COARSE_SAMPLES],
    transform: CosineTransform<SIDE>,
    /// For each bit, its frequency across and down.
    frequencies: [(usize, usize); BITS],
    /// The bits that change in a mirror.
    mirror: u64,
}

static TABLES: LazyLock<Tables> = LazyLock::new(|| {
    let coarse = Grid::new();
    // The lowest three are the mean, and the slopes that the turn has fixed.
    let all = (0..FREQUENCIES).cartesian_product(0..FREQUENCIES).sorted_by_key(|(x, y)| x * x + y * y);
    let mut frequencies: [_; BITS] = all.skip(3).next_array().expect("there are more frequencies than bits");
    frequencies[..KEY_BITS + PREDICTABLE.len()].sort_by_key(|frequency| PREDICTABLE.contains(frequency));
    Tables {
        window: array::from_fn(|at| (1.0 - coarse.across[at].powi(2) - coarse.down[at].powi(2)).max(0.0).powi(2)),
        transform: CosineTransform::new(),
        mirror: frequencies.iter().enumerate().map(|(bit, (_, y))| (*y as u64 % 2) << bit).sum(),
        patch: Grid::new(),
        coarse,
        frequencies,
    }
});

impl Code {
    pub fn key(self) -> u32 {
        self.0 as u32 % (1 << KEY_BITS)
    }

    /// The next 32 bits.
    pub fn signature(self) -> u32 {
        (self.0 >> KEY_BITS) as u32
    }

    pub fn mirrored(self) -> Self {
        Self(self.0 ^ TABLES.mirror)
    }

    #[inline(always)]
    pub fn distance(self, other: Self) -> u32 {
        (self.0 ^ other.0).count_ones()
    }
}

vectorized! { widest:
    pub fn surroundings(plane: &Plane, centre: Point, scale: f32) -> Surroundings {
        let tables = &*TABLES;
        let upright = tables.coarse.sample(plane, centre, REACH * scale, 0.0);
        let angle = moment(&upright, &tables.coarse.down).atan2(moment(&upright, &tables.coarse.across));
        let turned = tables.patch.sample(plane, centre, REACH * scale, angle);
        let spectrum = tables.transform.of(turned.as_chunks().0.iter());
        let mut bits = 0;
        // Each holds a coefficient's size, and below that the number of its bit.
        let mut weakest = [u32::MAX; DOUBTFUL_BITS];
        for (bit, &(x, y)) in tables.frequencies.iter().enumerate() {
            bits |= u64::from(spectrum[y][x] > 0.0) << bit;
            if bit < KEY_BITS {
                let size = spectrum[y][x].powi(2) * ((x * x + y * y) as f32).sqrt();
                let mut carried = size.to_bits() / u32::BITS * u32::BITS + bit as u32;
                for kept in &mut weakest {
                    (*kept, carried) = (carried.min(*kept), carried.max(*kept));
                }
            }
        }
        Surroundings { angle, code: Code(bits), doubtful: weakest.iter().map(|kept| 1 << (kept % u32::BITS)).sum() }
    }
}

impl<const N: usize> Grid<N> {
    fn new() -> Self {
        let side = N.isqrt();
        let place = |sample: usize| (2 * sample + 1) as f32 / side as f32 - 1.0;
        Self { across: array::from_fn(|at| place(at % side)), down: array::from_fn(|at| place(at / side)) }
    }

    #[inline(always)]
    fn sample(&self, plane: &Plane, [x, y]: Point, reach: f32, angle: f32) -> [f32; N] {
        let (sine, cosine) = angle.sin_cos();
        let mut xs = [0.0; N];
        let mut ys = [0.0; N];
        for at in 0..N {
            xs[at] = x + reach * (cosine * self.across[at] - sine * self.down[at]);
            ys[at] = y + reach * (sine * self.across[at] + cosine * self.down[at]);
        }
        sample(plane, &xs, &ys)
    }
}

#[inline(always)]
fn moment(patch: &[f32; COARSE_SAMPLES], places: &[f32; COARSE_SAMPLES]) -> f32 {
    let window = &TABLES.window;
    let mut lanes = [0.0; 8];
    for at in 0..COARSE_SAMPLES {
        lanes[at % 8] += patch[at] * places[at] * window[at];
    }
    lanes.iter().sum()
}
