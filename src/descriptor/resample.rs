//! Weighted means over windows: a picture to working planes, and a plane to a coarse grid.

use image::RgbImage;

use super::plane::{Plane, Rgb};
use crate::simd::vectorized;

/// The pixels along one axis that feed one cell, with weights that sum to 1.
pub(super) struct Window {
    start: usize,
    weights: Vec<f32>,
}

impl Window {
    /// Cells that tile the axis; a pixel counts by the share of it that a cell covers.
    pub fn tiles(pixels: usize, cells: usize) -> Vec<Self> {
        let tile = |cell: usize| {
            // In units of 1/cells of a pixel, all bounds are whole numbers.
            let (from, to) = (cell * pixels, (cell + 1) * pixels);
            let overlap = |pixel: usize| to.min((pixel + 1) * cells) - from.max(pixel * cells);
            let start = from / cells;
            let weights = (start..to.div_ceil(cells)).map(|pixel| overlap(pixel) as f32 / pixels as f32).collect();
            Self { start, weights }
        };
        (0..cells).map(tile).collect()
    }

    /// Overlapping cells whose weight falls to 0 at the next cell's centre, so that a small shift changes little.
    pub fn tents(pixels: usize, cells: usize) -> Vec<Self> {
        let step = pixels / cells;
        let tent = |cell: usize| {
            let centre = cell * step + step / 2;
            let covered = centre.saturating_sub(step)..pixels.min(centre + step);
            let height = |pixel: usize| step as f32 - (pixel as f32 + 0.5 - centre as f32).abs();
            let total: f32 = covered.clone().map(height).sum();
            Self { start: covered.start, weights: covered.map(|pixel| height(pixel) / total).collect() }
        };
        (0..cells).map(tent).collect()
    }

    /// Writes the weighted mean of this window's rows of `values`, which are as long as `mean`.
    #[inline(always)]
    fn blend_rows<T: Copy + Into<f32>>(&self, values: &[T], mean: &mut [f32]) {
        mean.fill(0.0);
        for (row, weight) in values[self.start * mean.len()..].chunks_exact(mean.len()).zip(&self.weights) {
            for (sum, &value) in mean.iter_mut().zip(row) {
                *sum += weight * value.into();
            }
        }
    }
}

vectorized! { narrow:
    /// Resamples by area, straight into planes. Values are whole numbers, so that flat parts stay exactly flat.
    pub(super) fn reduce(image: &RgbImage, width: usize, height: usize) -> Rgb {
        let stride = image.width() as usize * 3;
        let taps = taps(&Window::tiles(image.width() as usize, width));
        let mut rgb: Rgb = std::array::from_fn(|_| Plane::filled(width, height, 0.0));
        // A pixel is read as four lanes, of which the last is ignored; the last pixel needs a spare value for that.
        let mut row = vec![0.0; stride + 1];
        let mut colours = vec![[0.0f32; 4]; width];
        for (y, rows) in Window::tiles(image.height() as usize, height).iter().enumerate() {
            rows.blend_rows(image.as_raw(), &mut row[..stride]);
            colours.fill([0.0; 4]);
            for round in &taps {
                for (colour, &(pixel, weight)) in colours.iter_mut().zip(round) {
                    let source = &row[pixel as usize * 3..pixel as usize * 3 + 4];
                    *colour = [0, 1, 2, 3].map(|lane| colour[lane] + weight * source[lane]);
                }
            }
            let [reds, greens, blues] = rgb.each_mut().map(|plane| &mut plane.values[y * width..][..width]);
            for (((red, green), blue), colour) in reds.iter_mut().zip(greens).zip(blues).zip(&colours) {
                [*red, *green, *blue] = [0, 1, 2].map(|lane| colour[lane].round_ties_even());
            }
        }
        rgb
    }
}

/// The first pixel and weight of every window, then the second, and so on: a few long loops, not many short ones.
fn taps(windows: &[Window]) -> Vec<Vec<(u32, f32)>> {
    let longest = windows.iter().map(|window| window.weights.len()).max().unwrap_or(0);
    let tap =
        |window: &Window, at| window.weights.get(at).map_or((0, 0.0), |&weight| ((window.start + at) as u32, weight));
    (0..longest).map(|at| windows.iter().map(|window| tap(window, at)).collect()).collect()
}

vectorized! { narrow:
    /// The means of a square plane over a grid with these windows on both axes, row after row.
    pub(super) fn pool(plane: &Plane, windows: &[Window]) -> Vec<f32> {
        let mut cells = Vec::with_capacity(windows.len() * windows.len());
        let mut row = vec![0.0; plane.width];
        for rows in windows {
            rows.blend_rows(&plane.values, &mut row);
            for Window { start, weights } in windows {
                cells.push(row[*start..].iter().zip(weights).map(|(value, weight)| value * weight).sum());
            }
        }
        cells
    }
}
