//! Four FLICM regions, darkest first, each summarised by its size, colour, place and texture.

use image::RgbImage;

use super::flicm::{self, Cluster};
use super::gradient::Gradient;
use super::plane::{Plane, combine, opponent, sum};
use super::resample;
use super::weights::runs;
use super::working::{self, Working};
use crate::picture::Picture;
use crate::simd::vectorized;

const REGIONS: usize = 4;

pub(super) static WEIGHTS: [f32; REGIONS * 12] = runs(&[
    (2, 0.5),  // Area and luma.
    (2, 0.75), // Blueness and redness.
    (2, 0.25), // Centroid.
    (2, 0.5),  // Spread.
    (2, 1.0),  // Edges of luma, across and down.
    (2, 0.75), // Edges of blueness and of redness.
]);

/// The longer side of a painted segmentation, at most.
const PAINTED_SIDE: u32 = 384;

vectorized! { narrow:
    pub(super) fn describe(working: &Working) -> Vec<f32> {
        let Working { fine, coarse } = working;
        let small = working::halved(&coarse.rgb);
        let blueness = combine(coarse.rgb.each_ref(), |colour| opponent(colour)[1]);
        let redness = combine(coarse.rgb.each_ref(), |colour| opponent(colour)[2]);
        let textures = [
            fine.gradient.across.map(f32::abs).halved().halved(),
            fine.gradient.down.map(f32::abs).halved().halved(),
            Gradient::new(&blueness).strength.halved(),
            Gradient::new(&redness).strength.halved(),
        ];
        let [xs, ys] = &small[0].coordinates();
        let mut vector = Vec::with_capacity(WEIGHTS.len());
        for Cluster { centre, membership } in &flicm::cluster::<REGIONS>(&small) {
            let mass = sum([membership], |[share]| share);
            vector.push((mass / membership.values.len() as f32).sqrt());
            vector.extend(opponent(*centre).map(|value| value / 255.0));
            let [(x, x_variance), (y, y_variance)] = [membership.moments(xs, mass), membership.moments(ys, mass)];
            vector.extend([x, y, x_variance.sqrt(), y_variance.sqrt()]);
            for texture in &textures {
                vector.push((sum([membership, texture], |[share, edge]| share * edge) / mass / 255.0).sqrt());
            }
        }
        vector
    }
}

/// The picture's FLICM regions, each painted in its mean colour.
pub fn segmentation(picture: &Picture) -> Picture {
    let (width, height) = picture.rgb().dimensions();
    let longer = width.max(height).max(PAINTED_SIDE);
    let [width, height] = [width, height].map(|side| (side * PAINTED_SIDE).div_ceil(longer));
    let rgb = resample::reduce(picture.rgb(), width as usize, height as usize);
    let labels = flicm::labels(&flicm::cluster::<REGIONS>(&rgb));
    let colours: [[u8; 3]; REGIONS] = std::array::from_fn(|region| {
        let inside: Plane = labels.map(|label| f32::from(usize::from(label) == region));
        let area = sum([&inside], |[inside]| inside).max(1.0);
        rgb.each_ref().map(|channel| (sum([&inside, channel], |[inside, value]| inside * value) / area).round() as u8)
    });
    let paint = |x: u32, y: u32| image::Rgb(colours[usize::from(labels.row(y as usize)[x as usize])]);
    Picture::new(RgbImage::from_fn(width, height, paint))
}
