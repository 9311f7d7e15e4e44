//! Lookalike, an HTTP image search service. ARCHITECTURE.md is the map; the binary and its HTTP API are the product,
//! and this library's Rust interface is not stable.

pub mod catalog;
mod cholesky;
pub mod cli;
pub mod collections;
pub mod copies;
pub mod descriptor;
mod disjoint_sets;
pub mod edit;
pub mod engine;
pub mod error;
pub mod eval;
pub mod facts;
pub mod feedback;
pub mod http;
pub mod import;
pub mod index;
pub mod labelling;
pub mod library;
mod matrix_product;
pub mod memory;
mod panics;
pub mod picture;
mod plain_file;
pub mod record;
pub mod search;
pub mod sheet;
pub mod simd;
pub mod store;
pub mod tls;
mod turn;
pub mod watch;
