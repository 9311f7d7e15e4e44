//! What is remembered of a change, so that it can be undone.

use serde::{Deserialize, Serialize};

use super::{DescriptorId, Digest, Vector};
use crate::record::{ImageNumber, Label, Source, Time, Verdict};

/// The number of the change's first [`EditLog`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct ChangeId(pub u64);

/// What kind of request made a change.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, utoipa::ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum Action {
    Upload,
    Import,
    Patch,
    Annotate,
    Rename,
    Merge,
    Trash,
    Restore,
    Undo,
    /// A merge of duplicates.
    Deduplicate,
    Dismiss,
    /// Of predictions.
    Accept,
}

/// It holds no id or label, so an erasure leaves it alone.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ChangeSummary {
    pub time: Time,
    pub action: Action,
    pub source: Source,
    pub images: usize,
    pub run: Option<Digest>,
    /// It put one label in another's place: a rename, a merge, or the undo of one.
    pub is_renaming: bool,
}

/// Some of a change's edits. A large change has many logs, and those of an import lie among other changes'.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct EditLog {
    pub change: ChangeId,
    pub time: Time,
    pub edits: Vec<Edit>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Edit {
    pub image: ImageNumber,
    pub before: Before,
    /// For an undo's edit, the log of the edit that it took back.
    pub reverts: Option<u64>,
}

/// One field of an image, as an edit found it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Before {
    /// The label's verdict and its place among the marks, if it had a mark.
    Mark { label: Label, held: Option<(Verdict, usize)> },
    /// Its marks were in this order.
    Order { labels: Vec<Label> },
    /// The library spelt a label as `old`, and the edit made that `new`.
    Spelling { old: Label, new: Label },
    /// The key's value as JSON, if it had one.
    Value { key: String, json: Option<String> },
    /// It was in the library under this id, and the edit put it in the trash.
    Live { id: Box<str> },
    /// It did not exist.
    Absent,
    /// It was in the trash, under this id.
    Trashed { id: Box<str>, replaced_in: Option<ImageNumber> },
    /// It had the picture that this trashed image now has; `None` if that picture was erased.
    Picture { kept: Option<ImageNumber> },
    /// The picture with which it was part of this dismissal, if it was.
    Dismissal { number: u64, held: Option<Digest> },
    /// A caller's vector for this picture, if it had one.
    Vector { descriptor: DescriptorId, picture: Digest, held: Option<Vector> },
}

impl Edit {
    pub fn new(image: ImageNumber, before: Before) -> Self {
        Self { image, before, reverts: None }
    }
}

impl Before {
    pub fn text_bytes(&self) -> usize {
        match self {
            Self::Mark { label, .. } => label.as_str().len(),
            Self::Order { labels } => labels.iter().map(|label| label.as_str().len()).sum(),
            Self::Spelling { old, new } => old.as_str().len() + new.as_str().len(),
            Self::Value { key, json } => key.len() + json.as_ref().map_or(0, String::len),
            Self::Live { id } | Self::Trashed { id, .. } => id.len(),
            Self::Vector { held, .. } => held.as_ref().map_or(0, |vector| vector.0.len()),
            Self::Absent | Self::Picture { .. } | Self::Dismissal { .. } => 0,
        }
    }

    pub fn can_be_restored(&self) -> bool {
        *self != Self::Picture { kept: None }
    }
}
