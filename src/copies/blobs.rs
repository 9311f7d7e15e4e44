//! Finds the spots that stand out at some scale: the peaks of the Hessian's determinant, over place and blur.

use super::grey::{Point, blurred};
use crate::descriptor::plane::Plane;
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
        for (octave, levels) in self.0.iter().enumerate() {
            // Three at a time stay in the cache.
            let response = |level: usize| hessian(&levels[level], blur_at(level as f32));
            let mut around = [0, 1, 2].map(response);
            for level in 1..=LEVELS_PER_OCTAVE {
                if level > 1 {
                    around.rotate_left(1);
                    around[2] = response(level + 1);
                }
                blobs.extend(peaks(&around[1]).into_iter().filter_map(|pixel| refine(&around, pixel, octave, level)));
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

vectorized! { widest:
    /// It lacks a pixel on every side.
    fn hessian(plane: &Plane, blur: f32) -> Plane {
        let gain = blur.powi(4);
        plane.filter_inside(|[above, level, below]| {
            let across = level[0] + level[2] - 2.0 * level[1];
            let down = above[1] + below[1] - 2.0 * level[1];
            let diagonal = 0.25 * (above[0] + below[2] - above[2] - below[0]);
            gain * (across * down - diagonal * diagonal)
        })
    }
}

vectorized! { widest:
    /// The column and row of each pixel that is higher than its neighbours.
    fn peaks(response: &Plane) -> Vec<(usize, usize)> {
        let is_peak = response.filter_inside(|[[a, b, c], [d, own, f], [g, h, i]]| {
            let earlier = larger(larger(a, b), larger(c, d));
            let later = larger(larger(f, g), larger(h, i));
            u8::from((own > earlier) & (own >= later) & (own > WEAKEST))
        });
        memchr::memchr_iter(1, &is_peak.values).map(|at| (at % is_peak.width + 1, at / is_peak.width + 1)).collect()
    }
}

/// `None` unless the peak is also higher than the levels on either side.
fn refine([finer, own, coarser]: &[Plane; 3], (x, y): (usize, usize), octave: usize, level: usize) -> Option<Blob> {
    let strength = own.row(y)[x];
    let highest_near = |plane: &Plane| {
        let in_row = |y: usize| {
            let three = &plane.row(y)[x - 1..x + 2];
            larger(larger(three[0], three[1]), three[2])
        };
        larger(larger(in_row(y - 1), in_row(y)), in_row(y + 1))
    };
    if finer.row(y)[x] >= strength || coarser.row(y)[x] >= strength {
        return None;
    }
    let before = highest_near(finer);
    let after = highest_near(coarser);
    if before >= strength || after >= strength {
        return None;
    }
    let vertex = |before: f32, after: f32| 0.5 * (after - before) / (2.0 * strength - before - after);
    let across = x as f32 + 1.5 + vertex(own.row(y)[x - 1], own.row(y)[x + 1]);
    let down = y as f32 + 1.5 + vertex(own.row(y - 1)[x], own.row(y + 1)[x]);
    let span = (1 << octave) as f32;
    let scale = blur_at(level as f32 + vertex(before, after));
    Some(Blob { centre: [span * across, span * down], scale: span * scale, strength, octave, level })
}
