//! Sobel gradients.

use super::plane::{Patch, Plane, combine};
use crate::simd::vectorized;

/// Added to an edge strength before dividing by it, so that ratios fade to 0 where only noise is left.
pub(super) const NOISE: f32 = 0.5;

/// The slope of a plane, in levels per pixel.
pub(super) struct Gradient {
    pub across: Plane,
    pub down: Plane,
    pub strength: Plane,
}

impl Gradient {
    pub fn new(plane: &Plane) -> Self {
        let [across, down] = sobel(plane);
        let strength = length(&across, &down);
        Self { across, down, strength }
    }

    /// The gradient with its angle doubled: parallel edges then add up, and crossing ones cancel.
    #[inline(always)]
    pub fn doubled(&self) -> [Plane; 2] {
        let planes = [&self.across, &self.down, &self.strength];
        [
            combine(planes, |[x, y, strength]| (x * x - y * y) / (strength + NOISE)),
            combine(planes, |[x, y, strength]| 2.0 * x * y / (strength + NOISE)),
        ]
    }
}

vectorized! { narrow:
    /// The slope of a plane to the right, and downwards.
    pub(super) fn sobel(plane: &Plane) -> [Plane; 2] {
        let across = |[[a, _, c], [d, _, f], [g, _, i]]: Patch<f32>| ((c - a) + 2.0 * (f - d) + (i - g)) * 0.125;
        let down = |[[a, b, c], _, [g, h, i]]: Patch<f32>| ((g - a) + 2.0 * (h - b) + (i - c)) * 0.125;
        let framed = plane.framed(None);
        [framed.filter_inside(across), framed.filter_inside(down)]
    }
}

vectorized! { narrow:
    pub(super) fn length(xs: &Plane, ys: &Plane) -> Plane {
        combine([xs, ys], |[x, y]| (x * x + y * y).sqrt())
    }
}
