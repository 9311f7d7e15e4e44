//! Times both models beside ONNX Runtime with int8 weights, with the same number of threads.
//!
//! `PYTHON=/path/to/python cargo bench --bench neural [-- siglip|dinov2]`, where that Python has the packages
//! of `benches/requirements-models.txt`. `THREADS` defaults to every core.

use std::error::Error;
use std::hint::black_box;
use std::io::{BufRead, BufReader, Write};
use std::num::NonZeroUsize;
use std::process::{Child, ChildStdout, Command, Stdio};
use std::time::{Duration, Instant};
use std::{env, thread};

use image::RgbImage;
use lookalike::descriptor::neural::{Model, ModelOptions, Urgency};
use lookalike::picture::Picture;

// The allocator that the service runs with.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

type Outcome<T> = Result<T, Box<dyn Error>>;

/// The two sides take turns, and each keeps its best round, which leaves out warming up and most outside load.
const ROUNDS: usize = 6;
const PICTURES_PER_THREAD: usize = 4;
const TEXT: &str = "a red double-decker bus";
/// The peer's threads spin for a while after their work.
const SETTLE: Duration = Duration::from_millis(250);

struct Peer {
    process: Child,
    answers: BufReader<ChildStdout>,
}

impl Peer {
    fn start(model: &str, threads: NonZeroUsize) -> Outcome<Self> {
        let mut process = Command::new(env::var_os("PYTHON").unwrap_or("python3".into()))
            .arg(concat!(env!("CARGO_MANIFEST_DIR"), "/benches/neural_peer.py"))
            .args([model, &threads.to_string(), env!("CARGO_TARGET_TMPDIR")])
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()?;
        let answers = BufReader::new(process.stdout.take().ok_or("no pipe from the peer")?);
        Ok(Self { process, answers })
    }

    fn seconds(&mut self, task: &str) -> Outcome<f64> {
        writeln!(self.process.stdin.as_ref().ok_or("no pipe to the peer")?, "{task}")?;
        let mut answer = String::new();
        self.answers.read_line(&mut answer)?;
        Ok(answer.trim().parse().map_err(|_| "the peer failed: set PYTHON to one with torch and transformers")?)
    }

    /// Prints a row: our best seconds per input, and the peer's best over any of its `tasks`.
    fn compare(&mut self, label: &str, tasks: &[&str], ours: impl Fn() -> f64) -> Outcome<()> {
        let (mut our_best, mut peer_best) = (f64::INFINITY, f64::INFINITY);
        for _ in 0..ROUNDS {
            for task in tasks {
                peer_best = peer_best.min(self.seconds(task)?);
            }
            thread::sleep(SETTLE);
            our_best = our_best.min(ours());
        }
        println!("| {label} | {:.1} | {:.1} | {:.2}× |", our_best * 1e3, peer_best * 1e3, peer_best / our_best);
        Ok(())
    }
}

fn seconds<T>(work: impl FnOnce() -> T) -> f64 {
    let start = Instant::now();
    black_box(work());
    start.elapsed().as_secs_f64()
}

fn import(model: &Model, picture: &Picture, threads: usize) {
    thread::scope(|scope| {
        for _ in 0..threads {
            scope.spawn(|| {
                for _ in 0..PICTURES_PER_THREAD {
                    black_box(model.embed_picture(picture, Urgency::Background));
                }
            });
        }
    });
}

fn measure(spec: &str, threads: NonZeroUsize) -> Outcome<()> {
    let model = Model::load_with(spec, &ModelOptions { threads: Some(threads), ..ModelOptions::default() })?;
    let picture = Picture::new(RgbImage::from_fn(384, 256, |x, y| [x as u8, y as u8, (x * y) as u8].into()));
    let mut peer = Peer::start(model.name(), threads)?;
    peer.compare(&format!("{spec}, import"), &["picture", "batch"], || {
        seconds(|| import(&model, &picture, threads.get())) / (threads.get() * PICTURES_PER_THREAD) as f64
    })?;
    peer.compare(&format!("{spec}, picture query"), &["picture"], || {
        seconds(|| model.embed_picture(&picture, Urgency::Query))
    })?;
    if model.reads_text() {
        peer.compare(&format!("{spec}, text query"), &["text"], || seconds(|| model.embed_text(TEXT)))?;
    }
    peer.process.wait()?;
    Ok(())
}

fn main() -> Outcome<()> {
    let threads = match env::var("THREADS") {
        Ok(threads) => threads.parse()?,
        Err(_) => thread::available_parallelism()?,
    };
    let mut specs: Vec<String> = env::args().skip(1).filter(|argument| !argument.starts_with('-')).collect();
    if specs.is_empty() {
        specs = vec!["siglip".into(), "dinov2".into()];
    }
    println!("| ms each, {threads} threads | Lookalike | ONNX Runtime int8 | Speed-up |\n|---|---|---|---|");
    specs.iter().try_for_each(|spec| measure(spec, threads))
}
