//! Finds the spots that stand out at some scale: the peaks of the Hessian's determinant, over place and blur.

use super::grey::{Point, blurred};
use crate::descriptor::plane::{Patch, Plane, map_patches};
use crate::simd::{larger, vectorized};

const LEVELS_PER_OCTAVE: usize = 3;
const FIRST_BLUR: f32 = 1.25;
/// What resampling leaves in a picture.
const GIVEN_BLUR: f32 = 0.6;
const SMALLEST_OCTAVE: usize = 20;
/// In grey levels squared. Below it, blobs are the noise of compression.
const WEAKEST: f32 = 0.5;

pub struct Blob {
    pub centre: Point,
    /// The blur at which it stands out most, in pixels.
    pub scale: f32,
    pub strength: f32,
    octave: usize,
    level: usize,
}

/// A picture at ever more blur, halved each time that the blur has doubled.
pub struct ScaleSpace(Vec<Vec<Plane>>);

impl ScaleSpace {
    pub fn new(grey: &Plane) -> Self {
        let more_blur = |from: f32, to: f32| (to * to - from * from).sqrt();
        let mut octaves = Vec::new();
        let mut first = blurred(grey, more_blur(GIVEN_BLUR, FIRST_BLUR));
        while first.width.min(first.height) >= SMALLEST_OCTAVE {
            let mut levels = vec![first];
            for level in 1..LEVELS_PER_OCTAVE + 2 {
                levels.push(blurred(&levels[level - 1], more_blur(blur_at(level as f32 - 1.0), blur_at(level as f32))));
            }
            first = levels[LEVELS_PER_OCTAVE].halved();
            octaves.push(levels);
        }
        Self(octaves)
    }

    pub fn blobs(&self) -> Vec<Blob> {
        let mut blobs = Vec::new();
        // Three at a time stay in the cache, and every level uses the same memory.
        let largest = self.0.first().map_or(0, |levels| levels[0].values.len());
        let mut responses = [(); 3].map(|()| vec![0.0; largest]);
        let mut marks = vec![0; largest];
        for (octave, levels) in self.0.iter().enumerate() {
            let Plane { width, height, .. } = levels[0];
            for (level, plane) in levels.iter().enumerate() {
                responses.rotate_left(1);
                hessian(plane, blur_at(level as f32), &mut responses[2]);
                if level < 2 {
                    continue;
                }
                let around = responses.each_ref().map(|response| &response[..width * (height - 2) - 2]);
                let marks = &mut marks[..width * (height - 4) - 4];
                mark_peaks(around, width, marks);
                let inside = memchr::memchr_iter(1, marks).filter(|at| at % width < width - 4);
                blobs.extend(inside.filter_map(|at| refine(around, width, at, octave, level - 1)));
            }
        }
        blobs
    }

    /// A plane that is a little sharper than the blob, and how many of the picture's pixels one of its own spans.
    pub fn plane_for(&self, blob: &Blob) -> (&Plane, f32) {
        (&self.0[blob.octave][blob.level - 1], (1 << blob.octave) as f32)
    }
}

fn blur_at(level: f32) -> f32 {
    FIRST_BLUR * (level / LEVELS_PER_OCTAVE as f32).exp2()
}

/// The responses at a finer level, at one's own and at a coarser one. They keep their planes' width, so that one loop
/// runs through all rows, and the last two of each row mean nothing.
type Around<'a> = [&'a [f32]; 3];

vectorized! { widest:
    fn hessian(plane: &Plane, blur: f32, response: &mut [f32]) {
        let gain = blur.powi(4);
        let count = plane.width * (plane.height - 2) - 2;
        map_patches(&plane.values, plane.width, &mut response[..count], |[above, level, below]| {
            let across = level[0] + level[2] - 2.0 * level[1];
            let down = above[1] + below[1] - 2.0 * level[1];
            let diagonal = 0.25 * (above[0] + below[2] - above[2] - below[0]);
            gain * (across * down - diagonal * diagonal)
        });
    }
}

vectorized! { widest:
    /// Marks each patch whose middle is higher than its neighbours, and than the same place on the other two levels.
    fn mark_peaks(around: Around, width: usize, marks: &mut [u8]) {
        map_patches(around[1], width, marks, |[[a, b, c], [d, own, f], [g, h, i]]| {
            let earlier = larger(larger(a, b), larger(c, d));
            let later = larger(larger(f, g), larger(h, i));
            u8::from((own > earlier) & (own >= later) & (own > WEAKEST))
        });
        let [finer, own, coarser] = around.map(|response| &response[width + 1..][..marks.len()]);
        for at in 0..marks.len() {
            marks[at] &= u8::from(own[at] > larger(finer[at], coarser[at]));
        }
    }
}

/// For the patch that begins `at`; `None` unless its middle is also higher than those patches on the other two levels.
fn refine(around: Around, width: usize, at: usize, octave: usize, level: usize) -> Option<Blob> {
    let finer = patch_at(around[0], width, at);
    let own = patch_at(around[1], width, at);
    let coarser = patch_at(around[2], width, at);
    let strength = own[1][1];
    let highest_of = |[a, b, c]: [f32; 3]| larger(larger(a, b), c);
    let highest = |[a, b, c]: Patch<f32>| highest_of([highest_of(a), highest_of(b), highest_of(c)]);
    let before = highest(finer);
    let after = highest(coarser);
    if before >= strength || after >= strength {
        return None;
    }
    let vertex = |before: f32, after: f32| 0.5 * (after - before) / (2.0 * strength - before - after);
    let across = (at % width) as f32 + 2.5 + vertex(own[1][0], own[1][2]);
    let down = (at / width) as f32 + 2.5 + vertex(own[0][1], own[2][1]);
    let span = (1 << octave) as f32;
    let scale = blur_at(level as f32 + vertex(before, after));
    Some(Blob { centre: [span * across, span * down], scale: span * scale, strength, octave, level })
}

#[inline(always)]
fn patch_at(values: &[f32], width: usize, at: usize) -> Patch<f32> {
    let three = |start: usize| *values[start..].first_chunk().expect("the patch lies inside");
    [three(at), three(at + width), three(at + 2 * width)]
}
