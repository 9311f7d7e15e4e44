//! Whether two pictures are one picture, or share one. docs/copies.md has the method.
//!
//! For duplicates, a fingerprint proposes, a [`Sketch`] picks the closest, and [`compare`] decides. For edited copies,
//! the [`KeypointIndex`] proposes, [`align`] finds how the pictures lie, and [`shared_part`] decides.

mod agreement;
mod alignment;
mod blobs;
mod code;
mod damage;
mod difference;
mod grey;
mod homography;
mod index;
mod keypoints;
mod outline;
mod overlay;
mod sameness;
mod sketch;
mod spectrum;
mod votes;

pub use agreement::{Shared, shared_part};
pub use alignment::align;
pub use damage::surviving_detail;
pub use grey::Point;
pub use index::{Additions, KeypointIndex};
pub use keypoints::{FOR_MATCHING, KEYPOINTS, Keypoints, Sought};
pub use sameness::{Comparison, PictureFile, compare, memory_to_compare};
pub use sketch::{Gap, Lookalikes, Sketch};
pub use votes::Candidate;
