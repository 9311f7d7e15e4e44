//! About how much memory a write takes until it is committed: as records, entries, history, journal and posting lists.

use serde_json::{Map, Value};

use crate::edit::upload::Upload;
use crate::memory::Footprint;
use crate::record::Label;

const MARK_BYTES: u64 = 200;
const COPIES_OF_LABEL: u64 = 6;
const COPIES_OF_METADATA: u64 = 2;

/// For one image.
pub fn of_labels<'a>(labels: impl IntoIterator<Item = &'a Label>) -> u64 {
    labels.into_iter().map(|label| MARK_BYTES + COPIES_OF_LABEL * label.as_str().len() as u64).sum()
}

pub fn of_metadata(metadata: &Map<String, Value>) -> u64 {
    let mut footprint = Footprint::default();
    if !metadata.is_empty() {
        footprint.add_object(metadata);
    }
    COPIES_OF_METADATA * footprint.bytes
}

/// Its picture is counted as the request's body.
pub fn of_upload(upload: &Upload) -> u64 {
    let stated =
        upload.statements().iter().map(|one| of_labels(one.labels.iter().flatten()) + of_metadata(&one.metadata));
    of_labels(&*upload.labels) + of_metadata(&upload.metadata) + stated.sum::<u64>()
}
