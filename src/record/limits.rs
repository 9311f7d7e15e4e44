//! The limits on ids and labels, and the error for breaking one.

const MAX_ID_BYTES: usize = 1024;
const MAX_COLLECTION_BYTES: usize = 128;
pub const MAX_LABELS: usize = 1000;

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

pub fn check_collection_name(name: &str) -> Result<(), Invalid> {
    check_name("a collection's name", name)?;
    check_length("a collection's name", name.len(), MAX_COLLECTION_BYTES, "bytes")
}

pub fn check_length(what: &'static str, found: usize, limit: usize, unit: &'static str) -> Result<(), Invalid> {
    if found > limit { Err(Invalid::TooLong { what, found, limit, unit }) } else { Ok(()) }
}

/// What ids and labels share: each must survive as one segment of a URL.
pub(super) fn check_name(what: &'static str, name: &str) -> Result<(), Invalid> {
    match name {
        "" => Err(Invalid::Empty { what }),
        "." | ".." => Err(Invalid::Dots { what }),
        _ if name.contains(char::is_control) => Err(Invalid::ControlCharacter { what }),
        _ => Ok(()),
    }
}
