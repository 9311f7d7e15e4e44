//! What the markers of a JPEG say, without decoding it.

use image::metadata::Orientation;

use super::exif;
use crate::picture::PictureError;

const START_OF_SCAN: u8 = 0xDA;
pub const END_OF_IMAGE: u8 = 0xD9;

#[derive(Default)]
pub struct Outline {
    pub size: (u32, u32),
    pub bits: u8,
    pub components: u8,
    /// The marker that begins the frame, which names the coding process.
    process: u8,
    /// The coefficients, 64 to a component, whose last bit some scan carries.
    finished: u32,
    /// Where the first picture ends, if it has an end marker. A video or more pictures may follow.
    pub end: Option<usize>,
    /// From the first Exif segment that has one, as browsers take it.
    pub orientation: Option<Orientation>,
    /// A JFIF or Adobe segment names its colour model, or subsampling shows that it is luma and chroma.
    pub shows_colour_model: bool,
}

/// A marker, and what belongs to it.
pub struct Segment<'a> {
    pub marker: u8,
    /// Empty if it is cut off.
    pub data: &'a [u8],
    end: usize,
}

impl Segment<'_> {
    pub fn starts_scan(&self) -> bool {
        self.marker == START_OF_SCAN
    }
}

/// They go on past the end of the first picture.
pub fn segments(bytes: &[u8]) -> impl Iterator<Item = Segment<'_>> {
    let mut at = 0;
    std::iter::from_fn(move || {
        loop {
            at += memchr::memchr(0xFF, bytes.get(at..)?)? + 1;
            let (marker, length) = match bytes[at..] {
                [END_OF_IMAGE, ..] => (END_OF_IMAGE, 0),
                // Stuffing, padding and restarts have no length.
                [0 | 1 | 0xD0..=0xD8 | 0xFF, ..] => continue,
                [marker, high, low, ..] => (marker, usize::from(u16::from_be_bytes([high, low]))),
                _ => return None,
            };
            let data = bytes.get(at + 3..at + 1 + length).unwrap_or_default();
            at += 1 + length;
            return Some(Segment { marker, data, end: at });
        }
    })
}

impl Outline {
    pub fn of(bytes: &[u8]) -> Result<Self, PictureError> {
        let mut outline = Self::default();
        for Segment { marker, data, end } in segments(bytes) {
            if marker == END_OF_IMAGE {
                outline.end = Some(end);
                break;
            }
            outline.note(marker, data);
        }
        if outline.process == 0 { Err(PictureError::damaged("it ends before any pixels")) } else { Ok(outline) }
    }

    fn note(&mut self, marker: u8, segment: &[u8]) {
        match (marker, segment) {
            (0xC4 | 0xC8 | 0xCC, _) => {}
            (0xE1, _) if segment.starts_with(exif::PREFIX) => {
                self.orientation = self.orientation.or(exif::orientation(segment))
            }
            (0xE0, [b'J', b'F', b'I', b'F', ..]) | (0xEE, [b'A', b'd', b'o', b'b', b'e', ..]) => {
                self.shows_colour_model = true
            }
            (0xC0..=0xCF | 0xF7, &[bits, h0, h1, w0, w1, components, ..]) if self.process == 0 => {
                self.size = (u16::from_be_bytes([w0, w1]).into(), u16::from_be_bytes([h0, h1]).into());
                (self.process, self.bits, self.components) = (marker, bits, components);
                self.shows_colour_model |= segment.get(7).is_some_and(|&sampling| sampling != 0x11);
            }
            (START_OF_SCAN, &[components, .., first, last, approximation]) => {
                let band = match (self.is_progressive(), approximation & 0x0F) {
                    (false, _) => 64,
                    (true, 0) => u32::from(last.saturating_sub(first)) + 1,
                    (true, _) => 0,
                };
                self.finished = self.finished.saturating_add(u32::from(components) * band);
            }
            _ => {}
        }
    }

    pub fn is_progressive(&self) -> bool {
        self.process == 0xC2
    }

    pub fn is_lossless(&self) -> bool {
        self.process == 0xC3
    }

    pub fn has_every_scan(&self) -> bool {
        self.finished >= 64 * u32::from(self.components)
    }

    /// The name of the coding process, if it is one that browsers do not show either.
    pub fn rare_variant(&self) -> Option<String> {
        match self.process {
            0xF7 => Some("JPEG-LS".into()),
            0xC5..=0xC7 => Some("hierarchical JPEG".into()),
            0xC9.. => Some("arithmetic-coded JPEG".into()),
            _ => (self.bits != 8).then(|| format!("{}-bit JPEG", self.bits)),
        }
    }
}
