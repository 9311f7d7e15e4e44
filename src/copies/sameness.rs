//! Whether two files hold the same picture, so that either could be deleted with nothing lost but quality.

use image::{Rgb, RgbImage, imageops};
use serde::{Deserialize, Serialize};

use super::difference::{Noise, difference};
use super::grey::size_with_area;
use crate::picture::{Bounds, Decoded, Decoder, Format, Ground, Picture, PictureError, holds_more_than_a_picture};

/// Pictures are compared at the size of the smaller, up to this many pixels: a page at 200 dots to the inch.
const MOST_PIXELS: f32 = 4e6;
/// A crude reduction is looked for only if the larger picture is small enough to hold whole.
const MOST_PIXELS_HELD: f32 = 26e6;
/// A palette shifts colours about this much further than compression does.
const PALETTE_NOISE: f32 = 2.5;
/// Lossless pictures whose levels span less than this are held to a tolerance in proportion.
const FAINT_RANGE: f32 = 32.0;
const PROPORTION_TOLERANCE: f32 = 0.007;

#[derive(Clone, Copy)]
pub struct PictureFile<'a> {
    pub bytes: &'a [u8],
    /// Upright.
    pub size: (u32, u32),
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Comparison {
    /// With how far they are apart all the same.
    Same(f32),
    Different,
}

/// Ways to reduce a picture without smoothing it. Thin lines then vanish or thicken, as if they had been changed.
#[derive(Clone, Copy)]
enum CrudeReduction {
    NearestToMiddle,
    NearestToCorner,
    EveryNth,
    BetweenFourPixels,
}

impl PictureFile<'_> {
    fn pixels(&self) -> f32 {
        self.size.0 as f32 * self.size.1 as f32
    }

    fn at(&self, decoder: &Decoder, ground: Ground, (width, height): (u32, u32)) -> Result<Decoded, PictureError> {
        let bounds = Bounds { shorter: u32::MAX, longer: width.max(height) };
        let mut decoded = decoder.decode_on(ground, self.bytes, None, bounds)?;
        if decoded.picture.rgb().dimensions() != (width, height) {
            decoded.picture = decoded.picture.resized(width, height);
        }
        Ok(decoded)
    }

    /// As far as rounding a smaller picture's sides allows.
    fn has_proportions_of(&self, larger: &Self) -> bool {
        let slope = larger.size.1 as f32 / larger.size.0 as f32;
        let expected = slope * self.size.0 as f32;
        (self.size.1 as f32 - expected).abs() <= (1.0 + slope).max(PROPORTION_TOLERANCE * expected)
    }
}

/// Beside the decoding, where the smaller picture has this many pixels.
pub fn memory_to_compare(pixels: u64) -> u64 {
    const BYTES_PER_PIXEL: u64 = 16;
    BYTES_PER_PIXEL * pixels.min(MOST_PIXELS as u64)
}

pub fn compare(decoder: &Decoder, one: PictureFile, other: PictureFile) -> Result<Comparison, PictureError> {
    let (small, large) =
        if (one.pixels(), one.size) <= (other.pixels(), other.size) { (one, other) } else { (other, one) };
    if !small.has_proportions_of(&large) || [one, other].iter().any(|file| holds_more_than_a_picture(file.bytes)) {
        return Ok(Comparison::Different);
    }
    let (on_light, has_alpha) = compare_on(Ground::Light, decoder, small, large)?;
    // White letters on nothing do not show on white, and nor does the loss of transparency.
    if has_alpha && on_light != Comparison::Different {
        return Ok(compare_on(Ground::Black, decoder, small, large)?.0);
    }
    Ok(on_light)
}

/// Also returns whether either may be transparent.
fn compare_on(
    ground: Ground,
    decoder: &Decoder,
    small: PictureFile,
    large: PictureFile,
) -> Result<(Comparison, bool), PictureError> {
    let size = if small.pixels() > MOST_PIXELS { size_with_area(small.size, MOST_PIXELS) } else { small.size };
    let copy = small.at(decoder, ground, size)?;
    // A large JPEG decodes faster at a reduced size, and is mostly not needed whole.
    let is_held_whole = large.pixels() <= MOST_PIXELS;
    let held = large.at(decoder, ground, if is_held_whole { large.size } else { size })?;
    let has_alpha = copy.has_alpha || held.has_alpha;
    let noise = expected_noise(&copy, &held);
    let mut found = difference(&copy.picture, &held.picture.resized(size.0, size.1), noise);
    if found.is_none() && size == small.size && size != large.size && large.pixels() <= MOST_PIXELS_HELD {
        let whole = if is_held_whole { held } else { large.at(decoder, ground, large.size)? };
        let reductions = CrudeReduction::ALL.into_iter().map(|way| way.apply(whole.picture.rgb(), size));
        // Each try counts as further off, so that a page which passes at once wins over one with another digit.
        found = reductions
            .zip(1_u8..)
            .find_map(|(reduced, tries)| Some(difference(&copy.picture, &reduced, noise)? + f32::from(tries)));
    }
    Ok((found.map_or(Comparison::Different, Comparison::Same), has_alpha))
}

fn expected_noise(one: &Decoded, other: &Decoded) -> Noise {
    if !one.format.is_lossless() || !other.format.is_lossless() {
        let has_one_palette = (one.format == Format::Gif) != (other.format == Format::Gif);
        return Noise { scale: if has_one_palette { PALETTE_NOISE } else { 1.0 }, may_be_none: false };
    }
    // In a mask of 0 and 1, one level is all the difference that there can be.
    let levels = || one.picture.rgb().iter().chain(other.picture.rgb().iter());
    let range =
        levels().fold(0, |most, &level| most.max(level)) - levels().fold(u8::MAX, |least, &level| least.min(level));
    let scale = (f32::from(range.max(1)) / FAINT_RANGE).min(1.0);
    Noise { scale, may_be_none: (one.width, one.height) == (other.width, other.height) }
}

impl CrudeReduction {
    const ALL: [Self; 4] = [Self::NearestToMiddle, Self::NearestToCorner, Self::EveryNth, Self::BetweenFourPixels];

    fn apply(self, image: &RgbImage, (width, height): (u32, u32)) -> Picture {
        let columns = self.places(image.width(), width);
        let rows = self.places(image.height(), height);
        let pixel = |x: f32, y: f32| match self {
            Self::BetweenFourPixels => imageops::interpolate_bilinear(image, x, y).unwrap_or(Rgb([0; 3])),
            _ => image[(x as u32, y as u32)],
        };
        Picture::new(RgbImage::from_fn(width, height, |x, y| pixel(columns[x as usize], rows[y as usize])))
    }

    /// Where each pixel of the result is taken from. A whole number is the middle of a pixel.
    fn places(self, from: u32, to: u32) -> Vec<f32> {
        let step = f64::from(from) / f64::from(to);
        let place = |pixel: f64| match self {
            Self::NearestToMiddle => ((pixel + 0.5) * step).floor(),
            Self::NearestToCorner => (pixel * step).floor(),
            Self::EveryNth => pixel * step.round(),
            Self::BetweenFourPixels => (pixel + 0.5) * step - 0.5,
        };
        (0..to).map(|pixel| place(pixel.into()).clamp(0.0, f64::from(from - 1)) as f32).collect()
    }
}
