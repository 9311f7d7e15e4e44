//! Models in folders: their identity, and what is said about broken ones.

use std::fs;

use half::{bf16, f16};
use lookalike::descriptor::neural::{Model, ModelError, Urgency};
use safetensors::tensor::TensorView;
use safetensors::{Dtype, SafeTensors};
use tempfile::TempDir;

use crate::tiny_model::{write_dinov2, write_siglip};
use crate::{dot, folder_with, load, pattern};

fn edited(file: &str, edit: impl FnOnce(&mut Vec<u8>)) -> TempDir {
    let folder = folder_with(write_siglip, 1);
    let path = folder.path().join(file);
    let mut bytes = fs::read(&path).unwrap();
    edit(&mut bytes);
    fs::write(path, bytes).unwrap();
    folder
}

fn set_last_weight(value: f32) -> TempDir {
    edited("model.safetensors", |bytes| *bytes.last_chunk_mut().unwrap() = value.to_le_bytes())
}

fn assert_refused(folder: &TempDir, expected: &str) {
    let message = load(folder).err().expect("the model is broken").to_string();
    assert!(message.contains(expected), "{expected:?} is not in {message:?}");
}

#[test]
fn identity_follows_the_weights_and_not_the_folder() {
    let identity = |folder| load(&folder).unwrap().identity();
    let original = identity(folder_with(write_siglip, 1));
    assert_eq!(identity(folder_with(write_siglip, 1)), original);
    assert_ne!(identity(set_last_weight(0.125)), original);
}

#[test]
fn a_model_loads_again_by_its_name() {
    let folder = folder_with(write_siglip, 1);
    let model = load(&folder).unwrap();
    assert_eq!(Model::load(model.name()).unwrap().identity(), model.identity());
}

fn narrowed(dtype: Dtype, narrow: fn(f32) -> [u8; 2]) -> TempDir {
    edited("model.safetensors", |bytes| {
        let tensors = SafeTensors::deserialize(bytes).unwrap().tensors();
        let convert = |data: &[u8]| data.as_chunks().0.iter().flat_map(|x| narrow(f32::from_le_bytes(*x))).collect();
        let data: Vec<Vec<u8>> = tensors.iter().map(|(_, tensor)| convert(tensor.data())).collect();
        let views = (tensors.iter().zip(&data))
            .map(|((name, tensor), data)| (name, TensorView::new(dtype, tensor.shape().into(), data).unwrap()));
        *bytes = safetensors::serialize(views, None).unwrap();
    })
}

#[test]
fn half_precision_weights_give_nearly_the_same_vectors() {
    let embed = |folder| load(&folder).unwrap().embed_text("a bus").unwrap();
    let expected = embed(folder_with(write_siglip, 1));
    assert!(dot(&embed(narrowed(Dtype::F16, |x| f16::from_f32(x).to_le_bytes())), &expected) > 0.998);
    assert!(dot(&embed(narrowed(Dtype::BF16, |x| bf16::from_f32(x).to_le_bytes())), &expected) > 0.998);
}

#[test]
fn an_unknown_name_is_refused() {
    assert!(matches!(Model::load("no-such-model"), Err(ModelError::Unknown { .. })));
}

#[test]
fn a_missing_or_truncated_file_is_named() {
    for file in ["config.json", "preprocessor_config.json", "tokenizer.json", "model.safetensors"] {
        let folder = edited(file, |bytes| bytes.truncate(bytes.len() / 2));
        assert_refused(&folder, &format!("{file}: "));
        fs::remove_file(folder.path().join(file)).unwrap();
        assert_refused(&folder, &format!("{file}: "));
    }
}

#[test]
fn damaged_weights_are_refused() {
    assert_refused(&set_last_weight(f32::NAN), "not finite");
    let pointer = b"version https://git-lfs.github.com/spec/v1";
    assert_refused(&edited("model.safetensors", |bytes| *bytes = pointer.to_vec()), "not a safetensors file");
}

#[test]
fn settings_that_do_not_fit_are_refused() {
    for (file, from, to, expected) in [
        ("config.json", r#""siglip""#, r#""clip""#, "model_type"),
        ("config.json", r#""hidden_size":64"#, r#""hidden_size":32"#, "has shape"),
        ("config.json", r#""patch_size":8"#, r#""patch_size":0"#, "has shape"),
        ("config.json", r#""num_hidden_layers":2"#, r#""num_hidden_layers":3"#, "no tensor"),
        ("config.json", r#""num_attention_heads":2"#, r#""num_attention_heads":0"#, "0 heads"),
        ("preprocessor_config.json", r#""width":32"#, r#""width":48"#, "square"),
        ("tokenizer.json", r#"["a",-1.0]"#, r#"["<eos>",-1.0]"#, "SigLIP 2"),
        ("tokenizer.json", r#"["a",-1.0]"#, r#"["a",-1.0],["ab",-1.0]"#, "more than"),
    ] {
        assert_refused(
            &edited(file, |bytes| *bytes = str::from_utf8(bytes).unwrap().replace(from, to).into()),
            expected,
        );
    }
}

/// Tensors without a new name are left out.
fn rename_tensors(folder: &TempDir, new_name: impl Fn(&str) -> Option<String>) {
    let path = folder.path().join("model.safetensors");
    let bytes = fs::read(&path).unwrap();
    let tensors = SafeTensors::deserialize(&bytes).unwrap().tensors();
    let renamed = tensors.into_iter().filter_map(|(name, tensor)| Some((new_name(&name)?, tensor)));
    fs::write(path, safetensors::serialize(renamed, None).unwrap()).unwrap();
}

#[test]
fn a_classifier_gives_the_features_that_it_was_trained_on() {
    let embed = |folder: &TempDir| load(folder).unwrap().embed_picture(&pattern(64, 48), Urgency::Query);
    let dinov2 = folder_with(write_dinov2, 1);
    let expected = embed(&dinov2);
    rename_tensors(&dinov2, |name| Some(format!("dinov2.{name}")));
    assert_eq!(embed(&dinov2), expected);

    let siglip = folder_with(write_siglip, 1);
    let pooled = embed(&siglip);
    rename_tensors(&siglip, |name| match name {
        "text_model.head.weight" => Some("classifier.weight".into()),
        _ => name.starts_with("vision_model").then(|| name.into()),
    });
    fs::remove_file(siglip.path().join("tokenizer.json")).unwrap();
    assert!(!load(&siglip).unwrap().reads_text());
    assert!(dot(&embed(&siglip), &pooled) < 0.9);
}

#[test]
fn a_folder_saved_by_transformers_5_is_the_same_model() {
    let folder = folder_with(write_siglip, 1);
    let expected = load(&folder).unwrap();
    let take = |name| {
        let path = folder.path().join(name);
        let value: serde_json::Value = serde_json::from_slice(&fs::read(&path).unwrap()).unwrap();
        fs::remove_file(path).unwrap();
        value
    };
    let processor = serde_json::json!({"image_processor": take("preprocessor_config.json")});
    fs::write(folder.path().join("processor_config.json"), processor.to_string()).unwrap();
    // In protobuf, each piece with its text, its score and its kind, of which 2 is the unknown token.
    let mut pieces = Vec::new();
    for piece in take("tokenizer.json")["model"]["vocab"].as_array().unwrap() {
        let text = piece[0].as_str().unwrap().as_bytes();
        let kind = if text == b"<unk>" { 2 } else { 1 };
        let length = text.len() as u8;
        pieces.extend(
            [&[0x0A, length + 9, 0x0A, length], text, &[0x15], &(-1.0_f32).to_le_bytes(), &[0x18, kind]].concat(),
        );
    }
    fs::write(folder.path().join("spiece.model"), pieces).unwrap();
    let found = load(&folder).unwrap();
    assert_eq!(found.identity(), expected.identity());
    assert_eq!(found.tokenize(" A Bus, red! ").unwrap(), expected.tokenize("a bus red").unwrap());
}
