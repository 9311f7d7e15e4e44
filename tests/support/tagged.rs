//! Makes TIFF structures, and pictures with Exif, IPTC and XMP blocks.

use jpeg_encoder::{ColorType, Encoder};

pub enum Field {
    Numbers(Vec<u32>),
    Text(&'static str),
    Bytes(Vec<u8>),
    /// The entry holds where these lie.
    Start(Vec<u8>),
    Below(Vec<Directory>),
}

pub type Directory = Vec<(u16, Field)>;

pub const TIFF: &[u8] = b"II*\0\0\0\0\0";

pub fn number(value: u32) -> Field {
    Field::Numbers(vec![value])
}

/// Little-endian. Bytes 4 to 8 of the header get the place of the directory.
pub fn tiff(header: &[u8], directory: Directory) -> Vec<u8> {
    let mut file = header.to_vec();
    let start = write(&mut file, directory);
    file[4..8].copy_from_slice(&start.to_le_bytes());
    file
}

fn write(file: &mut Vec<u8>, directory: Directory) -> u32 {
    let mut entries = Vec::from((directory.len() as u16).to_le_bytes());
    for (tag, field) in directory {
        let longs =
            |numbers: Vec<u32>| (4_u16, numbers.len(), Vec::from_iter(numbers.into_iter().flat_map(u32::to_le_bytes)));
        let (kind, count, mut value) = match field {
            Field::Numbers(numbers) => longs(numbers),
            Field::Text(text) => (2, text.len() + 1, [text.as_bytes(), b"\0"].concat()),
            Field::Bytes(bytes) => (1, bytes.len(), bytes),
            Field::Start(bytes) => longs(vec![append(file, &bytes)]),
            Field::Below(all) => longs(all.into_iter().map(|one| write(file, one)).collect()),
        };
        if value.len() > 4 {
            value = append(file, &value).to_le_bytes().into();
        }
        value.resize(4, 0);
        entries.extend([&tag.to_le_bytes()[..], &kind.to_le_bytes(), &(count as u32).to_le_bytes(), &value].concat());
    }
    entries.extend([0; 4]);
    append(file, &entries)
}

fn append(file: &mut Vec<u8>, bytes: &[u8]) -> u32 {
    file.resize(file.len().next_multiple_of(2), 0);
    file.extend(bytes);
    (file.len() - bytes.len()) as u32
}

/// A shot by a Nikon D750, with a serial number, an owner and a position that must never show.
pub fn shot(taken: &'static str) -> Directory {
    let exif = vec![
        (0x9003, Field::Text(taken)),
        (0xA430, Field::Text("secret owner")),
        (0xA431, Field::Text("secret serial")),
        (0xA434, Field::Text("50.0 mm f/1.8")),
    ];
    vec![
        (0x10F, Field::Text("NIKON CORPORATION")),
        (0x110, Field::Text("NIKON D750")),
        (0x8769, Field::Below(vec![exif])),
        (0x8825, Field::Below(vec![vec![(0x12, Field::Text("secret place"))]])),
    ]
}

pub fn xmp(attributes: &str, children: &str) -> String {
    format!(
        r#"<x:xmpmeta xmlns:x="adobe:ns:meta/"><rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#">
        <rdf:Description xmlns:xmp="http://ns.adobe.com/xap/1.0/" xmlns:dc="http://purl.org/dc/elements/1.1/"
        xmlns:exif="http://ns.adobe.com/exif/1.0/" {attributes}>{children}</rdf:Description></rdf:RDF></x:xmpmeta>"#
    )
}

pub fn subjects(keywords: &[&str]) -> String {
    let items: String = keywords.iter().map(|keyword| format!("<rdf:li>{keyword}</rdf:li>\n")).collect();
    format!("<dc:subject><rdf:Bag>{items}</rdf:Bag></dc:subject>")
}

pub enum Block<'a> {
    Exif(Directory),
    Xmp(&'a str),
    /// The number and value of each data set.
    Iptc(&'a [(u8, &'a [u8])]),
}

pub fn jpeg_with_blocks(image: &image::RgbImage, blocks: Vec<Block>) -> Vec<u8> {
    let mut bytes = Vec::new();
    let mut encoder = Encoder::new(&mut bytes, 95);
    for block in blocks {
        let (segment, data) = match block {
            Block::Exif(directory) => (1, [&b"Exif\0\0"[..], &tiff(TIFF, directory)].concat()),
            Block::Xmp(packet) => (1, [b"http://ns.adobe.com/xap/1.0/\0", packet.as_bytes()].concat()),
            Block::Iptc(sets) => {
                let set = |&(number, value): &(u8, &[u8])| [&[0x1C, 2, number, 0, value.len() as u8], value].concat();
                let sets = Vec::from_iter(sets.iter().flat_map(set));
                (13, [&b"Photoshop 3.0\x008BIM\x04\x04\0\0"[..], &(sets.len() as u32).to_be_bytes(), &sets].concat())
            }
        };
        encoder.add_app_segment(segment, data).unwrap();
    }
    encoder.encode(image, image.width() as u16, image.height() as u16, ColorType::Rgb).unwrap();
    bytes
}
