//! The first page of a TIFF or BigTIFF.

use std::io::Cursor;

use image::metadata::Orientation;
use tiff::decoder::{ChunkType, Decoder, DecodingResult, Limits};
use tiff::tags::Tag;
use tiff::{ColorType, TiffError};

use super::samples::{interleaved, level, narrowed, range, ycbcr_to_rgb};
use super::tiff_patch::{Patched, patched};
use crate::picture::PictureError;
use crate::picture::colour::{Model, Profile};
use crate::picture::job::Job;
use crate::picture::raster::{Alpha, Raster};
use crate::picture::shrinker::{Layout, Shrinker};

const UNSPECIFIED: u16 = 0;
const ASSOCIATED_ALPHA: u16 = 1;
const UNSIGNED: u16 = 1;

type Reader<'a> = Decoder<Cursor<&'a [u8]>>;

/// What a pixel's stored samples mean.
struct Samples {
    colour: ColorType,
    model: Model,
    channels: usize,
    bits: u8,
    has_unknown_extra: bool,
    colour_map: Option<Vec<u16>>,
}

impl Samples {
    fn without_unknown_extra<T>(&self, mut samples: Vec<T>) -> Vec<T> {
        if self.has_unknown_extra {
            let mut places = (0..self.channels).cycle();
            samples.retain(|_| places.next() < Some(self.model.channels()));
        }
        samples
    }

    fn colours(&self, samples: Vec<u8>) -> Vec<u8> {
        let mut samples = self.without_unknown_extra(samples);
        if matches!(self.colour, ColorType::YCbCr(_)) {
            ycbcr_to_rgb(&mut samples);
        }
        match &self.colour_map {
            Some(map) => looked_up(&samples, self.bits, map),
            None => samples,
        }
    }
}

pub fn read(bytes: &[u8], job: &mut Job) -> Result<Raster, PictureError> {
    let Patched { file, colour_map } = patched(bytes)?;
    let mut decoder = Decoder::new(Cursor::new(&*file))?;
    let size = decoder.dimensions()?;
    let pixels = job.check(size)?;
    let colour = decoder.colortype()?;
    let (model, channels, bits) = match colour {
        ColorType::Gray(bits @ (1 | 2 | 4)) => (Model::Grey, 1, bits),
        other if other.bit_depth() < 8 || !other.bit_depth().is_power_of_two() => return Err(rare(colour)),
        ColorType::Gray(bits) => (Model::Grey, 1, bits),
        ColorType::GrayA(bits) | ColorType::Multiband { bit_depth: bits, num_samples: 2 } => (Model::Grey, 2, bits),
        ColorType::RGB(bits) | ColorType::YCbCr(bits) => (Model::Rgb, 3, bits),
        ColorType::RGBA(bits) => (Model::Rgb, 4, bits),
        ColorType::CMYK(bits) => (Model::Cmyk, 4, bits),
        ColorType::CMYKA(bits) => (Model::Cmyk, 5, bits),
        _ => return Err(rare(colour)),
    };
    let extra = decoder.find_tag_unsigned_vec::<u16>(Tag::ExtraSamples)?.unwrap_or_default();
    let has_unknown_extra = channels > model.channels() && extra.first() == Some(&UNSPECIFIED);
    let alpha = match extra.first() {
        _ if channels == model.channels() || has_unknown_extra => Alpha::None,
        Some(&ASSOCIATED_ALPHA) => Alpha::Premultiplied,
        _ => Alpha::Straight,
    };
    let orientation = decoder.find_tag_unsigned(Tag::Orientation).ok().flatten().and_then(Orientation::from_exif);
    let orientation = orientation.unwrap_or(Orientation::NoTransforms);
    let profile = decoder.get_tag_u8_vec(Tag::IccProfile).ok().map(Profile::Icc);

    let layout = decoder.image_buffer_layout()?;
    // The `tiff` crate misplaces the last row of such tiles.
    if layout.planes > 1 && decoder.get_chunk_type() == ChunkType::Tile && size.1 % decoder.chunk_dimensions().1 != 0 {
        return Err(PictureError::unsupported("TIFF with partial tiles in separate planes"));
    }
    let shown_model = if colour_map.is_some() { Model::Rgb } else { model };
    let meaning = Samples { colour, model, channels, bits, has_unknown_extra, colour_map };
    let formats = decoder.find_tag_unsigned_vec::<u16>(Tag::SampleFormat)?.unwrap_or_default();
    let is_plain = formats.iter().all(|&format| format == UNSIGNED) && bits <= 16 && layout.planes == 1;
    let rows = Layout { size, model: shown_model, alpha, orientation, is_wide: bits == 16 };
    if is_plain && let Some(raster) = read_by_rows(&mut decoder, &meaning, rows, job)? {
        return Ok(Raster { profile, ..raster });
    }

    let converted = pixels * if meaning.colour_map.is_some() { 4 } else { channels as u64 };
    job.reserve(layout.complete_len as u64 + converted * if layout.planes > 1 { 2 } else { 1 })?;
    let mut limits = Limits::default();
    limits.decoding_buffer_size = limits.decoding_buffer_size.max(layout.complete_len);
    let mut stored = DecodingResult::U8(Vec::new());
    decoder.with_limits(limits).read_image_to_buffer(&mut stored)?;

    let planes = layout.planes.min(channels);
    let count = pixels as usize * channels;
    let samples = match stored {
        DecodingResult::U8(packed) if bits < 8 => unpacked(&packed, bits, size.0 as usize),
        DecodingResult::U8(samples) => in_pixels(samples, count, planes),
        DecodingResult::U16(wide) if model == shown_model => narrowed(&in_pixels(wide, count, planes), channels, model),
        DecodingResult::I16(values) => stretched(&in_pixels(values, count, planes)),
        DecodingResult::I32(values) => stretched(&in_pixels(values, count, planes)),
        DecodingResult::U32(values) => stretched(&in_pixels(values, count, planes)),
        DecodingResult::F32(values) => stretched(&in_pixels(values, count, planes)),
        DecodingResult::F64(values) => stretched(&in_pixels(values, count, planes)),
        _ => return Err(rare(colour)),
    };
    Ok(Raster { alpha, profile, orientation, ..Raster::new(meaning.colours(samples), size, shown_model) })
}

/// Holds one strip, or one row of tiles, at a time. `None` if it is to be read whole.
fn read_by_rows(
    decoder: &mut Reader,
    meaning: &Samples,
    layout: Layout,
    job: &mut Job,
) -> Result<Option<Raster>, PictureError> {
    let (width, height) = layout.size;
    let (chunk_width, chunk_height) = decoder.chunk_dimensions();
    let band_pixels = u64::from(width.max(chunk_width)) * u64::from(chunk_height.min(height));
    let band_bytes = 4 * band_pixels * meaning.channels.max(layout.model.channels()) as u64;
    let is_ycbcr = matches!(meaning.colour, ColorType::YCbCr(_));
    if chunk_width.min(chunk_height) == 0 || (layout.is_wide && (is_ycbcr || meaning.colour_map.is_some())) {
        return Ok(None);
    }
    let Some(mut shrinker) = Shrinker::worthwhile(job, layout, band_bytes)? else { return Ok(None) };
    let across = width.div_ceil(chunk_width);
    let mut row = Vec::new();
    for band in 0..height.div_ceil(chunk_height) {
        let chunks = (band * across..(band + 1) * across).map(|index| read_chunk(decoder, index, meaning));
        let chunks: Vec<Vec<u16>> = chunks.collect::<Result<_, _>>()?;
        let rows = chunk_height.min(height - band * chunk_height) as usize;
        for y in 0..rows {
            row.clear();
            for chunk in &chunks {
                let length = chunk.len() / rows;
                row.extend_from_slice(&chunk[y * length..][..length]);
            }
            shrinker.add_row(&row)?;
        }
    }
    Ok(Some(shrinker.finish()))
}

fn read_chunk(decoder: &mut Reader, index: u32, meaning: &Samples) -> Result<Vec<u16>, PictureError> {
    let narrow = match decoder.read_chunk(index)? {
        DecodingResult::U16(wide) => return Ok(meaning.without_unknown_extra(wide)),
        DecodingResult::U8(packed) if meaning.bits < 8 => {
            unpacked(&packed, meaning.bits, decoder.chunk_data_dimensions(index).0 as usize)
        }
        DecodingResult::U8(samples) => samples,
        _ => return Err(rare(meaning.colour)),
    };
    Ok(meaning.colours(narrow).into_iter().map(u16::from).collect())
}

fn rare(colour: ColorType) -> PictureError {
    PictureError::unsupported(format_args!("TIFF with {} samples of {} bits", colour.num_samples(), colour.bit_depth()))
}

/// The first `count` samples, interleaved: planes that are neither colour nor opacity come last.
fn in_pixels<T: Copy>(mut samples: Vec<T>, count: usize, planes: usize) -> Vec<T> {
    samples.truncate(count);
    interleaved(samples, planes)
}

/// Rows of 1, 2 or 4-bit samples, each padded to whole bytes, widened to 8 bits.
fn unpacked(packed: &[u8], bits: u8, width: usize) -> Vec<u8> {
    let (white, bits) = ((1_u8 << bits) - 1, usize::from(bits));
    let sample = move |row: &[u8], bit: usize| ((row[bit / 8] >> (8 - bits - bit % 8)) & white) * (255 / white);
    let mut samples = Vec::with_capacity(packed.len() * 8 / bits);
    for row in packed.chunks_exact((width * bits).div_ceil(8)) {
        samples.extend((0..width).map(|x| sample(row, x * bits)));
    }
    samples
}

/// Measurements have no black and white of their own. Fractions keep 0 and 1; anything else spans its range.
fn stretched<T: Copy + Into<f64>>(values: &[T]) -> Vec<u8> {
    let (low, high) = range(values.iter().map(|&value| value.into()));
    let span = if low >= 0.0 && high <= 1.0 { (0.0, 1.0) } else { (low, high) };
    values.iter().map(|&value| level(value.into(), span)).collect()
}

/// The colours for widened places in a map, which lists all its reds, then its greens, then its blues.
fn looked_up(places: &[u8], bits: u8, map: &[u16]) -> Vec<u8> {
    let colours: [[u8; 3]; 256] = std::array::from_fn(|widened| {
        let place = widened >> (8 - bits);
        [0, 1, 2].map(|channel| map.get((channel << bits) + place).map_or(0, |value| value.to_be_bytes()[0]))
    });
    places.iter().map(|&place| colours[usize::from(place)]).collect::<Vec<_>>().into_flattened()
}

impl From<TiffError> for PictureError {
    fn from(error: TiffError) -> Self {
        match error {
            TiffError::UnsupportedError(variant) => Self::unsupported(format_args!("TIFF ({variant})")),
            TiffError::IoError(error) if error.kind() == std::io::ErrorKind::UnexpectedEof => Self::cut_off(),
            other => Self::damaged(other),
        }
    }
}
