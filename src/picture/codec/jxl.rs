//! JPEG XL.

use jxl::api::{
    Endianness, Event, ExtraChannel, JxlBasicInfo, JxlColorEncoding, JxlColorProfile, JxlColorType, JxlDataFormat,
    JxlDecoder, JxlDecoderOptions, JxlOutputBuffer, JxlPixelFormat, JxlPrimaries, JxlTransferFunction, ProfileLevel,
};

use super::jxl_outline::{LARGEST_PROFILE, Outline, huge_profile};
use super::samples::narrowed;
use crate::picture::PictureError;
use crate::picture::colour::{Model, Profile};
use crate::picture::job::Job;
use crate::picture::raster::{Alpha, Raster};

/// For the frame that is being decoded and the result: twice what the costliest files of libjxl take.
const BYTES_PER_SAMPLE: u64 = 8;
/// Layers and patches are kept in up to four frames of 32-bit samples.
const KEPT_BYTES_PER_SAMPLE: u64 = 16;
/// A layer may reach past the picture, until it has this many times the pixels.
const LARGEST_LAYER: u64 = 4;
/// The decoder counts a narrow frame as this wide.
const NARROWEST: u32 = 16;
const SPARE_SAMPLES: u64 = 1 << 18;

/// A file and its decoder, which has read the header.
struct Reading<'a> {
    decoder: JxlDecoder,
    rest: &'a [u8],
    info: JxlBasicInfo,
}

impl<'a> Reading<'a> {
    fn new(mut rest: &'a [u8], sample_limit: Option<usize>) -> Result<Self, PictureError> {
        let mut options = JxlDecoderOptions::default();
        options.max_profile_level = ProfileLevel::Main10;
        options.sample_limit = sample_limit;
        let mut decoder = JxlDecoder::new(options);
        decoder.process(&mut rest, None, None).map_err(PictureError::damaged)?;
        let info = decoder.basic_info().ok_or_else(PictureError::cut_off)?.clone();
        if matches!(decoder.embedded_color_profile(), Some(JxlColorProfile::Icc(icc)) if icc.len() as u64 > LARGEST_PROFILE)
        {
            return Err(huge_profile());
        }
        Ok(Self { decoder, rest, info })
    }

    fn step(&mut self, buffers: Option<&mut [JxlOutputBuffer]>) -> Result<Event, PictureError> {
        self.decoder.process(&mut self.rest, buffers, None).map_err(|error| match error {
            jxl::error::Error::ImageSizeTooLarge(..) => {
                PictureError::unsupported("a layer far larger than its picture")
            }
            other => PictureError::damaged(other),
        })
    }

    fn extra_channel(&self, kind: ExtraChannel) -> Option<usize> {
        self.info.extra_channels.iter().position(|channel| channel.ec_type == kind)
    }

    /// The colours of the first frame, and its opacity if it has that.
    fn first_frame<T: bytemuck::Pod>(&mut self, model: Model, format: JxlDataFormat) -> Result<Vec<T>, PictureError> {
        let (width, height) = self.info.size;
        let alpha = self.extra_channel(ExtraChannel::Alpha);
        let extras = 0..self.info.extra_channels.len();
        let pixel_format = JxlPixelFormat {
            color_type: match model {
                Model::Grey => JxlColorType::Grayscale,
                Model::Rgb => JxlColorType::Rgb,
                Model::Cmyk => JxlColorType::Cmyk,
            },
            color_data_format: Some(format),
            extra_channel_format: extras.map(|channel| (Some(channel) == alpha).then_some(format)).collect(),
        };
        self.decoder.set_pixel_format(pixel_format).map_err(PictureError::damaged)?;
        let mut colours = vec![T::zeroed(); width * height * model.channels()];
        let mut opacity = vec![T::zeroed(); alpha.map_or(0, |_| width * height)];
        let planes = [&mut colours, &mut opacity].into_iter().filter(|plane| !plane.is_empty());
        let mut buffers = Vec::from_iter(planes.map(|plane| {
            let bytes: &mut [u8] = bytemuck::cast_slice_mut(plane);
            let row = bytes.len() / height;
            JxlOutputBuffer::new(bytes, height, row)
        }));
        let has_header = matches!(self.step(None)?, Event::FrameHeader);
        if !has_header || !matches!(self.step(Some(&mut buffers))?, Event::FrameComplete { .. }) {
            return Err(PictureError::cut_off());
        }
        drop(buffers);
        if alpha.is_none() {
            return Ok(colours);
        }
        let pixels = colours.chunks_exact(model.channels()).zip(&opacity);
        Ok(pixels.flat_map(|(colour, opacity)| colour.iter().chain([opacity]).copied()).collect())
    }
}

pub fn read(bytes: &[u8], job: &mut Job) -> Result<Raster, PictureError> {
    let Outline { profile_bytes, is_layered } = Outline::of(bytes)?;
    job.reserve(profile_bytes)?;
    let JxlBasicInfo { size, extra_channels, .. } = Reading::new(bytes, None)?.info;
    let size = (size.0.try_into().unwrap_or(u32::MAX), size.1.try_into().unwrap_or(u32::MAX));
    job.check(size)?;
    let pixels = u64::from(size.0.max(NARROWEST)) * u64::from(size.1.max(NARROWEST));
    let samples = pixels * (3 + extra_channels.len() as u64) + SPARE_SAMPLES;
    let bytes_per_sample = BYTES_PER_SAMPLE + if is_layered { KEPT_BYTES_PER_SAMPLE } else { 0 };
    job.reserve(samples * bytes_per_sample)?;
    match decode(bytes, size, samples) {
        Err(PictureError::Unsupported { .. }) => {
            job.reserve(LARGEST_LAYER * samples * bytes_per_sample)?;
            decode(bytes, size, LARGEST_LAYER * samples)
        }
        result => result,
    }
}

/// A frame with more samples than the limit is unsupported.
fn decode(bytes: &[u8], size: (u32, u32), sample_limit: u64) -> Result<Raster, PictureError> {
    let mut reading = Reading::new(bytes, Some(sample_limit as usize))?;
    let JxlBasicInfo { extra_channels, bit_depth, .. } = reading.info.clone();
    let model = match reading.decoder.embedded_color_profile() {
        Some(profile) if profile.channels() == 1 => Model::Grey,
        Some(profile) if profile.is_cmyk() && reading.extra_channel(ExtraChannel::Black).is_some() => Model::Cmyk,
        _ => Model::Rgb,
    };
    let alpha = match reading.extra_channel(ExtraChannel::Alpha) {
        None => Alpha::None,
        Some(channel) if extra_channels[channel].alpha_associated => Alpha::Premultiplied,
        Some(_) => Alpha::Straight,
    };
    let channels = model.channels() + usize::from(!matches!(alpha, Alpha::None));
    let mut samples = if bit_depth.bits_per_sample() > 8 {
        let wide = JxlDataFormat::U16 { endianness: Endianness::native(), bit_depth: 16 };
        narrowed(&reading.first_frame(model, wide)?, channels, model)
    } else {
        reading.first_frame(model, JxlDataFormat::U8 { bit_depth: 8 })?
    };
    if model == Model::Cmyk {
        samples.chunks_exact_mut(channels).flat_map(|pixel| &mut pixel[..4]).for_each(|ink| *ink = !*ink);
    }
    let profile = reading.decoder.output_color_profile().and_then(profile);
    Ok(Raster { alpha, profile, ..Raster::new(samples, size, model) })
}

/// `None` for sRGB. HDR goes by its code points, to be shown as it is in HEIC and AVIF.
fn profile(profile: &JxlColorProfile) -> Option<Profile> {
    use JxlTransferFunction::{HLG, PQ, SRGB};
    if let JxlColorProfile::Simple(JxlColorEncoding::RgbColorSpace { primaries, transfer_function, .. }) = profile {
        let primaries = match primaries {
            JxlPrimaries::SRGB => 1,
            JxlPrimaries::BT2100 => 9,
            JxlPrimaries::P3 => 12,
            JxlPrimaries::Chromaticities { .. } => 2,
        };
        match transfer_function {
            SRGB if primaries == 1 => return None,
            PQ => return Some(Profile::Coded { primaries, transfer: 16 }),
            HLG => return Some(Profile::Coded { primaries, transfer: 18 }),
            _ => {}
        }
    }
    profile.try_as_icc().map(|icc| Profile::Icc(icc.into_owned()))
}

pub fn is_animated(bytes: &[u8]) -> Result<bool, PictureError> {
    Ok(Reading::new(bytes, None)?.info.animation.is_some())
}
