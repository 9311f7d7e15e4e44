//! Resampling, with a filter that widens to antialias when it reduces.

use fast_image_resize::images::{TypedCroppedImage, TypedImage, TypedImageRef};
use fast_image_resize::pixels::U8;
use fast_image_resize::{FilterType, PixelTrait, ResizeAlg, ResizeOptions, Resizer};

/// Bilinear, which is quicker and a little softer.
pub fn resized_grey(levels: &[u8], from: (u32, u32), to: (u32, u32)) -> Vec<u8> {
    convolve::<U8>(FilterType::Bilinear, levels, from, [0, 0, from.0, from.1].map(f64::from), to)
}

/// Bicubic.
pub(super) fn resample<P: PixelTrait>(samples: &[u8], from: (u32, u32), part: [f64; 4], to: (u32, u32)) -> Vec<u8> {
    convolve::<P>(FilterType::CatmullRom, samples, from, part, to)
}

/// Stretches `part` (left, top, width, height) of an image to the size `to`. Pixels outside it count for nothing.
fn convolve<P: PixelTrait>(
    filter: FilterType,
    samples: &[u8],
    from: (u32, u32),
    part: [f64; 4],
    to: (u32, u32),
) -> Vec<u8> {
    // The whole pixels that cover a span, and the span measured from the first of them.
    let cover = |start: f64, length: f64, side: u32| {
        let (first, offset) = (start.floor() as u32, start.fract());
        let count = ((start + length).ceil() as u32).min(side) - first;
        (first, count, offset, length.min(f64::from(count) - offset))
    };
    let (left, columns, x, width) = cover(part[0], part[2], from.0);
    let (top, rows, y, height) = cover(part[1], part[3], from.1);
    let options =
        ResizeOptions::new().resize_alg(ResizeAlg::Convolution(filter)).use_alpha(false).crop(x, y, width, height);

    let mut resampled = vec![0; to.0 as usize * to.1 as usize * P::size()];
    let whole = TypedImageRef::<P>::from_buffer(from.0, from.1, samples).expect("the samples fill the image");
    let source = TypedCroppedImage::from_ref(&whole, left, top, columns, rows).expect("the part is inside the image");
    let mut target = TypedImage::<P>::from_buffer(to.0, to.1, &mut resampled).expect("sized above");
    Resizer::new().resize_typed(&source, &mut target, &options).expect("the part is inside its cover");
    resampled
}
