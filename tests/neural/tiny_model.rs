//! Writes tiny models with random weights, in the layout of the published ones.

// Each test binary that includes this file uses a part of it.
#![allow(dead_code)]

use std::fs;
use std::path::Path;

use serde_json::{Map, Value, json};

pub const DIMENSIONS: usize = 64;
pub const TEXT_TOKENS: usize = 16;
const WIDE: usize = 2 * DIMENSIONS;
const LAYERS: usize = 2;
const SIDE: usize = 32;
const PATCH: usize = 8;

/// A SigLIP whose tokenizer spells out lower-case letters and digits.
pub fn write_siglip(dir: &Path, seed: u64) {
    let specials = ["<pad>", "</s>", "<unk>"];
    let letters = ('a'..='z').chain('0'..='9').chain(['▁']).map(String::from);
    let pieces: Vec<String> = specials.map(String::from).into_iter().chain(letters).collect();
    let added = specials.iter().enumerate().map(|(id, content)| {
        json!({"id": id, "content": content, "special": true, "normalized": false,
               "single_word": false, "lstrip": false, "rstrip": false})
    });
    let strip = json!({"type": "Strip", "strip_left": true, "strip_right": true});
    let tokenizer = json!({
        "version": "1.0",
        "added_tokens": added.collect::<Vec<_>>(),
        "normalizer": {"type": "Sequence", "normalizers": [{"type": "Lowercase"}, strip]},
        "pre_tokenizer": {"type": "Metaspace", "replacement": "▁", "prepend_scheme": "always", "split": true},
        "model": {"type": "Unigram", "unk_id": 2, "vocab": pieces.iter().map(|p| json!([p, -1.0])).collect::<Vec<_>>()},
    });
    let tower = json!({
        "hidden_size": DIMENSIONS, "intermediate_size": WIDE, "num_hidden_layers": LAYERS, "num_attention_heads": 2,
        "image_size": SIDE, "patch_size": PATCH, "vocab_size": pieces.len(), "max_position_embeddings": TEXT_TOKENS,
    });

    let mut weights = Weights::new(seed);
    for tower in ["vision_model", "text_model"] {
        for layer in (0..LAYERS).map(|index| format!("{tower}.encoder.layers.{index}")) {
            for name in ["q_proj", "k_proj", "v_proj", "out_proj"] {
                weights.linear(&format!("{layer}.self_attn.{name}"), &[DIMENSIONS, DIMENSIONS]);
            }
            weights.norm(&format!("{layer}.layer_norm1"));
            weights.perceptron(&layer, "layer_norm2");
        }
    }
    weights.linear("vision_model.embeddings.patch_embedding", &[DIMENSIONS, 3, PATCH, PATCH]);
    weights.random("vision_model.embeddings.position_embedding.weight", &[(SIDE / PATCH).pow(2), DIMENSIONS]);
    weights.norm("vision_model.post_layernorm");
    weights.random("vision_model.head.probe", &[1, 1, DIMENSIONS]);
    weights.random("vision_model.head.attention.in_proj_weight", &[3 * DIMENSIONS, DIMENSIONS]);
    weights.random("vision_model.head.attention.in_proj_bias", &[3 * DIMENSIONS]);
    weights.linear("vision_model.head.attention.out_proj", &[DIMENSIONS, DIMENSIONS]);
    weights.perceptron("vision_model.head", "layernorm");
    weights.random("text_model.embeddings.token_embedding.weight", &[pieces.len(), DIMENSIONS]);
    weights.random("text_model.embeddings.position_embedding.weight", &[TEXT_TOKENS, DIMENSIONS]);
    weights.norm("text_model.final_layer_norm");
    weights.linear("text_model.head", &[DIMENSIONS, DIMENSIONS]);

    let config = json!({"model_type": "siglip", "vision_config": tower, "text_config": tower});
    weights.save(dir, &config, json!({"size": {"height": SIDE, "width": SIDE}}));
    fs::write(dir.join("tokenizer.json"), tokenizer.to_string()).unwrap();
}

/// A DINOv2 that, like the published one, has positions for larger pictures than it is given.
pub fn write_dinov2(dir: &Path, seed: u64) {
    const TRAINED_GRID: usize = 7;
    let mut weights = Weights::new(seed);
    for layer in (0..LAYERS).map(|index| format!("encoder.layer.{index}")) {
        for name in ["attention.query", "attention.key", "attention.value", "output.dense"] {
            weights.linear(&format!("{layer}.attention.{name}"), &[DIMENSIONS, DIMENSIONS]);
        }
        weights.norm(&format!("{layer}.norm1"));
        weights.perceptron(&layer, "norm2");
        for scale in ["layer_scale1", "layer_scale2"] {
            weights.around(0.5, &format!("{layer}.{scale}.lambda1"), &[DIMENSIONS]);
        }
    }
    weights.linear("embeddings.patch_embeddings.projection", &[DIMENSIONS, 3, PATCH, PATCH]);
    weights.random("embeddings.cls_token", &[1, 1, DIMENSIONS]);
    weights.random("embeddings.position_embeddings", &[1, 1 + TRAINED_GRID.pow(2), DIMENSIONS]);
    weights.norm("layernorm");

    let config = json!({
        "model_type": "dinov2", "hidden_size": DIMENSIONS, "mlp_ratio": WIDE / DIMENSIONS, "hidden_act": "gelu",
        "num_hidden_layers": LAYERS, "num_attention_heads": 2, "image_size": TRAINED_GRID * PATCH, "patch_size": PATCH,
    });
    let sizes = json!({"size": {"shortest_edge": SIDE + 4}, "crop_size": {"height": SIDE, "width": SIDE}});
    weights.save(dir, &config, sizes);
}

struct Weights {
    random: fastrand::Rng,
    header: Map<String, Value>,
    data: Vec<u8>,
}

impl Weights {
    fn new(seed: u64) -> Self {
        Self { random: fastrand::Rng::with_seed(seed), header: Map::new(), data: Vec::new() }
    }

    fn around(&mut self, centre: f32, name: &str, shape: &[usize]) {
        let start = self.data.len();
        for _ in 0..shape.iter().product() {
            self.data.extend((centre + 0.4 * (self.random.f32() - 0.5)).to_le_bytes());
        }
        let entry = json!({"dtype": "F32", "shape": shape, "data_offsets": [start, self.data.len()]});
        self.header.insert(name.into(), entry);
    }

    fn random(&mut self, name: &str, shape: &[usize]) {
        self.around(0.0, name, shape);
    }

    fn linear(&mut self, name: &str, shape: &[usize]) {
        self.random(&format!("{name}.weight"), shape);
        self.random(&format!("{name}.bias"), &shape[..1]);
    }

    fn norm(&mut self, name: &str) {
        self.around(1.0, &format!("{name}.weight"), &[DIMENSIONS]);
        self.random(&format!("{name}.bias"), &[DIMENSIONS]);
    }

    fn perceptron(&mut self, layer: &str, norm: &str) {
        self.norm(&format!("{layer}.{norm}"));
        self.linear(&format!("{layer}.mlp.fc1"), &[WIDE, DIMENSIONS]);
        self.linear(&format!("{layer}.mlp.fc2"), &[DIMENSIONS, WIDE]);
    }

    fn save(self, dir: &Path, config: &Value, mut preprocessing: Value) {
        preprocessing["image_mean"] = json!([0.5, 0.5, 0.5]);
        preprocessing["image_std"] = json!([0.5, 0.5, 0.5]);
        let header = Value::Object(self.header).to_string().into_bytes();
        let file = [(header.len() as u64).to_le_bytes().to_vec(), header, self.data].concat();
        fs::create_dir_all(dir).unwrap();
        fs::write(dir.join("model.safetensors"), file).unwrap();
        fs::write(dir.join("config.json"), config.to_string()).unwrap();
        fs::write(dir.join("preprocessor_config.json"), preprocessing.to_string()).unwrap();
    }
}
