//! Sends files and rows to a destination, in batches and from several threads.

use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::Result;
use parking_lot::Mutex;

use super::tally::Progress;
use super::{Destination, File, Refusal, Sources, Tally, Unreadable};
use crate::edit::Statement;
use crate::edit::upload::{Applied, Content, Upload};
use crate::picture::PictureError;

/// Batches under way at once: some are described while others wait for the disk.
const SENDERS: usize = 4;
const LARGEST_BATCH: usize = 256;
/// A batch of rows without pictures.
const MOST_ROWS: usize = 1000;
const ROWS_BYTES: usize = 3 << 20;
const BATCH_BYTES: usize = 15 << 20;
/// A batch grows or shrinks to take about this long, so that other uploads get their turn and progress shows.
const BATCH_TIME: Duration = Duration::from_millis(400);

/// What became of a file. `None` for one that is no picture.
pub type Fared = Option<Result<Applied, Refusal>>;

/// Has a say in each file's upload, and hears how it went.
pub trait Follower: Sync {
    /// Is asked once the file has been read. `None` leaves it out.
    fn adapt(&self, _: &File, upload: Upload) -> Option<Upload> {
        Some(upload)
    }

    fn note(&self, _: &File, _: &Fared) {}
}

impl Follower for () {}

/// An image that the library should have, and that only needs to hear what the sources say.
#[derive(Clone, Copy)]
pub enum Row<'a> {
    OfSheet { line: usize, id: &'a str },
    OfFile { path: &'a str, id: &'a str },
}

/// All that it sends is one change in the history.
pub struct Sender<'a> {
    sources: &'a Sources,
    destination: &'a dyn Destination,
    progress: Progress,
    run: String,
}

type Queue<T> = Mutex<std::vec::IntoIter<T>>;

impl<'a> Sender<'a> {
    pub fn new(sources: &'a Sources, destination: &'a dyn Destination, files: usize) -> Self {
        Self { sources, destination, progress: Progress::new(files), run: format!("{:032x}", fastrand::u128(..)) }
    }

    pub fn report(&self, Unreadable { path, cause }: &Unreadable) {
        self.progress.fail(path, &cause.to_string());
    }

    pub fn send_files(&self, folder: &Path, files: Vec<&File>, follower: &dyn Follower) -> Result<()> {
        on_all_senders(files, |queue| {
            let mut size = 4;
            loop {
                let (files, batch) = self.next_batch(folder, queue, size, follower);
                if batch.is_empty() {
                    return Ok(());
                }
                let started = Instant::now();
                for (file, result) in files.into_iter().zip(self.send(batch)?) {
                    self.note(file, Some(result), follower);
                }
                size = if started.elapsed() < BATCH_TIME { size * 2 } else { size * 3 / 4 }.clamp(2, LARGEST_BATCH);
            }
        })
    }

    pub fn send_rows(&self, rows: Vec<Row>) -> Result<()> {
        on_all_senders(rows, |queue| {
            loop {
                let (rows, batch) = self.next_rows(&mut queue.lock());
                if batch.is_empty() {
                    return Ok(());
                }
                for (row, result) in rows.into_iter().zip(self.send(batch)?) {
                    match (row, result) {
                        (Row::OfSheet { line, id }, Err(Refusal::NoImage)) => self.progress.unmatched(line, id),
                        (Row::OfSheet { id, .. } | Row::OfFile { id, .. }, result) => self.progress.record(id, result),
                    }
                }
            }
        })
    }

    pub fn finish(self) -> Tally {
        self.progress.finish()
    }

    fn send(&self, batch: Vec<Upload>) -> Result<Vec<Result<Applied, Refusal>>> {
        let sent = self.destination.send(batch, &self.run)?;
        self.progress.note_change(sent.change);
        Ok(sent.results)
    }

    fn note(&self, file: &File, fared: Fared, follower: &dyn Follower) {
        follower.note(file, &fared);
        match fared {
            Some(result) => self.progress.record(&file.path, result),
            None => self.progress.skip(),
        }
    }

    fn next_batch<'f>(
        &self,
        folder: &Path,
        queue: &Queue<&'f File>,
        size: usize,
        follower: &dyn Follower,
    ) -> (Vec<&'f File>, Vec<Upload>) {
        let max_bytes = self.destination.max_bytes();
        let mut files = Vec::new();
        let mut batch = Vec::new();
        let mut bytes = 0;
        while batch.len() < size {
            let file = {
                let mut queue = queue.lock();
                // A file that would overfill the batch starts the next one.
                let fits =
                    |next: &&File| batch.is_empty() || bytes + next.stamp.bytes as usize <= BATCH_BYTES.min(max_bytes);
                if !queue.as_slice().first().is_some_and(fits) {
                    break;
                }
                queue.next()
            };
            let Some(file) = file else { break };
            match self.upload_of(folder, file, max_bytes) {
                Ok(Some(upload)) => {
                    let Some(upload) = follower.adapt(file, upload) else { continue };
                    bytes += upload.content.bytes().map_or(0, |picture| picture.len()) + text_bytes(&upload);
                    batch.push(upload);
                    files.push(file);
                }
                Ok(None) => self.note(file, None, follower),
                Err(cause) => {
                    let refusal = cause.downcast::<PictureError>().map_or_else(Refusal::other, Refusal::from);
                    self.note(file, Some(Err(refusal)), follower);
                }
            }
        }
        (files, batch)
    }

    /// `None` for a file that is no picture.
    fn upload_of(&self, folder: &Path, file: &File, max_bytes: usize) -> Result<Option<Upload>> {
        let goes_alone = (BATCH_BYTES + 1..=max_bytes).contains(&(file.stamp.bytes as usize));
        let room = || if goes_alone { self.destination.room_for(file.stamp.bytes) } else { Ok(None) };
        let Some(picture) = file.read(folder, max_bytes, room)? else { return Ok(None) };
        let upload = self.sources.upload(&file.path, Content::Bytes(picture))?;
        self.sources.mark_used(&file.path);
        Ok(Some(Upload { is_id_exact: file.has_twin, sidecar: file.sidecar_facts(folder), ..upload }))
    }

    fn next_rows<'r>(&self, waiting: &mut std::vec::IntoIter<Row<'r>>) -> (Vec<Row<'r>>, Vec<Upload>) {
        let mut rows = Vec::new();
        let mut batch = Vec::new();
        let mut bytes = 0;
        while batch.len() < MOST_ROWS
            && bytes < ROWS_BYTES
            && let Some(row) = waiting.next()
        {
            let (path, id) = match row {
                Row::OfSheet { id, .. } => (id, id),
                Row::OfFile { path, id } => (path, id),
            };
            match self.sources.upload(path, Content::None) {
                Ok(upload) => {
                    bytes += text_bytes(&upload);
                    batch.push(Upload { id: Some(id.to_owned()), ..upload });
                    rows.push(row);
                }
                Err(cause) => self.progress.fail(id, &cause.to_string()),
            }
        }
        (rows, batch)
    }
}

/// When the destination fails for one of them, the others stop too.
fn on_all_senders<T: Send>(items: Vec<T>, send: impl Fn(&Queue<T>) -> Result<()> + Sync) -> Result<()> {
    let count = SENDERS.min(items.len());
    let queue = Mutex::new(items.into_iter());
    let send = || send(&queue).inspect_err(|_| *queue.lock() = Default::default());
    std::thread::scope(|scope| {
        let senders: Vec<_> = (0..count).map(|_| scope.spawn(send)).collect();
        senders
            .into_iter()
            .try_for_each(|sender| sender.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
    })
}

/// About what an upload takes in a request, beside its picture.
fn text_bytes(upload: &Upload) -> usize {
    let of_statement = |statement: &Statement| {
        serde_json::to_vec(&(&statement.labels, &statement.metadata, &statement.blank)).map_or(0, |json| json.len())
    };
    let names = 2 * upload.id.as_ref().map_or(0, String::len);
    let numbers: usize = upload.vectors.values().flatten().map(Vec::len).sum();
    let sidecar = upload.sidecar.as_ref().map_or(0, |facts| facts.bytes());
    512 + names + sidecar + 6 * numbers + upload.statements().iter().map(of_statement).sum::<usize>()
}
