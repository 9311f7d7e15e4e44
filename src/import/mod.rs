//! Brings a folder tree into a library, in this process or over HTTP.

mod facts;
mod tally;
mod walk;

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::Result;
use bytes::Bytes;
use parking_lot::Mutex;

pub use tally::Tally;

use self::facts::Facts;
use self::tally::Progress;
use self::walk::{File, Read};
use crate::http::{Code, ImportEntry, UploadAnswer, UploadResult};
use crate::library::Library;

/// Batches under way at once: some are described while others wait for the disk.
const SENDERS: usize = 4;
const LARGEST_BATCH: usize = 256;
const BATCH_BYTES: usize = 16 << 20;
/// A batch grows or shrinks to take about this long, so that other uploads get their turn and progress shows.
const BATCH_TIME: Duration = Duration::from_millis(400);

#[derive(Clone, Default)]
pub struct Options {
    pub label_from_folder: bool,
    pub metadata: Option<PathBuf>,
    pub replace: bool,
    pub restore: bool,
}

/// Entries with their pictures, or all without.
pub type Batch = Vec<(ImportEntry, Option<Bytes>)>;

pub trait Destination: Sync {
    /// The largest picture that it takes.
    fn max_bytes(&self) -> usize;
    fn send(&self, batch: Batch) -> Result<Vec<UploadResult>>;
    /// Called at the end of an import that brought pictures.
    fn finish(&self) -> Result<()>;
}

impl Destination for Library {
    fn max_bytes(&self) -> usize {
        self.limits().max_bytes
    }

    fn send(&self, batch: Batch) -> Result<Vec<UploadResult>> {
        let uploads = batch.into_iter().map(|(entry, picture)| entry.into_upload(picture)).collect::<Result<_, _>>()?;
        Ok(UploadAnswer::from(self.upload(uploads)?).images)
    }

    fn finish(&self) -> Result<()> {
        self.refit();
        Ok(())
    }
}

/// Names each file that fails and goes on. An error means that the destination itself failed.
pub fn import(folder: &Path, options: &Options, destination: &dyn Destination) -> Result<Tally> {
    let facts = Facts::load(options)?;
    let (files, unreadable) = walk::files(folder)?;
    let progress = Progress::new(files.len());
    unreadable.iter().for_each(|(name, cause)| progress.fail(name, cause));
    let import = Import { queue: Mutex::new(files.into_iter()), facts, progress, destination };
    std::thread::scope(|scope| {
        let senders: Vec<_> = (0..SENDERS).map(|_| scope.spawn(|| import.send_files())).collect();
        senders
            .into_iter()
            .try_for_each(|sender| sender.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
    })?;
    import.send_leftover_rows()?;
    let tally = import.progress.finish();
    // A refit shifts distances, which a restart with the same folder must not do.
    if tally.created + tally.replaced > 0 {
        destination.finish()?;
    }
    Ok(tally)
}

struct Import<'a> {
    queue: Mutex<std::vec::IntoIter<File>>,
    facts: Facts,
    progress: Progress,
    destination: &'a dyn Destination,
}

impl Import<'_> {
    fn send_files(&self) -> Result<()> {
        let mut size = 4;
        loop {
            let (batch, started) = (self.next_batch(size), Instant::now());
            if batch.is_empty() {
                return Ok(());
            }
            // When the destination fails, the other senders stop too.
            let results = self.destination.send(batch).inspect_err(|_| *self.queue.lock() = Default::default())?;
            results.iter().for_each(|result| self.progress.record(result));
            size = if started.elapsed() < BATCH_TIME { size * 2 } else { size * 3 / 4 }.clamp(2, LARGEST_BATCH);
        }
    }

    fn next_batch(&self, size: usize) -> Batch {
        let (mut batch, mut bytes, max_bytes) = (Batch::new(), 0, self.destination.max_bytes());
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
            match file.read(max_bytes).and_then(|read| Ok((read, self.facts.entry(&file.id)?))) {
                Ok((Read::Picture(picture), entry)) => {
                    self.facts.mark_used(&file.id);
                    bytes += picture.len() + serde_json::to_vec(&entry).map_or(0, |json| json.len()) + 256;
                    batch.push((entry, Some(picture)));
                }
                Ok((Read::Other, _)) => self.progress.skip(),
                Err(cause) => self.progress.fail(&file.id, &cause.to_string()),
            }
        }
        batch
    }

    /// Rows without a file may still be about images that the library has.
    fn send_leftover_rows(&self) -> Result<()> {
        for rows in self.facts.unused_rows().chunks(LARGEST_BATCH / 2) {
            let batch = rows.iter().map(|(_, id)| Ok((self.facts.entry(id)?, None))).collect::<Result<_>>()?;
            for ((line, id), result) in rows.iter().zip(self.destination.send(batch)?) {
                match &result.error {
                    Some(problem) if problem.code == Code::NotFound => self.progress.unmatched(*line, id),
                    _ => self.progress.record(&result),
                }
            }
        }
        Ok(())
    }
}
