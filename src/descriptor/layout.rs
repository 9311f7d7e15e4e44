//! Edges and colour by position.

use multiversion::multiversion;

use super::edges::Edges;
use super::plane::{Rgb, combine, opponent};
use super::resample::{Window, pool};

const GRID: usize = 4;
/// Unit vectors at 0°, 22.5°, … 157.5°.
const DIRECTIONS: [[f32; 2]; 8] = [
    [1.0, 0.0],
    [0.924, 0.383],
    [0.71, 0.71],
    [0.383, 0.924],
    [0.0, 1.0],
    [-0.383, 0.924],
    [-0.71, 0.71],
    [-0.924, 0.383],
];

#[multiversion(targets("x86_64+avx2"))]
pub(super) fn describe(rgb: &Rgb, edges: &Edges) -> Vec<f32> {
    let windows = Window::tents(rgb[0].width, GRID);
    let mut vector = Vec::new();
    for [cos, sin] in DIRECTIONS {
        let along = combine([&edges.across, &edges.down, &edges.strength], |[x, y, strength]| {
            ((x * cos + y * sin).abs() - 0.9 * strength).max(0.0)
        });
        vector.extend(pool(&along, &windows));
    }
    let total = vector.iter().sum::<f32>() + 0.1;
    vector.iter_mut().for_each(|value| *value = (*value / total).sqrt());
    let [red, green, blue] = rgb.each_ref().map(|channel| pool(channel, &windows));
    for cell in 0..GRID * GRID {
        vector.extend(opponent([red[cell], green[cell], blue[cell]]).map(|value| value / 255.0 * 0.2));
    }
    vector
}
