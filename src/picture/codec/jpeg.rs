//! JPEG, decoded at the smallest scale that has enough pixels.

use std::borrow::Cow;

use image::metadata::Orientation;
use zune_jpeg::errors::DecodeErrors;
use zune_jpeg::zune_core::bytestream::ZCursor;
use zune_jpeg::zune_core::colorspace::ColorSpace;
use zune_jpeg::zune_core::options::DecoderOptions;
use zune_jpeg::{JpegDecoder, JpegScale};

use super::jpeg_outline::{END_OF_IMAGE, Outline};
use crate::picture::PictureError;
use crate::picture::colour::{Model, Profile};
use crate::picture::job::{Job, Plan};
use crate::picture::raster::Raster;

/// A scaled decode keeps this much more than is wanted, so that the resampling filter decides the look.
const HEADROOM: f64 = 1.25;

pub fn read(bytes: &[u8], job: &mut Job) -> Result<Raster, PictureError> {
    read_turned(bytes, None, job)
}

/// With an orientation in place of its own.
pub fn read_turned(bytes: &[u8], orientation: Option<Orientation>, job: &mut Job) -> Result<Raster, PictureError> {
    let outline = Outline::of(bytes)?;
    let pixels = job.check(outline.size)?;
    if let Some(variant) = outline.rare_variant() {
        return Err(PictureError::unsupported(variant));
    }
    let bytes = match outline.end {
        Some(end) => Cow::Borrowed(&bytes[..end]),
        None if outline.has_every_scan() => Cow::Owned(with_end_marker(bytes)),
        None => return Err(PictureError::cut_off()),
    };
    let (model, colour_space) = match outline.components {
        1 => (Model::Grey, ColorSpace::Luma),
        4 => (Model::Cmyk, ColorSpace::CMYK),
        _ => (Model::Rgb, ColorSpace::RGB),
    };

    // Lenient with headers, where cameras leave stray bytes; strict with scans, or half a file comes out padded.
    let options = DecoderOptions::default().set_max_width(usize::MAX).set_max_height(usize::MAX);
    let mut decoder = JpegDecoder::new_with_options(ZCursor::new(&*bytes), options.set_strict_mode(false));
    decoder.decode_headers()?;
    decoder.set_options(options.set_strict_mode(true).jpeg_set_out_colorspace(colour_space));
    let orientation = orientation.or(outline.orientation).unwrap_or(Orientation::NoTransforms);

    let scale = smallest_scale(&job.plan(outline.size, orientation)).filter(|_| !outline.is_lossless());
    let step = scale.map_or(1, |scale| scale.denominator() as u32);
    let full_size = pixels * u64::from(outline.components);
    let coefficients = if decoder.buffers_all_coefficients() == Some(true) { 2 * full_size } else { 0 };
    job.reserve(2 * full_size / u64::from(step * step) + coefficients)?;

    let decoded = match scale {
        None => decoder.decode(),
        Some(scale) => {
            let mut samples = vec![0; decoder.scaled_output_buffer_size(scale).unwrap_or_default()];
            decoder.decode_scaled_into(scale, &mut samples).map(|()| samples)
        }
    };
    let mut samples = decoded.map_err(|error| outline.end.map_or_else(PictureError::cut_off, |_| error.into()))?;
    if model == Model::Cmyk {
        // Photoshop stores 255 for no ink, and every other writer follows it.
        samples.iter_mut().for_each(|ink| *ink = !*ink);
    }
    let profile = decoder.icc_profile().map(Profile::Icc);
    Ok(Raster { step, profile, orientation, ..Raster::new(samples, outline.size, model) })
}

/// The samples of a stream that holds red, green and blue without saying so.
pub fn plain_rgb(stream: &[u8]) -> Result<Vec<u8>, PictureError> {
    let options = DecoderOptions::default().set_max_width(usize::MAX).set_max_height(usize::MAX);
    let mut decoder = JpegDecoder::new_with_options(ZCursor::new(stream), options);
    decoder.decode_headers()?;
    // Asking for whatever the decoder takes them for leaves them alone.
    decoder.set_options(options.jpeg_set_out_colorspace(decoder.input_colorspace().unwrap_or(ColorSpace::YCbCr)));
    Ok(decoder.decode()?)
}

/// No Huffman code is all ones. A whole last scan never reads those before the marker, and a cut one fails on them.
fn with_end_marker(bytes: &[u8]) -> Vec<u8> {
    [bytes.strip_suffix(&[0xFF]).unwrap_or(bytes), &[0xFF, 0].repeat(4096), &[0xFF, END_OF_IMAGE]].concat()
}

fn smallest_scale(plan: &Plan) -> Option<JpegScale> {
    [JpegScale::Eighth, JpegScale::Quarter, JpegScale::Half]
        .into_iter()
        .find(|scale| scale.denominator() as f64 * HEADROOM <= plan.reduction())
}

impl From<DecodeErrors> for PictureError {
    fn from(error: DecodeErrors) -> Self {
        match error {
            DecodeErrors::ExhaustedData | DecodeErrors::IoErrors(_) => Self::cut_off(),
            other => Self::damaged(other.to_string().trim().trim_matches('"')),
        }
    }
}
