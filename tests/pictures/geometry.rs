//! Orientation, crops and sizes.

use image::codecs::png::PngEncoder;
use image::codecs::webp::WebPEncoder;
use image::metadata::Orientation;
use image::{DynamicImage, ImageEncoder, Rgb, RgbImage, imageops};
use lookalike::picture::{Crop, Decoder, Limits, PictureError};
use tiff::encoder::TiffEncoder;
use tiff::encoder::colortype::RGB8;
use tiff::tags::Tag;

use crate::making::*;

/// The files that show `upright` by way of this EXIF orientation.
fn turned(upright: &RgbImage, orientation: u8) -> [Vec<u8>; 4] {
    let inverse = [1, 2, 3, 4, 5, 8, 7, 6][usize::from(orientation) - 1];
    let mut stored = DynamicImage::from(upright.clone());
    stored.apply_orientation(Orientation::from_exif(inverse).unwrap());
    let stored = stored.into_rgb8();
    let exif = [b"II*\0\x08\0\0\0\x01\0\x12\x01\x03\0\x01\0\0\0".as_slice(), &[orientation], &[0; 7]].concat();
    let jpeg = jpeg_with(&stored, |encoder| encoder.add_exif_metadata(&exif).unwrap());

    let (mut png, mut webp, mut tiff) = (Vec::new(), Vec::new(), std::io::Cursor::new(Vec::new()));
    write_with_exif(&stored, PngEncoder::new(&mut png), &exif);
    write_with_exif(&stored, WebPEncoder::new_lossless(&mut webp), &exif);
    let mut encoder = TiffEncoder::new(&mut tiff).unwrap();
    let mut page = encoder.new_image::<RGB8>(stored.width(), stored.height()).unwrap();
    page.encoder().write_tag(Tag::Orientation, u16::from(orientation)).unwrap();
    page.write_data(&stored).unwrap();
    [jpeg, png, webp, tiff.into_inner()]
}

fn write_with_exif(image: &RgbImage, mut encoder: impl ImageEncoder, exif: &[u8]) {
    encoder.set_exif_metadata(exif.to_vec()).unwrap();
    image.write_with_encoder(encoder).unwrap();
}

#[test]
fn all_eight_orientations_come_out_upright_also_in_previews_and_crops() {
    let decoder = Decoder::new(Limits::default());
    let upright = card(96, 64);
    let preview = decoder.preview(&png(upright.clone()), 30).unwrap();
    let crop = Crop::new([0.125, 0.25, 0.5, 0.125]).unwrap();
    let part = imageops::crop_imm(&upright, 12, 16, 48, 8).to_image();
    for orientation in 1..=8 {
        let heifs = ["heic", "avif"].map(|extension| fixture(&format!("turned-{orientation}.{extension}")));
        for bytes in turned(&upright, orientation).into_iter().chain(heifs) {
            let whole = decoder.decode(&bytes, None).unwrap();
            let case = (whole.format, orientation);
            assert_close(whole.picture.rgb(), &upright, LOSSY, case);
            assert_close(decoder.preview(&bytes, 30).unwrap().rgb(), preview.rgb(), LOSSY, case);
            let cropped = decoder.decode(&bytes, Some(crop)).unwrap();
            assert_close(cropped.picture.rgb(), &part, LOSSY, case);
            assert_eq!((cropped.width, cropped.height), (96, 64), "{case:?}");
        }
    }
}

#[test]
fn an_orientation_counts_wherever_and_however_it_is_written() {
    let stored = card(64, 96);
    let exif = |kind: u8, value: [u8; 4]| {
        [b"MM\0*\0\0\0\x08\0\x01\x01\x12\0".as_slice(), &[kind, 0, 0, 0, 1], &value, &[0; 4]].concat()
    };
    let [turned, upright, long] = [exif(3, [0, 6, 0, 0]), exif(3, [0, 1, 0, 0]), exif(4, [0, 0, 0, 6])];
    let with_segments = |blocks: &[&[u8]]| {
        jpeg_with(&stored, |encoder| blocks.iter().for_each(|block| encoder.add_exif_metadata(block).unwrap()))
    };
    let mut late = png(stored.clone());
    let chunk = [b"eXIf".as_slice(), &turned].concat();
    let end = late.len() - 12;
    late.splice(
        end..end,
        [&(turned.len() as u32).to_be_bytes()[..], &chunk, &crc32fast::hash(&chunk).to_be_bytes()].concat(),
    );
    for (case, bytes) in [with_segments(&[&turned, &upright]), with_segments(&[&long]), late].iter().enumerate() {
        assert_close(&read(bytes), &imageops::rotate90(&stored), LOSSY, case);
    }
}

#[test]
fn pictures_are_reduced_and_never_enlarged() {
    let cases = [
        ((1, 1), (1, 1)),
        ((1, 5000), (1, 1024)),
        ((5000, 1), (1024, 1)),
        ((600, 900), (256, 384)),
        ((3000, 300), (1024, 102)),
    ];
    for ((width, height), expected) in cases {
        let flat = RgbImage::from_pixel(width, height, Rgb([200, 100, 50]));
        for bytes in [jpeg(&flat), png(flat.clone())] {
            let decoded = decode(&bytes).unwrap();
            assert_eq!((decoded.width, decoded.height), (width, height));
            let small = RgbImage::from_pixel(expected.0, expected.1, Rgb([200, 100, 50]));
            assert_close(decoded.picture.rgb(), &small, 1.0, (width, height));
            assert_close(&read(&decoded.picture.to_jpeg()), &small, 1.0, (width, height));
        }
    }
    assert_eq!(read(&png(card(384, 256))), card(384, 256));
    let preview =
        |side| Decoder::new(Limits::default()).preview(&png(card(300, 200)), side).unwrap().rgb().dimensions();
    assert_eq!([preview(150), preview(2000)], [(150, 100), (300, 200)]);
}

#[test]
fn a_jpeg_decoded_at_any_scale_matches_its_lossless_twin() {
    for width in [701, 1403, 2805] {
        let card = card(width, width - 37);
        assert_close(&read(&jpeg(&card)), &read(&png(card)), 1.0, width);
    }
}

#[test]
fn a_small_crop_of_a_large_jpeg_keeps_its_detail() {
    let stripes = RgbImage::from_fn(2000, 2000, |x, _| Rgb([if x % 2 == 0 { 30 } else { 220 }; 3]));
    let crop = Crop::new([0.5, 0.5, 0.1, 0.1]).unwrap();
    let decoded = Decoder::new(Limits::default()).decode(&jpeg(&stripes), Some(crop)).unwrap();
    assert_close(decoded.picture.rgb(), &imageops::crop_imm(&stripes, 1000, 1000, 200, 200).to_image(), LOSSY, "crop");
}

#[test]
fn every_valid_crop_gives_a_picture() {
    let (decoder, bytes) = (Decoder::new(Limits::default()), jpeg(&card(1403, 701)));
    let mut random = fastrand::Rng::with_seed(1);
    let mut crops = vec![[0.7, 0.7, 0.3, 0.3], [0.667, 0.0, 0.334, 1.0], [0.999_999, 0.999_999, 1e-9, 1e-9]];
    crops.extend(
        (0..100)
            .map(|_| [random.f64(), random.f64()].map(|start| start * start))
            .map(|[x, y]| [x, y, 1.0 - x, 1.0 - y]),
    );
    for crop in crops {
        let picture = decoder.decode(&bytes, Some(Crop::new(crop).unwrap())).unwrap().picture;
        let Rgb([red, green, _]) = *picture.rgb().get_pixel(0, 0);
        let error = (f64::from(red) - 255.0 * crop[0]).abs().max((f64::from(green) - 255.0 * crop[1]).abs());
        assert!(error < 20.0, "{crop:?} begins with {red}, {green}");
    }
}

#[test]
fn impossible_crops_are_refused() {
    for crop in
        [[0.0, 0.0, 0.0, 1.0], [0.5, 0.0, 0.6, 1.0], [-0.1, 0.0, 0.5, 0.5], [10.0, 10.0, 50.0, 50.0], [f64::NAN; 4]]
    {
        assert!(matches!(Crop::new(crop), Err(PictureError::BadCrop { .. })), "{crop:?}");
    }
}
