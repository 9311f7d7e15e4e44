//! Times each format, small and large, beside Pillow: CPU time from bytes to the picture that descriptors use.
//!
//! `cargo bench --bench decode [-- PHOTO...]`. The photos, by default those of `../shared/data/large`, are timed as
//! they are, and the first is converted to every format. `PYTHON` names an interpreter for `decode_peer.py`.

use std::error::Error;
use std::hint::black_box;
use std::io::{BufRead, BufReader, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{env, fs};

use lookalike::picture::{Decoder, Limits, PictureError};
use rustix::time::{ClockId, clock_gettime};

// The allocator that the service runs with.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> Result<(), Box<dyn Error>> {
    lookalike::memory::tune_allocator();
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let mut photos: Vec<PathBuf> = env::args().skip(1).filter(|word| word != "--bench").map(PathBuf::from).collect();
    if photos.is_empty() {
        photos = fs::read_dir(root.join("../shared/data/large"))?.flatten().map(|entry| entry.path()).collect();
        photos.sort();
    }
    let mut peer = Command::new(env::var_os("PYTHON").unwrap_or("python3".into()))
        .arg(root.join("benches/decode_peer.py"))
        .arg(Path::new(env!("CARGO_TARGET_TMPDIR")).join("decode"))
        .args(photos)
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()?;
    let mut turn = peer.stdin.take().expect("piped");

    let decoder = Decoder::new(Limits::default());
    println!("| File | kB | Lookalike, ms | Pillow, ms | Ratio |\n|---|---|---|---|---|");
    for line in BufReader::new(peer.stdout.take().expect("piped")).lines() {
        let line = line?;
        let (theirs, path) = line.split_once(' ').ok_or("the peer printed no path")?;
        let (theirs, bytes): (f64, _) = (theirs.parse()?, fs::read(path)?);
        let ours = least_cpu_ms(&decoder, &bytes)?;
        let name = Path::new(path).file_name().unwrap_or_default().display();
        println!("| {name} | {} | {ours:.3} | {theirs:.3} | {:.2} |", bytes.len() / 1000, ours / theirs);
        writeln!(turn)?;
    }
    if peer.wait()?.success() { Ok(()) } else { Err("decode_peer.py failed; its first lines say what it needs".into()) }
}

/// The best of at least three runs and 0.3 seconds.
fn least_cpu_ms(decoder: &Decoder, bytes: &[u8]) -> Result<f64, PictureError> {
    let (mut runs, mut total, mut least) = (0, 0.0, f64::MAX);
    while runs < 3 || total < 300.0 {
        let start = cpu_ms();
        black_box(decoder.decode(black_box(bytes), None)?);
        let ms = cpu_ms() - start;
        (runs, total, least) = (runs + 1, total + ms, least.min(ms));
    }
    Ok(least)
}

fn cpu_ms() -> f64 {
    let time = clock_gettime(ClockId::ProcessCPUTime);
    time.tv_sec as f64 * 1e3 + time.tv_nsec as f64 / 1e6
}
