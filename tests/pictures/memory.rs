//! The budget that concurrent decodes share.

#![cfg(target_os = "linux")]

use std::thread;

use image::{Rgb, RgbImage};
use lookalike::picture::{Decoder, Limits};

use crate::making::png;

fn peak_bytes() -> u64 {
    let status = std::fs::read_to_string("/proc/self/status").unwrap();
    let kilobytes = status.lines().find_map(|line| line.strip_prefix("VmHWM:")?.split_whitespace().next()).unwrap();
    kilobytes.parse::<u64>().unwrap() * 1024
}

#[test]
fn thirty_two_pictures_of_50_megapixels_at_once_stay_under_2_gb() {
    // PNG has no scaled decoding, so each needs 150 MB.
    let bytes = png(RgbImage::from_pixel(8660, 5774, Rgb([9, 99, 199])));
    let decoder = Decoder::new(Limits::default());
    thread::scope(|scope| {
        for _ in 0..32 {
            scope.spawn(|| assert_eq!(decoder.decode(&bytes, None).unwrap().picture.rgb()[(0, 0)], Rgb([9, 99, 199])));
        }
    });
    assert!(peak_bytes() < 2_000_000_000, "{} bytes", peak_bytes());
}
