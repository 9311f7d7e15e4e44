//! Huge pictures are decoded by rows, within a budget that could not hold them whole.

use std::assert_matches;

use image::{ImageBuffer, Luma, Rgb, Rgba};
use lookalike::memory::{Budget, Shortage};
use lookalike::picture::{Crop, Decoder, Limits, PictureError};
use tiff::encoder::colortype::{Gray16, RGB8, RGBA16};

use crate::making::*;

const HUGE: (u32, u32) = (6003, 4501);
const SMALL: (u32, u32) = (1201, 900);

fn frugal() -> Decoder {
    Decoder::within(Limits::default(), Budget::new(32 << 20))
}

/// The card in 16 bits, with a clear band whose colour must not show.
fn with_opacity((width, height): (u32, u32)) -> ImageBuffer<Rgba<u16>, Vec<u16>> {
    let card = card(width, height);
    ImageBuffer::from_fn(width, height, |x, y| {
        let Rgb([red, green, blue]) = card[(x, y)];
        let opacity = [255, 0, 128][(3 * y / height) as usize];
        Rgba([red, green, blue, opacity].map(|sample| u16::from(sample) * 257))
    })
}

/// A scan that uses 12 of its 16 bits.
fn scan((width, height): (u32, u32)) -> ImageBuffer<Luma<u16>, Vec<u16>> {
    ImageBuffer::from_fn(width, height, |x, y| Luma([(3000 * x / width + 1000 * y / height) as u16]))
}

#[test]
fn they_look_like_the_same_picture_read_whole() {
    type Maker = fn((u32, u32)) -> Vec<u8>;
    let makers: [Maker; 6] = [
        |(width, height)| png(card(width, height)),
        |size| png(with_opacity(size)),
        |size| png(scan(size)),
        |size| tiff::<RGB8>(&card(size.0, size.1), size),
        |size| tiff::<Gray16>(&scan(size), size),
        |size| tiff::<RGBA16>(&with_opacity(size), size),
    ];
    let frugal = Decoder::within(Limits { max_bytes: 1 << 30, ..Limits::default() }, Budget::new(32 << 20));
    for (case, make) in makers.into_iter().enumerate() {
        let huge = make(HUGE);
        let small = make(SMALL);
        for crop in [None, Some(Crop::new([0.25, 0.5, 0.5, 0.5]).unwrap())] {
            let found = frugal.decode(&huge, crop).unwrap();
            assert_eq!((found.width, found.height), HUGE);
            let (width, height) = found.picture.rgb().dimensions();
            let expected = Decoder::new(Limits::default()).decode(&small, crop).unwrap().picture.resized(width, height);
            assert_close(found.picture.rgb(), expected.rgb(), 1.0, (case, crop));
        }
    }
}

#[test]
fn what_must_be_read_whole_and_cannot_fit_is_refused() {
    let bitmap = encoded(card(HUGE.0, HUGE.1), image::ImageFormat::Bmp);
    assert_matches!(frugal().decode(&bitmap, None), Err(PictureError::Memory(Shortage::TooLarge { .. })));
}
