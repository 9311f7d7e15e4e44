//! 250 colour, 3 texture and 3 shape components, none of which changes when a picture is mirrored or turned by 90°.

use std::ops::Range;

use multiversion::multiversion;

use super::edges::Edges;
use super::plane::{Plane, Rgb, combine, sum};

pub const COLOUR: Range<usize> = 0..250;
pub const TEXTURE: Range<usize> = 250..253;
pub const SHAPE: Range<usize> = 253..256;

/// At equal weights, 250 colour components would drown the other six.
pub(super) static WEIGHTS: [f32; SHAPE.end] = {
    let mut weights = [1.0; _];
    let mut at = TEXTURE.start;
    while at < SHAPE.end {
        weights[at] = 3.0;
        at += 1;
    }
    weights
};

const HUES: usize = 10;
const SATURATIONS: usize = 3;
const VALUES: usize = 4;
const GREYS: usize = 5;
const BINS: usize = HUES * SATURATIONS * VALUES + GREYS;

pub(super) fn describe(rgb: &Rgb, edges: &Edges) -> Vec<f32> {
    let mut vector = colour(rgb, edges);
    vector.extend(texture(edges));
    vector.extend(shape(&edges.strength));
    vector
}

fn colour(rgb: &Rgb, edges: &Edges) -> Vec<f32> {
    let mut bins = vec![0.0f32; COLOUR.end];
    for at in 0..edges.strength.values.len() {
        let [red, green, blue] = rgb.each_ref().map(|plane| plane.values[at]);
        let (most, least) = (red.max(green).max(blue), red.min(green).min(blue));
        let chroma = (most - least).max(0.001);
        let sixths = match most {
            _ if most == red => (green - blue) / chroma + 6.0,
            _ if most == green => (blue - red) / chroma + 2.0,
            _ => (red - green) / chroma + 4.0,
        };
        let hue = (sixths * HUES as f32 / 6.0 + 0.5) as usize % HUES;
        let bin = match (chroma / (most + 16.0) * (SATURATIONS + 1) as f32 + 0.5) as usize {
            0 => (most / 256.0 * GREYS as f32) as usize,
            level => {
                GREYS
                    + (hue * SATURATIONS + level.min(SATURATIONS) - 1) * VALUES
                    + (most / 256.0 * VALUES as f32) as usize
            }
        };
        bins[bin + BINS * usize::from(edges.strength.values[at] > 8.0)] += 1.0;
    }
    bins.iter().map(|count| (count / edges.strength.values.len() as f32).sqrt()).collect()
}

/// Edge strength, the share of it in the finest detail, and how much of it is level or upright.
#[multiversion(targets("x86_64+avx2"))]
fn texture(edges: &Edges) -> [f32; 3] {
    let strength = edges.strength.mean();
    let fine = edges.luma.filter(None, |[[_, b, _], [d, e, f], [_, h, _]]| (e - 0.25 * ((b + h) + (d + f))).abs());
    let aligned = combine([&edges.across, &edges.down], |[x, y]| (x.abs() - y.abs()).abs());
    [(strength / 255.0).sqrt(), fine.mean() / (strength + 0.5), aligned.mean() / (strength + 0.5)]
}

/// Moments of the edges: their spread, their elongation, and how far their centroid is from the centre.
#[multiversion(targets("x86_64+avx2"))]
fn shape(strength: &Plane) -> [f32; 3] {
    let [xs, ys] = &strength.coordinates();
    let mass = sum([strength], |[edge]| edge) + 1.0;
    let [x, y] = [xs, ys].map(|places| sum([strength, places], |[edge, at]| edge * at) / mass);
    let xx = sum([strength, xs], |[edge, at]| edge * (at - x) * (at - x)) / mass;
    let yy = sum([strength, ys], |[edge, at]| edge * (at - y) * (at - y)) / mass;
    let xy = sum([strength, xs, ys], |[edge, across, down]| edge * (across - x) * (down - y)) / mass;
    [(xx + yy).sqrt(), ((xx - yy) * (xx - yy) + 4.0 * xy * xy).sqrt() / (xx + yy + 0.01), (x * x + y * y).sqrt()]
}
