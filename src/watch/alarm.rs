//! Ends the pause between scans when the system reports a change.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, Receiver, SyncSender};
use std::time::Duration;

use notify::{Config, Event, EventKindMask, RecommendedWatcher, RecursiveMode, Watcher};

use crate::import::LeftOut;

pub struct Alarm {
    folder: PathBuf,
    left_out: LeftOut,
    sender: SyncSender<()>,
    receiver: Receiver<()>,
    /// The device and inode that the folder had when `watcher` was set on it.
    place: Option<(u64, u64)>,
    watcher: Option<RecommendedWatcher>,
}

impl Alarm {
    pub fn new(folder: &Path, left_out: &LeftOut) -> Self {
        let (sender, receiver) = mpsc::sync_channel(1);
        Self { folder: folder.to_owned(), left_out: left_out.clone(), sender, receiver, place: None, watcher: None }
    }

    /// Forgets earlier events, and listens anew if another disk or folder has come to lie at the path.
    pub fn arm(&mut self) {
        let _ = self.receiver.try_recv();
        let place = self.folder.metadata().ok().map(|metadata| (metadata.dev(), metadata.ino()));
        if std::mem::replace(&mut self.place, place) == place {
            return;
        }
        self.watcher = None;
        if place.is_some()
            && let Err(error) = self.listen()
        {
            tracing::warn!(%error, "not all changes in the folder are reported; the periodic scan finds the others");
        }
    }

    pub fn wait(&self, longest: Duration) {
        let _ = self.receiver.recv_timeout(longest);
    }

    fn listen(&mut self) -> notify::Result<()> {
        let sender = self.sender.clone();
        let folder = self.folder.clone();
        let left_out = self.left_out.clone();
        let ring = move |event: notify::Result<Event>| {
            let is_left_out = |path: &PathBuf| is_left_out(path, &folder, &left_out);
            if !event.is_ok_and(|event| !event.paths.is_empty() && event.paths.iter().all(is_left_out)) {
                let _ = sender.try_send(());
            }
        };
        // Without this, the scan's own reading would ring.
        let changes_only = Config::default().with_event_kinds(EventKindMask::CORE);
        self.watcher.insert(RecommendedWatcher::new(ring, changes_only)?).watch(&self.folder, RecursiveMode::Recursive)
    }
}

fn is_left_out(path: &Path, folder: &Path, left_out: &LeftOut) -> bool {
    let within = path.strip_prefix(folder).into_iter().flat_map(Path::ancestors).filter_map(Path::to_str);
    within.filter(|path| !path.is_empty()).enumerate().any(|(height, path)| left_out.covers(path, height > 0))
}
