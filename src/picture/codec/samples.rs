//! From the many ways to store samples to interleaved bytes.

use crate::picture::colour::Model;

/// 16-bit samples, in pixels of `channels`, as 8-bit ones.
pub fn narrowed(wide: &[u16], channels: usize, model: Model) -> Vec<u8> {
    let mut depth = Depth::default();
    depth.note(wide, channels, model);
    depth.narrow(wide, channels, model)
}

/// How many of their 16 bits a picture's colours use. Scanners and cameras store 10 to 14 bits in 16 without saying so;
/// when the upper bits are unused, the brightest value becomes white.
#[derive(Default)]
pub struct Depth {
    brightest: u16,
    is_finer_than_8_bits: bool,
}

impl Depth {
    pub fn note(&mut self, wide: &[u16], channels: usize, model: Model) {
        for &sample in wide.chunks_exact(channels).flat_map(|pixel| &pixel[..model.channels()]) {
            if self.uses_upper_bits(model) {
                return;
            }
            self.brightest = self.brightest.max(sample);
            self.is_finer_than_8_bits |= sample % 257 != 0;
        }
    }

    fn uses_upper_bits(&self, model: Model) -> bool {
        // A colour picture that stays within 14 bits is more likely a dark photo than a scan.
        match model {
            Model::Grey => self.brightest >= 1 << 14,
            Model::Rgb => self.brightest >= 1 << 12,
            Model::Cmyk => true,
        }
    }

    pub fn narrow(&self, wide: &[u16], channels: usize, model: Model) -> Vec<u8> {
        if self.uses_upper_bits(model) || !self.is_finer_than_8_bits {
            return wide.iter().map(|&sample| high_byte(sample)).collect();
        }
        let scale = 255.0 / f32::from(self.brightest);
        let mut narrow = Vec::with_capacity(wide.len());
        for (colour, alpha) in wide.chunks_exact(channels).map(|pixel| pixel.split_at(model.channels())) {
            narrow.extend(colour.iter().map(|&sample| (f32::from(sample) * scale + 0.5) as u8));
            narrow.extend(alpha.iter().map(|&sample| high_byte(sample)));
        }
        narrow
    }
}

fn high_byte(sample: u16) -> u8 {
    ((u32::from(sample) + 128) / 257) as u8
}

/// The least and the greatest of the finite values.
pub fn range(values: impl Iterator<Item = f64>) -> (f64, f64) {
    values.filter(|value| value.is_finite()).fold((f64::MAX, f64::MIN), |(low, high), v| (low.min(v), high.max(v)))
}

/// The place of a value between black at `low` and white at `high`.
pub fn level(value: f64, (low, high): (f64, f64)) -> u8 {
    ((value - low) / (high - low) * 255.0 + 0.5) as u8
}

/// Pixels, from `planes` runs of one channel each.
pub fn interleaved<T: Copy>(samples: Vec<T>, planes: usize) -> Vec<T> {
    if planes == 1 {
        return samples;
    }
    let mut pixels = samples.clone();
    for (channel, plane) in samples.chunks_exact(samples.len() / planes).enumerate() {
        pixels[channel..].iter_mut().step_by(planes).zip(plane).for_each(|(place, &sample)| *place = sample);
    }
    pixels
}

/// Converts full-range BT.601 luma and chroma in place.
pub fn ycbcr_to_rgb(samples: &mut [u8]) {
    for pixel in samples.as_chunks_mut::<3>().0 {
        let [luma, blue, red] = [f32::from(pixel[0]) + 0.5, f32::from(pixel[1]) - 128.0, f32::from(pixel[2]) - 128.0];
        *pixel = [luma + 1.402 * red, luma - 0.344_136 * blue - 0.714_136 * red, luma + 1.772 * blue].map(|v| v as u8);
    }
}
