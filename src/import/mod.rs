//! Brings a folder tree into a library, in this process or over HTTP.

mod destination;
mod matrix;
mod sources;
mod tally;
mod walk;

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::Result;
use parking_lot::Mutex;

pub use destination::{Destination, Refusal, Sent};
pub use tally::Tally;

use self::sources::Sources;
use self::tally::Progress;
use self::walk::{File, Read};
use crate::descriptor::Descriptor;
use crate::edit::upload::{Applied, Content, Upload};

/// Batches under way at once: some are described while others wait for the disk.
const SENDERS: usize = 4;
const LARGEST_BATCH: usize = 256;
/// A batch of rows without pictures.
const MOST_ROWS: usize = 1000;
const ROWS_BYTES: usize = 3 << 20;
const BATCH_BYTES: usize = 15 << 20;
/// A batch grows or shrinks to take about this long, so that other uploads get their turn and progress shows.
const BATCH_TIME: Duration = Duration::from_millis(400);
/// A refit reads the whole library, which an import of less than one picture in this many does not justify.
const REFIT_SHARE: usize = 100;

#[derive(Clone, Default)]
pub struct Options {
    pub label_from_folder: bool,
    pub metadata: Option<PathBuf>,
    /// Files of vectors, whose rows follow those of `metadata`.
    pub vectors: Vec<(Descriptor, PathBuf)>,
    pub replace: bool,
    pub restore: bool,
}

/// Names each file that fails and goes on. An error means that the destination itself failed.
pub fn import(folder: Option<&Path>, options: &Options, destination: &dyn Destination) -> Result<Tally> {
    let sources = Sources::load(options)?;
    let (files, unreadable) = folder.map(walk::files).transpose()?.unwrap_or_default();
    let progress = Progress::new(files.len());
    unreadable.iter().for_each(|(name, cause)| progress.fail(name, cause));
    let run = format!("{:032x}", fastrand::u128(..));
    let import = Import { queue: Mutex::new(files.into_iter()), sources, progress, destination, run };
    on_all_senders(|| import.send_files())?;
    // Rows without a file may still be about images that the library has.
    let rows = Mutex::new(import.sources.unused_rows().into_iter());
    on_all_senders(|| import.send_rows(&rows))?;
    let tally = import.progress.finish();
    // A refit shifts distances, which a restart with the same folder must not do.
    let pictures = tally.created + tally.replaced;
    if pictures > 0 && pictures * REFIT_SHARE >= destination.images()? {
        destination.refit()?;
    }
    Ok(tally)
}

fn on_all_senders(send: impl Fn() -> Result<()> + Sync) -> Result<()> {
    std::thread::scope(|scope| {
        let senders: Vec<_> = (0..SENDERS).map(|_| scope.spawn(&send)).collect();
        senders
            .into_iter()
            .try_for_each(|sender| sender.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
    })
}

struct Import<'a> {
    queue: Mutex<std::vec::IntoIter<File>>,
    sources: Sources,
    progress: Progress,
    destination: &'a dyn Destination,
    run: String,
}

impl Import<'_> {
    fn send(&self, batch: Vec<Upload>) -> Result<Vec<Result<Applied, Refusal>>> {
        let sent = self.destination.send(batch, &self.run)?;
        self.progress.note_change(sent.change);
        Ok(sent.results)
    }

    fn send_files(&self) -> Result<()> {
        let mut size = 4;
        loop {
            let batch = self.next_batch(size);
            if batch.is_empty() {
                return Ok(());
            }
            let ids: Vec<String> = batch.iter().filter_map(|upload| upload.id.clone()).collect();
            let started = Instant::now();
            // When the destination fails, the other senders stop too.
            let results = self.send(batch).inspect_err(|_| *self.queue.lock() = Default::default())?;
            for (id, result) in ids.iter().zip(results) {
                self.progress.record(id, result);
            }
            size = if started.elapsed() < BATCH_TIME { size * 2 } else { size * 3 / 4 }.clamp(2, LARGEST_BATCH);
        }
    }

    fn next_batch(&self, size: usize) -> Vec<Upload> {
        let max_bytes = self.destination.max_bytes();
        let mut batch = Vec::new();
        let mut bytes = 0;
        while batch.len() < size {
            let file = {
                let mut queue = self.queue.lock();
                // A file that would overfill the batch starts the next one.
                let fits = |next: &File| batch.is_empty() || bytes + next.bytes as usize <= BATCH_BYTES.min(max_bytes);
                if !queue.as_slice().first().is_some_and(fits) {
                    break;
                }
                queue.next()
            };
            let Some(file) = file else { break };
            match self.upload_of(&file, max_bytes) {
                Ok(Some(upload)) => {
                    bytes += upload.content.bytes().map_or(0, |picture| picture.len()) + text_bytes(&upload);
                    batch.push(upload);
                }
                Ok(None) => self.progress.skip(),
                Err(cause) => self.progress.fail(&file.id, &cause.to_string()),
            }
        }
        batch
    }

    /// `None` for a file that is no picture.
    fn upload_of(&self, file: &File, max_bytes: usize) -> Result<Option<Upload>> {
        let goes_alone = (BATCH_BYTES + 1..=max_bytes).contains(&(file.bytes as usize));
        let room = || if goes_alone { self.destination.room_for(file.bytes) } else { Ok(None) };
        let Read::Picture(picture) = file.read(max_bytes, room)? else { return Ok(None) };
        let upload = self.sources.upload(&file.id, Content::Bytes(picture))?;
        self.sources.mark_used(&file.id);
        Ok(Some(upload))
    }

    /// Each row is a line's number and its id.
    fn send_rows(&self, waiting: &Mutex<std::vec::IntoIter<(usize, &str)>>) -> Result<()> {
        loop {
            let mut rows = Vec::new();
            let mut batch = Vec::new();
            let mut bytes = 0;
            let mut next_rows = waiting.lock();
            while batch.len() < MOST_ROWS
                && bytes < ROWS_BYTES
                && let Some((line, id)) = next_rows.next()
            {
                let upload = self.sources.upload(id, Content::None)?;
                bytes += text_bytes(&upload);
                batch.push(upload);
                rows.push((line, id));
            }
            drop(next_rows);
            if batch.is_empty() {
                return Ok(());
            }
            let results = self.send(batch).inspect_err(|_| *waiting.lock() = Default::default())?;
            for ((line, id), result) in rows.into_iter().zip(results) {
                match result {
                    Err(Refusal::NoImage) => self.progress.unmatched(line, id),
                    result => self.progress.record(id, result),
                }
            }
        }
    }
}

/// About what an upload takes in a request, beside its picture.
fn text_bytes(upload: &Upload) -> usize {
    let of_statement = |statement: &crate::edit::Statement| {
        serde_json::to_vec(&(&statement.labels, &statement.metadata, &statement.blank)).map_or(0, |json| json.len())
    };
    let names = 2 * upload.id.as_ref().map_or(0, String::len);
    let numbers: usize = upload.vectors.values().flatten().map(Vec::len).sum();
    512 + names + 6 * numbers + upload.statements().iter().map(of_statement).sum::<usize>()
}
