//! Whether two files hold the same picture, so that either could be deleted with nothing lost but quality.

use image::{Rgb, RgbImage, imageops};
use serde::{Deserialize, Serialize};

use super::difference::difference;
use super::grey::size_with_area;
use crate::picture::{Bounds, Decoder, Format, Picture, PictureError, holds_more_than_a_picture};

/// Pictures are compared at the size of the smaller, up to this many pixels: a page at 200 dots to the inch.
const MOST_PIXELS: f32 = 4e6;
/// A crude reduction is looked for only if the larger picture is small enough to hold whole.
const MOST_PIXELS_HELD: f32 = 26e6;
/// A palette shifts colours about this much further than compression does.
const PALETTE_SLACK: f32 = 2.5;

#[derive(Clone, Copy)]
pub struct PictureFile<'a> {
    pub bytes: &'a [u8],
    /// Upright.
    pub size: (u32, u32),
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Comparison {
    /// With how far they are apart all the same, from 0 to 1.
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

    fn at(&self, decoder: &Decoder, (width, height): (u32, u32)) -> Result<Picture, PictureError> {
        let picture = decoder.preview(self.bytes, width.max(height))?;
        Ok(if picture.rgb().dimensions() == (width, height) { picture } else { picture.resized(width, height) })
    }
}

pub fn compare(decoder: &Decoder, one: PictureFile, other: PictureFile) -> Result<Comparison, PictureError> {
    if holds_more_than_a_picture(one.bytes) || holds_more_than_a_picture(other.bytes) {
        return Ok(Comparison::Different);
    }
    let is_gif = |file: PictureFile| matches!(Format::sniff(file.bytes), Ok(Format::Gif));
    let slack = if is_gif(one) == is_gif(other) { 1.0 } else { PALETTE_SLACK };
    let (small, large) =
        if (one.pixels(), one.size) <= (other.pixels(), other.size) { (one, other) } else { (other, one) };
    let size = if small.pixels() > MOST_PIXELS { size_with_area(small.size, MOST_PIXELS) } else { small.size };
    let copy = small.at(decoder, size)?;
    // A large JPEG decodes faster at a reduced size, and is mostly not needed whole.
    let whole = || Ok::<_, PictureError>(decoder.decode_within(large.bytes, None, Bounds::NONE)?.picture);
    let held = (large.pixels() <= MOST_PIXELS).then(whole).transpose()?;
    let smooth = held.as_ref().map_or_else(|| large.at(decoder, size), |held| Ok(held.resized(size.0, size.1)))?;
    let mut found = difference(&copy, &smooth, slack);
    if found.is_none() && size == small.size && size != large.size && large.pixels() <= MOST_PIXELS_HELD {
        let whole = held.map_or_else(whole, Ok)?;
        found = CrudeReduction::ALL.into_iter().find_map(|way| difference(&copy, &way.apply(whole.rgb(), size), slack));
    }
    Ok(found.map_or(Comparison::Different, Comparison::Same))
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
