//! What is wrong with a file, and what to change in it.

#[derive(Debug, PartialEq, thiserror::Error)]
#[error("{0}")]
pub struct SheetError(pub(super) String);

pub type Result<T> = std::result::Result<T, SheetError>;

/// Lines count from 1. `fault` goes on from the text that was found.
pub fn at(line: usize, found: &str, fault: impl std::fmt::Display) -> SheetError {
    SheetError(format!("line {line}: {} {fault}", shown(found)))
}

/// The start of a user's text, made safe to print on one line of a terminal.
pub fn shown(text: &str) -> String {
    const LIMIT: usize = 80;
    let start: String = text.chars().take(LIMIT).map(|c| if c.is_control() { ' ' } else { c }).collect();
    format!("`{start}{}`", if text.chars().nth(LIMIT).is_some() { "…" } else { "" })
}
