//! Sobel gradients.

use multiversion::multiversion;

use super::plane::{Patch, Plane, combine};

/// The gradient of a picture's luma, in grey levels per pixel.
pub(super) struct Edges {
    pub luma: Plane,
    pub across: Plane,
    pub down: Plane,
    pub strength: Plane,
}

impl Edges {
    pub fn new(luma: Plane) -> Self {
        let [across, down] = sobel(&luma);
        let strength = length(&across, &down);
        Self { luma, across, down, strength }
    }
}

/// The slope of a plane to the right, and downwards.
#[multiversion(targets("x86_64+avx2"))]
pub(super) fn sobel(plane: &Plane) -> [Plane; 2] {
    let across = |[[a, _, c], [d, _, f], [g, _, i]]: Patch<f32>| ((c - a) + 2.0 * (f - d) + (i - g)) * 0.125;
    let down = |[[a, b, c], _, [g, h, i]]: Patch<f32>| ((g - a) + 2.0 * (h - b) + (i - c)) * 0.125;
    [plane.filter(None, across), plane.filter(None, down)]
}

#[multiversion(targets("x86_64+avx2"))]
fn length(across: &Plane, down: &Plane) -> Plane {
    combine([across, down], |[x, y]| (x * x + y * y).sqrt())
}
