//! Changing or removing one image.

use std::sync::Arc;

use serde_json::{Map, Value};

use super::{Library, Result};
use crate::record::{Label, Metadata, Record};
use crate::store::Change;

impl Library {
    /// Applies a JSON merge patch to the metadata (null empties it), and replaces the labels if any list is given.
    pub fn patch(&self, id: String, metadata: Option<Value>, labels: Option<Vec<Label>>) -> Result<Arc<Record>> {
        self.writer.write(move |draft| {
            let image = draft.existing(&id)?;
            let labels = labels.map(|labels| draft.spell(&labels)).transpose()?;
            let edited = draft.edit(image, |record| {
                if let Some(patch) = metadata {
                    let mut merged = Value::Object(record.metadata.to_map());
                    json_patch::merge(&mut merged, &patch);
                    record.metadata =
                        Metadata::new(if let Value::Object(object) = merged { object } else { Map::new() })?;
                }
                if let Some(labels) = labels {
                    record.labels.clear();
                    labels.iter().try_for_each(|label| record.add_label(label))?;
                }
                Ok(())
            });
            Ok(edited?.0)
        })
    }

    pub fn delete(&self, id: String) -> Result<()> {
        self.writer.write(move |draft| {
            let hash = draft.existing(&id)?.record.hash;
            draft.push(Change::Delete { id: id.into(), hash });
            draft.released.push(hash);
            Ok(())
        })
    }
}
