//! An immutable run of rows with a column per descriptor. A table is one large segment and a few small ones.

use std::io;
use std::sync::{Arc, OnceLock};

use bytes::Bytes;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::array::Shelf;
use super::basis::Basis;
use super::blend::{Blend, Weights};
use super::clusters::{self, PARALLEL_ROWS};
use super::column::Column;
use super::matrix::Matrix;
use super::metric::Metric;

/// The axes of each column. All segments of a table share them, so a query is coded once.
#[derive(Serialize, Deserialize)]
pub struct Schema {
    pub(super) columns: Vec<(Metric, Basis)>,
}

impl Schema {
    pub fn fit(matrices: &[Matrix]) -> Arc<Self> {
        Arc::new(Self { columns: matrices.par_iter().map(|matrix| (matrix.metric, Basis::fit(matrix))).collect() })
    }

    /// Clusters and sorts rows by the first matrix. Returns, for each new place, where its row is in the input.
    pub fn order(&self, matrices: &[Matrix]) -> Vec<u32> {
        clusters::order(&matrices[0], &self.columns[0].1)
    }
}

pub struct Segment {
    schema: Arc<Schema>,
    pub(super) columns: Vec<Column>,
    pub(super) blend: OnceLock<Blend>,
}

impl Segment {
    /// With the rows in [`Schema::order`], which it returns too.
    pub fn build(schema: Arc<Schema>, matrices: Vec<Matrix>) -> (Self, Vec<u32>) {
        let order = schema.order(&matrices);
        let columns_to_a_task = if order.len() > PARALLEL_ROWS { 1 } else { matrices.len() };
        let matrices = matrices.into_par_iter().zip(&schema.columns).with_min_len(columns_to_a_task);
        let columns = matrices.map(|(matrix, (_, basis))| Column::new(matrix, basis, &order));
        let columns = columns.collect();
        (Self::of(schema, columns), order)
    }

    /// As [`Self::build`], with no more than one column's codes on the heap at a time.
    pub fn on_shelf(
        shelf: &mut dyn Shelf,
        schema: Arc<Schema>,
        matrices: Vec<Matrix>,
        order: &[u32],
    ) -> io::Result<Self> {
        let mut columns = Vec::new();
        for (matrix, (_, basis)) in matrices.into_iter().zip(&schema.columns) {
            columns.push(Column::on_shelf(shelf, matrix, basis, order)?);
        }
        Ok(Self::of(schema, columns))
    }

    /// From the arrays that [`Self::on_shelf`] put there, and an empty matrix of each column's kind.
    pub fn from_shelf(
        arrays: &mut dyn Iterator<Item = Bytes>,
        schema: Arc<Schema>,
        matrices: Vec<Matrix>,
        rows: usize,
    ) -> io::Result<Self> {
        let columns = matrices.into_iter().zip(&schema.columns);
        let columns = columns.map(|(matrix, (_, basis))| Column::from_shelf(arrays, matrix, basis, rows));
        let columns = columns.collect::<io::Result<_>>()?;
        Ok(Self::of(schema, columns))
    }

    fn of(schema: Arc<Schema>, columns: Vec<Column>) -> Self {
        Self { schema, columns, blend: OnceLock::new() }
    }

    /// Speeds up the later queries that have about these weights. Only the first call counts.
    pub fn blend(&self, weights: &Weights) {
        if self.rows() > 0 && weights.iter().all(|&(column, _)| self.columns[column].is_bounded) {
            let _ = self.blend.set(Blend::new(&self.columns, weights));
        }
    }

    pub fn schema(&self) -> &Arc<Schema> {
        &self.schema
    }

    pub fn rows(&self) -> usize {
        self.columns[0].matrix.rows()
    }

    /// For each column, the rows that lack its vector.
    pub fn missing(&self) -> Vec<usize> {
        self.columns.iter().map(|column| column.missing).collect()
    }

    pub fn prefetch(&self, column: usize, row: usize) {
        self.columns[column].matrix.prefetch(row);
    }

    pub fn vector(&self, column: usize, row: usize) -> Option<Vec<f32>> {
        self.columns[column].matrix.row(row)
    }

    pub fn vectors(&self, row: usize) -> Vec<Option<Vec<f32>>> {
        self.columns.iter().map(|column| column.matrix.row(row)).collect()
    }

    pub fn heap_bytes(&self) -> usize {
        self.columns.iter().map(Column::heap_bytes).sum()
    }
}
