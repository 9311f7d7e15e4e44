//! The `picture` and `facts` modules, on files that these tests or `fixtures/make.py` make.

#[path = "../support/tagged.rs"]
mod tagged;

mod colour;
mod dicom;
mod facts;
mod formats;
mod fuzzing;
mod geometry;
mod making;
mod raw;
mod refusals;
mod rows;
mod samples;
