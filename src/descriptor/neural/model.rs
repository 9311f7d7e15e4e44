//! A loaded model, whichever it is.

use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};

use serde::Deserialize;

use super::checkpoint::{CONFIG, Checkpoint, PREPROCESSOR, TOKENIZER, WEIGHTS};
use super::dinov2::Dinov2;
use super::error::ModelError;
use super::hub::Hub;
use super::linear::WeightRange;
use super::scheduler::{Scheduler, Urgency};
use super::siglip::{Siglip, TextTower};
use crate::picture::Picture;

struct Published {
    name: &'static str,
    repository: &'static str,
    /// Fixed, since other weights would outdate every stored vector.
    commit: &'static str,
    files: &'static [&'static str],
}

const PUBLISHED: [Published; 2] = [
    Published {
        name: "siglip",
        repository: "google/siglip-base-patch16-224",
        commit: "7fd15f0689c79d79e38b1c2e2e2370a7bf2761ed",
        files: &[CONFIG, PREPROCESSOR, TOKENIZER, WEIGHTS],
    },
    Published {
        name: "dinov2",
        repository: "facebook/dinov2-small",
        commit: "ed25f3a31f01632728cabb09d1542f84ab7b0056",
        files: &[CONFIG, PREPROCESSOR, WEIGHTS],
    },
];

/// The defaults suit this machine and follow the environment.
#[derive(Clone)]
pub struct ModelOptions {
    pub hub: Hub,
    /// Threads that work on a query; one per core if `None`.
    pub threads: Option<NonZeroUsize>,
    pub weight_range: WeightRange,
}

impl Default for ModelOptions {
    fn default() -> Self {
        Self { hub: Hub::from_env(), threads: None, weight_range: WeightRange::for_this_cpu() }
    }
}

enum Towers {
    Siglip(Box<Siglip>),
    Dinov2(Box<Dinov2>),
}

/// Embeds pictures, and with SigLIP text, as unit vectors.
pub struct Model {
    name: String,
    identity: u32,
    towers: Towers,
    scheduler: Scheduler,
}

impl Model {
    /// Loads `siglip` or `dinov2`, downloading it the first time, or the model in the folder `spec`. Blocks.
    pub fn load(spec: &str) -> Result<Self, ModelError> {
        Self::load_with(spec, &ModelOptions::default())
    }

    pub fn load_with(spec: &str, options: &ModelOptions) -> Result<Self, ModelError> {
        let (name, folder) = locate(spec, &options.hub)?;
        let checkpoint = Checkpoint::open(&folder)?;
        let scheduler = Scheduler::new(options.threads)?;
        let towers = scheduler.run(Urgency::Query, |_| load_towers(&checkpoint, options.weight_range))?;
        Ok(Self { name, identity: checkpoint.digest(), towers, scheduler })
    }

    /// The model's name on the hub, or the absolute path of its folder. `load` accepts either.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// A hash of the weights: vectors can be compared only if their models agree on it.
    pub fn identity(&self) -> u32 {
        self.identity
    }

    pub fn dimensions(&self) -> usize {
        match &self.towers {
            Towers::Siglip(siglip) => siglip.image.dimensions(),
            Towers::Dinov2(dinov2) => dinov2.dimensions(),
        }
    }

    pub fn reads_text(&self) -> bool {
        self.text_tower().is_ok()
    }

    /// The result is the same, bit for bit, for either urgency and any number of threads.
    pub fn embed_picture(&self, picture: &Picture, urgency: Urgency) -> Vec<f32> {
        unit_length(self.scheduler.run(urgency, |turn| match &self.towers {
            Towers::Siglip(siglip) => siglip.image.embed(picture.rgb(), turn),
            Towers::Dinov2(dinov2) => dinov2.embed(picture.rgb(), turn),
        }))
    }

    /// Embeds as much of the start of `text` as the model reads, with the urgency of a query.
    pub fn embed_text(&self, text: &str) -> Result<Vec<f32>, ModelError> {
        let (tower, ids) = (self.text_tower()?, self.tokenize(text)?);
        Ok(unit_length(self.scheduler.run(Urgency::Query, |turn| tower.embed(&ids, turn))))
    }

    /// The token ids that `embed_text` gives the model, padding included.
    pub fn tokenize(&self, text: &str) -> Result<Vec<u32>, ModelError> {
        self.text_tower()?.tokenizer.encode(text)
    }

    fn text_tower(&self) -> Result<&TextTower, ModelError> {
        let tower = if let Towers::Siglip(siglip) = &self.towers { siglip.text.as_ref() } else { None };
        tower.ok_or_else(|| ModelError::NoTextTower { model: self.name.clone() })
    }
}

/// The name and the folder of the model that `spec` stands for.
fn locate(spec: &str, hub: &Hub) -> Result<(String, PathBuf), ModelError> {
    if let Some(Published { repository, commit, files, .. }) =
        PUBLISHED.iter().find(|one| [one.name, one.repository].contains(&spec))
    {
        return Ok((repository.to_string(), hub.fetch(repository, commit, files)?));
    }
    match Path::new(spec).canonicalize() {
        Ok(folder) if folder.is_dir() => Ok((folder.display().to_string(), folder)),
        _ => Err(ModelError::Unknown { spec: spec.into() }),
    }
}

fn load_towers(checkpoint: &Checkpoint, range: WeightRange) -> Result<Towers, ModelError> {
    #[derive(Deserialize)]
    struct Config {
        model_type: String,
    }

    match checkpoint.json::<Config>(CONFIG)?.model_type.as_str() {
        "siglip" => Ok(Towers::Siglip(Box::new(Siglip::load(checkpoint, range)?))),
        "siglip_vision_model" => Ok(Towers::Siglip(Box::new(Siglip::load_image_tower(checkpoint, range)?))),
        "dinov2" => Ok(Towers::Dinov2(Box::new(Dinov2::load(checkpoint, range)?))),
        other => Err(checkpoint.unsupported(format!("its model_type is {other:?}"))),
    }
}

fn unit_length(mut vector: Vec<f32>) -> Vec<f32> {
    let length = vector.iter().map(|value| value * value).sum::<f32>().sqrt().max(f32::MIN_POSITIVE);
    vector.iter_mut().for_each(|value| *value /= length);
    vector
}
