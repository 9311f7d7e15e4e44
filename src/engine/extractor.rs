//! Pictures or words to raw vectors, the same way for uploads, queries and recomputation.

use super::Settings;
use crate::catalog::{Description, Extracted};
use crate::copies::KEYPOINTS;
use crate::descriptor::neural::{Model, Urgency};
use crate::descriptor::{BUILT_IN, Describer, Descriptor, Producer};
use crate::error::{Error, Result};
use crate::facts::Facts;
use crate::memory::Budget;
use crate::picture::{Decoder, Format, Picture};
use crate::record::Metadata;

/// Added to a model's identity. Raised when the same weights come to give other vectors.
const EMBEDDING_VERSION: u32 = 1;

pub struct Extractor {
    pub decoder: Decoder,
    pub model: Option<Model>,
    /// Those that it can compute.
    pub descriptors: Vec<Descriptor>,
    budget: Budget,
}

impl Extractor {
    pub fn new(settings: Settings, budget: Budget, model: Option<Model>) -> Self {
        let searched = BUILT_IN.iter().cloned().chain(model.as_ref().map(descriptor_of));
        let descriptors = searched.chain(settings.matching.then(|| KEYPOINTS.clone())).collect();
        Self { decoder: Decoder::within(settings.limits, budget.clone()), model, descriptors, budget }
    }

    /// Leaves out the descriptors that it cannot compute.
    pub fn describe<'a>(
        &self,
        picture: &Picture,
        descriptors: impl IntoIterator<Item = &'a Descriptor>,
        urgency: Urgency,
    ) -> Description {
        let describer = Describer::new(picture);
        let vectors = descriptors.into_iter().filter_map(|descriptor| {
            let values = match descriptor.producer {
                Producer::BuiltIn if descriptor.is_same_as(&KEYPOINTS) => return Some(Extracted::keypoints(picture)),
                Producer::BuiltIn => describer.vector(&descriptor.name)?,
                Producer::Model => self.model.as_ref()?.embed_picture(picture, urgency),
                Producer::Caller => return None,
            };
            Some(Extracted::new(descriptor, &values))
        });
        Description { vectors: vectors.collect(), fingerprint: describer.fingerprint() }
    }

    /// What a picture's file says about it.
    pub fn facts(&self, format: Format, bytes: &[u8]) -> Result<Metadata> {
        // Where the whole file is one Exif block, the parser takes a copy of it.
        let _room = self.budget.borrow_or_overdraw(bytes.len() as u64)?;
        Ok(Facts::in_picture(format, bytes).into_metadata())
    }

    pub fn read(&self, text: &str) -> Result<Extracted> {
        let model = self.model.as_ref().ok_or(Error::NoModel { needed_for: "a search by text" })?;
        Ok(Extracted::new(&descriptor_of(model), &model.embed_text(text)?))
    }
}

fn descriptor_of(model: &Model) -> Descriptor {
    Descriptor::neural(model.identity().wrapping_add(EMBEDDING_VERSION), model.dimensions())
}
