//! DICOM's windows and colour models.

use std::assert_matches;

use dicom_core::value::{DataSetSequence, PixelFragmentSequence};
use dicom_core::{DataElement, PrimitiveValue, Tag, VR};
use dicom_dictionary_std::{tags, uids};
use dicom_object::mem::InMemElement;
use dicom_object::{FileMetaTableBuilder, InMemDicomObject};
use image::RgbImage;
use lookalike::picture::PictureError;

use crate::making::*;

fn shorts(tag: Tag, values: &[u16]) -> InMemElement {
    DataElement::new(tag, VR::US, PrimitiveValue::U16(values.into()))
}

fn words(tag: Tag, values: &[u16]) -> InMemElement {
    DataElement::new(tag, VR::OW, PrimitiveValue::U16(values.into()))
}

fn decimal(tag: Tag, value: &str) -> InMemElement {
    DataElement::new(tag, VR::DS, value)
}

fn sequence(tag: Tag, item: impl IntoIterator<Item = InMemElement>) -> InMemElement {
    DataElement::new(tag, VR::SQ, DataSetSequence::from(vec![InMemDicomObject::from_element_iter(item)]))
}

fn layout(model: &str, (width, height): (u32, u32), samples: u16, bits: u16) -> Vec<InMemElement> {
    vec![
        DataElement::new(tags::PATIENT_NAME, VR::PN, "Private^Name"),
        DataElement::new(tags::PHOTOMETRIC_INTERPRETATION, VR::CS, model),
        shorts(tags::COLUMNS, &[width as u16]),
        shorts(tags::ROWS, &[height as u16]),
        shorts(tags::SAMPLES_PER_PIXEL, &[samples]),
        shorts(tags::BITS_ALLOCATED, &[bits.next_multiple_of(8)]),
        shorts(tags::BITS_STORED, &[bits]),
        shorts(tags::HIGH_BIT, &[bits - 1]),
        shorts(tags::PIXEL_REPRESENTATION, &[0]),
    ]
}

fn file(syntax: &str, mut fields: Vec<InMemElement>, more: impl IntoIterator<Item = InMemElement>) -> Vec<u8> {
    fields.extend(more);
    let meta = FileMetaTableBuilder::new()
        .transfer_syntax(syntax)
        .media_storage_sop_class_uid(uids::SECONDARY_CAPTURE_IMAGE_STORAGE)
        .media_storage_sop_instance_uid("2.25.1");
    let mut bytes = Vec::new();
    InMemDicomObject::from_element_iter(fields).with_meta(meta).unwrap().write_all(&mut bytes).unwrap();
    bytes
}

pub fn in_colour(image: &RgbImage) -> Vec<u8> {
    let pixels = DataElement::new(tags::PIXEL_DATA, VR::OB, PrimitiveValue::from(image.to_vec()));
    file(uids::EXPLICIT_VR_LITTLE_ENDIAN, layout("RGB", image.dimensions(), 3, 8), [pixels])
}

/// For mutating: sequences, a window, and frames in fragments.
pub fn seeds() -> [Vec<u8>; 3] {
    let window = || [decimal(tags::WINDOW_CENTER, "40"), decimal(tags::WINDOW_WIDTH, "400")];
    let table = [shorts(tags::LUT_DESCRIPTOR, &[4, 0, 16]), words(tags::LUT_DATA, &[0, 9, 99, 999])];
    let grey = |syntax, more: Vec<InMemElement>| {
        file(syntax, layout("MONOCHROME2", (4, 2), 1, 12), more.into_iter().chain([words(tags::PIXEL_DATA, &[7; 8])]))
    };
    let fragments = PixelFragmentSequence::new(Vec::<u32>::new(), vec![[jpeg(&card(16, 16)), vec![0]].concat()]);
    let compressed = DataElement::new(tags::PIXEL_DATA, VR::OB, fragments);
    [
        grey(uids::IMPLICIT_VR_LITTLE_ENDIAN, window().into()),
        grey(uids::EXPLICIT_VR_LITTLE_ENDIAN, vec![sequence(tags::VOILUT_SEQUENCE, table)]),
        file(uids::JPEG_BASELINE8_BIT, layout("YBR_FULL_422", (16, 16), 3, 8), [compressed]),
    ]
}

/// The reds of a row of four 12-bit values.
fn shown(model: &str, values: &[u16], more: impl IntoIterator<Item = InMemElement>) -> Vec<u8> {
    let fields = more.into_iter().chain([words(tags::PIXEL_DATA, values)]);
    let image = read(&file(uids::EXPLICIT_VR_LITTLE_ENDIAN, layout(model, (4, 1), 1, 12), fields));
    image.pixels().map(|pixel| pixel[0]).collect()
}

#[test]
fn the_first_window_applies_after_the_rescale() {
    let values = [0, 1000, 1100, 3000];
    let rescale = || [decimal(tags::RESCALE_SLOPE, "1"), decimal(tags::RESCALE_INTERCEPT, "-1000")];
    let window = || {
        let list = |tag, values: [&str; 2]| {
            DataElement::new(tag, VR::DS, PrimitiveValue::Strs(values.map(String::from).into()))
        };
        [list(tags::WINDOW_CENTER, ["40", "900"]), list(tags::WINDOW_WIDTH, ["400", "10"])]
    };
    assert_eq!(shown("MONOCHROME2", &values, rescale().into_iter().chain(window())), [0, 102, 166, 255]);
    assert_eq!(shown("MONOCHROME1", &values, rescale().into_iter().chain(window())), [255, 153, 89, 0]);

    let groups = [
        sequence(tags::PIXEL_VALUE_TRANSFORMATION_SEQUENCE, rescale()),
        sequence(tags::FRAME_VOILUT_SEQUENCE, window()),
    ];
    assert_eq!(
        shown("MONOCHROME2", &values, [sequence(tags::SHARED_FUNCTIONAL_GROUPS_SEQUENCE, groups)]),
        [0, 102, 166, 255]
    );
}

#[test]
fn without_a_window_the_first_frame_spans_its_range() {
    let two_frames = [-100_i16, 0, 100, 410, 2000, 2000, 2000, 2000].map(i16::cast_unsigned);
    let fields = [shorts(tags::PIXEL_REPRESENTATION, &[1]), DataElement::new(tags::NUMBER_OF_FRAMES, VR::IS, "2")];
    assert_eq!(shown("MONOCHROME2", &two_frames, fields), [0, 50, 100, 255]);
}

#[test]
fn look_up_tables_apply() {
    let table = |descriptor, data| [shorts(descriptor, &[3, 10, 16]), words(data, &[0xFFFF, 0x4040, 0])];
    let view = sequence(tags::VOILUT_SEQUENCE, table(tags::LUT_DESCRIPTOR, tags::LUT_DATA));
    assert_eq!(shown("MONOCHROME2", &[0, 10, 11, 99], [view]), [255, 255, 64, 0]);

    let palette = (1..=3).flat_map(|channel| table(Tag(0x28, 0x1100 + channel), Tag(0x28, 0x1200 + channel)));
    assert_eq!(shown("PALETTE COLOR", &[0, 10, 11, 99], palette), [255, 255, 64, 0]);
}

#[test]
fn compressed_frames_are_read_or_refused_by_name() {
    let mut frame = jpeg(&card(96, 64));
    frame.resize(frame.len().next_multiple_of(2), 0);
    let compressed = |syntax, size| {
        let pixels =
            DataElement::new(tags::PIXEL_DATA, VR::OB, PixelFragmentSequence::new_fragments(vec![frame.clone()]));
        file(syntax, layout("YBR_FULL_422", size, 3, 8), [pixels, shorts(tags::PLANAR_CONFIGURATION, &[0])])
    };
    assert_close(&read(&compressed(uids::JPEG_BASELINE8_BIT, (96, 64))), &card(96, 64), LOSSY, "JPEG");
    assert_matches!(decode(&compressed(uids::JPEG_BASELINE8_BIT, (8, 8))), Err(PictureError::Damaged { .. }));
    let refusal = decode(&compressed(uids::JPEGLS_LOSSLESS, (96, 64)));
    assert_matches!(refusal, Err(PictureError::Unsupported { variant }) if variant.contains("JPEG-LS"));
}

#[test]
fn impossible_lengths_and_endless_nesting_are_damage() {
    let whole = in_colour(&card(4, 4));
    let four_gigabytes = b"\xE1\x7F\x10\x10OB\0\0\xF0\xFF\xFF\xFF".to_vec();
    let nested = b"\xE1\x7F\x10\x10SQ\0\0\xFF\xFF\xFF\xFF\xFE\xFF\0\xE0\xFF\xFF\xFF\xFF".repeat(100_000);
    for field in [four_gigabytes, nested] {
        assert_matches!(decode(&[whole.clone(), field].concat()), Err(PictureError::Damaged { .. }));
    }
}

#[test]
fn padding_is_no_part_of_the_range() {
    let padding = [shorts(tags::PIXEL_PADDING_VALUE, &[0]), shorts(tags::PIXEL_PADDING_RANGE_LIMIT, &[5])];
    assert_eq!(shown("MONOCHROME2", &[3, 3000, 3051, 3255], padding), [0, 0, 51, 255]);
}

#[test]
fn compressed_colours_are_what_the_file_names_unless_the_stream_says_otherwise() {
    let card = card(96, 64);
    let compressed = |syntax, model, mut stream: Vec<u8>| {
        stream.resize(stream.len().next_multiple_of(2), 0);
        let pixels = DataElement::new(tags::PIXEL_DATA, VR::OB, PixelFragmentSequence::new(vec![], vec![stream]));
        read(&file(syntax, layout(model, (96, 64), 3, 8), [pixels]))
    };
    // The encoder passes these samples through, and its JFIF segment is cut out.
    let mut plain = jpeg_of(&card, (96, 64), jpeg_encoder::ColorType::Ycbcr, |_| {});
    plain.drain(2..20);
    assert_close(&compressed(uids::JPEG_BASELINE8_BIT, "RGB", plain), &card, LOSSY, "RGB");
    assert_close(&compressed(uids::JPEG_BASELINE8_BIT, "RGB", jpeg(&card)), &card, LOSSY, "JFIF");
    assert_close(&compressed(uids::JPEG2000, "YBR_FULL", fixture("ycbcr.j2k")), &card, LOSSY, "JPEG 2000");
}
