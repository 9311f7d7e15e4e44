//! Notes the images whose picture or vectors change, for an index that catches up only when it is used.

use hashbrown::HashSet;
use parking_lot::Mutex;

use crate::record::ImageNumber;
use crate::store::{Change, Part};

/// It notes nothing until the first [`Self::take`].
#[derive(Default)]
pub struct ChangedPictures(Mutex<Option<HashSet<ImageNumber>>>);

impl ChangedPictures {
    pub fn note(&self, changes: &[Change]) {
        if let Some(numbers) = &mut *self.0.lock() {
            let of_pictures = changes.iter().filter(|change| change.key.is(Part::Image) || change.key.is(Part::Vector));
            numbers.extend(of_pictures.map(|change| ImageNumber(change.key.number())));
        }
    }

    pub fn has_any(&self) -> bool {
        self.0.lock().as_ref().is_some_and(|numbers| !numbers.is_empty())
    }

    pub fn take(&self) -> HashSet<ImageNumber> {
        self.0.lock().replace(HashSet::new()).unwrap_or_default()
    }
}
