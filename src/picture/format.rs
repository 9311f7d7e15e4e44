//! What a file is, judged from its bytes alone.

use serde::{Deserialize, Serialize};

use super::{PictureError, codec};

/// How much of a file [`Format::sniff`] looks at.
pub const SNIFF_BYTES: usize = 512;

/// A format that is read. Records store the position of a variant, so new ones go last.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Format {
    Jpeg,
    Png,
    Webp,
    Gif,
    Tiff,
    Bmp,
    Heic,
    Avif,
    Jxl,
    Dicom,
    Dng,
    Cr2,
    Cr3,
    Nef,
    Arw,
    Raf,
    Orf,
    Rw2,
}

impl Format {
    /// The lowercase name, as in JSON.
    pub fn name(self) -> &'static str {
        match self {
            Self::Jpeg => "jpeg",
            Self::Png => "png",
            Self::Webp => "webp",
            Self::Gif => "gif",
            Self::Tiff => "tiff",
            Self::Bmp => "bmp",
            Self::Heic => "heic",
            Self::Avif => "avif",
            Self::Jxl => "jxl",
            Self::Dicom => "dicom",
            Self::Dng => "dng",
            Self::Cr2 => "cr2",
            Self::Cr3 => "cr3",
            Self::Nef => "nef",
            Self::Arw => "arw",
            Self::Raf => "raf",
            Self::Orf => "orf",
            Self::Rw2 => "rw2",
        }
    }

    /// Whether it always keeps pixels exactly. Other formats may, too.
    pub fn is_lossless(self) -> bool {
        matches!(self, Self::Png | Self::Bmp | Self::Tiff)
    }

    pub fn media_type(self) -> &'static str {
        match self {
            Self::Jpeg => "image/jpeg",
            Self::Png => "image/png",
            Self::Webp => "image/webp",
            Self::Gif => "image/gif",
            Self::Tiff => "image/tiff",
            Self::Bmp => "image/bmp",
            Self::Heic => "image/heic",
            Self::Avif => "image/avif",
            Self::Jxl => "image/jxl",
            Self::Dicom => "application/dicom",
            Self::Dng => "image/x-adobe-dng",
            Self::Cr2 => "image/x-canon-cr2",
            Self::Cr3 => "image/x-canon-cr3",
            Self::Nef => "image/x-nikon-nef",
            Self::Arw => "image/x-sony-arw",
            Self::Raf => "image/x-fuji-raf",
            Self::Orf => "image/x-olympus-orf",
            Self::Rw2 => "image/x-panasonic-rw2",
        }
    }

    /// The usual file name extension, without the dot.
    pub fn extension(self) -> &'static str {
        match self {
            Self::Jpeg => "jpg",
            Self::Tiff => "tif",
            Self::Dicom => "dcm",
            other => other.name(),
        }
    }

    pub fn of(file: &[u8]) -> Result<Self, PictureError> {
        match Self::sniff(file)? {
            Self::Tiff => codec::kind_of_tiff(file),
            format => Ok(format),
        }
    }

    /// Names the format from the first [`SNIFF_BYTES`] of a file, or says what else the file seems to be. Some raw
    /// formats pass for TIFF.
    pub fn sniff(head: &[u8]) -> Result<Self, PictureError> {
        let head = &head[..head.len().min(SNIFF_BYTES)];
        let at = |offset: usize, magic: &[u8]| head.get(offset..).is_some_and(|rest| rest.starts_with(magic));
        match head {
            // First, because a DICOM preamble may hold a TIFF header.
            _ if at(128, b"DICM") => Ok(Self::Dicom),
            [0xFF, 0xD8, 0xFF, ..] => Ok(Self::Jpeg),
            [0x89, b'P', b'N', b'G', ..] => Ok(Self::Png),
            _ if at(0, b"RIFF") && at(8, b"WEBP") => Ok(Self::Webp),
            _ if at(0, b"GIF87a") || at(0, b"GIF89a") => Ok(Self::Gif),
            _ if at(0, b"II*\0") && at(8, b"CR\x02") => Ok(Self::Cr2),
            _ if at(0, b"FUJIFILMCCD-RAW") => Ok(Self::Raf),
            [b'I', b'I', b'R', b'O' | b'S', _, _, _, 0, ..] | [b'M', b'M', b'O', b'R', 0, ..] => Ok(Self::Orf),
            _ if at(0, b"IIU\0") => Ok(Self::Rw2),
            [b'I', b'I', 42 | 43, 0, ..] | [b'M', b'M', 0, 42 | 43, ..] => Ok(Self::Tiff),
            // "BM" also begins words, so the length of the second header must fit too.
            [b'B', b'M', ..] if at(15, b"\0\0\0") => Ok(Self::Bmp),
            _ if at(0, b"\xFF\x0A") || at(0, b"\0\0\0\x0CJXL ") => Ok(Self::Jxl),
            _ if at(4, b"ftyp") => from_brands(head),
            _ => Err(describe_other(head)),
        }
    }
}

/// HEIC, AVIF and most videos share one container, and differ in the brands of its first box.
fn from_brands(head: &[u8]) -> Result<Format, PictureError> {
    let length = u32::from_be_bytes([head[0], head[1], head[2], head[3]]) as usize;
    let brands = &head[8..length.clamp(8, head.len())];
    let has = |wanted: &[&[u8; 4]]| brands.as_chunks().0.iter().any(|brand| wanted.contains(&brand));
    if has(&[b"avif", b"avis"]) {
        Ok(Format::Avif)
    } else if has(&[b"heic", b"heix", b"heim", b"heis", b"hevc", b"hevx", b"mif1", b"msf1"]) {
        Ok(Format::Heic)
    } else if has(&[b"crx "]) {
        Ok(Format::Cr3)
    } else {
        Err(PictureError::NotAPicture { seems: if has(&[b"M4A "]) { "a sound file" } else { "a video" } })
    }
}

const OTHER_PICTURES: &[(&[u8], &str)] = &[
    (b"\0\0\0\x0CjP  ", "JPEG 2000"),
    (b"\xFF\x4F\xFF\x51", "JPEG 2000"),
    (b"8BPS", "Photoshop document"),
    (b"\0\0\x01\0", "Windows icon"),
    (b"v/1\x01", "OpenEXR"),
    (b"qoif", "QOI"),
    (b"P5\n", "Netpbm"),
    (b"P6\n", "Netpbm"),
];

const OTHER_FILES: &[(usize, &[u8], &str)] = &[
    (0, b"%PDF", "a PDF document"),
    (0, b"PK\x03\x04", "a zip archive"),
    (0, b"\x1F\x8B", "a gzip archive"),
    (257, b"ustar", "a tar archive"),
    (0, b"\x1A\x45\xDF\xA3", "a video"),
    (0, b"\0\0\x01\xBA", "a video"),
    (0, b"FLV\x01", "a video"),
    (8, b"AVI ", "a video"),
    (4, b"moov", "a video"),
    (4, b"mdat", "a video"),
    (0, b"OggS", "a video or a sound file"),
    (8, b"WAVE", "a sound file"),
    (0, b"ID3", "a sound file"),
];

fn describe_other(head: &[u8]) -> PictureError {
    if let Some((_, name)) = OTHER_PICTURES.iter().find(|(magic, _)| head.starts_with(magic)) {
        return PictureError::unsupported(name);
    }
    let known = OTHER_FILES.iter().find(|(at, magic, _)| head.get(*at..).is_some_and(|rest| rest.starts_with(magic)));
    let seems = match known {
        Some((_, _, name)) => name,
        None if head.is_empty() => "an empty file",
        None if head.iter().all(|byte| !byte.is_ascii_control() || byte.is_ascii_whitespace()) => describe_text(head),
        None => "binary data of an unknown kind",
    };
    PictureError::NotAPicture { seems }
}

fn describe_text(head: &[u8]) -> &'static str {
    let text = String::from_utf8_lossy(head).trim().to_ascii_lowercase();
    let in_base64 = |c: char| c.is_ascii_alphanumeric() || "+/-_=\r\n".contains(c);
    let long_first_line = text.lines().next().is_some_and(|line| line.len() >= 60);
    if text.starts_with("data:") || (long_first_line && text.chars().all(in_base64)) {
        "base64 text, which must be decoded first"
    } else if text.starts_with("<!doctype html") || text.starts_with("<html") {
        "an HTML page"
    } else if text.starts_with('<') && text.contains("<svg") {
        "an SVG drawing, which must be rendered first"
    } else if text.starts_with("http://") || text.starts_with("https://") {
        "the text of a URL, which is not fetched"
    } else {
        "text"
    }
}
