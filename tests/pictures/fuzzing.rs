//! Mutated files, with a seed. A codec's library may panic on one, which costs only that request; our own code may not.
//!
//! `FUZZ_ROUNDS=100000 cargo test --release --test pictures fuzzing` goes on for longer.

use std::cell::RefCell;

use fastrand::Rng;
use lookalike::facts::Facts;
use lookalike::picture::{Crop, Decoder, Format, Limits, holds_more_than_a_picture};

use crate::making::*;
use crate::tagged::{Block, jpeg_with_blocks, shot, subjects, xmp};

thread_local!(static OWN_PANIC: RefCell<Option<String>> = const { RefCell::new(None) });

fn mutate(bytes: &mut Vec<u8>, others: &[Vec<u8>], random: &mut Rng) {
    // Most of the structure is near the start, and a TIFF's near the end.
    let reach = random.choice([64, 512, 4096, usize::MAX]).unwrap().min(bytes.len());
    let at = if random.u8(..4) == 0 { bytes.len() - 1 - random.usize(..reach) } else { random.usize(..reach) };
    let end = (at + random.choice([1, 2, 4, 16]).unwrap()).min(bytes.len());
    match random.u8(..8) {
        0 | 1 => bytes[at] ^= 1 << random.u8(..8),
        2 => bytes[at] = bytes[at].wrapping_add_signed(random.i8(-4..=4)),
        3 => bytes[at..end].fill(random.choice([0, 1, 0x7F, 0x80, 0xFF]).unwrap()),
        4 => random.fill(&mut bytes[at..end]),
        5 if at > 0 => drop(bytes.drain(at..if random.bool() { end } else { bytes.len() })),
        _ => {
            let other = &others[random.usize(..others.len())];
            let piece = other.iter().skip(random.usize(..other.len().min(1024))).take(end - at);
            bytes.splice(at..if random.bool() { at } else { end }, piece.copied());
        }
    }
}

#[test]
fn no_file_makes_our_own_parsers_panic() {
    let report = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| match panic.location().map(std::panic::Location::file) {
        Some(file) if file.starts_with("src/") => OWN_PANIC.set(Some(panic.to_string())),
        Some(file) if file.starts_with("tests/") => report(panic),
        _ => {}
    }));
    let fixtures = std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/pictures/fixtures")).unwrap();
    let mut seeds: Vec<Vec<u8>> = fixtures.map(|entry| std::fs::read(entry.unwrap().path()).unwrap()).collect();
    seeds.extend(one_of_each().into_iter().map(|(_, bytes)| bytes));
    seeds.extend(crate::dicom::seeds());
    seeds.extend(crate::raw::one_of_each().into_iter().map(|(_, bytes)| bytes));
    let packet = xmp(r#"xmp:Rating="4""#, &subjects(&["a &amp; b"]));
    let blocks = vec![Block::Exif(shot("2023:07:14 18:30:05")), Block::Iptc(&[(55, b"19540702")]), Block::Xmp(&packet)];
    seeds.push(jpeg_with_blocks(&card(8, 8), blocks));
    seeds.retain(|bytes| decode(bytes).is_ok());
    seeds.sort();
    let decoder = Decoder::new(Limits { max_pixels: 200_000, ..Limits::default() });
    let rounds = std::env::var("FUZZ_ROUNDS").map_or(3000, |rounds| rounds.parse().unwrap());
    let mut panics = std::collections::BTreeMap::new();
    let mut read = 0;
    for round in 0..rounds {
        let random = &mut Rng::with_seed(round);
        let mut bytes = seeds[random.usize(..seeds.len())].clone();
        (0..random.u8(1..4)).for_each(|_| mutate(&mut bytes, &seeds, random));
        let crop = random.bool().then(|| Crop::new([0.3, 0.1, 0.7, 0.5]).unwrap());
        read += u64::from(decoder.decode(&bytes, crop).is_ok());
        let _ = std::panic::catch_unwind(|| holds_more_than_a_picture(&bytes));
        let _ = std::panic::catch_unwind(|| {
            Format::of(&bytes).map(|format| Facts::in_picture(format, &bytes).into_metadata())
        });
        panics.extend(OWN_PANIC.take().map(|panic| (panic, round)));
    }
    assert!(panics.is_empty(), "with their rounds: {panics:#?}");
    assert!(read > rounds / 10, "only {read} files were read, so the mutations reach too little");
}
