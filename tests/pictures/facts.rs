//! Dates, cameras, ratings and keywords.

use std::path::PathBuf;
use std::process::Command;

use lookalike::facts::Facts;
use lookalike::picture::Format;
use serde_json::{Value, json};

use crate::making::{card, decode, fixture, one_of_each};
use crate::tagged::{Block, Field, jpeg_with_blocks, number, shot, subjects, xmp};

pub fn facts(file: &[u8]) -> Value {
    Facts::in_picture(Format::of(file).unwrap(), file).into_metadata().to_map().into()
}

fn in_jpeg(blocks: Vec<Block>) -> Value {
    facts(&jpeg_with_blocks(&card(8, 8), blocks))
}

fn in_sidecar(bytes: &[u8]) -> Value {
    Facts::in_sidecar(bytes).into_metadata().to_map().into()
}

#[test]
fn the_camera_is_trusted_about_the_shot_and_the_editor_about_stars_and_keywords() {
    let packet =
        xmp(r#"xmp:Rating="4" exif:DateTimeOriginal="1999-01-01""#, &subjects(&["Tom &amp; Zo&#235;", "sea", "sea"]));
    let iptc = [(25, &b"caf\xE9"[..]), (25, "größe".as_bytes()), (55, b"19540702"), (60, b"143000+0100")];
    let mut exif = shot("2023:07:14 18:30:05");
    exif.push((0x4746, number(2)));
    assert_eq!(
        in_jpeg(vec![Block::Exif(exif), Block::Xmp(&packet), Block::Iptc(&iptc)]),
        json!({"taken": "2023-07-14T18:30:05", "camera": "NIKON D750", "lens": "50.0 mm f/1.8", "rating": 4,
            "keywords": ["Tom & Zoë", "sea"]})
    );
    let unset_clock = in_jpeg(vec![Block::Exif(shot("0000:00:00 00:00:00")), Block::Iptc(&iptc)]);
    assert_eq!(unset_clock["taken"], "1954-07-02T14:30:00+01:00");
    assert_eq!(unset_clock["keywords"], json!(["café", "größe"]));
}

#[test]
fn a_camera_is_named_once() {
    for (make, model, camera) in [
        ("Canon", "Canon EOS 6D", "Canon EOS 6D"),
        ("Apple", "iPhone 7", "Apple iPhone 7"),
        ("OLYMPUS IMAGING CORP.  ", "E-M5   ", "OLYMPUS E-M5"),
        ("EASTMAN KODAK COMPANY", "KODAK Z612", "KODAK Z612"),
    ] {
        let exif = vec![(0x10F, Field::Text(make)), (0x110, Field::Text(model))];
        assert_eq!(in_jpeg(vec![Block::Exif(exif)]), json!({"camera": camera}));
    }
}

#[test]
fn a_sidecar_reads_the_same_however_it_was_saved() {
    let of_a_face =
        r#"<xmp:Regions><rdf:Description xmp:Rating="1"><xmp:Rating>1</xmp:Rating></rdf:Description></xmp:Regions>"#;
    let clean = xmp("", &format!("{of_a_face}<xmp:Rating> 3.0 </xmp:Rating>{}", subjects(&["Zoë"])));
    let wide = |order: fn(u16) -> [u8; 2]| Vec::from_iter(format!("\u{feff}{clean}").encode_utf16().flat_map(order));
    for saved in [
        clean.clone().into_bytes(),
        format!("\u{feff}<?xml version='1.0'?>\n{clean}\0\0").replace('\n', "\r\n").into_bytes(),
        clean.replace("xmp:", "xap:").replace("xmlns:xmp", "xmlns:xap").replace('ë', "e\u{308}").into_bytes(),
        clean.chars().map(|character| character as u8).collect(),
        wide(u16::to_le_bytes),
        wide(u16::to_be_bytes),
    ] {
        assert_eq!(in_sidecar(&saved), json!({"rating": 3, "keywords": ["Zoë"]}), "{}", saved.escape_ascii());
    }
}

#[test]
fn huge_and_deep_packets_give_bounded_facts() {
    let keywords =
        Vec::from_iter((0..50_000).map(|number| format!("{number:0>300}").chars().rev().collect::<String>()));
    let many = in_sidecar(xmp("", &subjects(&Vec::from_iter(keywords.iter().map(String::as_str)))).as_bytes());
    assert!((1000..20_000).contains(&many.to_string().len()));
    assert_eq!(in_sidecar(xmp(r#"xmp:Rating="5""#, &"<a>".repeat(500_000)).as_bytes()), json!({"rating": 5}));
}

fn exiftool(arguments: &[&str], files: &[PathBuf]) -> Vec<u8> {
    Command::new("exiftool").args(["-q", "-q"]).args(arguments).args(files).output().unwrap().stdout
}

#[test]
#[ignore = "needs exiftool"]
fn what_exiftool_writes_is_read_in_every_format() {
    let folder = tempfile::tempdir().unwrap();
    for (format, bytes) in one_of_each() {
        if matches!(format, Format::Bmp | Format::Dicom) {
            assert_eq!(facts(&bytes), json!({}));
            continue;
        }
        let file = [folder.path().join(format!("card.{}", format.extension()))];
        std::fs::write(&file[0], bytes).unwrap();
        let tags = ["-DateTimeOriginal=2020:01:02 03:04:05", "-Model=X100", "-XMP:Rating=2", "-XMP:Subject=Zoë"];
        exiftool(&[&tags[..], &["-m", "-overwrite_original"]].concat(), &file);
        let expected = json!({"taken": "2020-01-02T03:04:05", "camera": "X100", "rating": 2, "keywords": ["Zoë"]});
        assert_eq!(facts(&std::fs::read(&file[0]).unwrap()), expected, "{format:?}");
    }
}

#[test]
#[ignore = "needs exiftool and ../shared"]
fn the_samples_agree_with_exiftool() {
    let shared = PathBuf::from(env!("CARGO_MANIFEST_DIR")).join("../shared");
    let folders = ["cases/facts", "data/formats", "data/large"].map(|folder| shared.join(folder));
    let tags = [
        "-DateTimeOriginal",
        "-DateCreated",
        "-CreateDate",
        "-Model",
        "-LensModel",
        "-Rating",
        "-Subject",
        "-Keywords",
    ];
    let listed = exiftool(&[&tags[..], &["-r", "-json", "--ext", "xmp", "-d", "%Y-%m-%dT%H:%M:%S"]].concat(), &folders);
    let mut dated = 0;
    for theirs in serde_json::from_slice::<Vec<Value>>(&listed).unwrap() {
        let file = std::fs::read(theirs["SourceFile"].as_str().unwrap()).unwrap();
        if Format::of(&file).is_err() {
            continue;
        }
        let ours = facts(&file);
        let first = |tags: &[&str]| tags.iter().find_map(|tag| theirs.get(tag));
        let taken = first(&tags[..3].iter().map(|tag| &tag[1..]).collect::<Vec<_>>()).and_then(Value::as_str);
        assert_eq!(ours["taken"].as_str().map(|taken| &taken[..19]), taken, "{theirs}");
        dated += usize::from(taken.is_some());
        let model = theirs["Model"].as_str().unwrap_or_default();
        assert!(ours["camera"].as_str().unwrap_or_default().ends_with(model), "{ours} {theirs}");
        assert_eq!((&ours["lens"], &ours["rating"]), (&theirs["LensModel"], &theirs["Rating"]), "{theirs}");
        let keywords = first(&["Subject", "Keywords"]).filter(|all| **all != "");
        let keywords = keywords.map(|all| if all.is_array() { all.clone() } else { json!([all]) });
        assert_eq!(ours.get("keywords"), keywords.as_ref(), "{theirs}");
    }
    assert!(dated >= 20, "only {dated} had a date");
}

#[test]
fn a_jpeg_xl_file_in_parts_is_read_also_out_of_order_with_the_facts_that_follow_them() {
    let boxed = |kind: &[u8], content: &[u8]| [&(content.len() as u32 + 8).to_be_bytes(), kind, content].concat();
    let bare = fixture("card.jxl");
    let part = |number: u32, bytes: &[u8]| boxed(b"jxlp", &[&number.to_be_bytes()[..], bytes].concat());
    let first = part(0, &bare[..200]);
    let second = part(1, &bare[200..300]);
    let last = part(0x8000_0002, &bare[300..]);
    let head = [boxed(b"JXL ", b"\r\n\x87\n"), boxed(b"ftyp", b"jxl \0\0\0\x01jxl ")].concat();
    let packet = boxed(b"xml ", xmp(r#"xmp:Rating="4""#, "").as_ref());
    for parts in [[&first[..], &second, &last], [&first, &last, &second]] {
        let file = [&head[..], &parts.concat(), &packet].concat();
        assert_eq!(decode(&file).unwrap().picture.rgb(), decode(&bare).unwrap().picture.rgb());
        assert_eq!(facts(&file)["rating"], 4);
    }
}
