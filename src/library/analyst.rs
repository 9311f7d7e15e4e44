//! Bytes or words to raw vectors, the same way for uploads, queries and recomputation.

use serde::{Deserialize, Serialize};

use super::{Error, Result};
use crate::catalog::Lineup;
use crate::descriptor::neural::{Model, Urgency};
use crate::descriptor::{Describer, Fingerprint, Kind};
use crate::picture::{Decoder, Limits, Picture};
use crate::store::Vector;

#[derive(Clone, Serialize, Deserialize)]
pub struct Description {
    pub vectors: Vec<Vector>,
    pub fingerprint: Fingerprint,
}

pub struct Analyst {
    pub limits: Limits,
    pub decoder: Decoder,
    pub model: Option<Model>,
    pub lineup: Lineup,
}

impl Analyst {
    pub fn new(limits: Limits, model: Option<Model>) -> Self {
        Self { limits, decoder: Decoder::new(limits), lineup: Lineup::new(model.as_ref()), model }
    }

    pub fn describe(&self, picture: &Picture, kinds: &[Kind], urgency: Urgency) -> Description {
        let describer = Describer::new(picture);
        let vectors = kinds.iter().filter_map(|&kind| {
            let values =
                describer.vector(kind).or_else(|| Some(self.model.as_ref()?.embed_picture(picture, urgency)))?;
            self.vector(kind, &values)
        });
        Description { vectors: vectors.collect(), fingerprint: describer.fingerprint() }
    }

    pub fn read(&self, text: &str) -> Result<Vec<Vector>> {
        let model = self.model.as_ref().ok_or(Error::NoModel { needed_for: "a search by text" })?;
        Ok(Vec::from_iter(self.vector(Kind::Neural, &model.embed_text(text)?)))
    }

    fn vector(&self, kind: Kind, values: &[f32]) -> Option<Vector> {
        Some(Vector::new(kind, self.lineup.column(kind)?.version, values))
    }
}
