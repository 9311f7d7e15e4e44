//! The HTTP API and the command line, tried on the real binary with pictures that the tests draw.

#[path = "../support/mod.rs"]
mod support;
#[path = "../neural/tiny_model.rs"]
mod tiny_model;

mod batch;
mod catalogue;
mod collections;
mod contract;
mod duplicates;
mod errors;
mod exif;
mod feedback;
mod filters;
mod formats;
mod history;
mod images;
mod importing;
mod labels;
mod manual;
mod matching;
mod models;
mod paging;
mod predictions;
mod search;
mod undoing;
mod vectors;
mod wandering;
mod watching;
