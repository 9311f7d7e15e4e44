//! Tighter bounds, for the rows that their sketch lets through: a byte for each of many axes, row by row, in stages.
//!
//! The distance between two coded points, less how far coding moved each of them, is a lower bound of the real
//! distance along a stage's axes, and the stages' bounds add up.

use bytemuck::{Pod, Zeroable};
use half::bf16;

use super::basis::{ROUNDING, STAGE_FACTS, step_for};
use crate::simd::{Line, Simd, fold, larger, nearest_integer, sum};

const LARGEST_ROW_CODE: f32 = 63.0;
/// Makes a row's codes positive.
const ROW_OFFSET: i32 = 64;
const LARGEST_QUERY_CODE: f32 = 127.0;

/// They follow a row's codes in its last line.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct RowFacts {
    energy: f32,
    /// Each as a `bf16`, the upper half of an `f32`.
    step_and_error: u32,
}

const _: () = assert!(size_of::<RowFacts>() == STAGE_FACTS);

/// The lines that a row takes in a stage of so many axes.
pub fn lines_for(axes: usize) -> usize {
    (axes + STAGE_FACTS) / size_of::<Line>()
}

struct Coded {
    step: f32,
    /// The coded point's squared length, and its distance from the real one.
    energy: f32,
    error: f32,
}

#[inline(always)]
fn code(coordinates: &[f32], largest: f32, offset: i32, codes: &mut [i8]) -> Coded {
    let step = bf16::from_f32(step_for(fold(coordinates, 0.0, f32::abs, larger), largest)).to_f32();
    let per_step = step.recip();
    let rounded = |value: f32| nearest_integer((value * per_step).clamp(-largest, largest));
    let mut length = 0;
    for (code, &value) in codes.iter_mut().zip(coordinates) {
        *code = (rounded(value) + offset) as i8;
        length += rounded(value) * rounded(value);
    }
    let moved = sum(coordinates, |value| (value - rounded(value) as f32 * step).powi(2));
    Coded { step, energy: length as f32 * step * step, error: moved.sqrt() }
}

/// `length` is the row's distance from the centre.
#[inline(always)]
pub fn code_row(coordinates: &[f32], length: f32, lines: &mut [Line]) {
    let (codes, facts) = bytemuck::cast_slice_mut::<Line, i8>(lines).split_at_mut(coordinates.len());
    let Coded { step, energy, error } = code(coordinates, LARGEST_ROW_CODE, ROW_OFFSET, codes);
    // The hundredth makes up for rounding it to eight bits.
    let error = bf16::from_f32(1.01 * (error + ROUNDING * length));
    let step_and_error = step.to_bits() | u32::from(error.to_bits());
    facts.copy_from_slice(bytemuck::cast_slice(&[RowFacts { energy, step_and_error }]));
}

/// A query in one stage.
pub struct StageQuery {
    pub factors: Vec<Line>,
    /// What the rows' offset adds to a dot product.
    excess: i32,
    coded: Coded,
}

impl StageQuery {
    /// `rounding` is how far its coordinates may be from the true ones.
    #[inline(always)]
    pub fn new(coordinates: &[f32], rounding: f32) -> Self {
        let mut factors = vec![Line::zeroed(); lines_for(coordinates.len())];
        let codes = bytemuck::cast_slice_mut(&mut factors);
        let mut coded = code(coordinates, LARGEST_QUERY_CODE, 0, codes);
        coded.error += rounding;
        let excess = ROW_OFFSET * codes.iter().map(|&code| i32::from(code)).sum::<i32>();
        Self { factors, excess, coded }
    }
}

/// What was read of some rows in one stage.
#[derive(Default)]
pub struct Readings {
    dots: [i32; Self::COUNT],
    energies: [f32; Self::COUNT],
    steps_and_errors: [u32; Self::COUNT],
}

impl Readings {
    pub const COUNT: usize = 32;

    #[inline(always)]
    pub fn set(&mut self, place: usize, simd: impl Simd, factors: &[Line], row: &[Line]) {
        let facts = bytemuck::cast_ref::<Line, [RowFacts; 8]>(&row[row.len() - 1])[7];
        self.dots[place] = simd.dot(row, factors);
        self.energies[place] = facts.energy;
        self.steps_and_errors[place] = facts.step_and_error;
    }

    /// Each row's squared distance along this stage's axes is at least this.
    #[inline(always)]
    pub fn bounds(&self, StageQuery { excess, coded: own, .. }: &StageQuery) -> [f32; Self::COUNT] {
        let mut bounds = [0.0; Self::COUNT];
        for (place, bound) in bounds.iter_mut().enumerate() {
            let step = f32::from_bits(self.steps_and_errors[place] & 0xffff_0000);
            let error = f32::from_bits(self.steps_and_errors[place] << 16);
            let dot = (self.dots[place] - excess) as f32;
            let coded = self.energies[place] + own.energy - dot * step * (2.0 * own.step);
            *bound = larger(larger(coded, 0.0).sqrt() - (error + own.error), 0.0).powi(2);
        }
        bounds
    }
}
