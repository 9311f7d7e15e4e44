//! Pixels as a file stores them, and their way to a small, opaque image.

use fast_image_resize::pixels::{U8, U8x3, U8x4};
use image::metadata::Orientation;

use super::PictureError;
use super::colour::{Model, Profile};
use super::job::{Ground, Plan};
use super::resample::resample;

const WHITE: u8 = 255;
/// The ground for shapes that would vanish on white.
const DARK_GREY: u8 = 64;
/// A pixel with no channel below this can hardly be told from white.
const NEARLY_WHITE: u8 = 224;

/// Whether each pixel ends in an opacity, and whether its colours were multiplied by that.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Alpha {
    None,
    Straight,
    Premultiplied,
}

/// Interleaved 8-bit samples, not yet upright nor in sRGB.
pub(super) struct Raster {
    pub samples: Vec<u8>,
    /// The size that the file stores.
    pub size: (u32, u32),
    /// The part of that which `samples` cover: left, top, width and height.
    pub part: [u32; 4],
    /// Each pixel of `samples` stands for this many stored ones, across and down.
    pub step: u32,
    pub model: Model,
    pub alpha: Alpha,
    pub profile: Option<Profile>,
    pub orientation: Orientation,
    /// The size of the picture for which this is only a preview.
    pub true_size: Option<(u32, u32)>,
}

impl Raster {
    /// Full-size, opaque and upright, with no profile.
    pub fn new(samples: Vec<u8>, size: (u32, u32), model: Model) -> Self {
        Self {
            samples,
            size,
            part: [0, 0, size.0, size.1],
            step: 1,
            model,
            alpha: Alpha::None,
            profile: None,
            orientation: Orientation::NoTransforms,
            true_size: None,
        }
    }

    /// The planned part at the planned size, opaque.
    pub fn reduced(mut self, plan: &Plan, ground: Ground) -> Result<Self, PictureError> {
        let [held_left, held_top, held_width, held_height] = self.part;
        let held = (held_width.div_ceil(self.step), held_height.div_ceil(self.step));
        let channels = self.model.channels() + usize::from(self.alpha != Alpha::None);
        if self.samples.len() != held.0 as usize * held.1 as usize * channels {
            return Err(PictureError::damaged("its pixels do not match its header"));
        }
        match (self.alpha, self.model) {
            (Alpha::None, _) => {}
            (_, Model::Grey) => self.flatten::<2>(ground),
            (_, Model::Rgb) => self.flatten::<4>(ground),
            (_, Model::Cmyk) => self.flatten::<5>(ground),
        }
        if plan.size != self.size || self.step != 1 {
            let [left, top, width, height] = plan.part;
            let part =
                [left - held_left, top - held_top, width, height].map(|value| f64::from(value) / f64::from(self.step));
            self.samples = match self.model {
                Model::Grey => resample::<U8>(&self.samples, held, part, plan.size),
                Model::Rgb => resample::<U8x3>(&self.samples, held, part, plan.size),
                Model::Cmyk => resample::<U8x4>(&self.samples, held, part, plan.size),
            };
        }
        Ok(Self { size: plan.size, step: 1, alpha: Alpha::None, ..self })
    }

    /// Lays pixels of `N` samples on a plain ground and drops the last sample, in place.
    fn flatten<const N: usize>(&mut self, ground: Ground) {
        let premultiplied = self.alpha == Alpha::Premultiplied;
        let ground = u16::from(match self.model {
            Model::Cmyk if ground == Ground::Black => u8::MAX,
            Model::Cmyk => 0,
            _ if ground == Ground::Black => 0,
            _ if vanishes_on_white(self.samples.as_chunks::<N>().0, premultiplied) => DARK_GREY,
            _ => WHITE,
        });
        let count = self.samples.len() / N;
        for index in 0..count {
            let mut pixel: [u8; N] = self.samples[index * N..][..N].try_into().expect("N samples");
            let opacity = u16::from(pixel[N - 1]);
            if opacity != 255 {
                for sample in &mut pixel {
                    let own = u16::from(*sample);
                    let own = if premultiplied { own.min(opacity) * 255 } else { own * opacity };
                    *sample = ((own + ground * (255 - opacity) + 127) / 255) as u8;
                }
            }
            self.samples[index * (N - 1)..][..N - 1].copy_from_slice(&pixel[..N - 1]);
        }
        self.samples.truncate(count * (N - 1));
    }
}

/// Whether more than 95% of what is visible is nearly white, as in a logo made for dark pages.
fn vanishes_on_white<const N: usize>(pixels: &[[u8; N]], premultiplied: bool) -> bool {
    let (mut visible, mut showing) = (0_u64, 0_u64);
    for pixel in pixels {
        let opacity = u64::from(pixel[N - 1]);
        let darkest = u64::from(pixel[..N - 1].iter().fold(u8::MAX, |darkest, &sample| darkest.min(sample)));
        let full = if premultiplied { opacity } else { 255 };
        visible += opacity;
        showing += if darkest * 255 < u64::from(NEARLY_WHITE) * full { opacity } else { 0 };
    }
    showing * 20 < visible
}
