//! Generated pictures, and the edits that make copies of them.

use image::codecs::jpeg::JpegEncoder;
use image::imageops::{self, FilterType};
use image::{Rgb, RgbImage};
use lookalike::descriptor::Describer;
use lookalike::picture::Picture;

pub fn describer(image: &RgbImage) -> Describer {
    Describer::new(&Picture::new(image.clone()))
}

pub fn flat(colour: [u8; 3]) -> RgbImage {
    RgbImage::from_pixel(48, 32, Rgb(colour))
}

/// Overlapping discs of random colours, seen from `shift` pixels to the right.
pub fn scene(seed: u64, shift: i32) -> RgbImage {
    let mut random = fastrand::Rng::with_seed(seed);
    let mut disc = |_| (random.i32(0..256), random.i32(0..192), random.i32(8..60), [(); 3].map(|()| random.u8(..)));
    let discs: Vec<_> = (0..30).map(&mut disc).collect();
    RgbImage::from_fn(256, 192, |x, y| {
        let (x, y) = (x as i32 + shift, y as i32);
        let top = discs.iter().find(|(cx, cy, radius, _)| (x - cx).pow(2) + (y - cy).pow(2) < radius * radius);
        Rgb(top.map_or([90, 110, 130], |disc| disc.3))
    })
}

/// A small T-shirt on white.
pub fn product(colour: [u8; 3]) -> RgbImage {
    RgbImage::from_fn(200, 200, |x, y| {
        let body = (75..125).contains(&x) && (60..140).contains(&y);
        let sleeves = (55..145).contains(&x) && (60..85).contains(&y);
        Rgb(if body || sleeves { colour } else { [255; 3] })
    })
}

pub const EDITS: [fn(&RgbImage) -> RgbImage; 4] = [half_size, low_quality, RgbImage::clone, brighter];

fn half_size(image: &RgbImage) -> RgbImage {
    imageops::resize(image, image.width() / 2, image.height() / 2, FilterType::Lanczos3)
}

fn low_quality(image: &RgbImage) -> RgbImage {
    let mut bytes = Vec::new();
    JpegEncoder::new_with_quality(&mut bytes, 40).encode_image(image).unwrap();
    image::load_from_memory(&bytes).unwrap().into_rgb8()
}

fn brighter(image: &RgbImage) -> RgbImage {
    let mut copy = image.clone();
    copy.iter_mut().for_each(|value| *value = (f32::from(*value) * 1.05) as u8);
    copy
}
