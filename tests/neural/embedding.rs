//! What holds for the vectors of any model.

use std::assert_matches;
use std::num::NonZeroUsize;

use image::RgbImage;
use lookalike::descriptor::neural::{ModelError, ModelOptions, Urgency, WeightRange};
use lookalike::picture::Picture;
use rayon::prelude::*;

use crate::tiny_model::{DIMENSIONS, TEXT_TOKENS, write_dinov2, write_siglip};
use crate::{dot, folder_with, load, load_with, pattern};

fn assert_unit(vector: &[f32]) {
    assert_eq!(vector.len(), DIMENSIONS);
    assert!((dot(vector, vector) - 1.0).abs() < 1e-5);
}

#[test]
fn pictures_of_any_shape_give_unit_vectors() {
    for write in [write_siglip, write_dinov2] {
        let model = load(&folder_with(write, 1)).unwrap();
        assert_eq!(model.dimensions(), DIMENSIONS);
        for (width, height) in [(1, 1), (1, 1024), (1024, 1), (2, 3), (32, 32), (384, 256)] {
            assert_unit(&model.embed_picture(&pattern(width, height), Urgency::Query));
        }
    }
}

#[test]
fn a_flat_picture_has_one_vector_at_any_size_and_unlike_other_pictures() {
    for write in [write_siglip, write_dinov2] {
        let model = load(&folder_with(write, 1)).unwrap();
        let embed = |picture| model.embed_picture(&picture, Urgency::Query);
        let red = |width, height| Picture::new(RgbImage::from_pixel(width, height, [200, 30, 30].into()));
        for (width, height) in [(1, 1), (1, 1024), (1024, 1)] {
            assert_eq!(embed(red(width, height)), embed(red(256, 256)));
        }
        assert!(dot(&embed(red(256, 256)), &embed(pattern(256, 256))) < 0.95);
    }
}

#[test]
fn neither_urgency_nor_threads_change_a_vector() {
    for write in [write_siglip, write_dinov2] {
        let (folder, picture) = (folder_with(write, 2), pattern(120, 90));
        let with_threads = |threads| ModelOptions { threads: NonZeroUsize::new(threads), ..ModelOptions::default() };
        let [one, five] = [1, 5].map(|threads| load_with(&folder, &with_threads(threads)).unwrap());
        let expected = one.embed_picture(&picture, Urgency::Query);
        (0..16).into_par_iter().for_each(|index| {
            let urgency = [Urgency::Query, Urgency::Background][index % 2];
            assert_eq!(five.embed_picture(&picture, urgency), expected);
        });
        assert_eq!(one.embed_text("a bus").ok(), five.embed_text("a bus").ok());
    }
}

#[test]
fn the_weights_for_cpus_without_vnni_give_nearly_the_same_vectors() {
    let folder = folder_with(write_siglip, 3);
    let reduced = ModelOptions { weight_range: WeightRange::Reduced, ..ModelOptions::default() };
    let models = [load(&folder).unwrap(), load_with(&folder, &reduced).unwrap()];
    let [a, b] = models.each_ref().map(|model| model.embed_picture(&pattern(64, 64), Urgency::Query));
    assert!(dot(&a, &b) > 0.998);
    let [a, b] = models.each_ref().map(|model| model.embed_text("a bus").unwrap());
    assert!(dot(&a, &b) > 0.998);
    assert_eq!(models[0].identity(), models[1].identity());
}

#[test]
fn any_text_gives_a_unit_vector() {
    let model = load(&folder_with(write_siglip, 4)).unwrap();
    assert!(model.reads_text());
    for text in ["", "  ", "a bus", "</s>", "猫 🐈\0"] {
        assert_unit(&model.embed_text(text).unwrap());
    }
    assert_eq!(model.embed_text(" A Bus ").unwrap(), model.embed_text("a bus").unwrap());
    assert_ne!(model.embed_text("a cat").unwrap(), model.embed_text("a bus").unwrap());
}

#[test]
fn long_text_is_cut_and_keeps_its_end_token() {
    let model = load(&folder_with(write_siglip, 4)).unwrap();
    let ids = model.tokenize(&"busé ".repeat(1_000_000)).unwrap();
    assert_eq!(ids, model.tokenize(&"busé ".repeat(10)).unwrap());
    assert_eq!(ids.iter().position(|id| *id == 1), Some(TEXT_TOKENS - 1));
}

#[test]
fn a_model_without_text_says_which_one_has_it() {
    let model = load(&folder_with(write_dinov2, 5)).unwrap();
    assert!(!model.reads_text());
    let error = model.embed_text("a bus").unwrap_err();
    assert_matches!(error, ModelError::NoTextTower { .. });
    assert!(error.to_string().contains("--model siglip"));
}
