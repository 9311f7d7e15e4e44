//! What is known about an image, and the rules that its id, labels and metadata keep.

mod filter;
mod label;
mod metadata;
mod scalar;

use serde::{Deserialize, Serialize};

pub use filter::{Condition, Filter};
pub use label::Label;
pub use metadata::Metadata;
pub use scalar::Scalar;

use crate::descriptor::Fingerprint;
use crate::picture::Format;

pub const MAX_ID_BYTES: usize = 1024;
pub const MAX_LABELS: usize = 1000;

/// The BLAKE3 hash of a picture's bytes.
pub type ContentHash = blake3::Hash;

/// The fields and their order are part of the stored format.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Record {
    pub id: Box<str>,
    pub hash: ContentHash,
    pub filename: Option<Box<str>>,
    pub format: Format,
    pub width: u32,
    pub height: u32,
    pub bytes: u64,
    pub fingerprint: Fingerprint,
    pub labels: Vec<Label>,
    /// The keys of labels that people said do not fit.
    pub rejected: Vec<String>,
    pub metadata: Metadata,
}

/// A well-formed value that breaks a rule.
#[derive(Clone, Debug, thiserror::Error)]
pub enum Invalid {
    #[error("{what} is empty")]
    Empty { what: &'static str },
    #[error("{what} holds a control character, such as a tab or a line break; remove it")]
    ControlCharacter { what: &'static str },
    #[error("{what} cannot be \".\" or \"..\", which URLs drop from a path; choose another")]
    Dots { what: &'static str },
    #[error("{what} has {found} {unit}, and the limit is {limit}")]
    TooLong { what: &'static str, found: usize, limit: usize, unit: &'static str },
    #[error("metadata has {found} bytes as JSON, and the limit is {limit}")]
    MetadataTooLarge { found: usize, limit: usize },
}

pub fn check_id(id: &str) -> Result<(), Invalid> {
    check_name("the id", id)?;
    check_length("the id", id.len(), MAX_ID_BYTES, "bytes")
}

pub fn check_length(what: &'static str, found: usize, limit: usize, unit: &'static str) -> Result<(), Invalid> {
    if found > limit { Err(Invalid::TooLong { what, found, limit, unit }) } else { Ok(()) }
}

/// What ids and labels share: each must survive as one segment of a URL.
fn check_name(what: &'static str, name: &str) -> Result<(), Invalid> {
    match name {
        "" => Err(Invalid::Empty { what }),
        "." | ".." => Err(Invalid::Dots { what }),
        _ if name.contains(char::is_control) => Err(Invalid::ControlCharacter { what }),
        _ => Ok(()),
    }
}

impl Record {
    pub fn has_label(&self, label: &Label) -> bool {
        self.labels.contains(label)
    }

    /// Adds a label as the library spells it, and withdraws an earlier rejection.
    pub fn add_label(&mut self, label: &Label) -> Result<(), Invalid> {
        if !self.has_label(label) {
            check_length("the image", self.labels.len() + 1, MAX_LABELS, "labels")?;
            let key = label.key();
            self.rejected.retain(|rejected| *rejected != key);
            self.labels.push(label.clone());
        }
        Ok(())
    }

    pub fn remove_label(&mut self, label: &Label) {
        self.labels.retain(|held| held != label);
    }

    pub fn reject_label(&mut self, label: &Label) -> Result<(), Invalid> {
        self.remove_label(label);
        let key = label.key();
        if !self.rejected.contains(&key) {
            check_length("the image", self.rejected.len() + 1, MAX_LABELS, "rejected labels")?;
            self.rejected.push(key);
        }
        Ok(())
    }
}
