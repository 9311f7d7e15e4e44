//! The first frame of a DICOM file, as a viewer first shows it.

mod frame;
mod survey;
mod window;

use dicom_core::Tag;
use dicom_dictionary_std::tags;
use dicom_object::InMemDicomObject;

use self::frame::Frame;
use self::survey::Survey;
use super::samples::{level, ycbcr_to_rgb};
use crate::picture::PictureError;
use crate::picture::colour::{Model, Profile};
use crate::picture::job::Job;
use crate::picture::raster::Raster;

const PREAMBLE: usize = 128;
/// For each sample: its decoded copies, of which JPEG 2000's floats are the largest.
const BYTES_PER_SAMPLE: u64 = 16;

pub fn read(bytes: &[u8], job: &mut Job) -> Result<Raster, PictureError> {
    let Survey { width, height, channels, memory } = Survey::of(bytes)?;
    let size = (width, height);
    if size == (0, 0) {
        return Err(PictureError::NotAPicture { seems: "a DICOM file without pixels, such as a report" });
    }
    job.reserve(memory + job.check(size)? * u64::from(channels) * BYTES_PER_SAMPLE)?;
    let object = dicom_object::from_reader(&bytes[PREAMBLE..]).map_err(corrupt)?;

    let frame = Frame::first(&object, size, channels as usize)?;
    let (samples, model) = match (text(&object, tags::PHOTOMETRIC_INTERPRETATION).as_str(), channels) {
        ("MONOCHROME2", 1) => (window::greys(&object, &frame), Model::Grey),
        ("MONOCHROME1", 1) => (window::greys(&object, &frame).into_iter().map(|grey| !grey).collect(), Model::Grey),
        ("PALETTE COLOR", 1) => (from_palette(&object, &frame)?, Model::Rgb),
        (name @ ("RGB" | "YBR_FULL" | "YBR_FULL_422" | "YBR_ICT" | "YBR_RCT"), 3) => {
            let mut samples = frame.mapped(|value| level(value, (0.0, f64::from((1_u32 << frame.bits) - 1))));
            if name.starts_with("YBR_FULL") && !frame.is_converted_to_rgb {
                ycbcr_to_rgb(&mut samples);
            }
            (samples, Model::Rgb)
        }
        (name, _) => return Err(PictureError::unsupported(format_args!("DICOM in the colour model {name:.16}"))),
    };
    let icc = object.get(tags::ICC_PROFILE).and_then(|element| element.to_bytes().ok());
    Ok(Raster { profile: icc.map(|icc| Profile::Icc(icc.into_owned())), ..Raster::new(samples, size, model) })
}

/// The parser's own messages may quote a field, and fields are private.
fn corrupt(_: impl std::error::Error) -> PictureError {
    PictureError::damaged("its DICOM fields are cut off or corrupt")
}

fn rare_syntax(uid: &str) -> PictureError {
    let name = match uid.strip_prefix("1.2.840.10008.1.2.") {
        Some("1.99") => "deflate",
        Some("4.80" | "4.81") => "JPEG-LS",
        Some("4.110" | "4.111" | "4.112") => "JPEG XL",
        Some("4.201" | "4.202" | "4.203") => "high-throughput JPEG 2000",
        Some(video) if video.starts_with("4.10") => "a video codec",
        _ => "a rare codec",
    };
    PictureError::unsupported(format_args!("DICOM compressed with {name} (transfer syntax {uid:.64})"))
}

fn from_palette(object: &InMemDicomObject, frame: &Frame) -> Result<Vec<u8>, PictureError> {
    let table = |descriptor, data| {
        window::Table::of(object, descriptor, data)
            .ok_or_else(|| PictureError::unsupported("DICOM with a segmented or missing palette"))
    };
    let tables = [
        table(tags::RED_PALETTE_COLOR_LOOKUP_TABLE_DESCRIPTOR, tags::RED_PALETTE_COLOR_LOOKUP_TABLE_DATA)?,
        table(tags::GREEN_PALETTE_COLOR_LOOKUP_TABLE_DESCRIPTOR, tags::GREEN_PALETTE_COLOR_LOOKUP_TABLE_DATA)?,
        table(tags::BLUE_PALETTE_COLOR_LOOKUP_TABLE_DESCRIPTOR, tags::BLUE_PALETTE_COLOR_LOOKUP_TABLE_DATA)?,
    ];
    Ok(frame.mapped(|value| tables.each_ref().map(|table| table.level(value))).into_flattened())
}

/// The first value of a numeric field.
fn number(object: &InMemDicomObject, tag: Tag) -> Option<f64> {
    object.get(tag)?.to_float64().ok().filter(|value| value.is_finite())
}

fn text(object: &InMemDicomObject, tag: Tag) -> String {
    object.get(tag).and_then(|element| element.to_str().ok()).unwrap_or_default().trim().to_owned()
}
