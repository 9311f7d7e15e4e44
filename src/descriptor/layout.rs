//! What the papers' descriptors leave out: where edges and colours lie, and what small shapes the edges make.

use super::gradient::{Gradient, NOISE, length};
use super::patterns;
use super::plane::{Plane, Rgb, combine, opponent};
use super::resample::{Window, pool};
use super::weights::runs;
use super::working::Working;
use crate::simd::vectorized;

const GRID: usize = 4;
const CELLS: usize = GRID * GRID;

const COS_30: f32 = 0.866_025_4;
/// Unit vectors 30° apart. An edge counts towards the two that are nearest to it.
const DIRECTIONS: [[f32; 2]; 6] =
    [[1.0, 0.0], [COS_30, 0.5], [0.5, COS_30], [0.0, 1.0], [-0.5, COS_30], [-COS_30, 0.5]];

/// The edge strengths at which a block's contrast level rises.
const CONTRASTS: [f32; 4] = [4.0, 9.0, 16.0, 25.0];
const STRAIGHTNESSES: usize = 4;
const BLOCK_BINS: usize = (CONTRASTS.len() + 1) * STRAIGHTNESSES;

pub(super) static WEIGHTS: [f32; (DIRECTIONS.len() + 4) * CELLS + BLOCK_BINS + patterns::BINS] = runs(&[
    (DIRECTIONS.len() * CELLS, 0.4),
    (CELLS, 0.6),     // Luma.
    (2 * CELLS, 0.2), // Blueness and redness, of which the other descriptors say enough.
    (CELLS, 0.6),     // Straightness.
    (BLOCK_BINS + patterns::BINS, 1.0),
]);

pub(super) fn describe(working: &Working) -> Vec<f32> {
    let Working { fine, coarse } = working;
    let grid = Window::tents(coarse.luma.width, GRID);
    let blocks = blocks(&fine.gradient);
    [
        &edges(&coarse.gradient, &grid)[..],
        &colours(&coarse.rgb, &grid),
        &blocks.straightness(),
        &blocks.histogram().map(f32::sqrt),
        &patterns::histogram(&fine.luma).map(f32::sqrt),
    ]
    .concat()
}

vectorized! { narrow:
    /// For each direction, its edge strength in each cell.
    fn edges(gradient: &Gradient, grid: &[Window]) -> Vec<f32> {
        let mut cells = Vec::with_capacity(DIRECTIONS.len() * CELLS);
        for [cos, sin] in DIRECTIONS {
            let along = combine([&gradient.across, &gradient.down, &gradient.strength], |[x, y, strength]| {
                ((x * cos + y * sin).abs() - COS_30 * strength).max(0.0)
            });
            cells.extend(pool(&along, grid).into_iter().map(f32::sqrt));
        }
        cells
    }
}

/// The luma of each cell, then the blueness, then the redness.
fn colours(rgb: &Rgb, grid: &[Window]) -> Vec<f32> {
    let [reds, greens, blues] = &rgb.each_ref().map(|channel| pool(channel, grid));
    let channel = |axis| (0..CELLS).map(move |cell| opponent([reds[cell], greens[cell], blues[cell]])[axis] / 255.0);
    (0..3).flat_map(channel).collect()
}

/// The edges of 4×4 blocks of pixels. In an outline they run one way; in foliage or fur they do not.
struct Blocks {
    strength: Plane,
    /// The part of the strength that runs one way.
    parallel: Plane,
}

vectorized! { narrow:
    fn blocks(gradient: &Gradient) -> Blocks {
        let [xs, ys] = gradient.doubled();
        Blocks {
            strength: gradient.strength.halved().halved(),
            parallel: length(&xs.halved().halved(), &ys.halved().halved()),
        }
    }
}

impl Blocks {
    /// The parallel share of the edges in each cell.
    fn straightness(&self) -> Vec<f32> {
        let grid = Window::tents(self.strength.width, GRID);
        let cells = pool(&self.parallel, &grid).into_iter().zip(pool(&self.strength, &grid));
        cells.map(|(parallel, strength)| parallel / (strength + NOISE)).collect()
    }

    /// The share of the blocks at each level of contrast and straightness.
    fn histogram(&self) -> [f32; BLOCK_BINS] {
        let mut bins = [0.0; BLOCK_BINS];
        for (&parallel, &strength) in self.parallel.values.iter().zip(&self.strength.values) {
            let contrast = CONTRASTS.iter().filter(|&&level| strength >= level).count();
            let straightness = (parallel / (strength + NOISE) * STRAIGHTNESSES as f32) as usize;
            bins[contrast * STRAIGHTNESSES + straightness] += 1.0 / self.strength.values.len() as f32;
        }
        bins
    }
}
