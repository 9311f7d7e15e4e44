//! SigLIP: an image tower and a text tower, trained to agree on a picture and its caption.

use half::f16;
use half::vec::HalfFloatVecExt;
use image::RgbImage;
use rten_tensor::Matrix;
use serde::Deserialize;

use super::attention::Attention;
use super::checkpoint::{CONFIG, Checkpoint};
use super::encoder::{Encoder, LayerNames, Parts, Perceptron, TowerConfig, Wanted};
use super::error::ModelError;
use super::linear::{FloatLinear, Linear, WeightRange};
use super::patches::PatchEmbedding;
use super::scheduler::Turn;
use super::token_ops::add;
use super::tokenizer::Tokenizer;

const NAMES: LayerNames = LayerNames {
    norms: ["layer_norm1", "layer_norm2"],
    query_key_value: ["self_attn.q_proj", "self_attn.k_proj", "self_attn.v_proj"],
    attention_output: "self_attn.out_proj",
    output_scales: [None, None],
};

#[derive(Default, Deserialize)]
#[serde(default)]
struct Config {
    vision_config: TowerConfig,
    text_config: TowerConfig,
}

pub struct Siglip {
    pub image: ImageTower,
    /// A classifier has none.
    pub text: Option<TextTower>,
}

impl Siglip {
    pub fn load(checkpoint: &Checkpoint, range: WeightRange) -> Result<Self, ModelError> {
        let Config { vision_config, text_config } = checkpoint.json(CONFIG)?;
        // Text first: its word table is the largest tensor, and is best read while little else is in memory.
        let load_text =
            || TextTower::load(&Parts { checkpoint, config: text_config, range }, vision_config.hidden_size);
        let text = checkpoint.has_tensor("text_model.head.weight").then(load_text).transpose()?;
        Ok(Self { text, image: ImageTower::load(&Parts { checkpoint, config: vision_config, range })? })
    }

    /// A folder with the image tower's settings alone.
    pub fn load_image_tower(checkpoint: &Checkpoint, range: WeightRange) -> Result<Self, ModelError> {
        Ok(Self {
            text: None,
            image: ImageTower::load(&Parts { checkpoint, config: checkpoint.json(CONFIG)?, range })?,
        })
    }
}

pub struct ImageTower {
    patches: PatchEmbedding,
    positions: Vec<f32>,
    encoder: Encoder,
    /// A classifier is trained on the mean of the patches, and carries this unused.
    pooling: Option<Pooling>,
}

impl ImageTower {
    fn load(parts: &Parts) -> Result<Self, ModelError> {
        let patches = PatchEmbedding::load(parts, "vision_model.embeddings.patch_embedding")?;
        let shape = [patches.grid().pow(2), parts.config.hidden_size];
        Ok(Self {
            patches,
            positions: parts.checkpoint.tensor("vision_model.embeddings.position_embedding.weight", &shape)?,
            encoder: parts.encoder("vision_model.encoder.layers", &NAMES, "vision_model.post_layernorm")?,
            pooling: (!parts.checkpoint.has_tensor("classifier.weight")).then(|| Pooling::load(parts)).transpose()?,
        })
    }

    pub fn dimensions(&self) -> usize {
        self.encoder.width()
    }

    pub fn embed(&self, image: &RgbImage, turn: Turn) -> Vec<f32> {
        let mut tokens = self.patches.tokens(image);
        add(&mut tokens, &self.positions);
        let tokens = self.encoder.run(tokens, Wanted::All, turn);
        if let Some(pooling) = &self.pooling {
            return pooling.apply(&tokens);
        }
        let mut sum = vec![0.0; self.dimensions()];
        tokens.chunks(self.dimensions()).for_each(|token| add(&mut sum, token));
        sum
    }
}

/// Sums up the patches by letting one learnt query attend to them.
struct Pooling {
    query: Vec<f32>,
    key_value: Linear,
    heads: usize,
    output: Linear,
    perceptron: Perceptron,
}

impl Pooling {
    fn load(parts: &Parts) -> Result<Self, ModelError> {
        let width = parts.config.hidden_size;
        let tensor = |name, shape: &[usize]| parts.checkpoint.tensor(&format!("vision_model.head.{name}"), shape);
        let mut query = FloatLinear {
            weights: tensor("attention.in_proj_weight", &[3 * width, width])?,
            bias: tensor("attention.in_proj_bias", &[3 * width])?,
        };
        let key_value =
            FloatLinear { weights: query.weights.split_off(width * width), bias: query.bias.split_off(width) };
        Ok(Self {
            query: query.quantize(parts.range).apply(&tensor("probe", &[1, 1, width])?).into_floats(),
            key_value: key_value.quantize(parts.range),
            heads: parts.config.num_attention_heads,
            output: parts.linear("vision_model.head.attention.out_proj", &[width, width])?,
            perceptron: parts.perceptron("vision_model.head", "layernorm", None)?,
        })
    }

    fn apply(&self, tokens: &[f32]) -> Vec<f32> {
        let width = self.query.len();
        let projected = self.key_value.apply(tokens).into_floats();
        let projected = Matrix::from_data([tokens.len() / width, 2 * width], projected.as_slice());
        let query = Matrix::from_data([1, width], self.query.as_slice());
        let attention =
            Attention::new(query, projected.slice((.., ..width)), projected.slice((.., width..)), self.heads);
        let mut pooled = attention.project(&self.output).into_floats();
        self.perceptron.update(&mut pooled);
        pooled
    }
}

pub struct TextTower {
    pub tokenizer: Tokenizer,
    words: Vec<f16>,
    positions: Vec<f32>,
    encoder: Encoder,
    head: Linear,
}

impl TextTower {
    fn load(parts: &Parts, dimensions: usize) -> Result<Self, ModelError> {
        let TowerConfig { hidden_size: width, vocab_size, max_position_embeddings: length, .. } = parts.config;
        let table =
            |name, rows| parts.checkpoint.tensor(&format!("text_model.embeddings.{name}.weight"), &[rows, width]);
        let words = Vec::from_f32_slice(&table("token_embedding", vocab_size)?);
        Ok(Self {
            words,
            positions: table("position_embedding", length)?,
            tokenizer: Tokenizer::load(parts.checkpoint, length, vocab_size)?,
            encoder: parts.encoder("text_model.encoder.layers", &NAMES, "text_model.final_layer_norm")?,
            head: parts.linear("text_model.head", &[dimensions, width])?,
        })
    }

    /// The model was trained with the padding unmasked, and reads its answer from the last position.
    pub fn embed(&self, ids: &[u32], turn: Turn) -> Vec<f32> {
        let width = self.encoder.width();
        let word = |id: &u32| &self.words[*id as usize * width..][..width];
        let mut tokens: Vec<f32> = ids.iter().flat_map(word).map(|value| value.to_f32()).collect();
        add(&mut tokens, &self.positions);
        self.head.apply(&self.encoder.run(tokens, Wanted::Only(ids.len() - 1), turn)).into_floats()
    }
}
