//! The `picture` module, on files that these tests or `fixtures/make.py` make.

mod colour;
mod dicom;
mod formats;
mod fuzzing;
mod geometry;
mod making;
mod refusals;
mod rows;
mod samples;
