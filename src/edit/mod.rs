//! What each kind of write does to a library's entries. Nothing here locks or commits: each function adds to a
//! [`Batch`], which the library's writer stores.

mod batch;
pub mod directory;
pub mod duplicates;
pub mod findings;
pub mod history;
mod imported;
pub mod labels;
pub mod pictures;
pub mod predictions;
mod reversal;
pub mod trash;
pub mod undo;
pub mod upload;
pub mod vectors;
pub mod watched;

pub use batch::{Batch, Cause, NewOriginal, Staged};
pub use imported::Statement;
