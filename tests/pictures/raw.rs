//! Made-up raw files, laid out as each maker's are.

use std::assert_matches;

use image::imageops::rotate90;
use lookalike::picture::{Crop, Decoder, Format, Limits, PictureError, holds_more_than_a_picture};
use serde_json::json;

use crate::facts::facts;
use crate::making::{LOSSY, assert_close, card, decode, jpeg};
use crate::tagged::{Block, Directory, Field, TIFF, jpeg_with_blocks, number, shot, tiff};

const TAKEN: &str = "2021:03:04 05:06:07";
const SIZE: [u32; 2] = [6000, 4000];

fn size([width, height]: [u32; 2]) -> Directory {
    vec![(0x100, number(width)), (0x101, number(height))]
}

fn strip(bytes: Vec<u8>) -> Directory {
    vec![(0x117, number(bytes.len() as u32)), (0x111, Field::Start(bytes))]
}

/// It was taken with the camera on its side.
fn turned_shot() -> Directory {
    joined([vec![(0x112, number(6))], shot(TAKEN)])
}

fn joined<const N: usize>(parts: [Directory; N]) -> Directory {
    let mut directory = Vec::from_iter(parts.into_iter().flatten());
    directory.sort_by_key(|(tag, _)| *tag);
    directory
}

/// Each has a small preview before its large one, and sensor data that looks like a larger JPEG still.
pub fn one_of_each() -> Vec<(Format, Vec<u8>)> {
    let small = jpeg(&card(24, 16));
    let large = jpeg(&card(96, 64));
    let described = jpeg_with_blocks(&card(96, 64), vec![Block::Exif(turned_shot())]);
    let mut lossless = jpeg(&card(192, 128));
    let frame = lossless.windows(2).position(|marker| marker == b"\xFF\xC0").unwrap();
    lossless[frame + 1] = 0xC3;
    let noise = b"\xFF\xD8\xFF\xE1\xFF\xF0 noise".to_vec();
    let previews = [&noise[..], &small, &large, &lossless].concat();
    let sensor = |sides, data| joined([vec![(0xFE, number(0)), (0x106, number(32803))], size(sides), strip(data)]);
    let preview = |sides, data| joined([vec![(0xFE, number(1)), (0x106, number(6))], size(sides), strip(data)]);
    let cropped = || vec![(0xC620, Field::Numbers(SIZE.into()))];
    let below = |all| vec![(0x14A, Field::Below(all))];
    let pointed = || vec![(0x201, Field::Start(previews.clone())), (0x202, number(previews.len() as u32))];

    let tile = jpeg(&card(192, 128));
    let in_dng = below(vec![joined([sensor([6080, 4040], tile), cropped()]), preview([96, 64], large.clone())]);
    let dng = joined([
        turned_shot(),
        preview([24, 16], small.clone()),
        in_dng,
        vec![(0xC612, Field::Bytes(vec![1, 4, 0, 0]))],
    ]);
    let nef = joined([turned_shot(), size([24, 16]), below(vec![pointed(), sensor(SIZE, noise.clone())])]);
    let mut arw =
        joined([turned_shot(), pointed(), below(vec![joined([sensor([6048, 4024], noise.clone()), cropped()])])]);
    arw.iter_mut().find(|(tag, _)| *tag == 0x10F).unwrap().1 = Field::Text("SONY");
    let whole = || joined([turned_shot(), size(SIZE), strip(previews.clone())]);
    let borders = Vec::from_iter((4..).zip([8, 16, 4008, 6016].map(number)));
    let rw2 = joined([borders, vec![(0x2E, Field::Bytes(described.clone())), (0x112, number(6))]]);

    let in_box = |name: &[u8], data: &[u8]| [&(data.len() as u32 + 8).to_be_bytes(), name, data].concat();
    let first = tiff(TIFF, joined([size(SIZE), vec![(0x112, number(6)), (0x110, Field::Text("Canon EOS R5"))]]));
    let second = tiff(TIFF, vec![(0x9003, Field::Text(TAKEN))]);
    let directories = [in_box(b"CMT1", &first), in_box(b"CMT2", &second)].concat();
    let cr3 = [in_box(b"ftyp", b"crx \0\0\0\x01crx isom"), in_box(b"moov", &directories), in_box(b"mdat", &previews)];

    let mut raf = b"FUJIFILMCCD-RAW 0201".to_vec();
    raf.resize(84, 0);
    raf.extend([100, described.len(), 100 + described.len(), 20].map(|place| (place as u32).to_be_bytes()).concat());
    raf.extend(&described);
    raf.extend([0, 2, 0x100, 4, 4032, 6160, 0x111, 4, 4000, 6000_u16].map(u16::to_be_bytes).concat());

    vec![
        (Format::Dng, tiff(TIFF, dng)),
        (Format::Cr2, tiff(b"II*\0\0\0\0\0CR\x02\0\0\0\0\0", whole())),
        (Format::Cr3, cr3.concat()),
        (Format::Nef, tiff(TIFF, nef)),
        (Format::Arw, tiff(TIFF, arw)),
        (Format::Raf, raf),
        (Format::Orf, tiff(b"IIRO\0\0\0\0", whole())),
        (Format::Rw2, tiff(b"IIU\0\0\0\0\0", rw2)),
    ]
}

#[test]
fn each_is_seen_upright_through_its_largest_preview_with_its_own_format_and_size() {
    let upright = rotate90(&card(96, 64));
    for (format, file) in one_of_each() {
        let decoded = decode(&file).unwrap_or_else(|error| panic!("{format:?}: {error}"));
        assert_eq!((decoded.format, decoded.width, decoded.height), (format, 4000, 6000));
        assert_close(decoded.picture.rgb(), &upright, LOSSY, format);
        let top =
            Decoder::new(Limits::default()).decode(&file, Some(Crop::new([0.0, 0.0, 1.0, 0.5]).unwrap())).unwrap();
        assert_close(top.picture.rgb(), &image::imageops::crop_imm(&upright, 0, 0, 64, 48).to_image(), LOSSY, format);
        assert_eq!(facts(&file)["taken"], json!("2021-03-04T05:06:07"), "{format:?}");
        assert!(holds_more_than_a_picture(&file), "its JPEG could stand for {format:?}");
    }
}

#[test]
fn without_a_preview_it_is_refused_as_raw() {
    let bare = tiff(b"IIRO\0\0\0\0", size(SIZE));
    assert_matches!(decode(&bare), Err(PictureError::Damaged { cause }) if cause.contains("camera raw"));
    let other_make = tiff(TIFF, vec![(0x10F, Field::Text("SAMSUNG")), (0x201, Field::Start(jpeg(&card(24, 16))))]);
    assert!(
        matches!(decode(&other_make), Err(PictureError::Unsupported { variant }) if variant.contains("camera raw"))
    );
}
