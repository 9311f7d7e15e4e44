//! The published models: against PyTorch's `f32` outputs, and on pictures drawn here.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use image::RgbImage;
use lookalike::descriptor::neural::{Model, ModelOptions, Urgency, WeightRange};
use lookalike::picture::{Decoder, Limits, Picture};
use serde::Deserialize;

use crate::dot;

const LEAST_COSINE: f32 = 0.98;

#[derive(Deserialize)]
struct Reference {
    images: BTreeMap<String, Vec<f32>>,
    #[serde(default)]
    texts: BTreeMap<String, Text>,
}

#[derive(Deserialize)]
struct Text {
    tokens: Vec<u32>,
    embedding: Vec<f32>,
}

fn assert_matches_reference(spec: &str) {
    let read = |file: &str| fs::read(Path::new(env!("CARGO_MANIFEST_DIR")).join("../shared/data").join(file)).unwrap();
    let references: BTreeMap<String, Reference> = serde_json::from_slice(&read("reference-embeddings.json")).unwrap();
    for weight_range in [WeightRange::for_this_cpu(), WeightRange::Reduced] {
        let model = Model::load_with(spec, &ModelOptions { weight_range, ..ModelOptions::default() }).unwrap();
        let Reference { images, texts } = &references[model.name()];
        assert!(!images.is_empty() && texts.is_empty() != model.reads_text());
        let check = |input: &str, found: Vec<f32>, expected: &[f32]| {
            let cosine = dot(&found, expected);
            println!("{spec}, {weight_range:?}, {input}: {cosine:.4}");
            assert!(cosine >= LEAST_COSINE, "{input}: {cosine}");
        };
        for (file, expected) in images {
            let picture = Decoder::new(Limits::default()).decode(&read(file), None).unwrap().picture;
            check(file, model.embed_picture(&picture, Urgency::Query), expected);
        }
        for (text, expected) in texts {
            assert_eq!(model.tokenize(text).unwrap(), expected.tokens, "{text}");
            check(text, model.embed_text(text).unwrap(), &expected.embedding);
        }
    }
}

#[test]
#[ignore = "needs the SigLIP model and ../shared"]
fn siglip_matches_pytorch() {
    assert_matches_reference("siglip");
}

#[test]
#[ignore = "needs the DINOv2 model and ../shared"]
fn dinov2_matches_pytorch() {
    assert_matches_reference("dinov2");
}

fn drawing(colour: [u8; 3], inside: impl Fn(i32, i32) -> bool) -> Picture {
    let pixel = |x, y| if inside(x as i32 - 128, y as i32 - 128) { colour } else { [255; 3] }.into();
    Picture::new(RgbImage::from_fn(256, 256, pixel))
}

fn red_circle(radius: i32) -> Picture {
    drawing([220, 20, 20], |x, y| x * x + y * y < radius * radius)
}

fn chessboard() -> Picture {
    drawing([0; 3], |x, y| (x.div_euclid(32) + y.div_euclid(32)) % 2 == 0)
}

/// Also checks that urgency changes nothing at a size where the work is really split between threads.
fn embed(model: &Model, picture: &Picture) -> Vec<f32> {
    let vector = model.embed_picture(picture, Urgency::Query);
    assert_eq!(vector, model.embed_picture(picture, Urgency::Background));
    vector
}

#[test]
#[ignore = "needs the SigLIP model"]
fn published_siglip_finds_drawings_by_their_captions() {
    let model = Model::load("siglip").unwrap();
    let blue_square = drawing([20, 20, 220], |x, y| x.abs().max(y.abs()) < 80);
    let pictures = [red_circle(80), blue_square, chessboard()].map(|picture| embed(&model, &picture));
    for (index, caption) in ["a red circle", "a blue square", "a chessboard"].into_iter().enumerate() {
        let text = model.embed_text(caption).unwrap();
        let scores = pictures.each_ref().map(|picture| dot(picture, &text));
        assert_eq!(scores.iter().filter(|score| **score >= scores[index]).count(), 1, "{caption}: {scores:?}");
    }
}

#[test]
#[ignore = "needs the DINOv2 model"]
fn published_dinov2_puts_like_drawings_together() {
    let model = Model::load("dinov2").unwrap();
    let [large, small, other] = [red_circle(90), red_circle(60), chessboard()].map(|picture| embed(&model, &picture));
    assert!(dot(&large, &small) > dot(&large, &other) + 0.2);
}
