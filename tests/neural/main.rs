//! The neural models. Only the ignored tests use the published weights, or any network but loopback.

mod embedding;
mod fetching;
mod loading;
mod reference;
mod tiny_model;

use std::path::Path;

use image::RgbImage;
use lookalike::descriptor::neural::{Model, ModelError, ModelOptions};
use lookalike::picture::Picture;
use tempfile::TempDir;

fn folder_with(write: fn(&Path, u64), seed: u64) -> TempDir {
    let folder = TempDir::new().unwrap();
    write(folder.path(), seed);
    folder
}

fn load(folder: &TempDir) -> Result<Model, ModelError> {
    load_with(folder, &ModelOptions::default())
}

fn load_with(folder: &TempDir, options: &ModelOptions) -> Result<Model, ModelError> {
    Model::load_with(folder.path().to_str().unwrap(), options)
}

fn pattern(width: u32, height: u32) -> Picture {
    Picture::new(RgbImage::from_fn(width, height, |x, y| [x as u8, y as u8, (x * y / 64) as u8].into()))
}

fn dot(a: &[f32], b: &[f32]) -> f32 {
    assert_eq!(a.len(), b.len());
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}
