//! Gives images the labels that were predicted for them.

use hashbrown::{HashMap, HashSet};
use itertools::Itertools;

use super::{Batch, Cause};
use crate::error::Result;
use crate::labelling::Prediction;
use crate::record::{Label, Source};
use crate::store::images;
use crate::store::schema::history::Action;

/// Passes over an image that has since got another picture or one of the `classes`, or has rejected its label. Returns
/// how many it labelled. The batch must be committed alone.
pub fn accept(batch: &mut Batch, predictions: &[Prediction], classes: &[Label]) -> Result<usize> {
    batch.cause = Some(Cause { source: Source::Prediction, ..Action::Accept.into() });
    let mut spellings = HashMap::new();
    for label in predictions.iter().filter_map(|one| one.label.as_ref()).unique() {
        // One that was renamed meanwhile must not come back.
        spellings.extend(batch.catalog.spelling(label)?.map(|spelling| (label, spelling)));
    }
    let classes: HashSet<&Label> = classes.iter().collect();
    let mut accepted = 0;
    for page in predictions.chunks(images::PAGE) {
        let records = batch.catalog.numbered(&page.iter().map(|one| one.image.number).collect_vec())?;
        for (Prediction { image, label, .. }, record) in page.iter().zip(records) {
            let Some((record, label)) = record.zip(label.as_ref().and_then(|label| spellings.get(label))) else {
                continue;
            };
            let is_open = !record.marks.rejects(label) && !record.marks.labels().any(|held| classes.contains(held));
            if is_open
                && record.original.hash == image.original.hash
                && let Ok(marks) = record.marks.giving(std::slice::from_ref(label), Source::Prediction)
            {
                batch.set_marks(&record, &marks);
                accepted += 1;
            }
        }
    }
    Ok(accepted)
}
