//! About how much memory a write takes until it is committed: as records, entries, history, journal and posting lists.

use serde_json::{Map, Value};

use crate::edit::upload::Upload;
use crate::edit::vectors::GivenVectors;
use crate::memory::footprint;
use crate::record::Label;

const MARK_BYTES: u64 = 200;
const COPIES_OF_LABEL: u64 = 6;
const COPIES_OF_METADATA: u64 = 2;
const COPIES_OF_VECTOR: u64 = 6;
/// A new vector moves its image's whole row of the table.
const ROW_BYTES: u64 = 4096;

/// For one image.
pub fn of_labels<'a>(labels: impl IntoIterator<Item = &'a Label>) -> u64 {
    labels.into_iter().map(|label| MARK_BYTES + COPIES_OF_LABEL * label.as_str().len() as u64).sum()
}

pub fn of_metadata(metadata: &Map<String, Value>) -> u64 {
    if metadata.is_empty() { 0 } else { COPIES_OF_METADATA * footprint::of_object(metadata) }
}

pub fn of_vectors(vectors: &GivenVectors) -> u64 {
    vectors.values().flatten().map(|values| ROW_BYTES + COPIES_OF_VECTOR * size_of_val(&values[..]) as u64).sum()
}

/// Its picture is counted as the request's body.
pub fn of_upload(upload: &Upload) -> u64 {
    let stated =
        upload.statements().iter().map(|one| of_labels(one.labels.iter().flatten()) + of_metadata(&one.metadata));
    of_labels(&*upload.labels) + of_metadata(&upload.metadata) + of_vectors(&upload.vectors) + stated.sum::<u64>()
}
