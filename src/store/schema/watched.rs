//! The watched folder, and those of its files that are no image.

use std::ffi::OsString;

use serde::{Deserialize, Serialize};

use super::Digest;
use crate::record::Stamp;
use crate::store::{Part, Slot};

/// A file that need not be read again while it stays as it is.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct PassedOver {
    pub path: Digest,
    pub stamp: Stamp,
    /// A person has erased its image. Otherwise it is no picture.
    pub is_erased: bool,
}

/// An absolute path.
pub fn folder() -> Slot<OsString> {
    Slot::new(Part::WatchedFolder, &[])
}

pub fn passed_over(path: Digest) -> Slot<PassedOver> {
    Slot::new(Part::PassedOver, &[&path.0])
}
