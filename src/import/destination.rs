//! Where an import's batches go: to a library in this process, or to a server.

use anyhow::Result;

use crate::edit::Cause;
use crate::edit::upload::{Applied, Upload};
use crate::error::Error;
use crate::library::Library;
use crate::memory::Loan;
use crate::picture::PictureError;
use crate::record::Source;

/// Why one upload of a batch was not taken.
pub enum Refusal {
    Conflict,
    NoImage,
    /// The same bytes would be refused again.
    BadPicture(String),
    Other(String),
}

impl Refusal {
    pub fn other(cause: impl ToString) -> Self {
        Self::Other(cause.to_string())
    }
}

impl From<PictureError> for Refusal {
    fn from(error: PictureError) -> Self {
        match error {
            PictureError::Memory(_) | PictureError::Interrupted(_) => Self::other(error),
            _ => Self::BadPicture(error.to_string()),
        }
    }
}

pub struct Sent {
    /// In the order of the batch.
    pub results: Vec<Result<Applied, Refusal>>,
    /// The id of the change that undoes the import, if this batch added to it.
    pub change: Option<String>,
}

pub trait Destination: Sync {
    /// The largest picture that it takes.
    fn max_bytes(&self) -> usize;
    /// The memory to hold a large file in, where that is shared with a server.
    fn room_for(&self, _bytes: u64) -> Result<Option<Loan>> {
        Ok(None)
    }
    /// The uploads all have their pictures, or none has. Batches of one `run` make one change.
    fn send(&self, uploads: Vec<Upload>, run: &str) -> Result<Sent>;
    fn images(&self) -> Result<usize>;
    fn refit(&self) -> Result<()>;
}

impl Destination for Library {
    fn max_bytes(&self) -> usize {
        self.engine().settings.limits.max_bytes
    }

    fn room_for(&self, bytes: u64) -> Result<Option<Loan>> {
        Ok(Some(self.engine().memory.transit.borrow_blocking(bytes)?))
    }

    fn send(&self, uploads: Vec<Upload>, run: &str) -> Result<Sent> {
        let written = self.upload(uploads, Cause::import(Source::Import, Some(run)))?;
        let refusal = |error| match error {
            Error::Conflict { .. } => Refusal::Conflict,
            Error::NoImage { .. } => Refusal::NoImage,
            Error::Picture(error) => error.into(),
            other => Refusal::other(other),
        };
        let results = written.value.into_iter().map(|uploaded| uploaded.result.map_err(refusal)).collect();
        Ok(Sent { results, change: written.change.map(|change| change.0.to_string()) })
    }

    fn images(&self) -> Result<usize> {
        Ok(self.catalog().summary().images)
    }

    fn refit(&self) -> Result<()> {
        Library::refit(self);
        Ok(())
    }
}
