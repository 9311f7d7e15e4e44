//! Proposes the pictures that may be copies of each other: resized, re-encoded, a little brighter or darker.
//!
//! A fingerprint is a tiny thumbnail. Averaging over large cells removes nearly all that resizing and compression do.
//! The match is on the steps between neighbouring cells: alike shots share their broad light and shade, but not those.

mod keys;

use std::array;

use serde::{Deserialize, Serialize};

use super::plane::{Rgb, opponent};
use super::resample::{Window, pool};

const LUMA_GRID: usize = 10;
const CHROMA_GRID: usize = 3;
const STEPS: usize = 2 * LUMA_GRID * (LUMA_GRID - 1);

/// Padded with zeros to whole SIMD vectors.
type Steps = [i16; STEPS.next_multiple_of(32)];

/// The error, in grey levels, that compression or a crude reduction leaves in one step (root mean square).
const STEP_NOISE: f32 = 2.0;
/// The further error allowed in the steps, as a share of their size.
const STEP_TOLERANCE: f32 = 0.09;
/// What each level of brightening adds to that share, since highlights stop at white.
const CLIPPING_TOLERANCE: f32 = 0.007;
/// The error, in levels, that compression leaves in the colour of a cell.
const COLOUR_NOISE: f32 = 4.0;
/// The greatest change of brightness or contrast between copies.
const MAX_GAIN: f32 = 1.15;
/// The levels that may be added to every pixel besides.
const MAX_LIFT: f32 = 10.0;
/// A picture with smaller steps than this is known only by its colour, which then may not change.
const FLAT: f32 = 1.5;
/// Proportions may differ by this many 255ths of width plus height, for the rounding of small sizes.
const PROPORTION_TOLERANCE: u8 = 2;

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Fingerprint {
    /// The width's share of width plus height, in 255ths.
    proportion: u8,
    /// Blueness and redness.
    chroma: [[i8; 2]; CHROMA_GRID * CHROMA_GRID],
    luma: [[u8; LUMA_GRID]; LUMA_GRID],
}

impl Fingerprint {
    pub(super) fn new(rgb: &Rgb, aspect: f32) -> Self {
        let cells = |grid: usize| {
            let windows = Window::tiles(rgb[0].width, grid);
            let channels = rgb.each_ref().map(|channel| pool(channel, &windows));
            move |cell: usize| opponent(channels.each_ref().map(|means| means[cell]))
        };
        let (fine, coarse) = (cells(LUMA_GRID), cells(CHROMA_GRID));
        Self {
            proportion: (255.0 * aspect / (aspect + 1.0)).round() as u8,
            chroma: array::from_fn(|cell| [1, 2].map(|axis| coarse(cell)[axis].round() as i8)),
            luma: array::from_fn(|y| array::from_fn(|x| fine(y * LUMA_GRID + x)[0].round() as u8)),
        }
    }

    /// Whether their pixels are worth comparing. The order does not matter.
    pub fn may_be_copy_of(&self, other: &Self) -> bool {
        if self.proportion.abs_diff(other.proportion) > PROPORTION_TOLERANCE {
            return false;
        }
        let (own, theirs) = (self.brightness(), other.brightness());
        let shift = (own - theirs).abs();
        // Brightening scales colours too, and bleaches those that reach white.
        if !within_gain(own, theirs, MAX_LIFT) || self.chroma_gap(other) > COLOUR_NOISE + 0.5 * shift {
            return false;
        }
        let (own, theirs) = (self.steps(), other.steps());
        let (own_size, their_size) = (size(&own), size(&theirs));
        if own_size.max(their_size) < FLAT && shift > COLOUR_NOISE {
            return false;
        }
        // The mean squared difference of the steps, once both are scaled to one size.
        let error = 2.0 * (own_size * their_size - dot(&own, &theirs) as f32 / STEPS as f32);
        let allowed = STEP_NOISE + (STEP_TOLERANCE + CLIPPING_TOLERANCE * shift) * own_size.min(their_size);
        within_gain(own_size, their_size, STEP_NOISE) && error <= allowed * allowed
    }

    pub fn checksum(&self) -> u32 {
        crc32fast::hash(self.luma.as_flattened())
    }

    fn brightness(&self) -> f32 {
        let cells = self.luma.as_flattened();
        cells.iter().map(|&cell| u32::from(cell)).sum::<u32>() as f32 / cells.len() as f32
    }

    fn chroma_gap(&self, other: &Self) -> f32 {
        let pairs = self.chroma.as_flattened().iter().zip(other.chroma.as_flattened());
        f32::from(pairs.fold(0, |widest, (own, theirs)| own.abs_diff(*theirs).max(widest)))
    }

    /// The differences in luma between cells that share a side.
    fn steps(&self) -> Steps {
        let mut steps: Steps = [0; _];
        let mut subtract = |at: usize, from: &[u8], to: &[u8]| {
            for ((step, &from), &to) in steps[at..].iter_mut().zip(from).zip(to) {
                *step = i16::from(to) - i16::from(from);
            }
        };
        let cells = self.luma.as_flattened();
        subtract(0, cells, &cells[LUMA_GRID..]);
        for (y, row) in self.luma.iter().enumerate() {
            subtract(STEPS / 2 + y * (LUMA_GRID - 1), row, &row[1..]);
        }
        steps
    }
}

fn within_gain(a: f32, b: f32, slack: f32) -> bool {
    a.max(b) <= a.min(b) * MAX_GAIN + slack
}

#[inline(always)]
fn dot(a: &Steps, b: &Steps) -> i32 {
    a.iter().zip(b).map(|(&a, &b)| i32::from(a) * i32::from(b)).sum()
}

/// The root mean square.
fn size(steps: &Steps) -> f32 {
    (dot(steps, steps) as f32 / STEPS as f32).sqrt()
}
