//! Weighted means over windows: a picture to working planes, and a plane to a coarse grid.

use image::RgbImage;
use multiversion::multiversion;

use super::plane::{Plane, Rgb};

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

/// Resamples by area, straight into planes. Values are whole numbers, so that flat parts stay exactly flat.
#[multiversion(targets("x86_64+avx2"))]
pub(super) fn reduce(image: &RgbImage, width: usize, height: usize) -> Rgb {
    let stride = image.width() as usize * 3;
    let columns = Window::tiles(image.width() as usize, width);
    let mut rgb: Rgb = std::array::from_fn(|_| Plane::filled(width, height, 0.0));
    // One spare value lets the last pixel be read as four lanes, like the others.
    let mut row = vec![0.0; stride + 1];
    for (y, rows) in Window::tiles(image.height() as usize, height).iter().enumerate() {
        rows.blend_rows(image.as_raw(), &mut row[..stride]);
        for (x, column) in columns.iter().enumerate() {
            let mut colour = [0.0f32; 4];
            for (pixel, weight) in row[column.start * 3..].windows(4).step_by(3).zip(&column.weights) {
                for (sum, value) in colour.iter_mut().zip(pixel) {
                    *sum += weight * value;
                }
            }
            for (plane, value) in rgb.iter_mut().zip(colour) {
                plane.values[y * width + x] = value.round_ties_even();
            }
        }
    }
    rgb
}

/// The means of a square plane over a grid with these windows on both axes, row after row.
#[multiversion(targets("x86_64+avx2"))]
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
