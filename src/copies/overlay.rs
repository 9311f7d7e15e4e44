//! Two aligned pictures on one grid, compared window by window.

use itertools::Itertools;

use super::grey::{blurred, sample};
use super::homography::Homography;
use super::keypoints::{Sought, size_of_plane};
use super::outline::Bounds;
use crate::descriptor::plane::{Plane, byte, combine};
use crate::simd::vectorized;

/// A window is two cells across and down.
const CELL: usize = 6;
/// The blurs between which detail is compared.
const FINEST: f32 = 0.9;
const COARSEST: f32 = 3.0;
/// No sound alignment reduces more, and a wild one must not ask for an endless blur.
const MAX_STEP: f32 = 24.0;
/// A window is drawn if this much of it has its lightest tone, or its darkest: paper, or a fill.
const GROUND_SHARE: f32 = 0.25;
/// How far a ground may vary, as a share of the window's contrast.
const GROUND_NOISE: f32 = 0.06;

pub struct Overlay {
    stored: Plane,
    sought: Plane,
    /// Samples of the sharper picture, without the blur that would mix ink and paper.
    tones: Plane,
    /// 1 where the query has pixels.
    covered: Plane,
    /// From its pixels to fractions of the stored picture.
    to_stored: Homography,
}

pub struct Window {
    /// In fractions of the stored picture.
    pub bounds: Bounds,
    /// The root mean square of the detail in the stored picture and in the query.
    pub detail: [f32; 2],
    pub correlation: f32,
    /// It looks like text or a drawing, and not like a photo.
    pub is_drawn: bool,
}

impl Overlay {
    /// It has up to `area` pixels. `None` if it would not hold a window.
    pub fn new(
        sought: &Sought,
        stored: &Plane,
        to_sought: Homography,
        [least, most]: Bounds,
        area: f32,
    ) -> Option<Self> {
        let [stored_width, stored_height] = size_of_plane(stored);
        let extent = [(most[0] - least[0]) * stored_width, (most[1] - least[1]) * stored_height];
        let middle = [(least[0] + most[0]) / 2.0 * stored_width, (least[1] + most[1]) / 2.0 * stored_height];
        let from_pixels = Homography::stretch(1.0 / stored_width, 1.0 / stored_height);
        let gain = from_pixels.then(to_sought).area_gain(middle).abs().sqrt();
        // In pixels of the stored picture. Neither picture is seen with more detail than it has.
        let step = (extent[0] * extent[1] / area).sqrt().max(1.0).max(sought.enlargement / gain);
        let [width, height] = extent.map(|side| (side / step) as usize);
        if width.min(height) < 4 * CELL || sought.grey.width.min(sought.grey.height) < 2 {
            return None;
        }
        let corner = [least[0] * stored_width, least[1] * stored_height];
        let to_pixels = Homography::similarity([0.0; 2], corner, step, 0.0);
        let to_stored = to_pixels.then(from_pixels);
        let to_sought = to_stored.then(to_sought);
        let reduced = |plane, map, step: f32| {
            warped(
                &blurred(plane, 0.5 * (step * step - 1.0).clamp(0.1, MAX_STEP * MAX_STEP).sqrt()),
                map,
                width,
                height,
            )
        };
        let (tones, _) = match gain / sought.enlargement > 1.0 {
            true => warped(&sought.grey, to_sought, width, height),
            false => warped(stored, to_pixels, width, height),
        };
        let (stored, _) = reduced(stored, to_pixels, step);
        let (sought, covered) = reduced(&sought.grey, to_sought, step * gain);
        Some(Self { stored, sought, tones, covered, to_stored })
    }

    /// Those that lie a cell inside both pictures, since what surrounds a picture blurs into its edge.
    pub fn windows(&self) -> Vec<Window> {
        let [stored, sought] = [&self.stored, &self.sought].map(band_passed);
        let cells = |one: &Plane, other: &Plane| cell_means(&combine([one, other], |[one, other]| one * other));
        let covered = cell_means(&self.covered).filter(None, |cells| cells.into_iter().flatten().fold(1.0, f32::min));
        let means = [cells(&stored, &stored), cells(&sought, &sought), cells(&stored, &sought), covered];
        let places = (1..means[0].height - 2).cartesian_product(1..means[0].width - 2);
        let window = |(row, column): (usize, usize)| {
            let mean = |cells: &Plane| (row..row + 2).flat_map(|row| &cells.row(row)[column..][..2]).sum::<f32>() / 4.0;
            let [stored, sought, product, covered] = means.each_ref().map(mean);
            let corner =
                |cells: usize| self.to_stored.apply([column, row].map(|first| ((first + cells) * CELL) as f32));
            (covered > 0.99).then(|| Window {
                bounds: [corner(0), corner(2)],
                detail: [stored.sqrt(), sought.sqrt()],
                correlation: product / (stored * sought).sqrt().max(f32::EPSILON),
                is_drawn: is_drawn(&self.tones, column * CELL, row * CELL),
            })
        };
        places.filter_map(window).collect()
    }
}

vectorized! { narrow:
    fn is_drawn(tones: &Plane, left: usize, top: usize) -> bool {
        let mut window = [0; 4 * CELL * CELL];
        for (y, row) in window.as_chunks_mut::<{ 2 * CELL }>().0.iter_mut().enumerate() {
            row.iter_mut().zip(&tones.row(top + y)[left..]).for_each(|(level, &tone)| *level = byte(tone));
        }
        let darkest = window.iter().fold(u8::MAX, |darkest, &level| darkest.min(level));
        let lightest = window.iter().fold(0, |lightest, &level| lightest.max(level));
        let noise = (GROUND_NOISE * f32::from(lightest - darkest)) as u8 + 1;
        let near = |ground: u8| window.iter().map(|level| u8::from(level.abs_diff(ground) <= noise)).sum::<u8>();
        f32::from(near(darkest).max(near(lightest))) >= GROUND_SHARE * window.len() as f32
    }
}

vectorized! { narrow:
    /// The plane at the places that `map` gives, and 1 for each place that is inside it.
    fn warped(plane: &Plane, map: Homography, width: usize, height: usize) -> (Plane, Plane) {
        const AT_ONCE: usize = 32;
        let [plane_width, plane_height] = size_of_plane(plane);
        let mut values = Plane::filled(width, height, 0.0);
        let mut inside = values.clone();
        for y in 0..height {
            for first in (0..width).step_by(AT_ONCE) {
                let mut xs = [0.0; AT_ONCE];
                let mut ys = [0.0; AT_ONCE];
                for at in 0..AT_ONCE {
                    [xs[at], ys[at]] = map.apply([(first + at) as f32 + 0.5, y as f32 + 0.5]);
                }
                let sampled = sample(plane, &xs, &ys);
                for at in 0..AT_ONCE.min(width - first) {
                    let is_inside = (0.0..=plane_width).contains(&xs[at]) && (0.0..=plane_height).contains(&ys[at]);
                    values.values[y * width + first + at] = sampled[at];
                    inside.values[y * width + first + at] = f32::from(is_inside);
                }
            }
        }
        (values, inside)
    }
}

/// Without noise, and without the broad light and shade that unrelated pictures share.
fn band_passed(plane: &Plane) -> Plane {
    combine([&blurred(plane, FINEST), &blurred(plane, COARSEST)], |[fine, coarse]| fine - coarse)
}

fn cell_means(plane: &Plane) -> Plane {
    let mut cells = Plane::filled(plane.width / CELL, plane.height / CELL, 0.0);
    for (row, means) in cells.values.chunks_exact_mut(plane.width / CELL).enumerate() {
        for y in row * CELL..(row + 1) * CELL {
            for (mean, values) in means.iter_mut().zip(plane.row(y).as_chunks::<CELL>().0) {
                *mean += values.iter().sum::<f32>() / (CELL * CELL) as f32;
            }
        }
    }
    cells
}
