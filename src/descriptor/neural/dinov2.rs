//! DINOv2: a picture's embedding is what becomes of a class token that precedes its patches.

use image::RgbImage;
use serde::Deserialize;

use super::checkpoint::{CONFIG, Checkpoint};
use super::encoder::{Encoder, LayerNames, Parts, TowerConfig, Wanted};
use super::error::ModelError;
use super::linear::WeightRange;
use super::patches::PatchEmbedding;
use super::scheduler::Turn;
use super::token_ops::add;

const NAMES: LayerNames = LayerNames {
    norms: ["norm1", "norm2"],
    query_key_value: ["attention.attention.query", "attention.attention.key", "attention.attention.value"],
    attention_output: "attention.output.dense",
    output_scales: [Some("layer_scale1.lambda1"), Some("layer_scale2.lambda1")],
};

#[derive(Deserialize)]
struct Config {
    mlp_ratio: usize,
    #[serde(flatten)]
    tower: TowerConfig,
}

pub struct Dinov2 {
    class_token: Vec<f32>,
    patches: PatchEmbedding,
    positions: Vec<f32>,
    encoder: Encoder,
}

impl Dinov2 {
    pub fn load(checkpoint: &Checkpoint, range: WeightRange) -> Result<Self, ModelError> {
        let Config { mlp_ratio, tower } = checkpoint.json(CONFIG)?;
        let width = tower.hidden_size;
        let config = TowerConfig { intermediate_size: width.saturating_mul(mlp_ratio), ..tower };
        let parts = Parts { checkpoint, config, range };
        let patches = PatchEmbedding::load(&parts, "embeddings.patch_embeddings.projection")?;

        let trained_grid = (parts.config.image_size / parts.config.patch_size).max(1);
        let shape = [1, trained_grid.saturating_pow(2).saturating_add(1), width];
        let trained = checkpoint.tensor("embeddings.position_embeddings", &shape)?;
        let mut positions = trained[..width].to_vec();
        positions.extend(resample(&trained[width..], width, trained_grid, patches.grid()));
        Ok(Self {
            class_token: checkpoint.tensor("embeddings.cls_token", &[1, 1, width])?,
            patches,
            positions,
            encoder: parts.encoder("encoder.layer", &NAMES, "layernorm")?,
        })
    }

    pub fn dimensions(&self) -> usize {
        self.encoder.width()
    }

    pub fn embed(&self, image: &RgbImage, turn: Turn) -> Vec<f32> {
        let mut tokens = [self.class_token.as_slice(), &self.patches.tokens(image)].concat();
        add(&mut tokens, &self.positions);
        self.encoder.run(tokens, Wanted::Only(0), turn)
    }
}

/// Fits a square grid of position vectors to another size, as PyTorch's bicubic `interpolate` does. Image libraries
/// use another cubic and smooth when they reduce, which is not what the model was trained with.
fn resample(grid: &[f32], width: usize, from: usize, to: usize) -> Vec<f32> {
    let taps = |index: usize| {
        let centre = (index as f32 + 0.5) * from as f32 / to as f32 - 0.5;
        [-1.0, 0.0, 1.0, 2.0].map(|offset| {
            let tap = centre.floor() + offset;
            ((tap.max(0.0) as usize).min(from - 1), cubic((tap - centre).abs()))
        })
    };
    let mut resampled = vec![0.0; to * to * width];
    for (index, position) in resampled.chunks_mut(width).enumerate() {
        for (row, row_weight) in taps(index / to) {
            for (column, column_weight) in taps(index % to) {
                let source = &grid[(row * from + column) * width..][..width];
                position.iter_mut().zip(source).for_each(|(sum, value)| *sum += row_weight * column_weight * value);
            }
        }
    }
    resampled
}

/// Keys' convolution kernel, for distances up to 2.
fn cubic(distance: f32) -> f32 {
    const A: f32 = -0.75;
    if distance <= 1.0 {
        ((A + 2.0) * distance - (A + 3.0)) * distance * distance + 1.0
    } else {
        A * (((distance - 5.0) * distance + 8.0) * distance - 4.0)
    }
}
