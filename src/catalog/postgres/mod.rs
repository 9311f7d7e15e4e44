//! The catalog without a table: PostgreSQL answers look-ups, pgvector proposes candidates, and they are ranked here.
//!
//! The vector table follows the library in the background, whichever server wrote, and a search reads the few rows
//! that it still lacks directly. It keeps the normalisers that it was built with, so a refit does not rewrite it.

mod backend;
mod indexer;
mod view;

pub(super) use backend::PgvectorBackend;
