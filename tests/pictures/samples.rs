//! Other people's files, from the shared data.

use std::fs;
use std::path::PathBuf;

use lookalike::picture::{Bounds, Decoder, Format, Limits, PictureError};

use crate::making::*;

/// Each is listed in docs/formats.md.
const RARE: [(&str, &str); 1] = [("hopper.Lab.tif", "TIFF in Lab colour")];

fn formats() -> PathBuf {
    PathBuf::from(env!("CARGO_MANIFEST_DIR")).join("../shared/data/formats")
}

#[test]
#[ignore = "needs ../shared/data/formats"]
fn every_sample_is_read_or_refused_by_name() {
    let mut pictures = 0;
    for file in fs::read_dir(formats()).unwrap().flat_map(|source| fs::read_dir(source.unwrap().path()).unwrap()) {
        let path = file.unwrap().path();
        let name = path.file_name().unwrap().to_str().unwrap();
        let expected = match RARE.iter().find(|(rare, _)| *rare == name) {
            Some((_, variant)) => Some(PictureError::Unsupported { variant: (*variant).into() }),
            None if name.starts_with("LICENSE") || name == "README.md" => {
                Some(PictureError::NotAPicture { seems: "text" })
            }
            None => None,
        };
        assert_eq!(decode(&fs::read(&path).unwrap()).err(), expected, "{name}");
        pictures += usize::from(expected.is_none());
    }
    assert!(pictures > 250, "only {pictures} pictures");
}

#[test]
#[ignore = "needs ../shared/data/formats"]
fn samples_of_one_picture_agree() {
    let sample = |name: &str| read(&fs::read(formats().join(name)).unwrap());
    for (name, twin, tolerance) in [
        ("avif-sample-images/kimono.rotate90.avif", "avif-sample-images/kimono.jpg", LOSSY),
        ("exif-orientation-examples/Landscape_7.jpg", "exif-orientation-examples/Landscape_1.jpg", LOSSY),
        ("pydicom/MR_small_RLE.dcm", "pydicom/MR_small.dcm", 0.0),
        ("pydicom/MR_small_jp2klossless.dcm", "pydicom/MR_small.dcm", 0.0),
    ] {
        assert_close(&sample(name), &sample(twin), tolerance, name);
    }
}

#[test]
#[ignore = "needs ../shared/cases/misread"]
fn files_that_are_easy_to_misread_look_as_they_should() {
    let file = |name: &str| read(&fs::read(formats().join("../../cases/misread").join(name)).unwrap());
    for name in [
        "dicom-jpeg-rgb.dcm",
        "dicom-padding.dcm",
        "exif-after-pixels.png",
        "grey-extra-sample.tif",
        "preview-first.arw",
        "two-exif-segments.jpg",
    ] {
        assert_close(&file(name), &file(&format!("{name}.expected.jpg")), 2.0 * LOSSY, name);
    }
}

#[test]
#[ignore = "needs ../shared/cases/facts"]
fn a_real_dng_is_seen_through_its_larger_preview() {
    let file = fs::read(formats().join("../../cases/facts/canon_eos_6d.dng")).unwrap();
    let decoded = Decoder::new(Limits::default()).decode_within(&file, None, Bounds::NONE).unwrap();
    assert_eq!((decoded.format, decoded.width, decoded.height), (Format::Dng, 1224, 816));
    assert_eq!(decoded.picture.rgb().dimensions(), (1024, 683));
}
