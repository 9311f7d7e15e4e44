//! What a watcher knows from its earlier rounds. None of it is stored, so a start looks at these files again.

use std::time::{Duration, Instant};

use hashbrown::{HashMap, HashSet};

use crate::import::File;
use crate::record::{ImageNumber, Stamp, Time};

/// A file that has not changed for this long is taken to be whole.
const QUIET: Duration = Duration::from_secs(1);
const FIRST_RETRY: Duration = Duration::from_secs(5);
const LAST_RETRY: Duration = Duration::from_hours(1);

#[derive(Default)]
pub struct Recollection {
    /// The files that belong to no image, and since when each has been as it is. `None` before the first round.
    loose_files: Option<HashMap<String, (Stamp, Instant)>>,
    /// The images whose files are not as they were, and since when.
    loose_images: HashMap<ImageNumber, Instant>,
    setbacks: HashMap<String, (Stamp, Setback)>,
    pub unreadable: HashSet<String>,
}

/// Why a file was not taken in.
#[derive(Clone, Copy)]
pub enum Setback {
    BadPicture,
    /// By an image that is not this file's.
    IdTaken,
    Passing {
        since: Instant,
        until: Instant,
    },
}

impl Recollection {
    /// Says of each whether it has stopped changing. At a start, only the clock can tell.
    pub fn note_loose_files(&mut self, files: &[&File]) -> Vec<bool> {
        let now = Instant::now();
        let long_ago = Time::now().minus(QUIET).0.cast_signed() * 1_000_000;
        let earlier = self.loose_files.take();
        let since = |file: &File| match &earlier {
            Some(earlier) => {
                earlier.get(&file.path).filter(|(stamp, _)| is_same(*stamp, file)).map(|&(_, since)| since)
            }
            None => now.checked_sub(QUIET).filter(|_| file.stamp.changed < long_ago),
        };
        let times: Vec<Instant> = files.iter().map(|file| since(file).unwrap_or(now)).collect();
        let seen = files.iter().zip(&times).map(|(file, &since)| (file.path.clone(), (file.stamp, since)));
        let loose = self.loose_files.insert(seen.collect());
        self.setbacks.retain(|path, _| loose.contains_key(path));
        times.into_iter().map(|since| now - since >= QUIET).collect()
    }

    /// Returns those that have been so for a while: a scan is no snapshot, and some editors delete before they save.
    pub fn note_loose_images(&mut self, images: impl Iterator<Item = ImageNumber>) -> HashSet<ImageNumber> {
        let now = Instant::now();
        self.loose_images =
            images.map(|image| (image, self.loose_images.get(&image).copied().unwrap_or(now))).collect();
        self.loose_images.iter().filter(|&(_, &since)| now - since >= QUIET).map(|(&image, _)| image).collect()
    }

    pub fn setback(&self, file: &File) -> Option<Setback> {
        self.setbacks.get(&file.path).filter(|(stamp, _)| is_same(*stamp, file)).map(|&(_, setback)| setback)
    }

    pub fn note_setback(&mut self, file: &File, setback: Setback) {
        self.setbacks.insert(file.path.clone(), (file.stamp, setback));
    }

    /// Each wait is as long as all before it.
    pub fn note_failure(&mut self, file: &File) {
        let since = if let Some(Setback::Passing { since, .. }) = self.setback(file) { since } else { Instant::now() };
        let until = Instant::now() + since.elapsed().clamp(FIRST_RETRY, LAST_RETRY);
        self.note_setback(file, Setback::Passing { since, until });
    }
}

fn is_same(stamp: Stamp, file: &File) -> bool {
    stamp.without_identity() == file.stamp.without_identity()
}
