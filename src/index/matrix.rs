//! One descriptor's normalised rows.

use std::io;

use bytes::Bytes;
use fixedbitset::FixedBitSet;

use super::LARGEST_BOUNDED;
use super::array::{Array, Shelf};
use super::metric::Metric;
use crate::simd::{nearest_integer, prefetch};

pub struct Matrix {
    pub(super) metric: Metric,
    pub(super) dimensions: usize,
    values: Values,
    /// Rows whose vector is not computed yet. They hold zeros and are never hits.
    pub(super) missing: FixedBitSet,
}

enum Values {
    Float(Array<f32>),
    /// Whole multiples of `unit`, at half the memory.
    Fixed {
        unit: f32,
        steps: Array<i16>,
    },
}

impl Matrix {
    /// An empty matrix for any finite values.
    pub fn new(metric: Metric, dimensions: usize) -> Self {
        Self { metric, dimensions, values: Values::Float(Array::default()), missing: FixedBitSet::new() }
    }

    /// An empty matrix for values that are 16-bit multiples of `unit`.
    pub(super) fn fixed(metric: Metric, dimensions: usize, unit: f32) -> Self {
        Self { values: Values::Fixed { unit, steps: Array::default() }, ..Self::new(metric, dimensions) }
    }

    pub fn rows(&self) -> usize {
        self.missing.len()
    }

    pub fn reserve(&mut self, rows: usize) {
        match &mut self.values {
            Values::Float(values) => values.to_mut().reserve_exact(rows * self.dimensions),
            Values::Fixed { steps, .. } => steps.to_mut().reserve_exact(rows * self.dimensions),
        }
    }

    pub fn push(&mut self, vector: Option<&[f32]>) {
        let row = self.rows();
        self.missing.grow(row + 1);
        self.missing.set(row, vector.is_none());
        assert!(vector.is_none_or(|vector| vector.len() == self.dimensions), "a row has the matrix's dimensions");
        let (vector, end) = (vector.unwrap_or_default(), (row + 1) * self.dimensions);
        match &mut self.values {
            Values::Float(values) => {
                values.to_mut().extend(vector);
                values.to_mut().resize(end, 0.0);
            }
            Values::Fixed { unit, steps } => {
                let per_unit = unit.recip();
                steps.to_mut().extend(vector.iter().map(|value| nearest_integer(value * per_unit) as i16));
                steps.to_mut().resize(end, 0);
            }
        }
    }

    /// Adds the rows of a matrix of the same kind.
    pub fn append(&mut self, other: &Self) {
        self.append_missing(other);
        match (&mut self.values, &other.values) {
            (Values::Float(values), Values::Float(more)) => values.to_mut().extend_from_slice(more),
            (Values::Fixed { steps, .. }, Values::Fixed { steps: more, .. }) => steps.to_mut().extend_from_slice(more),
            _ => unreachable!("one normaliser made both"),
        }
    }

    fn append_missing(&mut self, other: &Self) {
        let first = self.rows();
        self.missing.grow(first + other.rows());
        self.missing.extend(other.missing.ones().map(|row| first + row));
    }

    /// As [`Self::append`], with the values going to a shelf. They cannot be read before [`Self::take_values`].
    pub fn append_on(&mut self, shelf: &mut dyn Shelf, other: &Self) -> io::Result<()> {
        self.append_missing(other);
        shelf.extend(other.value_bytes())
    }

    /// Fails unless they are those of all its rows.
    pub fn take_values(&mut self, bytes: Bytes) -> io::Result<()> {
        let length = self.rows() * self.dimensions;
        match &mut self.values {
            Values::Float(values) => *values = Array::shelved(bytes, length)?,
            Values::Fixed { steps, .. } => *steps = Array::shelved(bytes, length)?,
        }
        Ok(())
    }

    fn value_bytes(&self) -> &[u8] {
        match &self.values {
            Values::Float(values) => bytemuck::cast_slice(values),
            Values::Fixed { steps, .. } => bytemuck::cast_slice(steps),
        }
    }

    /// Whether bounds hold for all of its rows.
    pub(super) fn is_bounded(&self) -> bool {
        match &self.values {
            Values::Float(values) => is_bounded(values),
            Values::Fixed { .. } => true,
        }
    }

    /// How many rows lack their vector.
    pub fn count_missing(&self) -> usize {
        self.missing.count_ones(..)
    }

    pub fn row(&self, row: usize) -> Option<Vec<f32>> {
        (!self.missing[row]).then(|| {
            let mut vector = vec![0.0; self.dimensions];
            self.read(row, &mut vector);
            vector
        })
    }

    /// Writes a row as it lies in the metric's Euclidean space.
    #[inline(always)]
    pub(super) fn read_embedded(&self, row: usize, out: &mut [f32]) {
        self.read(row, out);
        self.metric.embed(out);
    }

    #[inline(always)]
    fn read(&self, row: usize, out: &mut [f32]) {
        match &self.values {
            Values::Float(values) => out.copy_from_slice(self.slice(values, row)),
            Values::Fixed { unit, steps } => {
                out.iter_mut().zip(self.slice(steps, row)).for_each(|(out, &step)| *out = f32::from(step) * unit);
            }
        }
    }

    #[inline(always)]
    fn slice<'a, T>(&self, values: &'a [T], row: usize) -> &'a [T] {
        &values[row * self.dimensions..][..self.dimensions]
    }

    #[inline(always)]
    pub(super) fn distance(&self, query: &[f32], row: usize) -> f32 {
        match &self.values {
            Values::Float(values) => self.metric.measure(query, self.slice(values, row), |value| value),
            &Values::Fixed { unit, ref steps } => {
                self.metric.measure(query, self.slice(steps, row), |step| f32::from(step) * unit)
            }
        }
    }

    #[inline(always)]
    pub(super) fn prefetch(&self, row: usize) {
        match &self.values {
            Values::Float(values) => prefetch(self.slice(values, row)),
            Values::Fixed { steps, .. } => prefetch(self.slice(steps, row)),
        }
    }

    /// Puts old row `order[i]` at row `i`, in place: a copy would double a large table's memory.
    pub(super) fn reorder(&mut self, order: &[u32]) {
        match &mut self.values {
            Values::Float(values) => reorder(values.to_mut(), self.dimensions, order),
            Values::Fixed { steps, .. } => reorder(steps.to_mut(), self.dimensions, order),
        }
        self.reorder_missing(order);
    }

    /// Puts its values on a shelf, as [`Self::reorder`] would have them.
    pub(super) fn put_in_order(&self, shelf: &mut dyn Shelf, order: &[u32]) -> io::Result<Bytes> {
        const ROWS_AHEAD: usize = 8;
        let bytes = self.value_bytes();
        let width = bytes.len() / order.len().max(1);
        for (place, &row) in order.iter().enumerate() {
            self.prefetch(*order.get(place + ROWS_AHEAD).unwrap_or(&row) as usize);
            shelf.extend(&bytes[row as usize * width..][..width])?;
        }
        shelf.finish()
    }

    pub(super) fn reorder_missing(&mut self, order: &[u32]) {
        let before = self.missing.clone();
        for (row, &from) in order.iter().enumerate() {
            self.missing.set(row, before[from as usize]);
        }
    }

    pub(super) fn heap_bytes(&self) -> usize {
        match &self.values {
            Values::Float(values) => values.heap_bytes(),
            Values::Fixed { steps, .. } => steps.heap_bytes(),
        }
    }
}

/// Not `all`: without an early exit the loop is vectorised.
#[inline(always)]
pub(super) fn is_bounded(values: &[f32]) -> bool {
    values.iter().fold(true, |is_bounded, value| is_bounded & (value.abs() <= LARGEST_BOUNDED))
}

fn reorder<T: Copy>(values: &mut [T], width: usize, order: &[u32]) {
    let mut placed = FixedBitSet::with_capacity(order.len());
    let mut held = Vec::with_capacity(width);
    for start in 0..order.len() {
        if placed[start] {
            continue;
        }
        held.clear();
        held.extend_from_slice(&values[start * width..][..width]);
        let mut row = start;
        while !placed.put(row) {
            let from = order[row] as usize;
            if from == start {
                values[row * width..][..width].copy_from_slice(&held);
            } else {
                values.copy_within(from * width..(from + 1) * width, row * width);
            }
            row = from;
        }
    }
}
