//! One decode: what is wanted of the picture, and the leave to spend memory on it.

use std::cell::Cell;

use image::metadata::Orientation;

use super::{Crop, PictureError};
use crate::memory::{Budget, Loan};
use crate::turn;

/// A resampling filter needs memory in proportion to a side, whatever the area.
const LONGEST_SIDE: u32 = 1_000_000;
/// A decode of more pixels or more memory takes too long for the queue of quick requests.
const QUICK_PIXELS: u64 = 30_000_000;
const QUICK_BYTES: u64 = 32 << 20;
/// For the result, and its copies while it is resampled, converted and turned.
const RESULT_BYTES_PER_PIXEL: u64 = 8;

/// The most that each side of the result may measure.
#[derive(Clone, Copy)]
pub struct Bounds {
    pub shorter: u32,
    pub longer: u32,
}

impl Bounds {
    pub const NONE: Self = Self { shorter: u32::MAX, longer: u32::MAX };
}

/// What shows through where a picture is transparent.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Ground {
    /// White, unless the picture would vanish on that.
    Light,
    Black,
}

/// The wanted part of the stored pixels, and the size to reduce it to.
pub(super) struct Plan {
    pub part: [u32; 4],
    pub size: (u32, u32),
}

impl Plan {
    /// How many stored pixels become one, along the side that is reduced least.
    pub fn reduction(&self) -> f64 {
        let [_, _, width, height] = self.part.map(f64::from);
        (width / f64::from(self.size.0)).min(height / f64::from(self.size.1))
    }
}

pub(super) struct Job<'a> {
    crop: Crop,
    bounds: Bounds,
    max_pixels: u64,
    budget: &'a Budget,
    loan: Option<Loan>,
    /// The most that any header has announced.
    pixels: Cell<u64>,
}

impl<'a> Job<'a> {
    pub fn new(crop: Crop, bounds: Bounds, max_pixels: u64, budget: &'a Budget) -> Self {
        Self { crop, bounds, max_pixels, budget, loan: None, pixels: Cell::new(0) }
    }

    /// Refuses a size that is past the limits; otherwise counts its pixels.
    pub fn check(&self, (width, height): (u32, u32)) -> Result<u64, PictureError> {
        let pixels = u64::from(width) * u64::from(height);
        if pixels == 0 {
            Err(PictureError::damaged("its header gives it no pixels"))
        } else if pixels > self.max_pixels {
            Err(PictureError::TooManyPixels { width, height, limit: self.max_pixels })
        } else if width.max(height) > LONGEST_SIDE {
            Err(PictureError::unsupported(format_args!("a side of more than {LONGEST_SIDE} pixels")))
        } else {
            self.pixels.update(|most| most.max(pixels));
            Ok(pixels)
        }
    }

    /// Waits until the codec may hold this many bytes in all, in place of what it held before.
    pub fn reserve(&mut self, bytes: u64) -> Result<(), PictureError> {
        // Two jobs that each waited while holding a loan could wait for each other.
        self.loan = None;
        if self.pixels.get() > QUICK_PIXELS || bytes > QUICK_BYTES {
            turn::step_aside()?;
        }
        let Bounds { shorter, longer } = self.bounds;
        let result_pixels = (u64::from(shorter.min(longer)) * u64::from(longer)).min(self.pixels.get());
        self.loan = Some(self.budget.borrow_blocking(bytes.saturating_add(RESULT_BYTES_PER_PIXEL * result_pixels))?);
        Ok(())
    }

    /// The gate that a codec passes before it allocates pixels: [`Self::check`], then [`Self::reserve`].
    pub fn admit(&mut self, size: (u32, u32), bytes_per_pixel: u64) -> Result<(), PictureError> {
        self.reserve(self.check(size)?.saturating_mul(bytes_per_pixel))
    }

    pub fn plan(&self, stored_size: (u32, u32), orientation: Orientation) -> Plan {
        let part @ [_, _, width, height] = self.crop.before(orientation).in_pixels(stored_size);
        let ratio = |limit: u32, side: u32| f64::from(limit) / f64::from(side);
        let scale =
            ratio(self.bounds.shorter, width.min(height)).min(ratio(self.bounds.longer, width.max(height))).min(1.0);
        let reduced = |side: u32| ((f64::from(side) * scale).round() as u32).max(1);
        Plan { part, size: (reduced(width), reduced(height)) }
    }
}
