//! Whether two pictures of one size differ, anywhere, by more than resampling and compression explain.
//!
//! Their noise grows with the detail around it, and is spread over the picture. A changed word is one place that stands
//! out from that noise, so the cleaner the rest is, the less is needed.

use std::borrow::Cow;

use image::RgbImage;

use super::grey::{blurred, channel, luma};
use crate::descriptor::plane::{Plane, combine, sum};
use crate::picture::Picture;
use crate::simd::vectorized;

/// The most by which a copy may be brighter.
const MAX_GAIN: f32 = 1.12;
const WHITE: u8 = 250;
/// A backdrop of this share that is white in both shows that the object was recoloured, and not the picture.
const BACKDROP_SHARE: f32 = 0.25;
/// Colour and broad shading are compared at this reduction.
const COARSE: u32 = 3;

/// In pixels. Resamplers disagree by less; more means that the camera has moved, which soft pictures would not show.
const MAX_SHIFT: f32 = 0.4;

/// The difference that a place may have in the poorest copy, in levels: `flat`, and `of_detail` times the detail there.
#[derive(Clone, Copy)]
struct Tolerance {
    flat: f32,
    of_detail: f32,
}

const FINE_LUMA: Tolerance = Tolerance { flat: 10.5, of_detail: 0.6 };
const COARSE_LUMA: Tolerance = Tolerance { flat: 6.0, of_detail: 0.3 };
const COLOUR: Tolerance = Tolerance { flat: 8.5, of_detail: 1.2 };
/// Of that, a place may use this share in a clean copy, and so many times what the picture uses on average.
const CLEAN_SHARE: f32 = 0.25;
const EXACT_SHARE: f32 = 0.05;
const STANDS_OUT: f32 = 9.5;

/// A picture is worked through in bands, which keeps its planes small. The margin covers the blurs.
const BAND_ROWS: usize = 160;
const MARGIN_ROWS: usize = 10;

/// What the two files' formats lead one to expect.
#[derive(Clone, Copy)]
pub struct Noise {
    /// Multiplies all that is allowed.
    pub scale: f32,
    /// Neither was resampled, and both are lossless, so only noise elsewhere excuses a difference.
    pub may_be_none: bool,
}

/// How much of the tolerance is used.
#[derive(Default)]
struct Usage {
    worst: f32,
    /// The sum over all places, weighted by their detail, and the sum of those weights.
    total: f32,
    weight: f32,
    /// Unweighted.
    squares: f32,
}

/// The mean square of the share of the tolerance that each place uses; `None` if they differ.
pub fn difference(one: &Picture, other: &Picture, noise: Noise) -> Option<f32> {
    let (width, height) = one.rgb().dimensions();
    let reduced = |picture: &Picture| picture.resized(width.div_ceil(COARSE), height.div_ceil(COARSE));
    let pictures = match gain(one.rgb(), other.rgb()) {
        gain @ 1.0.. => [brightened(one, gain), Cow::Borrowed(other)],
        gain => [Cow::Borrowed(one), brightened(other, 1.0 / gain)],
    };
    let fine = pictures.each_ref().map(|picture| &**picture);
    let coarse = fine.map(reduced);
    if shift(coarse.each_ref()) * COARSE as f32 > MAX_SHIFT {
        return None;
    }
    let uses = [
        mean_use::<0>(coarse.each_ref(), COARSE_LUMA, noise)?,
        mean_use::<1>(coarse.each_ref(), COLOUR, noise)?,
        mean_use::<2>(coarse.each_ref(), COLOUR, noise)?,
        mean_use::<0>(fine, FINE_LUMA, noise)?,
    ];
    Some(uses.into_iter().sum())
}

/// By how much the second is brighter, where neither is white.
fn gain(one: &RgbImage, other: &RgbImage) -> f32 {
    let mut sums = [1_u64; 2];
    let mut white_in_both = 0;
    for (&own, &theirs) in one.iter().zip(other.iter()) {
        let counts = u64::from(own.max(theirs) < WHITE);
        sums[0] += counts * u64::from(own);
        sums[1] += counts * u64::from(theirs);
        white_in_both += usize::from(own.min(theirs) >= WHITE);
    }
    let gain = sums[1] as f32 / sums[0] as f32;
    if white_in_both as f32 > BACKDROP_SHARE * one.len() as f32 { 1.0 } else { gain.clamp(1.0 / MAX_GAIN, MAX_GAIN) }
}

fn brightened(picture: &Picture, gain: f32) -> Cow<'_, Picture> {
    let levels: [u8; 256] = std::array::from_fn(|level| (level as f32 * gain).round() as u8);
    if levels[usize::from(WHITE)] == WHITE {
        return Cow::Borrowed(picture);
    }
    let mut image = picture.rgb().clone();
    image.iter_mut().for_each(|level| *level = levels[usize::from(*level)]);
    Cow::Owned(Picture::new(image))
}

vectorized! { narrow:
    /// How far one lies from the other, by least squares, along the axis where that is more.
    fn shift(pictures: [&Picture; 2]) -> f32 {
        let [one, other] = pictures.map(|picture| blurred(&luma(picture), 1.0));
        let gap = combine([&one, &other], |[one, other]| one - other);
        let total = combine([&one, &other], |[one, other]| one + other);
        let across = total.filter(None, |[_, level, _]| 0.25 * (level[2] - level[0]));
        let down = total.filter(None, |[above, _, below]| 0.25 * (below[1] - above[1]));
        let along = |slope: &Plane| {
            // The added term keeps the noise of a flat picture from counting as a shift.
            let steepness = sum([slope], |[slope]| slope * slope) + 0.1 * slope.values.len() as f32;
            sum([&gap, slope], |[gap, slope]| gap * slope).abs() / steepness
        };
        along(&across).max(along(&down))
    }
}

fn mean_use<const CHANNEL: usize>(pictures: [&Picture; 2], tolerance: Tolerance, noise: Noise) -> Option<f32> {
    let height = pictures[0].rgb().height() as usize;
    let mut usage = Usage::default();
    for first in (0..height).step_by(BAND_ROWS) {
        let rows = first.saturating_sub(MARGIN_ROWS)..height.min(first + BAND_ROWS + MARGIN_ROWS);
        let [one, other] = pictures.map(|picture| channel::<CHANNEL>(picture, rows.clone()));
        add_band(&mut usage, &one, &other, first - rows.start, tolerance);
        if usage.worst > noise.scale {
            return None;
        }
    }
    let typical = usage.total / (usage.weight + 1.0);
    let least = if noise.may_be_none { EXACT_SHARE } else { CLEAN_SHARE };
    let pixels = height as f32 * pictures[0].rgb().width() as f32;
    (usage.worst <= noise.scale * (least + STANDS_OUT * typical)).then_some(usage.squares / pixels)
}

vectorized! { narrow:
    fn add_band(usage: &mut Usage, one: &Plane, other: &Plane, margin: usize, tolerance: Tolerance) {
        let gap = blurred(&combine([one, other], |[one, other]| one - other), 1.0);
        let mean = combine([one, other], |[one, other]| 0.5 * (one + other));
        let energy = combine([&mean, &blurred(&mean, 1.5)], |[own, around]| (own - around).powi(2));
        let detail = blurred(&energy, 2.5).map(f32::sqrt);
        let mut used =
            combine([&gap, &detail], |[gap, detail]| gap.abs() / (tolerance.flat + tolerance.of_detail * detail));
        let mut weights = detail.map(|detail| detail * detail.sqrt());
        for plane in [&mut used, &mut weights] {
            let (above, rest) = plane.values.split_at_mut(margin * one.width);
            above.fill(0.0);
            rest.iter_mut().skip(BAND_ROWS * one.width).for_each(|below| *below = 0.0);
        }
        // The bits of positive numbers sort as the numbers do, and their maximum vectorises.
        let worst = used.values.iter().fold(usage.worst.to_bits(), |worst, used| worst.max(used.to_bits()));
        usage.worst = f32::from_bits(worst);
        usage.total += sum([&used, &weights], |[used, weight]| used * weight);
        usage.squares += sum([&used], |[used]| used * used);
        usage.weight += sum([&weights], |[weight]| weight);
    }
}
