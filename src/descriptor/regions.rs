//! Four FLICM regions, darkest first, each summarised by its size, colour, place and texture.

use image::RgbImage;
use multiversion::multiversion;

use super::edges::Edges;
use super::flicm::{self, Cluster};
use super::plane::{Plane, Rgb, opponent, sum};
use super::resample;
use crate::picture::Picture;

const REGIONS: usize = 4;
/// Area; luma, blueness, redness; centroid and spread across and down; edge strength across and down.
const REGION_WEIGHTS: [f32; 10] = [1.0; 10];

pub(super) static WEIGHTS: [f32; REGIONS * REGION_WEIGHTS.len()] = {
    let mut weights = [0.0; _];
    let mut at = 0;
    while at < weights.len() {
        weights[at] = REGION_WEIGHTS[at % REGION_WEIGHTS.len()];
        at += 1;
    }
    weights
};

/// The longer side of a painted segmentation, at most.
const PAINTED_SIDE: u32 = 384;

#[multiversion(targets("x86_64+avx2"))]
pub(super) fn describe(rgb: &Rgb, edges: &Edges) -> Vec<f32> {
    let small = [rgb[0].halved(), rgb[1].halved(), rgb[2].halved()];
    let slopes = [edges.across.map(f32::abs).halved(), edges.down.map(f32::abs).halved()];
    let places = small[0].coordinates();
    let mut vector = Vec::with_capacity(WEIGHTS.len());
    for Cluster { centre, membership } in &flicm::cluster::<REGIONS>(&small) {
        let mass = sum([membership], |[share]| share);
        vector.push((mass / membership.values.len() as f32).sqrt());
        vector.extend(opponent(*centre).map(|value| value / 255.0));
        for place in &places {
            let centroid = sum([membership, place], |[share, at]| share * at) / mass;
            let variance = sum([membership, place], |[share, at]| share * (at - centroid) * (at - centroid)) / mass;
            vector.extend([centroid, variance.sqrt()]);
        }
        for slope in &slopes {
            vector.push((sum([membership, slope], |[share, slope]| share * slope) / mass / 255.0).sqrt());
        }
    }
    vector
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
