//! Keeps a library in step with a folder, which it only ever reads.
//!
//! An event or a timer starts a `round`: a scan of the whole folder, from which `plan` works out what has changed.
//! Events say only that something has happened, so one that is lost or comes twice does no harm.

mod alarm;
mod intake;
mod pairing;
mod passed_over;
mod plan;
mod recollection;
mod round;

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};

use self::alarm::Alarm;
use self::plan::Outlook;
use self::recollection::Recollection;
use crate::import::{LeftOut, Options, Sources};
use crate::library::{Activity, Library};

/// Between rounds, while a file is still changing, and when nothing seems to happen. Slow scans lengthen both.
const SHORT_PAUSE: Duration = Duration::from_millis(250);
const LONG_PAUSE: Duration = Duration::from_secs(10);

pub struct Watcher {
    library: Arc<Library>,
    folder: PathBuf,
    left_out: LeftOut,
    sources: Sources,
    recollection: Recollection,
    /// Until all that changed before the start has been taken in.
    is_starting: bool,
    pending: Option<Activity>,
    scan_time: Duration,
}

impl Watcher {
    /// The folder may be away only if the library has watched it before.
    pub fn new(library: Arc<Library>, folder: &Path, options: &Options) -> Result<Self> {
        let folder: PathBuf = std::path::absolute(folder)?.components().collect();
        let is_known = library.watched_folder()?.as_ref() == Some(&folder);
        ensure!(is_known || folder.is_dir(), "--watch {} is not a folder", folder.display());
        let left_out = options.left_out(&folder)?;
        let sources = Sources::load(options)?;
        library.set_watched_folder(&folder)?;
        Ok(Self {
            pending: Some(library.begin_import()),
            recollection: Recollection::default(),
            is_starting: true,
            scan_time: Duration::ZERO,
            library,
            folder,
            left_out,
            sources,
        })
    }

    /// Goes on for as long as the library is open.
    pub fn run(mut self) {
        let mut alarm = Alarm::new(&self.folder, &self.left_out);
        let mut has_failed = false;
        while !self.library.is_closed() {
            alarm.arm();
            let outlook = self.round();
            if let Err(error) = &outlook
                && !has_failed
            {
                tracing::warn!("following {} has paused: {error:#}", self.folder.display());
            }
            has_failed = outlook.is_err();
            let outlook = outlook.unwrap_or(Outlook::Away);
            if outlook != Outlook::Unfinished {
                self.pending = None;
            }
            let ended = Instant::now();
            match outlook {
                Outlook::Settled => alarm.wait(LONG_PAUSE.max(10 * self.scan_time)),
                Outlook::Away => alarm.wait(4 * SHORT_PAUSE),
                Outlook::Stirring | Outlook::Unfinished => {}
            }
            std::thread::sleep(SHORT_PAUSE.max(self.scan_time).saturating_sub(ended.elapsed()));
        }
    }
}
