//! Averages a picture's rows as they are decoded, so that a huge one is never held whole.

use image::metadata::Orientation;

use super::PictureError;
use super::codec::Depth;
use super::colour::Model;
use super::job::Job;
use super::raster::{Alpha, Raster};
use crate::turn;

/// A picture that decodes to less is read whole.
const WORTHWHILE_BYTES: u64 = 48 << 20;
/// It keeps this much more than is wanted, so that the resampling filter decides the look.
const HEADROOM: f64 = 2.0;
/// A column's sum of so many 16-bit samples fits 32 bits.
const LONGEST_STEP: u32 = 1 << 15;
const ROWS_BETWEEN_CHECKS: u32 = 64;

/// How a file stores its rows.
#[derive(Clone, Copy)]
pub(super) struct Layout {
    pub size: (u32, u32),
    pub model: Model,
    pub alpha: Alpha,
    pub orientation: Orientation,
    /// Whether samples have 16 bits, and not 8.
    pub is_wide: bool,
}

impl Layout {
    fn channels(self) -> usize {
        self.model.channels() + usize::from(self.alpha != Alpha::None)
    }
}

pub(super) struct Shrinker {
    layout: Layout,
    /// The wanted part of the stored pixels.
    part: [u32; 4],
    step: u32,
    next_row: u32,
    /// For each sample of a row, its sum over the rows of the present step.
    sums: Vec<u32>,
    means: Vec<u16>,
    depth: Depth,
}

impl Shrinker {
    /// `None` if little would be saved. Otherwise the job has reserved its memory, with `codec_bytes` on top.
    pub fn worthwhile(job: &mut Job, layout: Layout, codec_bytes: u64) -> Result<Option<Self>, PictureError> {
        let channels = layout.channels();
        let whole_bytes = (job.check(layout.size)? * channels as u64) << u8::from(layout.is_wide);
        let plan = job.plan(layout.size, layout.orientation);
        let step = ((plan.reduction() / HEADROOM) as u32).clamp(1, LONGEST_STEP);
        let [_, _, width, height] = plan.part;
        let samples = width.div_ceil(step) as usize * height.div_ceil(step) as usize * channels;
        let bytes = 3 * samples as u64 + 16 * u64::from(layout.size.0) * channels as u64 + codec_bytes;
        if whole_bytes < WORTHWHILE_BYTES || bytes > whole_bytes {
            return Ok(None);
        }
        job.reserve(bytes)?;
        Ok(Some(Self {
            layout,
            part: plan.part,
            step,
            next_row: 0,
            sums: vec![0; width as usize * channels],
            means: Vec::with_capacity(samples),
            depth: Depth::default(),
        }))
    }

    /// Takes every row of the picture, from the top.
    pub fn add_row(&mut self, row: &[u16]) -> Result<(), PictureError> {
        let Layout { model, alpha, is_wide, .. } = self.layout;
        let channels = self.layout.channels();
        let [left, top, _, height] = self.part;
        let y = self.next_row;
        self.next_row += 1;
        if y.is_multiple_of(ROWS_BETWEEN_CHECKS) {
            turn::check()?;
        }
        if is_wide {
            self.depth.note(row, channels, model);
        }
        if !(top..top + height).contains(&y) {
            return Ok(());
        }
        let row = row.get(left as usize * channels..).and_then(|rest| rest.get(..self.sums.len()));
        let row = row.ok_or_else(|| PictureError::damaged("its pixels do not match its header"))?;
        match (alpha, channels, is_wide) {
            (Alpha::Straight, 2, false) => add_premultiplied::<2, 0xFF>(&mut self.sums, row),
            (Alpha::Straight, 2, true) => add_premultiplied::<2, 0xFFFF>(&mut self.sums, row),
            (Alpha::Straight, 4, false) => add_premultiplied::<4, 0xFF>(&mut self.sums, row),
            (Alpha::Straight, 4, true) => add_premultiplied::<4, 0xFFFF>(&mut self.sums, row),
            (Alpha::Straight, _, false) => add_premultiplied::<5, 0xFF>(&mut self.sums, row),
            (Alpha::Straight, _, true) => add_premultiplied::<5, 0xFFFF>(&mut self.sums, row),
            _ => self.sums.iter_mut().zip(row).for_each(|(sum, &sample)| *sum += u32::from(sample)),
        }
        let rows = (y - top) % self.step + 1;
        if rows == self.step || y + 1 == top + height {
            self.end_step(rows);
        }
        Ok(())
    }

    fn end_step(&mut self, rows: u32) {
        let channels = self.layout.channels();
        for cell in self.sums.chunks(self.step as usize * channels) {
            let pixels = u64::from(rows) * (cell.len() / channels) as u64;
            for channel in 0..channels {
                let sum: u64 = cell[channel..].iter().step_by(channels).map(|&sum| u64::from(sum)).sum();
                self.means.push(((sum + pixels / 2) / pixels) as u16);
            }
        }
        self.sums.fill(0);
    }

    pub fn finish(self) -> Raster {
        let Layout { size, model, alpha, orientation, is_wide } = self.layout;
        let samples = match is_wide {
            true => self.depth.narrow(&self.means, self.layout.channels(), model),
            false => self.means.iter().map(|&mean| mean as u8).collect(),
        };
        let alpha = if alpha == Alpha::None { alpha } else { Alpha::Premultiplied };
        Raster { part: self.part, step: self.step, alpha, orientation, ..Raster::new(samples, size, model) }
    }
}

/// What cannot be seen must not colour its neighbours.
fn add_premultiplied<const CHANNELS: usize, const OPAQUE: u32>(sums: &mut [u32], row: &[u16]) {
    for (sums, pixel) in sums.as_chunks_mut::<CHANNELS>().0.iter_mut().zip(row.as_chunks::<CHANNELS>().0) {
        let opacity = u32::from(pixel[CHANNELS - 1]);
        for channel in 0..CHANNELS - 1 {
            sums[channel] += (u32::from(pixel[channel]) * opacity + OPAQUE / 2) / OPAQUE;
        }
        sums[CHANNELS - 1] += opacity;
    }
}
