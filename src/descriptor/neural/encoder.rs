//! The transformer under every tower: layers of attention and a perceptron, each with a norm before it.
//!
//! Tokens are rows of one flat `Vec<f32>`.

use rayon::prelude::*;
use rten_tensor::Matrix;
use serde::Deserialize;

use super::attention::Attention;
use super::checkpoint::Checkpoint;
use super::error::ModelError;
use super::linear::{FloatLinear, Linear, WeightRange};
use super::scheduler::Turn;
use super::token_ops::{Norm, gelu};

/// A tower's part of `config.json`. That file leaves out what equals these defaults.
#[derive(Deserialize)]
#[serde(default)]
pub struct TowerConfig {
    pub hidden_size: usize,
    pub intermediate_size: usize,
    pub num_hidden_layers: usize,
    pub num_attention_heads: usize,
    pub layer_norm_eps: f32,
    pub hidden_act: String,
    pub image_size: usize,
    pub patch_size: usize,
    pub vocab_size: usize,
    pub max_position_embeddings: usize,
}

impl Default for TowerConfig {
    fn default() -> Self {
        Self {
            hidden_size: 768,
            intermediate_size: 3072,
            num_hidden_layers: 12,
            num_attention_heads: 12,
            layer_norm_eps: 1e-6,
            hidden_act: "gelu".into(),
            image_size: 224,
            patch_size: 16,
            vocab_size: 32_000,
            max_position_embeddings: 64,
        }
    }
}

/// What a model's checkpoint calls the parts of a layer.
pub struct LayerNames {
    pub norms: [&'static str; 2],
    pub query_key_value: [&'static str; 3],
    pub attention_output: &'static str,
    /// The tensors that scale the attention's and the perceptron's outputs, if the model has them.
    pub output_scales: [Option<&'static str>; 2],
}

/// Builds a tower's parts from a checkpoint.
pub struct Parts<'a> {
    pub checkpoint: &'a Checkpoint,
    pub config: TowerConfig,
    pub range: WeightRange,
}

impl Parts<'_> {
    /// `shape` starts with the number of outputs.
    pub fn float_linear(&self, name: &str, shape: &[usize]) -> Result<FloatLinear, ModelError> {
        let weights = self.checkpoint.tensor(&format!("{name}.weight"), shape)?;
        Ok(FloatLinear { weights, bias: self.checkpoint.tensor(&format!("{name}.bias"), &shape[..1])? })
    }

    pub fn linear(&self, name: &str, shape: &[usize]) -> Result<Linear, ModelError> {
        Ok(self.float_linear(name, shape)?.quantize(self.range))
    }

    pub fn norm(&self, name: &str) -> Result<Norm, ModelError> {
        let FloatLinear { weights, bias } = self.float_linear(name, &[self.config.hidden_size])?;
        Ok(Norm { gain: weights, bias, epsilon: self.config.layer_norm_eps })
    }

    /// `norm` and `scale` are names within `layer`.
    pub fn perceptron(&self, layer: &str, norm: &str, scale: Option<&str>) -> Result<Perceptron, ModelError> {
        let TowerConfig { hidden_size, intermediate_size, .. } = self.config;
        let mut norm = self.norm(&format!("{layer}.{norm}"))?;
        let widen = self.float_linear(&format!("{layer}.mlp.fc1"), &[intermediate_size, hidden_size])?;
        Ok(Perceptron {
            widen: widen.balance(&mut norm).quantize(self.range),
            norm,
            narrow: self.output(layer, "mlp.fc2", intermediate_size, scale)?,
        })
    }

    pub fn encoder(&self, layers: &str, names: &LayerNames, final_norm: &str) -> Result<Encoder, ModelError> {
        let TowerConfig { hidden_size: width, num_attention_heads: heads, num_hidden_layers: depth, .. } = self.config;
        if depth == 0 || heads == 0 || !width.is_multiple_of(heads) {
            let reason = format!("it cannot have {depth} layers with {heads} heads over {width} channels");
            return Err(self.checkpoint.unsupported(reason));
        }
        if !["gelu", "gelu_pytorch_tanh"].contains(&self.config.hidden_act.as_str()) {
            return Err(self.checkpoint.unsupported(format!("its hidden_act is {:?}", self.config.hidden_act)));
        }
        let layer = |index| self.layer(&format!("{layers}.{index}"), names);
        // Loading takes memory for each thread at work, so only a few layers are in flight.
        let layers = (0..depth).into_par_iter().with_min_len(depth.div_ceil(4)).map(layer).collect::<Result<_, _>>()?;
        Ok(Encoder { layers, final_norm: self.norm(final_norm)?, width, heads })
    }

    fn layer(&self, layer: &str, names: &LayerNames) -> Result<Layer, ModelError> {
        let width = self.config.hidden_size;
        let [query, key, value] =
            names.query_key_value.map(|name| self.float_linear(&format!("{layer}.{name}"), &[width, width]));
        let mut norm = self.norm(&format!("{layer}.{}", names.norms[0]))?;
        Ok(Layer {
            query_key_value: query?.stack(key?).stack(value?).balance(&mut norm).quantize(self.range),
            norm,
            attention_output: self.output(layer, names.attention_output, width, names.output_scales[0])?,
            perceptron: self.perceptron(layer, names.norms[1], names.output_scales[1])?,
        })
    }

    /// A linear layer back to the tokens' width, with the scale that follows it folded in.
    fn output(&self, layer: &str, name: &str, inputs: usize, scale: Option<&str>) -> Result<Linear, ModelError> {
        let width = self.config.hidden_size;
        let mut linear = self.float_linear(&format!("{layer}.{name}"), &[width, inputs])?;
        if let Some(scale) = scale {
            linear = linear.scale(&self.checkpoint.tensor(&format!("{layer}.{scale}"), &[width])?);
        }
        Ok(linear.quantize(self.range))
    }
}

pub struct Perceptron {
    norm: Norm,
    widen: Linear,
    narrow: Linear,
}

impl Perceptron {
    pub fn update(&self, tokens: &mut [f32]) {
        let wide = self.widen.apply_after(tokens, |token| self.norm.apply(token));
        let activated = |index, token: &mut [f32]| {
            wide.write_token(index, token);
            gelu(token);
        };
        self.narrow.apply_to(wide.count(), activated).add_to(tokens);
    }
}

struct Layer {
    norm: Norm,
    query_key_value: Linear,
    attention_output: Linear,
    perceptron: Perceptron,
}

/// The tokens that a tower reads from the encoder. The last layer computes no others.
#[derive(Clone, Copy)]
pub enum Wanted {
    All,
    Only(usize),
}

pub struct Encoder {
    layers: Vec<Layer>,
    final_norm: Norm,
    width: usize,
    heads: usize,
}

impl Encoder {
    pub fn width(&self) -> usize {
        self.width
    }

    pub fn run(&self, mut tokens: Vec<f32>, wanted: Wanted, turn: Turn) -> Vec<f32> {
        let (width, count) = (self.width, tokens.len() / self.width);
        for (index, layer) in self.layers.iter().enumerate() {
            turn.give_way();
            let projected = layer.query_key_value.apply_after(&tokens, |token| layer.norm.apply(token)).into_floats();
            let projected = Matrix::from_data([count, 3 * width], projected.as_slice());
            let [mut queries, keys, values] = [0, 1, 2].map(|at| projected.slice((.., at * width..(at + 1) * width)));
            if let Wanted::Only(token) = wanted
                && index + 1 == self.layers.len()
            {
                queries = queries.slice(token..token + 1);
                tokens = tokens[token * width..][..width].to_vec();
            }
            Attention::new(queries, keys, values, self.heads).project(&layer.attention_output).add_to(&mut tokens);
            turn.give_way();
            layer.perceptron.update(&mut tokens);
        }
        tokens.chunks_mut(width).for_each(|token| self.final_norm.apply(token));
        tokens
    }
}
