//! The lowest frequencies of a square of pixels: its cosine transform.

use std::array;
use std::f32::consts::PI;

pub const FREQUENCIES: usize = 8;

/// As `[down][across]`.
pub type Spectrum = [[f32; FREQUENCIES]; FREQUENCIES];

pub struct CosineTransform<const SIDE: usize>([[f32; FREQUENCIES]; SIDE]);

impl<const SIDE: usize> CosineTransform<SIDE> {
    /// It is scaled as JPEG's is, but for the first row and column.
    pub fn new() -> Self {
        let side = SIDE as f32;
        let cosine =
            |at: usize, waves: usize| (2.0 / side).sqrt() * (PI * waves as f32 * (at as f32 + 0.5) / side).cos();
        Self(array::from_fn(|at| array::from_fn(|waves| cosine(at, waves))))
    }

    #[inline(always)]
    pub fn of<'a>(&self, rows: impl Iterator<Item = &'a [f32; SIDE]>) -> Spectrum {
        let mut spectrum = Spectrum::default();
        for (row, downward) in rows.zip(&self.0) {
            let mut waves = [0.0; FREQUENCIES];
            for (value, cosines) in row.iter().zip(&self.0) {
                add_multiple(&mut waves, *value, cosines);
            }
            for (sums, cosine) in spectrum.iter_mut().zip(downward) {
                add_multiple(sums, *cosine, &waves);
            }
        }
        spectrum
    }
}

#[inline(always)]
fn add_multiple(sums: &mut [f32; FREQUENCIES], factor: f32, values: &[f32; FREQUENCIES]) {
    for at in 0..FREQUENCIES {
        sums[at] += factor * values[at];
    }
}
