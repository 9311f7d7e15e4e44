//! The hand-made descriptors and the copy fingerprint, through the library's API.

mod copies;
mod pictures;
mod vectors;
