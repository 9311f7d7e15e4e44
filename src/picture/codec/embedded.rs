//! Finds the Exif, IPTC and XMP blocks in a file of any format.

use std::borrow::Cow;
use std::io::Cursor;

use image::ImageDecoder;
use image::codecs::png::PngDecoder;
use memchr::memmem;

use super::animation::png_exif;
use super::directory::Directory;
use super::jpeg_outline::segments;
use super::web::allowing;
use super::{exif, heif, jxl_outline, raw, webp};
use crate::picture::Format;

const XMP_PREFIX: &[u8] = b"http://ns.adobe.com/xap/1.0/\0";
const PHOTOSHOP_PREFIX: &[u8] = b"Photoshop 3.0\0";
const XMP_TAG: u16 = 0x2BC;
const IPTC_TAG: u16 = 0x83BB;
const PHOTOSHOP_TAG: u16 = 0x8649;
const IPTC_RESOURCE: &[u8] = b"8BIM\x04\x04";
const LARGEST_TEXT: u64 = 16 << 20;

#[derive(Default)]
pub struct Embedded<'a> {
    /// TIFF structures, the one that counts most first.
    pub exif: Vec<Cow<'a, [u8]>>,
    pub iptc: Option<Cow<'a, [u8]>>,
    pub xmp: Option<Cow<'a, [u8]>>,
}

impl<'a> Embedded<'a> {
    /// What is damaged is left out.
    pub fn of(format: Format, bytes: &'a [u8]) -> Self {
        let mut found = std::panic::catch_unwind(|| find(format, bytes)).ok().flatten().unwrap_or_default();
        found.exif.retain(|block| Directory::all(block).is_some());
        found
    }

    fn or(mut self, other: Self) -> Self {
        self.exif.extend(other.exif);
        Self { exif: self.exif, iptc: self.iptc.or(other.iptc), xmp: self.xmp.or(other.xmp) }
    }

    fn owned([exif, xmp]: [Option<Vec<u8>>; 2]) -> Self {
        let exif = exif.map(|block| block.strip_prefix(exif::PREFIX).unwrap_or(&block).to_vec().into());
        Self { exif: Vec::from_iter(exif), iptc: None, xmp: xmp.map(Cow::Owned) }
    }
}

fn find(format: Format, bytes: &[u8]) -> Option<Embedded<'_>> {
    let in_preview = || raw::found_previews(bytes).first().map(|(_, jpeg)| in_jpeg(jpeg)).unwrap_or_default();
    Some(match format {
        Format::Jpeg => in_jpeg(bytes),
        Format::Png => {
            let mut decoder = PngDecoder::with_limits(Cursor::new(bytes), allowing(LARGEST_TEXT)).ok()?;
            // The decoder has seen only what comes before the pixels.
            let xmp = decoder.xmp_metadata().ok().flatten().or_else(|| xmp_packet(bytes).map(<[u8]>::to_vec));
            Embedded::owned([png_exif(bytes).map(<[u8]>::to_vec), xmp])
        }
        Format::Webp => Embedded::owned(webp::exif_and_xmp(bytes).ok()?),
        Format::Heic | Format::Avif => Embedded::owned(heif::exif_and_xmp(bytes).ok()?),
        Format::Jxl => Embedded::owned(jxl_outline::exif_and_xmp(bytes)),
        Format::Tiff | Format::Dng | Format::Cr2 | Format::Nef | Format::Arw | Format::Orf => in_tiff(bytes),
        Format::Rw2 => in_tiff(bytes).or(in_preview()),
        Format::Raf => in_preview(),
        Format::Cr3 => {
            let exif = raw::exif_blocks(format, bytes).into_iter().map(Cow::Borrowed).collect();
            Embedded { exif, iptc: None, xmp: xmp_packet(bytes).map(Cow::Borrowed) }
        }
        Format::Gif => Embedded { xmp: xmp_packet(bytes).map(Cow::Borrowed), ..Embedded::default() },
        // A patient's record is nobody's search key.
        Format::Bmp | Format::Dicom => return None,
    })
}

fn in_jpeg(bytes: &[u8]) -> Embedded<'_> {
    let starting = |wanted: u8, prefix: &'static [u8]| {
        let header = segments(bytes).take_while(|segment| !segment.starts_scan());
        header
            .filter(move |segment| segment.marker == wanted)
            .filter_map(move |segment| segment.data.strip_prefix(prefix))
    };
    let resources: Vec<u8> = starting(0xED, PHOTOSHOP_PREFIX).flatten().copied().collect();
    Embedded {
        exif: starting(0xE1, exif::PREFIX).take(2).map(Cow::Borrowed).collect(),
        iptc: iptc_resource(&resources).map(|iptc| iptc.to_vec().into()),
        xmp: starting(0xE1, XMP_PREFIX).next().map(Cow::Borrowed),
    }
}

fn in_tiff(bytes: &[u8]) -> Embedded<'_> {
    let tagged = |tag| Directory::first(bytes)?.bytes(tag);
    Embedded {
        exif: vec![bytes.into()],
        iptc: tagged(IPTC_TAG).or_else(|| iptc_resource(tagged(PHOTOSHOP_TAG)?)).map(Cow::Borrowed),
        xmp: tagged(XMP_TAG).map(Cow::Borrowed),
    }
}

/// A resource of Photoshop's has a name, padded to an even length, and then its size.
fn iptc_resource(resources: &[u8]) -> Option<&[u8]> {
    let named = &resources[memmem::find(resources, IPTC_RESOURCE)? + IPTC_RESOURCE.len()..];
    let name_bytes = (1 + usize::from(*named.first()?)).next_multiple_of(2);
    let (size, data) = named.get(name_bytes..)?.split_first_chunk()?;
    data.get(..u32::from_be_bytes(*size) as usize)
}

/// XMP is made to be found by its wrapper, in a file of any kind.
fn xmp_packet(bytes: &[u8]) -> Option<&[u8]> {
    const END: &[u8] = b"</x:xmpmeta>";
    let packet = &bytes[memmem::find(bytes, b"<x:xmpmeta")?..];
    Some(&packet[..memmem::find(packet, END)? + END.len()])
}
