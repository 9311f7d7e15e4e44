//! A query, and its form for one table: each term projected and coded once.

use super::basis::{Basis, ROUNDING};
use super::clusters::mean;
use super::codes::StageQuery;
use super::metric::Metric;
use super::sketch::{self, PlaneQuery};
use crate::simd::sum;

/// The distance to a row is the weighted sum of the terms' distances, added in this order.
pub type Query = [Term];

#[derive(Clone, Debug)]
pub struct Term {
    pub column: usize,
    /// Finite and not negative.
    pub weight: f32,
    pub vector: Vec<f32>,
}

impl Term {
    #[inline(always)]
    pub(super) fn embedded(&self, metric: Metric) -> Vec<f32> {
        let mut vector = self.vector.clone();
        metric.embed(&mut vector);
        vector
    }
}

/// A term, for the mean bound.
pub struct MeanProbe<'a> {
    pub term: &'a Term,
    pub mean: f32,
}

impl<'a> MeanProbe<'a> {
    pub fn new(term: &'a Term, metric: Metric) -> Self {
        Self { term, mean: mean(&term.embedded(metric)) }
    }

    /// Paper 1's theorem 2.1: a row is at least n × (gap between the means)² away.
    #[inline(always)]
    pub fn bound(&self, row_mean: f32) -> f32 {
        let gap = ((row_mean - self.mean).abs() - 1e-6 * (row_mean.abs() + self.mean.abs())).max(0.0);
        self.term.weight * self.term.vector.len() as f32 * gap * gap
    }
}

/// A term whose column has a basis, for the other bounds.
pub struct Probe<'a> {
    pub term: &'a Term,
    pub basis: &'a Basis,
    pub planes: Vec<PlaneQuery>,
    pub stages: Vec<StageQuery>,
    /// How far `f32` rounding may have moved its coordinates.
    pub rounding: f32,
}

impl<'a> Probe<'a> {
    #[inline(always)]
    pub fn new(term: &'a Term, metric: Metric, basis: &'a Basis) -> Self {
        let mut vector = term.embedded(metric);
        // Embedding rounds by the size of the values themselves, however near the centre they lie.
        let mut rounding = 1e-6 * length(&vector);
        vector.iter_mut().zip(&basis.centre).for_each(|(value, centre)| *value -= centre);
        rounding += ROUNDING * length(&vector);
        let coordinates = basis.project(&vector);
        let mut planes = Vec::with_capacity(basis.planes.len());
        for (&spread, coordinates) in basis.planes.iter().zip(coordinates.as_chunks().0) {
            planes.push(PlaneQuery::new(coordinates, sketch::step(spread)));
        }
        let mut stages = Vec::with_capacity(basis.stages.len());
        for axes in &basis.stages {
            stages.push(StageQuery::new(&coordinates[axes.clone()], rounding));
        }
        Self { term, basis, planes, stages, rounding }
    }
}

#[inline(always)]
pub fn length(vector: &[f32]) -> f32 {
    sum(vector, |value| value * value).sqrt()
}
