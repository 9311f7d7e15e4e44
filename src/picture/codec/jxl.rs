//! JPEG XL.

use jxl_oxide::{
    AllocTracker, EnumColourEncoding, InitializeResult, JxlImage, JxlThreadPool, PixelFormat, RenderingIntent,
};

use super::samples::narrowed;
use crate::picture::PictureError;
use crate::picture::colour::{Model, Profile};
use crate::picture::job::Job;
use crate::picture::raster::{Alpha, Raster};

/// The decoder works on whole planes of 32-bit samples, a few of each channel at once.
const BYTES_PER_SAMPLE: u64 = 12;
const HEADER_MEMORY: usize = 64 << 20;
const CHUNK: usize = 64 << 10;

pub fn read(bytes: &[u8], job: &mut Job) -> Result<Raster, PictureError> {
    let memory = AllocTracker::with_limit(HEADER_MEMORY);
    let (mut image, header_length) = read_header(bytes, memory.clone())?;
    let size = (image.width(), image.height());
    let metadata = &image.image_header().metadata;
    let expected = job.check(size)? * BYTES_PER_SAMPLE * (3 + metadata.ec_info.len().min(5) as u64);
    job.reserve(expected)?;
    // Layers and patches need more than the estimate, but a frame may not claim any size it likes.
    memory.expand_limit(4 * expected as usize + bytes.len());
    let is_wide = metadata.bit_depth.bits_per_sample() > 8;
    let premultiplied = metadata.ec_info.iter().find_map(|channel| channel.alpha_associated()) == Some(true);
    // The decoder converts from its own colour spaces, and tone maps HDR. Only samples under a profile are left to us.
    let icc = image.original_icc().filter(|_| !metadata.xyb_encoded).map(<[u8]>::to_vec);
    if icc.is_none() {
        let srgb = if metadata.grayscale() { EnumColourEncoding::gray_srgb } else { EnumColourEncoding::srgb };
        image.request_color_encoding(srgb(RenderingIntent::Relative));
    }

    image.feed_bytes(&bytes[header_length..]).map_err(PictureError::damaged)?;
    if image.num_loaded_keyframes() == 0 {
        return Err(PictureError::cut_off());
    }
    let format = image.pixel_format();
    let model = match format {
        PixelFormat::Gray | PixelFormat::Graya => Model::Grey,
        PixelFormat::Rgb | PixelFormat::Rgba => Model::Rgb,
        PixelFormat::Cmyk | PixelFormat::Cmyka => Model::Cmyk,
    };
    let render = image.render_frame(0).map_err(PictureError::damaged)?;
    let count = size.0 as usize * size.1 as usize * format.channels();
    let mut samples = if is_wide {
        let mut wide = vec![0_u16; count];
        render.stream().write_to_buffer(&mut wide);
        narrowed(&wide, format.channels(), model)
    } else {
        let mut samples = vec![0_u8; count];
        render.stream().write_to_buffer(&mut samples);
        samples
    };
    if model == Model::Cmyk {
        samples.chunks_exact_mut(format.channels()).flat_map(|pixel| &mut pixel[..4]).for_each(|ink| *ink = !*ink);
    }
    let alpha = match format.has_alpha() {
        false => Alpha::None,
        true if premultiplied => Alpha::Premultiplied,
        true => Alpha::Straight,
    };
    Ok(Raster { alpha, profile: icc.map(Profile::Icc), ..Raster::new(samples, size, model) })
}

pub fn is_animated(bytes: &[u8]) -> Result<bool, PictureError> {
    let (image, _) = read_header(bytes, AllocTracker::with_limit(HEADER_MEMORY))?;
    Ok(image.image_header().metadata.animation.is_some())
}

/// Their boxes may follow the pixels.
pub fn exif_and_xmp(bytes: &[u8]) -> Result<[Option<Vec<u8>>; 2], PictureError> {
    let is_bare_codestream = bytes.starts_with(b"\xFF\x0A");
    if is_bare_codestream {
        return Ok([None, None]);
    }
    let (mut image, header_length) = read_header(bytes, AllocTracker::with_limit(HEADER_MEMORY + 2 * bytes.len()))?;
    image.feed_bytes(&bytes[header_length..]).map_err(PictureError::damaged)?;
    image.finalize().map_err(PictureError::damaged)?;
    let exif = image.aux_boxes().first_exif().map_err(PictureError::damaged)?;
    let exif = exif.map(|exif| exif.payload().get(exif.tiff_header_offset() as usize..));
    Ok([exif, image.aux_boxes().first_xml().map(Some)].map(|found| found.unwrap_or(None).map(<[u8]>::to_vec)))
}

/// The image with its header parsed, and how many bytes that took.
fn read_header(bytes: &[u8], memory: AllocTracker) -> Result<(JxlImage, usize), PictureError> {
    let mut pending = JxlImage::builder().pool(JxlThreadPool::none()).alloc_tracker(memory).build_uninit();
    let (mut fed, mut offered) = (0, 0);
    while offered < bytes.len() {
        // Each attempt starts from the first byte, so doubling keeps the total linear.
        offered = (2 * offered).max(CHUNK).min(bytes.len());
        fed += pending.feed_bytes(&bytes[fed..offered]).map_err(PictureError::damaged)?;
        match pending.try_init().map_err(PictureError::damaged)? {
            InitializeResult::Initialized(image) => return Ok((image, fed)),
            InitializeResult::NeedMoreData(still_pending) => pending = still_pending,
        }
    }
    Err(PictureError::cut_off())
}
