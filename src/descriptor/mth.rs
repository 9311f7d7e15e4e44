//! The multi-texton histogram: which colours keep their edge orientation, and which orientations keep their colour.

use super::gradient::sobel;
use super::plane::{Patch, Plane, Rgb, byte, combine};
use crate::simd::vectorized;

const COLOURS: usize = 64;
const ORIENTATIONS: usize = 18;

/// The cosines of 10°, 20°, … 80°.
const COSINES: [f32; 8] =
    [0.984_807_7, 0.939_692_6, 0.866_025_4, 0.766_044_4, 0.642_787_6, 0.5, 0.342_020_15, 0.173_648_18];

/// Equal to no colour and no orientation.
const OUTSIDE: u8 = u8::MAX;

/// 64 colour bins, then 18 orientation bins, summing to 1.
pub(super) fn describe(rgb: &Rgb) -> Vec<f32> {
    let (textons, orientations) = (textons(rgb), orientations(rgb));
    let (same_texton, same_orientation) = (equal_neighbours(&textons), equal_neighbours(&orientations));
    let mut counts = [0u32; COLOURS + ORIENTATIONS];
    for at in 0..textons.values.len() {
        counts[usize::from(textons.values[at])] += u32::from(same_orientation.values[at]);
        counts[COLOURS + usize::from(orientations.values[at])] += u32::from(same_texton.values[at]);
    }
    // Never 0: every 2×2 block holds a pair of equal texton values.
    let total = counts.iter().sum::<u32>() as f32;
    counts.iter().map(|&count| count as f32 / total).collect()
}

vectorized! { narrow:
    /// Colours in 4×4×4 levels, set to 0 in each 2×2 block whose top pair, left pair and diagonals all differ.
    fn textons(rgb: &Rgb) -> Plane<u8> {
        let level = |value: f32| (value / 64.0).floor();
        let mut colours =
            combine(rgb.each_ref(), |[red, green, blue]| byte(16.0 * level(red) + 4.0 * level(green) + level(blue)));
        for rows in colours.values.chunks_exact_mut(2 * colours.width) {
            let (upper, lower) = rows.split_at_mut(colours.width);
            for (top, bottom) in upper.as_chunks_mut().0.iter_mut().zip(lower.as_chunks_mut().0) {
                let ([a, b], [c, d]) = (*top, *bottom);
                let keep = u8::from((a == b) | (a == c) | (a == d) | (b == c));
                (*top, *bottom) = ([a * keep, b * keep], [c * keep, d * keep]);
            }
        }
        colours
    }
}

vectorized! { narrow:
    /// The angle between the colour gradients across and down, in steps of 10°. It is 90° where either is zero.
    fn orientations(rgb: &Rgb) -> Plane<u8> {
        let [[red_x, red_y], [green_x, green_y], [blue_x, blue_y]] = &rgb.each_ref().map(sobel);
        let cosines = combine([red_x, green_x, blue_x, red_y, green_y, blue_y], |[a, b, c, d, e, f]| {
            let lengths = ((a * a + b * b + c * c) * (d * d + e * e + f * f)).sqrt();
            (a * d + b * e + c * f) / lengths.max(f32::MIN_POSITIVE)
        });
        cosines.map(|cosine| {
            let mut steps = u32::from(cosine <= 0.0);
            for bound in COSINES {
                steps += u32::from(cosine <= bound) + u32::from(cosine <= -bound);
            }
            steps as u8
        })
    }
}

vectorized! { narrow:
    /// How many of the next pixels at 0°, 45°, 90° and 135° hold each pixel's value.
    fn equal_neighbours(plane: &Plane<u8>) -> Plane<u8> {
        plane.filter(Some(OUTSIDE), |[_, [_, own, right], [a, b, c]]: Patch<u8>| {
            u8::from(own == right) + u8::from(own == a) + u8::from(own == b) + u8::from(own == c)
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn picture(width: usize, height: usize, colour: impl Fn(usize, usize) -> [usize; 3]) -> Rgb {
        [0, 1, 2].map(|channel| Plane::from_fn(width, height, |x, y| colour(x, y)[channel] as f32))
    }

    /// Checks the histogram against the counts of its non-empty bins.
    fn assert_counts(rgb: &Rgb, counts: &[(usize, u16)]) {
        let total: u16 = counts.iter().map(|&(_, count)| count).sum();
        let mut expected = vec![0.0; 82];
        counts.iter().for_each(|&(bin, count)| expected[bin] = f32::from(count) / f32::from(total));
        assert_eq!(describe(rgb), expected);
    }

    #[test]
    fn a_flat_picture_counts_every_pair_under_its_colour_and_under_90_degrees() {
        // Levels 3, 1 and 0 are colour 52. A 2×2 picture has six pairs.
        assert_counts(&picture(2, 2, |_, _| [200, 100, 0]), &[(52, 6), (64 + 9, 6)]);
    }

    #[test]
    fn a_change_of_colour_breaks_only_the_pairs_that_cross_it() {
        // Nothing changes downwards, so all is 90°. Of 16 pairs, 6 lie in each half and 4 cross:
        // both rows and one diagonal from the red side, the other diagonal from the blue.
        let halves = picture(4, 2, |x, _| if x < 2 { [255, 0, 0] } else { [0, 0, 255] });
        assert_counts(&halves, &[(48, 9), (3, 7), (64 + 9, 12)]);
    }

    #[test]
    fn orientation_is_the_angle_between_the_colour_gradients() {
        // Across (10, 0, 0); down (10, 10, 0), (−10, 10, 0), (10, 0, 0), (−10, 0, 0) and (0, 10, 0).
        for (red, green, degrees) in [(10, 10, 45), (-10, 10, 135), (10, 0, 0), (-10, 0, 179), (0, 10, 90)] {
            let ramp = picture(4, 4, |x, y| [(100 + 10 * x as isize + red * y as isize) as usize, green * y, 0]);
            assert_eq!(orientations(&ramp).values, [degrees / 10; 16]);
        }
    }

    #[test]
    fn a_block_is_kept_for_its_top_pair_left_pair_or_a_diagonal() {
        let kept = |block: [usize; 4]| {
            textons(&picture(2, 2, |x, y| [0, 64 * (block[2 * y + x] / 4), 64 * (block[2 * y + x] % 4)]))
        };
        for block in [[1, 1, 2, 5], [1, 2, 1, 5], [1, 2, 5, 1], [2, 1, 1, 5]] {
            assert_eq!(kept(block).values, block.map(|colour| colour as u8));
        }
        for block in [[1, 2, 3, 5], [2, 5, 1, 1], [2, 1, 5, 1]] {
            assert_eq!(kept(block).values, [0; 4]);
        }
    }

    #[test]
    fn a_block_without_a_texton_counts_as_colour_0() {
        // Across (100, 0, 0) and down (50, 100, 0): 63° everywhere. The four colours differ.
        let block = picture(2, 2, |x, y| [100 * x + 50 * y, 100 * y, 255]);
        assert_counts(&block, &[(0, 6), (64 + 6, 6)]);
    }
}
