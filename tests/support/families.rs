//! Pictures that look alike without being copies, and the ways in which copies are made.

use fastrand::Rng;
use image::codecs::jpeg::JpegEncoder;
use image::imageops::{self, FilterType};
use image::{Rgb, RgbImage};
use lookalike::picture::Picture;

pub const BLACK: [u8; 3] = [0; 3];
pub const WHITE: [u8; 3] = [255; 3];
pub const NAVY: [u8; 3] = [20, 60, 130];

pub fn lossless(image: &RgbImage) -> Vec<u8> {
    Picture::new(image.clone()).to_png()
}

pub fn jpeg(image: &RgbImage, quality: u8) -> Vec<u8> {
    let mut bytes = Vec::new();
    JpegEncoder::new_with_quality(&mut bytes, quality).encode_image(image).unwrap();
    bytes
}

pub fn scaled(image: &RgbImage, factor: f32, filter: FilterType) -> RgbImage {
    imageops::resize(image, (image.width() as f32 * factor) as u32, (image.height() as f32 * factor) as u32, filter)
}

pub fn brighter(image: &RgbImage, gain: f32) -> RgbImage {
    let mut copy = image.clone();
    copy.iter_mut().for_each(|value| *value = (f32::from(*value) * gain) as u8);
    copy
}

pub fn fill(image: &mut RgbImage, [left, top, width, height]: [u32; 4], colour: [u8; 3]) {
    imageops::replace(image, &RgbImage::from_pixel(width, height, Rgb(colour)), left.into(), top.into());
}

/// Each letter is its own pattern of 4 by 6 dots.
pub fn write(image: &mut RgbImage, [left, top]: [u32; 2], dot: u32, text: &str, colour: [u8; 3]) {
    for (place, letter) in (0..).zip(text.bytes()).filter(|(_, letter)| *letter != b' ') {
        let pattern = Rng::with_seed(letter.into()).u32(..);
        for bit in (0..24).filter(|bit| pattern >> bit & 1 == 1) {
            fill(image, [left + dot * (5 * place + bit % 4), top + dot * (bit / 4), dot, dot], colour);
        }
    }
}

pub fn words(seed: u64, count: usize) -> String {
    let mut random = Rng::with_seed(seed);
    (0..count)
        .flat_map(|_| (0..random.usize(3..8)).map(|_| random.lowercase()).chain([' ']).collect::<Vec<_>>())
        .collect()
}

/// A page that is the same for every seed, but for one line.
pub fn page(seed: u64) -> RgbImage {
    let mut image = RgbImage::from_pixel(620, 880, Rgb(WHITE));
    for line in 0..36 {
        write(&mut image, [40, 50 + 22 * line], 2, &words(if line == 17 { 100 + seed } else { line.into() }, 8), BLACK);
    }
    image
}

/// Only the number and the total depend on the seed.
pub fn invoice(seed: u64) -> RgbImage {
    let mut image = RgbImage::from_pixel(620, 880, Rgb(WHITE));
    fill(&mut image, [0, 0, 620, 90], NAVY);
    write(&mut image, [40, 30], 5, "example supplies", WHITE);
    write(&mut image, [40, 130], 2, &format!("number {}", 1000 + seed), BLACK);
    fill(&mut image, [40, 200, 540, 2], BLACK);
    for line in 0..4 {
        write(&mut image, [40, 220 + 30 * line], 2, &words(line.into(), 5), BLACK);
    }
    write(&mut image, [400, 700], 3, &format!("sum {}", Rng::with_seed(seed).u32(10_000..100_000)), BLACK);
    image
}

pub fn sky(seed: u64) -> RgbImage {
    let mut random = Rng::with_seed(seed);
    let mut image = RgbImage::from_pixel(600, 400, Rgb([8, 10, 18]));
    fill(&mut image, [400, 80, 24, 24], [240, 240, 210]);
    for _ in 0..150 {
        let side = random.u32(2..4);
        fill(&mut image, [random.u32(..597), random.u32(..397), side, side], [random.u8(120..); 3]);
    }
    image
}

pub fn shirt(colour: [u8; 3], print: &str) -> RgbImage {
    let mut image = RgbImage::from_pixel(400, 400, Rgb(WHITE));
    fill(&mut image, [120, 80, 160, 260], colour);
    fill(&mut image, [60, 80, 280, 70], colour);
    write(&mut image, [150, 170], 3, print, WHITE);
    image
}

/// Has detail at every scale and no flat part, as a photo has.
pub fn photo(seed: u64) -> RgbImage {
    let mut random = Rng::with_seed(seed);
    let layers = [3, 7, 16, 36, 80].map(|cells| {
        let noise = RgbImage::from_fn(cells * 3 / 2, cells, |_, _| {
            let shade = random.u8(..200);
            Rgb([(); 3].map(|()| shade + random.u8(..50)))
        });
        imageops::resize(&noise, 384, 256, FilterType::CatmullRom)
    });
    RgbImage::from_fn(384, 256, |x, y| {
        let sum = |channel: usize| layers.iter().map(|layer| f32::from(layer[(x, y)][channel])).sum::<f32>();
        Rgb([0, 1, 2].map(|channel| (0.33 * sum(channel) - 85.0) as u8))
    })
}

pub fn cut(image: &RgbImage, [left, top, width, height]: [u32; 4]) -> RgbImage {
    imageops::crop_imm(image, left, top, width, height).to_image()
}
