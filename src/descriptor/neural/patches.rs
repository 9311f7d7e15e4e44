//! Turns a picture into an image tower's first tokens, as the model's `preprocessor_config.json` prescribes.

use fast_image_resize::images::{TypedImage, TypedImageRef};
use fast_image_resize::pixels::U8x3;
use fast_image_resize::{FilterType, ResizeAlg, ResizeOptions, Resizer};
use image::RgbImage;
use rten_tensor::Matrix;
use serde::Deserialize;

use super::checkpoint::{Checkpoint, PREPROCESSOR, PROCESSOR};
use super::encoder::Parts;
use super::error::ModelError;
use super::linear::FloatLinear;
use super::token_ops::add;
use crate::matrix_product::Factor;

/// Attention takes memory by the square of the number of patches.
const MAX_GRID: usize = 64;
/// Pillow's number for that filter. These models use either it or the bicubic one.
const BILINEAR: u8 = 2;

#[derive(Deserialize)]
struct Preprocessing {
    size: Size,
    crop_size: Option<Size>,
    resample: Option<u8>,
    image_mean: [f32; 3],
    image_std: [f32; 3],
}

impl Preprocessing {
    fn load(checkpoint: &Checkpoint) -> Result<Self, ModelError> {
        #[derive(Deserialize)]
        struct Processor {
            image_processor: Preprocessing,
        }

        match checkpoint.has_instead(PROCESSOR, PREPROCESSOR) {
            true => Ok(checkpoint.json::<Processor>(PROCESSOR)?.image_processor),
            false => checkpoint.json(PREPROCESSOR),
        }
    }
}

#[derive(Deserialize)]
struct Size {
    height: Option<usize>,
    width: Option<usize>,
    shortest_edge: Option<usize>,
}

pub struct PatchEmbedding {
    preprocessing: Preprocessing,
    side: usize,
    patch: usize,
    /// In int8, this one layer would cost more accuracy than all the others together, most of all on plain backgrounds.
    projection: Factor,
    bias: Vec<f32>,
}

impl PatchEmbedding {
    pub fn load(parts: &Parts, projection: &str) -> Result<Self, ModelError> {
        let preprocessing = Preprocessing::load(parts.checkpoint)?;
        let patch = parts.config.patch_size;
        let FloatLinear { weights, bias } =
            parts.float_linear(projection, &[parts.config.hidden_size, 3, patch, patch])?;
        let projection =
            Factor::new(Matrix::from_data([bias.len(), 3 * patch * patch], weights.as_slice()).transposed());
        let Size { height, width, .. } = *preprocessing.crop_size.as_ref().unwrap_or(&preprocessing.size);
        let side = height.filter(|side| height == width && (1..=MAX_GRID).contains(&(side / patch)));
        let Some(side) = side.filter(|_| preprocessing.image_std.iter().all(|deviation| *deviation > 0.0)) else {
            let reason =
                format!("{PREPROCESSOR} must give a positive image_std and a square 1 to {MAX_GRID} patches wide");
            return Err(parts.checkpoint.unsupported(reason));
        };
        Ok(Self { preprocessing, side, patch, projection, bias })
    }

    /// Patches along each side.
    pub fn grid(&self) -> usize {
        self.side / self.patch
    }

    pub fn tokens(&self, image: &RgbImage) -> Vec<f32> {
        let square = self.square(image);
        let Preprocessing { image_mean, image_std, .. } = self.preprocessing;
        let mut patches = Vec::with_capacity(3 * self.side * self.side);
        for index in 0..self.grid().pow(2) {
            let (top, left) = (index / self.grid() * self.patch, index % self.grid() * self.patch);
            for channel in 0..3 {
                let (mean, scale) = (255.0 * image_mean[channel], (255.0 * image_std[channel]).recip());
                for row in top..top + self.patch {
                    let pixels = &square.pixels()[row * self.side + left..][..self.patch];
                    patches.extend(pixels.iter().map(|pixel| (f32::from(pixel.0[channel]) - mean) * scale));
                }
            }
        }
        let (count, width) = (self.grid().pow(2), self.bias.len());
        let patches = Matrix::from_data([count, patches.len() / count], patches.as_slice());
        let mut tokens = vec![0.0; count * width];
        self.projection.multiply(patches, 1.0, &mut tokens);
        tokens.chunks_mut(width).for_each(|token| add(token, &self.bias));
        tokens
    }

    /// The whole image squeezed into the square, or its centre if the model crops.
    fn square(&self, image: &RgbImage) -> TypedImage<'static, U8x3> {
        let filter =
            if self.preprocessing.resample == Some(BILINEAR) { FilterType::Bilinear } else { FilterType::CatmullRom };
        let mut options = ResizeOptions::new().resize_alg(ResizeAlg::Convolution(filter));
        if let Some(edge) = self.preprocessing.size.shortest_edge {
            // Cropping first gives the same pixels, without enlarging all of a long, thin image.
            let (width, height) = (f64::from(image.width()), f64::from(image.height()));
            let crop = width.min(height) * (self.side as f64 / edge as f64).min(1.0);
            options = options.crop((width - crop) / 2.0, (height - crop) / 2.0, crop, crop);
        }
        let source = TypedImageRef::<U8x3>::from_buffer(image.width(), image.height(), image.as_raw());
        let mut square = TypedImage::new(self.side as u32, self.side as u32);
        Resizer::new()
            .resize_typed(&source.expect("an image's buffer has its size"), &mut square, &options)
            .expect("the crop lies within the image");
        square
    }
}
