//! The stored values of the first frame, whatever the transfer syntax.

use dicom_dictionary_std::{tags, uids};
use dicom_object::DefaultDicomObject;
use dicom_pixeldata::PixelDecoder;
use hayro_jpeg2000::{DecodeSettings, DecoderContext, Image};

use super::{number, rare_syntax, text};
use crate::picture::PictureError;
use crate::picture::codec::jpeg;
use crate::picture::codec::jpeg_outline::Outline;
use crate::picture::codec::samples::interleaved;

pub struct Frame {
    /// Interleaved. Only the low `bits` of each count.
    words: Vec<u16>,
    pub bits: u32,
    signed: bool,
    /// Whether the codec has already undone the luma and chroma that the file names.
    pub is_converted_to_rgb: bool,
}

impl Frame {
    pub fn first(object: &DefaultDicomObject, size: (u32, u32), channels: usize) -> Result<Self, PictureError> {
        let allocated = number(object, tags::BITS_ALLOCATED).unwrap_or_default() as u32;
        if !matches!(allocated, 8 | 16) {
            return Err(PictureError::unsupported(format_args!("DICOM with {allocated}-bit samples")));
        }
        if !matches!(channels, 1 | 3) {
            return Err(PictureError::unsupported(format_args!("DICOM with {channels} samples a pixel")));
        }
        let pixel_data = object.get(tags::PIXEL_DATA).ok_or_else(PictureError::cut_off)?;
        let count = size.0 as usize * size.1 as usize * channels;
        let syntax = object.meta().transfer_syntax();
        let mut is_converted_to_rgb = pixel_data.fragments().is_some() && syntax != uids::RLE_LOSSLESS;
        let words = match (pixel_data.fragments(), syntax) {
            (None, _) => {
                let bytes = pixel_data.to_bytes().map_err(PictureError::damaged)?;
                uncompressed(object, words(&bytes, allocated, count), count, channels)?
            }
            (Some(fragments), uids::JPEG2000 | uids::JPEG2000_LOSSLESS) => {
                let stream = fragments.concat();
                is_converted_to_rgb = has_colour_transform(&stream);
                jpeg_2000(&stream, size)?
            }
            (Some(_), uids::RLE_LOSSLESS) => decompressed(object, allocated, count)?,
            (
                Some(fragments @ [first, ..]),
                uids::JPEG_BASELINE8_BIT | uids::JPEG_EXTENDED12_BIT | uids::JPEG_LOSSLESS | uids::JPEG_LOSSLESS_SV1,
            ) => {
                let outline = Outline::of(first)?;
                same_size(outline.size, size)?;
                if let Some(variant) = outline.rare_variant().filter(|_| !outline.is_lossless()) {
                    return Err(PictureError::unsupported(format_args!("DICOM compressed with {variant}")));
                }
                let is_rgb = text(object, tags::PHOTOMETRIC_INTERPRETATION) == "RGB" && outline.components == 3;
                match is_rgb && !outline.shows_colour_model && !outline.is_lossless() {
                    true => words(&jpeg::plain_rgb(&fragments.concat())?, 8, count),
                    false => decompressed(object, allocated, count)?,
                }
            }
            _ => return Err(rare_syntax(syntax)),
        };
        Ok(Self {
            words,
            bits: number(object, tags::BITS_STORED).map_or(allocated, |bits| bits as u32).clamp(1, allocated),
            signed: number(object, tags::PIXEL_REPRESENTATION) == Some(1.0),
            is_converted_to_rgb,
        })
    }

    pub fn values(&self) -> impl Iterator<Item = f64> {
        self.words.iter().map(|&word| self.value(word))
    }

    /// Each value through `show`, which is called once for each possible one.
    pub fn mapped<T: Copy>(&self, show: impl Fn(f64) -> T) -> Vec<T> {
        let mask = u16::MAX >> (16 - self.bits);
        let shown: Vec<T> = (0..=mask).map(|word| show(self.value(word))).collect();
        self.words.iter().map(|word| shown[usize::from(word & mask)]).collect()
    }

    pub fn value(&self, word: u16) -> f64 {
        let unused = 16 - self.bits;
        let top = word << unused;
        if self.signed { f64::from(top.cast_signed() >> unused) } else { f64::from(top >> unused) }
    }
}

fn same_size(coded: (u32, u32), declared: (u32, u32)) -> Result<(), PictureError> {
    if coded == declared { Ok(()) } else { Err(PictureError::damaged("its frame has another size than its header")) }
}

fn words(bytes: &[u8], bits_allocated: u32, most: usize) -> Vec<u16> {
    match bits_allocated {
        8 => bytes.iter().take(most).map(|&byte| byte.into()).collect(),
        _ => bytes.as_chunks().0.iter().take(most).map(|&pair| u16::from_ne_bytes(pair)).collect(),
    }
}

fn uncompressed(
    object: &DefaultDicomObject,
    mut words: Vec<u16>,
    count: usize,
    channels: usize,
) -> Result<Vec<u16>, PictureError> {
    if text(object, tags::PHOTOMETRIC_INTERPRETATION) == "YBR_FULL_422" {
        let pairs = words.as_chunks().0.iter();
        words =
            pairs.flat_map(|&[first, second, blue, red]| [first, blue, red, second, blue, red]).take(count).collect();
    }
    if words.len() < count {
        return Err(PictureError::cut_off());
    }
    Ok(interleaved(words, if number(object, tags::PLANAR_CONFIGURATION) == Some(1.0) { channels } else { 1 }))
}

fn decompressed(object: &DefaultDicomObject, bits_allocated: u32, count: usize) -> Result<Vec<u16>, PictureError> {
    let frame = object.decode_pixel_data_frame(0).map_err(PictureError::damaged)?;
    Ok(words(frame.data(), bits_allocated, count))
}

/// Whether the codec itself turns luma and chroma back into colours, as its coding style segment says.
fn has_colour_transform(stream: &[u8]) -> bool {
    memchr::memmem::find(stream, b"\xFF\x52\x00").and_then(|start| stream.get(start + 8)) == Some(&1)
}

fn jpeg_2000(stream: &[u8], size: (u32, u32)) -> Result<Vec<u16>, PictureError> {
    let image = Image::new(stream, &DecodeSettings::default()).map_err(PictureError::damaged)?;
    same_size((image.width(), image.height()), size)?;
    let mut context = DecoderContext::default();
    let decoded = image.decode(&mut context).map_err(PictureError::damaged)?;
    // The decoder shifts signed samples up as if they were unsigned. The sign is in the first component's header.
    let start = memchr::memmem::find(stream, b"\xFF\x4F\xFF\x51").unwrap_or_default();
    let is_signed = stream.get(start + 42).is_some_and(|depth| depth & 0x80 != 0);
    let planes = decoded.components().iter().flat_map(|component| {
        let half = 2_f32.powi(i32::from(component.bit_depth()) - 1);
        let shift = if is_signed { half } else { 0.0 };
        component
            .samples()
            .iter()
            .map(move |sample| (sample.round().clamp(0.0, 2.0 * half - 1.0) - shift) as i32 as u16)
    });
    Ok(interleaved(planes.collect(), decoded.components().len()))
}
