//! Why a use case was refused.

use crate::descriptor::Name;
use crate::descriptor::neural::ModelError;
use crate::memory::Shortage;
use crate::picture::PictureError;
use crate::record::{Invalid, Label, Precondition, Record};
use crate::store::StoreError;
use crate::turn::Interrupted;

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Picture(#[from] PictureError),
    #[error(transparent)]
    Store(#[from] StoreError),
    #[error(transparent)]
    Invalid(#[from] Invalid),
    #[error(transparent)]
    Model(#[from] ModelError),
    #[error(transparent)]
    Memory(#[from] Shortage),
    #[error(transparent)]
    Interrupted(#[from] Interrupted),
    #[error("there is no image with the id {id:?}")]
    NoImage { id: String },
    #[error("the file of {id:?} is no longer in the watched folder; the image follows it, or comes back with it")]
    FileGone { id: String },
    #[error("no image has the label {label:?}; GET /labels lists those in use")]
    NoLabel { label: String },
    #[error("the trash holds no image with the id {id:?}; GET /trash lists what it holds")]
    NotInTrash { id: String },
    #[error("there is no change {id:?}, or it is too old to undo; GET /history lists those that can be undone")]
    NoChange { id: String },
    #[error("the id {id:?} already holds a different picture; ask to replace it, or choose another id")]
    Conflict { id: String },
    #[error("the id {id:?} is taken; restore the image under another with {{\"as\": \"new id\"}}")]
    IdTaken { id: String },
    #[error("the id {id:?} does not hold the picture that If-Match or If-None-Match asks for; read it again")]
    Unexpected { id: String },
    #[error("there is no collection {name:?}; PUT /collections/NAME creates one")]
    NoCollection { name: String },
    #[error("there is no such key; GET /keys lists their ids")]
    NoKey,
    #[error("no descriptor {name:?} has been declared; GET /descriptors lists them all")]
    NoDescriptor { name: String },
    #[error("the descriptor {name:?} has other dimensions or another metric; delete it first, or choose another name")]
    DescriptorTaken { name: String },
    #[error("this search has expired; send the query again, with the judgements if there were any")]
    ExpiredSearch,
    #[error("descriptor: unknown name `{name}`, expected {known}")]
    UnknownDescriptor { name: Name, known: String },
    #[error("{needed_for} needs a model; start the server with `--model siglip`")]
    NoModel { needed_for: &'static str },
    #[error("this search's subject has no `{descriptor}` vector; {remedy}")]
    NoVector { descriptor: Name, remedy: &'static str },
    #[error("{name:?} is both {one} and {other} in this request; give it once")]
    Contradiction { name: String, one: &'static str, other: &'static str },
    #[error("`{field}` {rule}")]
    Impossible { field: &'static str, rule: String },
    #[error("{id:?} is no duplicate of the others: {reason}")]
    NotDuplicates { id: String, reason: &'static str },
    #[error("this server does not match edited copies: it runs with `--matching off` or with `--index postgres`")]
    NoMatching,
    #[error("a backup is still reading the pictures; try again when it has ended")]
    BackupRunning,
}

impl Error {
    pub fn no_image(id: &str) -> Self {
        Self::NoImage { id: id.to_owned() }
    }

    pub fn no_collection(name: &str) -> Self {
        Self::NoCollection { name: name.to_owned() }
    }

    pub fn no_label(label: &Label) -> Self {
        Self::NoLabel { label: label.as_str().to_owned() }
    }

    pub fn unless(precondition: &Precondition, id: &str, held: Option<&Record>) -> Result<()> {
        precondition.holds_for(held).then_some(()).ok_or_else(|| Self::Unexpected { id: id.to_owned() })
    }

    pub fn impossible(field: &'static str, rule: impl Into<String>) -> Self {
        Self::Impossible { field, rule: rule.into() }
    }
}

impl From<std::io::Error> for Error {
    fn from(error: std::io::Error) -> Self {
        Self::Store(error.into())
    }
}
