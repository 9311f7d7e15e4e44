//! Tells copies of a picture (resized, re-encoded, a little brighter or darker) from pictures that are merely alike.
//!
//! A fingerprint is a tiny thumbnail. Averaging over large cells removes nearly all that resizing and compression do,
//! so copies can be held to a tight match. The match is on the steps between neighbouring cells: alike shots share
//! their broad light and shade, but not those.

mod grouping;

use std::array;

use serde::{Deserialize, Serialize};

pub use self::grouping::groups;
use super::plane::{Rgb, opponent};
use super::resample::{Window, pool};

const LUMA_GRID: usize = 10;
const CHROMA_GRID: usize = 3;
const STEPS: usize = 2 * LUMA_GRID * (LUMA_GRID - 1);

/// The error, in grey levels, that compression leaves in one step (root mean square).
const STEP_NOISE: f32 = 0.9;
/// The further error allowed in the steps, as a share of their size.
const STEP_TOLERANCE: f32 = 0.08;
/// The error, in levels, that compression leaves in the colour of a cell.
const COLOUR_NOISE: f32 = 3.0;
/// The greatest change of brightness or contrast between copies.
const MAX_GAIN: f32 = 1.15;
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

    /// Whether both show the same picture. The order does not matter.
    pub fn is_copy_of(&self, other: &Self) -> bool {
        if self.proportion.abs_diff(other.proportion) > PROPORTION_TOLERANCE {
            return false;
        }
        let (own, theirs) = (self.brightness(), other.brightness());
        let shift = (own - theirs).abs();
        // Brightening scales colours too, and bleaches those that reach white.
        if !within_gain(own, theirs, COLOUR_NOISE) || self.chroma_gap(other) > COLOUR_NOISE + 0.5 * shift {
            return false;
        }
        let (own, theirs) = (self.steps(), other.steps());
        let (own_size, their_size) = (size(&own), size(&theirs));
        if own_size.max(their_size) < FLAT && shift > COLOUR_NOISE {
            return false;
        }
        // The mean squared difference of the steps, once both are scaled to one size.
        let error = 2.0 * (own_size * their_size - mean_product(&own, &theirs));
        let allowed = STEP_NOISE + (STEP_TOLERANCE + 0.01 * shift) * own_size.min(their_size);
        within_gain(own_size, their_size, STEP_NOISE) && error <= allowed * allowed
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
    fn steps(&self) -> [i16; STEPS] {
        let step = |(from, to): (&u8, &u8)| i16::from(*to) - i16::from(*from);
        let mut steps = [0; STEPS];
        let (down, across) = steps.split_at_mut(STEPS / 2);
        let cells = self.luma.as_flattened();
        down.iter_mut().zip(cells.iter().zip(&cells[LUMA_GRID..])).for_each(|(slot, pair)| *slot = step(pair));
        for (slots, row) in across.chunks_exact_mut(LUMA_GRID - 1).zip(&self.luma) {
            slots.iter_mut().zip(row.iter().zip(&row[1..])).for_each(|(slot, pair)| *slot = step(pair));
        }
        steps
    }
}

fn within_gain(a: f32, b: f32, noise: f32) -> bool {
    a.max(b) <= a.min(b) * MAX_GAIN + noise
}

fn mean_product(a: &[i16; STEPS], b: &[i16; STEPS]) -> f32 {
    a.iter().zip(b).map(|(&a, &b)| i32::from(a) * i32::from(b)).sum::<i32>() as f32 / STEPS as f32
}

/// The root mean square.
fn size(steps: &[i16; STEPS]) -> f32 {
    mean_product(steps, steps).sqrt()
}
