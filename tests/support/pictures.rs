//! Pictures that tests draw themselves.

use std::path::Path;

use image::{Rgb, RgbImage};
use lookalike::picture::Picture;

/// Random discs whose colours depend on `class`, so that pictures of a class are alike but never copies.
pub fn drawn(class: u64, seed: u64) -> Picture {
    let mut palette = fastrand::Rng::with_seed(class ^ 0x9e37_79b9);
    let colours: [[u8; 3]; 4] = std::array::from_fn(|_| std::array::from_fn(|_| palette.u8(20..235)));
    let mut random = fastrand::Rng::with_seed(class << 32 | seed);
    let discs: Vec<_> = (0..14)
        .map(|_| {
            let colour = colours[random.usize(1..4)].map(|value| value.saturating_add_signed(random.i8(-18..18)));
            (random.i32(0..96), random.i32(0..64), random.i32(5..18), colour)
        })
        .collect();
    Picture::new(RgbImage::from_fn(96, 64, |x, y| {
        let disc =
            discs.iter().find(|(cx, cy, radius, _)| (x as i32 - cx).pow(2) + (y as i32 - cy).pow(2) < radius.pow(2));
        Rgb(disc.map_or(colours[0], |disc| disc.3))
    }))
}

pub fn png(class: u64, seed: u64) -> Vec<u8> {
    drawn(class, seed).to_png()
}

pub fn flat(width: u32, height: u32, colour: [u8; 3]) -> Vec<u8> {
    Picture::new(RgbImage::from_pixel(width, height, Rgb(colour))).to_png()
}

/// Writes `c0/0.png` and so on.
pub fn write_classes(folder: &Path, classes: u64, each: u64) {
    for class in 0..classes {
        std::fs::create_dir_all(folder.join(format!("c{class}"))).unwrap();
        for seed in 0..each {
            std::fs::write(folder.join(format!("c{class}/{seed}.png")), png(class, seed)).unwrap();
        }
    }
}
