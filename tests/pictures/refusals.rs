//! What is refused, and with which cause.

use std::assert_matches;

use image::{Rgb, RgbImage};
use lookalike::memory::Budget;
use lookalike::picture::{Decoder, Format, Limits, PictureError};

use crate::making::*;

#[test]
fn other_files_are_named() {
    let base64 = "/9j/4AAQSkZJRgABAQAAAQABAAD".repeat(30);
    let cases: [(&[u8], &str); 11] = [
        (b"", "empty"),
        ("BMW, größe 3: a list of parts\n".as_bytes(), "be text"),
        (base64.as_bytes(), "base64"),
        (b"data:image/png;base64,iVBORw0KGgo=", "base64"),
        (b"%PDF-1.7\n", "PDF"),
        (b"\0\0\0\x18ftypmp42\0\0\0\0mp42isom", "video"),
        (b"\x1A\x45\xDF\xA3\x01\0\0\0", "video"),
        (b"<?xml version=\"1.0\"?>\n<svg></svg>", "SVG"),
        (b"<!DOCTYPE html><title>404</title>", "HTML"),
        (b"PK\x03\x04\x14\0", "zip"),
        (b"\x07\0\x13\x88", "unknown"),
    ];
    for (bytes, name) in cases {
        let error = decode(bytes).unwrap_err();
        assert!(matches!(error, PictureError::NotAPicture { .. }) && error.to_string().contains(name), "{error}");
        assert_eq!(Format::sniff(bytes), Err(error));
    }
}

fn frame_header(jpeg: &[u8]) -> usize {
    jpeg.windows(2).position(|marker| marker == b"\xFF\xC0").unwrap()
}

#[test]
fn rare_variants_are_named() {
    let plain = jpeg(&card(96, 64));
    for (offset, value, name) in [(1, 0xC9, "arithmetic"), (4, 12, "12-bit")] {
        let mut bytes = plain.clone();
        bytes[frame_header(&plain) + offset] = value;
        assert_matches!(decode(&bytes), Err(PictureError::Unsupported { variant }) if variant.contains(name));
    }
    assert!(
        matches!(decode(b"8BPS\0\x01"), Err(PictureError::Unsupported { variant }) if variant.contains("Photoshop"))
    );
}

#[test]
fn a_file_cut_off_anywhere_in_the_middle_is_damaged() {
    let mut random = fastrand::Rng::with_seed(2);
    let noise = RgbImage::from_fn(700, 700, |_, _| Rgb([random.u8(100..140); 3]));
    let large = [(false, 0), (true, 0), (false, 5)].map(|(progressive, restarts)| {
        let bytes = jpeg_with(&noise, |encoder| {
            encoder.set_progressive(progressive);
            encoder.set_restart_interval(restarts);
        });
        (Format::Jpeg, bytes)
    });
    let others = [
        (Format::Jpeg, fixture("progressive.jpg")),
        (Format::Png, fixture("two-frames.png")),
        (Format::Gif, fixture("two-frames.gif")),
        (Format::Webp, fixture("two-frames.webp")),
        (Format::Avif, fixture("half-clear.avif")),
    ];
    for (format, bytes) in one_of_each().into_iter().chain(large).chain(others) {
        for percent in (12..96).step_by(3) {
            let outcome = decode(&bytes[..bytes.len() * percent / 100]).map(|_| ());
            assert!(
                matches!(outcome, Err(PictureError::Damaged { .. })),
                "{format:?} of {} at {percent}%: {outcome:?}",
                bytes.len()
            );
        }
    }
}

#[test]
fn half_a_jpeg_is_damaged_even_with_an_end_marker() {
    for width in [96, 1400] {
        let whole = jpeg(&card(width, width));
        let outcome = decode(&[&whole[..whole.len() / 2], b"\xFF\xD9"].concat()).map(|_| ());
        assert!(matches!(outcome, Err(PictureError::Damaged { .. })), "{width}: {outcome:?}");
    }
}

#[test]
fn both_limits_hold_exactly_in_every_format() {
    for (format, bytes) in one_of_each() {
        let within = |max_pixels, max_bytes| Decoder::new(Limits { max_pixels, max_bytes }).decode(&bytes, None).err();
        let (pixels, found) = (96 * 64, bytes.len());
        assert_eq!(within(pixels, found), None, "{format:?}");
        let too_many = PictureError::TooManyPixels { width: 96, height: 64, limit: pixels - 1 };
        assert_eq!(within(pixels - 1, found), Some(too_many), "{format:?}");
        assert_eq!(within(pixels, found - 1), Some(PictureError::TooManyBytes { found, limit: found - 1 }));
    }
}

#[test]
fn a_huge_size_is_refused_from_the_header() {
    let with = |mut bytes: Vec<u8>, at: usize, size: &[u8]| {
        bytes[at..][..size.len()].copy_from_slice(size);
        bytes
    };
    let (jpeg, avif) = (jpeg(&card(96, 64)), fixture("turned-1.avif"));
    let (in_jpeg, in_avif) = (frame_header(&jpeg) + 5, avif.windows(4).position(|name| name == b"ispe").unwrap() + 8);
    for bytes in [
        with(jpeg, in_jpeg, &[0xF0; 4]),
        with(avif, in_avif, &[0x70; 8]),
        with(png(card(96, 64)), 16, &[0x70; 8]),
        with(encoded(card(96, 64), image::ImageFormat::Gif), 6, &[0xF0; 4]),
        with(encoded(card(96, 64), image::ImageFormat::Bmp), 18, &[0x70; 8]),
    ] {
        assert_matches!(decode(&bytes), Err(PictureError::TooManyPixels { limit: 250_000_000, .. }));
    }
}

/// Some of these make a codec panic.
#[test]
fn corrupt_files_cost_only_their_own_request() {
    let decoder = Decoder::new(Limits { max_pixels: 1_000_000, ..Limits::default() });
    let mut random = fastrand::Rng::with_seed(3);
    for (format, bytes) in one_of_each() {
        let before = decoder.decode(&bytes, None).unwrap().picture;
        let refused = (0..200).filter(|_| {
            let mut corrupt = bytes.clone();
            for _ in 0..3 {
                corrupt[random.usize(..bytes.len().min(1000))] = random.u8(..);
            }
            decoder.decode(&corrupt, None).is_err()
        });
        assert!(refused.count() > 0, "{format:?}");
        assert_eq!(decoder.decode(&bytes, None).unwrap().picture, before);
    }
}

#[test]
fn a_jpeg_xl_header_cannot_ask_for_a_huge_colour_profile() {
    // As (value, bits). An 8 × 8 picture with a profile, whose 272 packed bytes are each 0x7F or 0xFF.
    let header = [(0x0AFF, 16), (1, 1), (0, 5), (1, 3), (0, 5), (1, 1), (0, 2), (1, 1), (0b10, 2), (0, 4), (1, 1)];
    let coding = [(2, 2), (255, 8), (0b0010, 4), (1, 1), (15, 4), (1, 1), (7, 4), (127, 7), (1, 2), (1, 2)];
    let size_of_256_mb = [(0x7F, 8), (0xFF, 8), (0b0111, 4)];
    let mut bytes = vec![0_u8; 64];
    let fields = header.into_iter().chain(coding).chain(size_of_256_mb);
    for (at, bit) in fields.flat_map(|(value, bits)| (0..bits).map(move |bit| value >> bit & 1)).enumerate() {
        bytes[at / 8] |= (bit as u8) << (at % 8);
    }
    let error = decode(&bytes).unwrap_err();
    assert!(error.to_string().contains("a colour profile of more than 4 MB"), "{error}");
}

#[test]
fn jpeg_xl_frames_that_are_kept_for_others_count_against_the_memory() {
    let within = |bytes| Decoder::within(Limits::default(), Budget::new(bytes));
    assert!(within(8 << 20).decode(&fixture("card.jxl"), None).is_ok());
    let error = within(8 << 20).decode(&fixture("patches.jxl"), None).unwrap_err();
    assert!(error.to_string().contains("--memory"), "{error}");
    assert_eq!(within(20 << 20).decode(&fixture("patches.jxl"), None).unwrap().width, 320);
}
