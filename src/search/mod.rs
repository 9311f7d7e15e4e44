//! Searches over a catalog. Nothing here decodes a picture or writes to a library.
//!
//! A query goes one way. Its [`Spec`] says what is asked; [`plan`] makes that a [`Ranking`] over one catalog; and the
//! [`OpenSearch`] cuts [`Page`]s from the ranking, and keeps the hits that it has given out.

mod cache;
pub mod classes;
mod examples;
mod measure;
mod neighbours;
mod page;
mod plan;
mod ranking;
mod request;
mod rerank;
mod spec;

pub use cache::{SearchCache, SearchId, SearchRate, SharedSearch};
pub use examples::with_points;
pub use measure::{COMBINED_NAME, Comparison, Measure};
pub use neighbours::suggested_labels;
pub use page::{OpenSearch, Page, PageHit, SearchPart};
pub use plan::plan;
pub use ranking::Ranking;
pub use request::{Feedback, Lambdas, MAX_JUDGEMENTS, Method, Options, PAGE, Subject, check_limit};
pub use spec::{Anchor, Spec};
