//! Why a use case was refused.

use crate::descriptor::neural::ModelError;
use crate::picture::PictureError;
use crate::record::Invalid;
use crate::store::StoreError;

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
    #[error("there is no image with the id {id:?}")]
    NoImage { id: String },
    #[error("no image has the label {label:?}; GET /labels lists those in use")]
    NoLabel { label: String },
    #[error("the id {id:?} already holds a different picture; ask to replace it, or choose another id")]
    Conflict { id: String },
    #[error("this search has expired; send the query again, with the judgements if there were any")]
    ExpiredSearch,
    #[error("{needed_for} needs a model; start the server with `--model siglip`")]
    NoModel { needed_for: &'static str },
    #[error("this search's subject has no `{descriptor}` vector; {remedy}")]
    NoVector { descriptor: &'static str, remedy: &'static str },
    #[error("{name:?} is both {one} and {other} in this request; give it once")]
    Contradiction { name: String, one: &'static str, other: &'static str },
    #[error("`{field}` {rule}")]
    Impossible { field: &'static str, rule: String },
}

impl Error {
    pub(super) fn no_image(id: &str) -> Self {
        Self::NoImage { id: id.to_owned() }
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
