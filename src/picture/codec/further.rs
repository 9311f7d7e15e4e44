//! Whether a file holds more than the one picture that is decoded.

use std::io::Cursor;

use image::codecs::png::PngDecoder;

use super::jpeg_outline::Outline;
use super::{animation, heif, jxl, webp};
use crate::picture::Format;

/// Further frames or pages, a video, a sensor's data, or a patient's record. When that cannot be told, it is taken to.
pub fn holds_more_than_a_picture(bytes: &[u8]) -> bool {
    std::panic::catch_unwind(|| look_for_more(bytes)).ok().flatten().unwrap_or(true)
}

fn look_for_more(bytes: &[u8]) -> Option<bool> {
    let file = Cursor::new(bytes);
    match Format::of(bytes) {
        Ok(Format::Jpeg) => jpeg_has_sequel(bytes),
        Ok(Format::Png) => PngDecoder::new(file).and_then(|png| png.is_apng()).ok(),
        Ok(Format::Webp) => webp::is_animated(bytes).ok(),
        Ok(Format::Gif) => animation::gif_frames(bytes).map(|frames| frames > 1),
        Ok(Format::Bmp) => Some(false),
        Ok(Format::Tiff) => tiff::decoder::Decoder::new(file).map(|tiff| tiff.more_images()).ok(),
        Ok(Format::Heic | Format::Avif) => heif::has_further_pictures(bytes).ok(),
        Ok(Format::Jxl) => jxl::is_animated(bytes).ok(),
        _ => None,
    }
}

/// A motion photo's video, or the other half of a stereo pair. Previews and gain maps are smaller than the picture.
fn jpeg_has_sequel(bytes: &[u8]) -> Option<bool> {
    let first = Outline::of(bytes).ok()?;
    let mut rest = &bytes[first.end.unwrap_or(bytes.len())..];
    if [b"ftypmp4", b"ftypiso", b"ftypqt "].iter().any(|mark| memchr::memmem::find(rest, *mark).is_some()) {
        return Some(true);
    }
    while let Some(start) = memchr::memmem::find(rest, b"\xFF\xD8\xFF")
        && let Ok(next) = Outline::of(&rest[start..])
    {
        if next.size == first.size && next.components == first.components {
            return Some(true);
        }
        rest = next.end.map_or(&[], |end| &rest[start + end..]);
    }
    Some(false)
}
