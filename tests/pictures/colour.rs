//! Profiles, transparency and deep samples.

use heifer::{EncodeOptions, Metadata};
use image::codecs::png::PngEncoder;
use image::{DynamicImage, ImageBuffer, ImageEncoder, Luma, Rgb, RgbImage, Rgba, RgbaImage};
use jpeg_encoder::ColorType;
use moxcms::ColorProfile;
use tiff::encoder::colortype::{Gray16, Gray32Float, GrayI16};

use crate::making::*;

fn png_with_profile(image: &RgbImage, icc: &[u8]) -> Vec<u8> {
    let mut bytes = Vec::new();
    let mut encoder = PngEncoder::new(&mut bytes);
    encoder.set_icc_profile(icc.to_vec()).unwrap();
    image.write_with_encoder(encoder).unwrap();
    bytes
}

fn srgb_to_light(value: f64) -> f64 {
    if value <= 0.04045 { value / 12.92 } else { ((value + 0.055) / 1.055).powf(2.4) }
}

/// The card in another space, by published matrices and so without the library that is being tested.
fn card_in(matrix: [[f64; 3]; 3], from_light: fn(f64) -> f64) -> RgbImage {
    let mut image = card(96, 64);
    for pixel in image.pixels_mut() {
        let light = pixel.0.map(|value| srgb_to_light(f64::from(value) / 255.0));
        pixel.0 = matrix.map(|row| (255.0 * from_light((0..3).map(|i| row[i] * light[i]).sum())).round() as u8);
    }
    image
}

#[test]
fn a_wide_gamut_picture_matches_its_srgb_copy() {
    let display_p3 = card_in([[0.8225, 0.1775, 0.0], [0.0332, 0.9668, 0.0], [0.0171, 0.0724, 0.9105]], |light| {
        if light <= 0.003_130_8 { 12.92 * light } else { 1.055 * light.powf(1.0 / 2.4) - 0.055 }
    });
    let adobe = card_in([[0.7151, 0.2849, 0.0], [0.0, 1.0, 0.0], [0.0, 0.0412, 0.9588]], |light| light.powf(1.0 / 2.2));
    for (stored, profile) in [(display_p3, ColorProfile::new_display_p3()), (adobe, ColorProfile::new_adobe_rgb())] {
        assert!(difference(&stored, &card(96, 64)) > 2.0 * LOSSY);
        let icc = profile.encode().unwrap();
        assert_close(&read(&png_with_profile(&stored, &icc)), &card(96, 64), 1.0, "PNG");
        let jpeg = jpeg_with(&stored, |encoder| encoder.add_icc_profile(&icc).unwrap());
        assert_close(&read(&jpeg), &card(96, 64), LOSSY, "JPEG");

        let data = DynamicImage::from(stored).into_rgba8().iter().map(|&sample| sample.into()).collect();
        let image = heifer::Image { width: 96, height: 64, bit_depth: 8, has_alpha: false, data };
        let metadata = Metadata { icc_profile: Some(icc), ..Metadata::default() };
        let heic = heifer::encode_with_metadata(&image, &metadata, &EncodeOptions { quality: 100, max_threads: 1 });
        assert_close(&read(&heic.unwrap()), &card(96, 64), LOSSY, "HEIC");
    }
}

/// A press on which every ink is grey: L* falls from 100 by 25 for each full ink.
fn grey_press_profile() -> Vec<u8> {
    let words = |words: &[u16]| words.iter().flat_map(|word| word.to_be_bytes()).collect::<Vec<_>>();
    let identity = words(&[1, 0, 0, 0, 0, 0, 0, 0, 1, 0, 0, 0, 0, 0, 0, 0, 1, 0]);
    let corners = (0..16_u16).flat_map(|inks| words(&[0x3FC0 * (4 - inks.count_ones() as u16), 0x8000, 0x8000]));
    let line = words(&[0, 0xFFFF]);
    let table: [&[u8]; 6] = [
        b"mft2\0\0\0\0\x04\x03\x02\0",
        &identity,
        &words(&[2, 2]),
        &line.repeat(4),
        &corners.collect::<Vec<_>>(),
        &line.repeat(3),
    ];
    let table = table.concat();
    let mut header = [0; 128];
    header[..4].copy_from_slice(&(144 + table.len() as u32).to_be_bytes());
    header[8..24].copy_from_slice(b"\x02\x40\0\0prtrCMYKLab ");
    header[36..40].copy_from_slice(b"acsp");
    header[68..80].copy_from_slice(&words(&[0, 0xF6D6, 1, 0, 0, 0xD32D]));
    [&header, b"\0\0\0\x01A2B0\0\0\0\x90".as_slice(), &(table.len() as u32).to_be_bytes(), &table].concat()
}

#[test]
fn inks_follow_their_profile() {
    let blue = [255, 255, 0, 0].repeat(16 * 16);
    let bytes =
        jpeg_of(&blue, (16, 16), ColorType::Cmyk, |encoder| encoder.add_icc_profile(&grey_press_profile()).unwrap());
    assert_close(&read(&bytes), &RgbImage::from_pixel(16, 16, Rgb([119; 3])), 2.0, "L* 50");
}

#[test]
fn an_srgb_profile_or_a_broken_one_changes_nothing() {
    for icc in [ColorProfile::new_srgb().encode().unwrap(), vec![7; 300], grey_press_profile()] {
        assert_eq!(read(&png_with_profile(&card(96, 64), &icc)), card(96, 64));
    }
}

fn shape(colour: u8, hidden: [u8; 3], inside: fn(u32, u32) -> bool) -> RgbImage {
    let [red, green, blue] = hidden;
    let pixel = |x, y| Rgba(if inside(x, y) { [colour, colour, colour, 255] } else { [red, green, blue, 0] });
    read(&png(RgbaImage::from_fn(400, 400, pixel)))
}

#[test]
fn colours_under_transparency_count_for_nothing() {
    let triangle = |x, y| x < y;
    for colour in [0, 255] {
        assert_eq!(shape(colour, [255, 0, 0], triangle), shape(colour, [0, 90, 255], triangle));
    }
    let mut expected = card(96, 64);
    expected.enumerate_pixels_mut().filter(|(x, _, _)| *x >= 48).for_each(|(_, _, pixel)| *pixel = Rgb([255; 3]));
    for name in ["half-clear.heic", "half-clear.avif", "half-clear.jxl"] {
        assert_close(&read(&fixture(name)), &expected, LOSSY, name);
    }
}

#[test]
fn black_shapes_differ_on_a_clear_ground_and_so_do_white_ones() {
    for colour in [0, 255] {
        let (triangle, bar) = (shape(colour, [colour; 3], |x, y| x < y), shape(colour, [colour; 3], |x, _| x > 200));
        assert!(difference(&triangle, &bar) > 100.0, "{colour}");
    }
}

#[test]
fn half_transparency_blends_with_white() {
    assert_eq!(read(&png(RgbaImage::from_pixel(1, 1, Rgba([0, 100, 255, 128])))).as_raw(), &[127, 177, 255]);
}

#[test]
fn deep_samples_match_their_8_bit_twin() {
    let twin = RgbImage::from_fn(256, 4, |x, _| Rgb([x as u8; 3]));
    for white in [1200, 4095, 16_383, 65_535] {
        let ramp = ImageBuffer::from_fn(256, 4, |x, _| Luma([(x * white / 255) as u16]));
        assert_close(&read(&tiff::<Gray16>(&ramp, (256, 4))), &twin, 0.1, white);
        assert_close(&read(&png(ramp)), &twin, 0.1, white);
    }
    let ramp = || (0..1024).map(|index| index % 256);
    assert_eq!(read(&tiff::<GrayI16>(&ramp().map(|x| x * 8 - 1000).collect::<Vec<i16>>(), (256, 4))), twin);
    assert_eq!(read(&tiff::<Gray32Float>(&ramp().map(|x| f32::from(x) / 255.0).collect::<Vec<_>>(), (256, 4))), twin);
    assert_eq!(read(&png(DynamicImage::from(card(96, 64)).into_rgba16())), card(96, 64));
}

#[test]
fn a_dark_picture_widened_to_16_bits_stays_dark() {
    let dark = RgbImage::from_fn(12, 4, |x, _| Rgb([x as u8; 3]));
    assert_eq!(read(&png(DynamicImage::from(dark.clone()).into_luma16())), dark);
}
