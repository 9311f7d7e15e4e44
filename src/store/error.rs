//! What can go wrong with stored data, each with its way back.

use std::io::{self, ErrorKind};
use std::path::PathBuf;

use crate::turn::Interrupted;

pub type Result<T, E = StoreError> = std::result::Result<T, E>;

#[derive(Clone, Debug, thiserror::Error)]
pub enum StoreError {
    #[error("the disk is full; nothing was stored, and writes resume once there is room")]
    DiskFull,
    #[error("{service} cannot be reached ({cause}); try again shortly")]
    Unavailable { service: &'static str, cause: String },
    #[error("{service} refuses this server's credentials or rights; the server's log has its answer")]
    Refused { service: &'static str },
    #[error(
        "the store is damaged: {cause}. Stop the server and run `lookalike verify --repair --data DIR`, or restore a backup"
    )]
    Damaged { cause: String },
    #[error("{} is in use by another lookalike (process {process}); stop it, or choose another --data folder", folder.display())]
    InUse { folder: PathBuf, process: String },
    #[error("this library has format {found}, and this lookalike reads up to {}; use a newer lookalike", super::FORMAT)]
    NewerFormat { found: u32 },
    #[error("{} holds no library; check --data", folder.display())]
    NoLibrary { folder: PathBuf },
    #[error("the collection has been erased")]
    Erased,
    #[error("{place} is not empty; choose a new or empty one")]
    NotEmpty { place: String },
    #[error("a restore into {} did not finish; run `lookalike restore` again", folder.display())]
    UnfinishedRestore { folder: PathBuf },
    #[error("the archive is incomplete or damaged ({cause}); nothing was restored")]
    BadArchive { cause: String },
    #[error("{option} cannot be used: {cause}")]
    BadOption { option: &'static str, cause: String },
    #[error("input or output failed: {cause}")]
    Io { cause: String },
    #[error(transparent)]
    Interrupted(#[from] Interrupted),
}

impl StoreError {
    pub fn damaged(cause: impl ToString) -> Self {
        Self::Damaged { cause: cause.to_string() }
    }
}

impl From<io::Error> for StoreError {
    fn from(error: io::Error) -> Self {
        match error.kind() {
            ErrorKind::StorageFull | ErrorKind::QuotaExceeded => Self::DiskFull,
            _ => Self::Io { cause: error.to_string() },
        }
    }
}
