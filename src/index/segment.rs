//! An immutable run of rows with a column per descriptor. A table is one large segment and a few small ones.

use std::sync::Arc;

use super::basis::Basis;
use super::clusters;
use super::codes::Codes;
use super::matrix::Matrix;
use super::metric::Metric;

/// The axes of each column. All segments of a table share them, so a query is coded once.
pub struct Schema {
    pub(super) columns: Vec<(Metric, Basis)>,
}

impl Schema {
    pub fn fit(matrices: &[Matrix]) -> Arc<Self> {
        Arc::new(Self { columns: matrices.iter().map(|matrix| (matrix.metric, Basis::fit(matrix))).collect() })
    }
}

pub struct Segment {
    schema: Arc<Schema>,
    pub(super) columns: Vec<CodedMatrix>,
}

pub(super) struct CodedMatrix {
    pub matrix: Matrix,
    pub codes: Codes,
    pub missing: usize,
}

impl Segment {
    /// Clusters and sorts the rows by the first matrix. Also returns, for each row, where it was in the input.
    pub fn build(schema: Arc<Schema>, matrices: Vec<Matrix>) -> (Self, Vec<u32>) {
        let order = clusters::order(&matrices[0], &schema.columns[0].1);
        let columns = matrices.into_iter().zip(&schema.columns).map(|(mut matrix, (_, basis))| {
            matrix.reorder(&order);
            CodedMatrix { codes: Codes::build(&matrix, basis), missing: matrix.missing.count_ones(..), matrix }
        });
        (Self { columns: columns.collect(), schema }, order)
    }

    pub fn schema(&self) -> &Arc<Schema> {
        &self.schema
    }

    pub fn rows(&self) -> usize {
        self.columns[0].matrix.rows()
    }

    /// Whether its codes are likely to come from main memory, so that prefetching them pays.
    pub(super) fn outgrows_cache(&self) -> bool {
        self.rows() > 50_000
    }

    pub fn vector(&self, column: usize, row: usize) -> Option<Vec<f32>> {
        self.columns[column].matrix.row(row)
    }

    pub fn vectors(&self, row: usize) -> Vec<Option<Vec<f32>>> {
        self.columns.iter().map(|column| column.matrix.row(row)).collect()
    }

    pub fn bytes(&self) -> usize {
        self.columns.iter().map(|column| column.matrix.bytes() + column.codes.bytes()).sum()
    }
}
