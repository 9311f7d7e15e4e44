//! 250 colour, 3 texture and 3 shape components, none of which changes when a picture is mirrored or turned by 90°.

use std::ops::Range;

use super::colours;
use super::gradient::{Gradient, NOISE};
use super::plane::{Plane, sum};
use super::weights::runs;
use super::working::Working;
use crate::simd::vectorized;

pub const COLOUR: Range<usize> = 0..colours::BINS;
pub const TEXTURE: Range<usize> = COLOUR.end..COLOUR.end + 3;
pub const SHAPE: Range<usize> = TEXTURE.end..TEXTURE.end + 3;

/// At equal weights, 250 colour components would drown the other six.
pub(super) static WEIGHTS: [f32; SHAPE.end] = runs(&[(COLOUR.end, 1.0), (3, 4.0), (3, 2.0)]);

pub(super) fn describe(working: &Working) -> Vec<f32> {
    // Square roots keep one large area of colour from outweighing all the others.
    let colour = colours::histogram(&working.coarse).map(f32::sqrt);
    [&colour[..], &texture(working), &shape(&working.coarse.gradient)].concat()
}

vectorized! { narrow:
    /// Contrast; fineness, the share of it that is one pixel wide; and how much of it runs level or upright.
    fn texture(working: &Working) -> [f32; 3] {
        let Working { fine, coarse } = working;
        let Gradient { across, down, strength } = &fine.gradient;
        let specks = fine.luma.filter(None, |[[_, b, _], [d, e, f], [_, h, _]]| (e - 0.25 * ((b + h) + (d + f))).abs());
        let aligned = sum([across, down], |[x, y]| (x.abs() - y.abs()).abs()) / across.values.len() as f32;
        let strength = strength.mean() + NOISE;
        [(coarse.gradient.strength.mean() / 255.0).sqrt(), specks.mean() / strength, aligned / strength]
    }
}

vectorized! { narrow:
    /// How far the edges spread from their centroid, how much they run one way, and how far they are from symmetry.
    fn shape(gradient: &Gradient) -> [f32; 3] {
        let strength = gradient.strength.mean() + NOISE;
        let [x, y] = gradient.doubled();
        let (x, y) = (x.mean(), y.mean());
        let blocks = gradient.strength.halved().halved().halved();
        [spread(&gradient.strength), (x * x + y * y).sqrt() / strength, asymmetry(&blocks) / strength]
    }
}

#[inline(always)]
fn spread(strength: &Plane) -> f32 {
    let mass = sum([strength], |[edge]| edge) + NOISE;
    let [xs, ys] = &strength.coordinates();
    (strength.moments(xs, mass).1 + strength.moments(ys, mass).1).sqrt()
}

/// The mean difference from the mirror image, about whichever axis gives less.
fn asymmetry(blocks: &Plane) -> f32 {
    let (mut sideways, mut upside_down) = (0.0f32, 0.0);
    for y in 0..blocks.height {
        let (row, opposite) = (blocks.row(y), blocks.row(blocks.height - 1 - y));
        for ((own, beside), below) in row.iter().zip(row.iter().rev()).zip(opposite) {
            sideways += (own - beside).abs();
            upside_down += (own - below).abs();
        }
    }
    sideways.min(upside_down) / blocks.values.len() as f32
}
