//! Every format and its ordinary variants.

use std::io::Cursor;

use image::{Rgb, RgbImage};
use jpeg_encoder::ColorType;
use lookalike::picture::{Decoder, Format, Limits, SNIFF_BYTES};
use tiff::encoder::TiffEncoder;
use tiff::encoder::colortype::{CMYK8, RGB8};

use crate::making::*;

/// 256 colours cannot hold the card's gradients.
const PALETTE: f64 = 5.0;

#[test]
fn every_format_is_told_from_its_bytes_and_read() {
    for (format, bytes) in one_of_each() {
        assert_eq!(Format::sniff(&bytes[..SNIFF_BYTES.min(bytes.len())]), Ok(format));
        let decoded = decode(&bytes).unwrap();
        assert_eq!((decoded.format, decoded.width, decoded.height), (format, 96, 64));
        assert_close(decoded.picture.rgb(), &card(96, 64), if format == Format::Gif { PALETTE } else { LOSSY }, format);
    }
}

#[test]
fn inks_are_read_as_their_colours() {
    let card = card(96, 64);
    let inks: Vec<u8> = card.pixels().flat_map(|&Rgb([red, green, blue])| [!red, !green, !blue, 0]).collect();
    for colour in [ColorType::Cmyk, ColorType::CmykAsYcck] {
        assert_close(&read(&jpeg_of(&inks, (96, 64), colour, |_| {})), &card, LOSSY, colour);
    }
    assert_eq!(read(&tiff::<CMYK8>(&inks, (96, 64))), card);
}

#[test]
fn the_first_of_several_frames_is_read() {
    let (first, second) = (card(96, 64), RgbImage::from_pixel(96, 64, Rgb([255, 0, 0])));
    for name in ["two-frames.webp", "two-frames.png", "two-frames.avif", "two-frames.mpo"] {
        assert_close(&read(&fixture(name)), &first, LOSSY, name);
    }

    assert_close(&read(&fixture("two-frames.gif")), &first, PALETTE, "GIF");

    let mut big_tiff = Cursor::new(Vec::new());
    let mut encoder = TiffEncoder::new_big(&mut big_tiff).unwrap();
    for page in [&first, &second] {
        encoder.write_image::<RGB8>(96, 64, page).unwrap();
    }
    assert_eq!(read(big_tiff.get_ref()), first);
}

#[test]
fn tiff_variants_are_read() {
    for (name, tolerance) in [("palette.tif", PALETTE), ("ycbcr.tif", LOSSY), ("planar.tif", 0.0)] {
        assert_close(&read(&fixture(name)), &card(96, 64), tolerance, name);
    }
    assert_eq!(read(&fixture("fax.tif")), RgbImage::from_fn(99, 64, |x, _| Rgb([if x < 50 { 0 } else { 255 }; 3])));
}

#[test]
fn heif_tiles_and_odd_sides_are_read() {
    for (name, width, height) in [("grid.heic", 200, 130), ("odd.heic", 97, 65), ("odd.avif", 97, 65)] {
        assert_close(&read(&fixture(name)), &card(width, height), LOSSY, name);
    }
}

#[test]
fn grey_in_video_levels_fills_the_range() {
    let mut greys = card(96, 64);
    for pixel in greys.pixels_mut() {
        let [red, green, blue] = pixel.0.map(f64::from);
        *pixel = Rgb([(0.299 * red + 0.587 * green + 0.114 * blue).round() as u8; 3]);
    }
    assert_close(&read(&fixture("video-levels.avif")), &greys, 1.0, "AVIF");
}

#[test]
fn a_jpeg_needs_no_end_marker() {
    let made = [(false, 96), (true, 96), (false, 1400), (true, 1400)]
        .map(|(progressive, width)| jpeg_with(&card(width, width / 2), |encoder| encoder.set_progressive(progressive)));
    for whole in made.into_iter().chain([fixture("progressive.jpg")]) {
        for missing in [1, 2] {
            assert_eq!(read(&whole[..whole.len() - missing]), read(&whole), "{missing} of {}", whole.len());
        }
    }
}

#[test]
fn stray_bytes_between_jpeg_headers_are_skipped() {
    let whole = jpeg(&card(96, 64));
    let tables = whole.windows(2).position(|marker| marker == b"\xFF\xDB").unwrap();
    assert_eq!(read(&[&whole[..tables], &[0; 9], &whole[tables..]].concat()), read(&whole));
}

#[test]
fn data_after_a_picture_is_ignored() {
    let trailer = [b"MotionPhoto_Data\0\0\0\x18ftypmp42".as_slice(), &jpeg(&card(40, 80))[..700]].concat();
    for (format, bytes) in one_of_each().into_iter().filter(|(format, _)| *format != Format::Dicom) {
        let decoded =
            decode(&[bytes.as_slice(), &trailer].concat()).unwrap_or_else(|error| panic!("{format:?}: {error}"));
        assert_eq!(decoded.picture.rgb(), &read(&bytes), "{format:?}");
    }
}

#[test]
fn previews_carry_no_metadata() {
    let secret = b"Exif\0\0II*\0\x08\0\0\0\0\0\0\0\0\0Private^Name";
    let photo = jpeg_with(&card(96, 64), |encoder| encoder.add_app_segment(1, secret.to_vec()).unwrap());
    let holds = |bytes: &[u8], text: &[u8]| bytes.windows(text.len()).any(|window| window == text);
    for original in [photo, crate::dicom::in_colour(&card(96, 64))] {
        assert!(holds(&original, b"Private^Name"));
        let preview = Decoder::new(Limits::default()).preview(&original, 256).unwrap();
        for bytes in [preview.to_jpeg(), preview.to_png()] {
            assert!(!holds(&bytes, b"Private") && !holds(&bytes, b"Exif") && !holds(&bytes, b"eXIf"));
            assert_close(&read(&bytes), &card(96, 64), LOSSY, "preview");
        }
    }
}
