//! JPEG XL.

use std::io::Read;

use jxl::api::{
    Endianness, Event, ExtraChannel, JxlAuxBoxType, JxlBasicInfo, JxlColorEncoding, JxlColorProfile, JxlColorType,
    JxlDataFormat, JxlDecoder, JxlDecoderOptions, JxlOutputBuffer, JxlPixelFormat, JxlPrimaries, JxlTransferFunction,
    ProfileLevel,
};

use super::jxl_profile;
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
const LARGEST_BOX: u64 = 16 << 20;

/// A file and its decoder, which has read the header.
struct Reading<'a> {
    decoder: JxlDecoder,
    rest: &'a [u8],
    info: JxlBasicInfo,
}

impl<'a> Reading<'a> {
    fn new(mut rest: &'a [u8], adjust: impl FnOnce(&mut JxlDecoderOptions)) -> Result<Self, PictureError> {
        jxl_profile::check_size(rest)?;
        let mut options = JxlDecoderOptions::default();
        options.max_profile_level = ProfileLevel::Main10;
        adjust(&mut options);
        let mut decoder = JxlDecoder::new(options);
        decoder.process(&mut rest, None, None).map_err(PictureError::damaged)?;
        let info = decoder.basic_info().ok_or_else(PictureError::cut_off)?.clone();
        Ok(Self { decoder, rest, info })
    }

    fn step(&mut self, buffers: Option<&mut [JxlOutputBuffer]>) -> Result<Event, PictureError> {
        self.decoder.process(&mut self.rest, buffers, None).map_err(PictureError::damaged)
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

/// Whether the first picture is made of several frames. Fails if one of them has more samples than the limit.
fn is_layered(bytes: &[u8], sample_limit: u64) -> Result<bool, PictureError> {
    let mut reading = Reading::new(bytes, |options| {
        options.scan_frames_only = true;
        options.sample_limit = Some(sample_limit as usize);
    })?;
    reading.step(None)?;
    let first = reading.decoder.scanned_frames().first().ok_or_else(PictureError::cut_off)?.clone();
    let needed_from = reading.decoder.start_new_frame(first.seek_target).map_err(PictureError::damaged)?;
    Ok(needed_from != first.file_offset)
}

/// Reserves memory, and returns the most samples that a frame may have.
fn admit(bytes: &[u8], size: (u32, u32), channels: u64, job: &mut Job) -> Result<u64, PictureError> {
    job.check(size)?;
    let samples = u64::from(size.0.max(NARROWEST)) * u64::from(size.1.max(NARROWEST)) * channels + SPARE_SAMPLES;
    let within = |limit: u64| is_layered(bytes, limit).map(|is_layered| (limit, is_layered));
    let (limit, is_layered) = within(samples).or_else(|_| within(LARGEST_LAYER * samples))?;
    job.reserve(limit * (BYTES_PER_SAMPLE + if is_layered { KEPT_BYTES_PER_SAMPLE } else { 0 }))?;
    Ok(limit)
}

pub fn read(bytes: &[u8], job: &mut Job) -> Result<Raster, PictureError> {
    let JxlBasicInfo { size, extra_channels, bit_depth, .. } = Reading::new(bytes, |_| {})?.info;
    let size = (size.0.try_into().unwrap_or(u32::MAX), size.1.try_into().unwrap_or(u32::MAX));
    let sample_limit = admit(bytes, size, 3 + extra_channels.len() as u64, job)?;
    let mut reading = Reading::new(bytes, |options| options.sample_limit = Some(sample_limit as usize))?;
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
    Ok(Reading::new(bytes, |_| {})?.info.animation.is_some())
}

/// Their boxes may follow the pixels.
pub fn exif_and_xmp(bytes: &[u8]) -> Result<[Option<Vec<u8>>; 2], PictureError> {
    let is_bare_codestream = bytes.starts_with(b"\xFF\x0A");
    if is_bare_codestream {
        return Ok([None, None]);
    }
    let kinds = [JxlAuxBoxType::EXIF, JxlAuxBoxType::XMP];
    let mut reading = Reading::new(bytes, |options| {
        options.scan_frames_only = true;
        options.request_aux_boxes = kinds.to_vec();
    })?;
    while !matches!(reading.step(None)?, Event::Complete | Event::NeedMoreInput { .. }) {}
    let Reading { decoder, rest, .. } = reading;
    let [exif, xmp] = kinds.map(|kind| {
        let whole = decoder.aux_boxes(kind).first().map(|found| (found, &[][..]));
        let (found, rest) =
            whole.or_else(|| Some((decoder.trailing_box().filter(|last| last.box_type() == kind)?, rest)))?;
        let stored = found.raw_data().chain(rest);
        let content: Box<dyn Read> = match found.is_compressed() {
            true => Box::new(brotli_decompressor::Decompressor::new(stored, 4096)),
            false => Box::new(stored),
        };
        let mut bytes = Vec::new();
        content.take(LARGEST_BOX).read_to_end(&mut bytes).ok().map(|_| bytes)
    });
    let exif = exif.and_then(|exif| {
        let (offset, rest) = exif.split_first_chunk()?;
        rest.get(u32::from_be_bytes(*offset) as usize..).map(<[u8]>::to_vec)
    });
    Ok([exif, xmp])
}
