//! Chooses a server's model: the one asked for, or the one that its library remembers.

use anyhow::Result;

use crate::descriptor::neural::{Hub, Model, ModelOptions};
use crate::store::{Entries, schema};

pub const NONE: &str = "none";

pub fn load(asked: Option<&str>, entries: &dyn Entries) -> Result<Option<Model>> {
    let remembered = schema::model().read(entries)?;
    match (asked, remembered) {
        (Some(NONE), _) | (None, None) => Ok(None),
        (Some(asked), remembered) => {
            let model = Model::load(asked)?;
            if remembered.as_deref() != Some(model.name()) {
                entries.begin()?.commit(&[schema::model().set(&model.name().to_owned())])?;
            }
            Ok(Some(model))
        }
        (None, Some(remembered)) => {
            let options = ModelOptions { hub: Hub { offline: true, ..Hub::from_env() }, ..ModelOptions::default() };
            let loaded = Model::load_with(&remembered, &options).inspect_err(|error| {
                tracing::warn!(%error, "serving without `neural`, whose vectors are kept; `--model {remembered}` brings it back");
            });
            Ok(loaded.ok())
        }
    }
}
