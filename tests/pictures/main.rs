//! The `picture` module, on files that these tests or `fixtures/make.py` make.

mod colour;
mod dicom;
mod formats;
mod geometry;
mod making;
mod memory;
mod refusals;
mod samples;
