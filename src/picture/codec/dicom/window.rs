//! From stored values to greys: the modality's units first, then the window that the file asks for.

use std::ops::RangeInclusive;

use dicom_core::Tag;
use dicom_dictionary_std::tags;
use dicom_object::InMemDicomObject;
use dicom_pixeldata::{VoiLutFunction, WindowLevel, WindowLevelTransform};

use super::frame::Frame;
use super::{number, text};
use crate::picture::codec::samples::{level, range};

pub fn greys(object: &InMemDicomObject, frame: &Frame) -> Vec<u8> {
    let rescale = for_first_frame(object, tags::PIXEL_VALUE_TRANSFORMATION_SEQUENCE);
    let slope = number(rescale, tags::RESCALE_SLOPE).filter(|&slope| slope != 0.0).unwrap_or(1.0);
    let intercept = number(rescale, tags::RESCALE_INTERCEPT).unwrap_or(0.0);
    let modality = Table::in_sequence(object, tags::MODALITY_LUT_SEQUENCE);
    let in_units = |value: f64| modality.as_ref().map_or(value * slope + intercept, |table| table.entry(value));

    let view = for_first_frame(object, tags::FRAME_VOILUT_SEQUENCE);
    if let Some(window) = window(view) {
        frame.mapped(|value| window.apply(in_units(value), 255.0).round() as u8)
    } else if let Some(table) = Table::in_sequence(view, tags::VOILUT_SEQUENCE) {
        frame.mapped(|value| table.level(in_units(value)))
    } else {
        // Eight bits are greys already, as in ultrasound; wider values are measurements.
        let span = if frame.bits == 8 {
            range([0.0, 255.0].into_iter().map(in_units))
        } else {
            let padding = padding(object, frame);
            range(
                frame
                    .values()
                    .filter(|value| padding.as_ref().is_none_or(|padding| !padding.contains(value)))
                    .map(in_units),
            )
        };
        frame.mapped(|value| level(in_units(value), span))
    }
}

/// The stored values that stand for "outside the scan". Files give them as signed or unsigned, whatever the pixels are.
fn padding(object: &InMemDicomObject, frame: &Frame) -> Option<RangeInclusive<f64>> {
    let stored = |tag| number(object, tag).map(|value| frame.value(value as i32 as u16));
    let first = stored(tags::PIXEL_PADDING_VALUE)?;
    let last = stored(tags::PIXEL_PADDING_RANGE_LIMIT).unwrap_or(first);
    Some(first.min(last)..=first.max(last))
}

fn window(view: &InMemDicomObject) -> Option<WindowLevelTransform> {
    let center = number(view, tags::WINDOW_CENTER)?;
    let width = number(view, tags::WINDOW_WIDTH).filter(|&width| width > 0.0)?;
    let function = VoiLutFunction::try_from(text(view, tags::VOILUT_FUNCTION).as_str()).unwrap_or_default();
    Some(WindowLevelTransform::new(function, WindowLevel { center, width }))
}

/// Enhanced multi-frame files keep in a `group`, for each frame or for all, what others keep at the top.
fn for_first_frame(object: &InMemDicomObject, group: Tag) -> &InMemDicomObject {
    [tags::PER_FRAME_FUNCTIONAL_GROUPS_SEQUENCE, tags::SHARED_FUNCTIONAL_GROUPS_SEQUENCE]
        .into_iter()
        .find_map(|groups| first_item(first_item(object, groups)?, group))
        .unwrap_or(object)
}

fn first_item(object: &InMemDicomObject, sequence: Tag) -> Option<&InMemDicomObject> {
    object.get(sequence)?.items()?.first()
}

/// A look-up table. Values beyond its ends take the nearest entry.
pub struct Table {
    first_value: f64,
    entries: Vec<u16>,
    white: f64,
}

impl Table {
    pub fn of(object: &InMemDicomObject, descriptor: Tag, data: Tag) -> Option<Self> {
        let [length, first_value, bits] = object.get(descriptor)?.to_multi_int::<i32>().ok()?[..] else { return None };
        let bytes = object.get(data)?.to_bytes().ok()?;
        let entries: Vec<u16> = if bytes.len() == length as usize {
            bytes.iter().map(|&byte| byte.into()).collect()
        } else {
            bytes.as_chunks().0.iter().map(|&pair| u16::from_ne_bytes(pair)).collect()
        };
        let white = (2_f64.powi(bits.min(16)) - 1.0).max(f64::from(*entries.iter().max()?));
        Some(Self { first_value: first_value.into(), entries, white })
    }

    fn in_sequence(object: &InMemDicomObject, sequence: Tag) -> Option<Self> {
        Self::of(first_item(object, sequence)?, tags::LUT_DESCRIPTOR, tags::LUT_DATA)
    }

    fn entry(&self, value: f64) -> f64 {
        self.entries[((value - self.first_value) as usize).min(self.entries.len() - 1)].into()
    }

    pub fn level(&self, value: f64) -> u8 {
        level(self.entry(value), (0.0, self.white))
    }
}
