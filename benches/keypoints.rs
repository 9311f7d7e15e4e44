//! Prints the milliseconds that one core takes for a decoded picture's keypoints, as the mean over a folder.

use std::hint::black_box;
use std::time::Instant;

use lookalike::copies::Keypoints;
use lookalike::picture::{Decoder, Limits};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> anyhow::Result<()> {
    let folder = std::env::args().nth(1).filter(|argument| argument != "--bench");
    let folder = folder.ok_or_else(|| anyhow::anyhow!("usage: cargo bench --bench keypoints -- FOLDER"))?;
    let decoder = Decoder::new(Limits::default());
    let mut pictures = Vec::new();
    for file in walkdir::WalkDir::new(folder).into_iter().flatten().filter(|entry| entry.path().is_file()) {
        pictures.push(decoder.decode(&std::fs::read(file.path())?, None)?.picture);
    }
    let started = Instant::now();
    for picture in &pictures {
        black_box(Keypoints::of(picture).to_bytes());
    }
    println!("{}", 1000.0 * started.elapsed().as_secs_f64() / pictures.len() as f64);
    Ok(())
}
