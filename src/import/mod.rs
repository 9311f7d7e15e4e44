//! Brings a folder tree into a library, in this process or over HTTP.

mod destination;
mod file;
mod left_out;
mod matrix;
mod sender;
mod sources;
mod tally;
mod walk;

use std::path::{Path, PathBuf};

use anyhow::Result;

pub use destination::{Destination, Refusal, Sent};
pub use file::File;
pub use left_out::LeftOut;
pub use sender::{Fared, Follower, Row, Sender};
pub use sources::Sources;
pub use tally::Tally;
pub use walk::{Unreadable, Walk, walk};

use crate::descriptor::Descriptor;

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
    pub exclude: Vec<String>,
    pub hidden: bool,
}

impl Options {
    pub fn left_out(&self, folder: &Path) -> Result<LeftOut> {
        LeftOut::new(folder, &self.exclude, self.hidden)
    }
}

/// Names each file that fails and goes on. An error means that the destination itself failed.
pub fn import(folder: Option<&Path>, options: &Options, destination: &dyn Destination) -> Result<Tally> {
    let sources = Sources::load(options)?;
    let found = folder.map(|folder| walk(folder, &options.left_out(folder)?)).transpose()?.unwrap_or_default();
    let sender = Sender::new(&sources, destination, found.files.len());
    found.unreadable.iter().for_each(|one| sender.report(one));
    if let Some(folder) = folder {
        sender.send_files(folder, found.files.iter().collect(), &())?;
    }
    // Rows without a file may still be about images that the library has.
    sender.send_rows(sources.unused_rows())?;
    let tally = Tally { left_out: found.left_out, ..sender.finish() };
    refit_after(tally.created + tally.replaced, destination)?;
    Ok(tally)
}

/// A refit shifts distances, which a restart with the same folder must not do.
pub fn refit_after(new_pictures: usize, destination: &dyn Destination) -> Result<()> {
    let is_worth_it = new_pictures > 0 && new_pictures * REFIT_SHARE >= destination.images()?;
    if is_worth_it { destination.refit() } else { Ok(()) }
}
