//! An immutable run of rows with a column per descriptor. A table is one large segment and a few small ones.

use std::sync::Arc;

use rayon::prelude::*;

use super::CLUSTER_ROWS;
use super::basis::Basis;
use super::clusters::{self, PARALLEL_ROWS};
use super::codes::Codes;
use super::matrix::Matrix;
use super::metric::Metric;

const FEW_CLUSTERS: usize = 4;

/// The axes of each column. All segments of a table share them, so a query is coded once.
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
    pub(super) columns: Vec<CodedMatrix>,
}

pub(super) struct CodedMatrix {
    pub matrix: Matrix,
    pub codes: Codes,
    /// The same in clusters of this column's own. In the first column's, an embedding's near rows lie scattered, and
    /// a search by it alone would read most of the codes.
    pub own_codes: Option<Codes>,
    pub missing: usize,
    /// Otherwise it has no codes, and a search scores every row.
    pub is_bounded: bool,
}

impl Segment {
    /// With the rows in [`Schema::order`], which it returns too.
    pub fn build(schema: Arc<Schema>, matrices: Vec<Matrix>) -> (Self, Vec<u32>) {
        let order = schema.order(&matrices);
        (Self::in_order(schema, matrices, &order), order)
    }

    pub fn in_order(schema: Arc<Schema>, matrices: Vec<Matrix>, order: &[u32]) -> Self {
        let columns_to_a_task = if order.len() > PARALLEL_ROWS { 1 } else { matrices.len() };
        let matrices = matrices.into_par_iter().zip(&schema.columns).enumerate().with_min_len(columns_to_a_task);
        let columns = matrices.map(|(column, (mut matrix, (_, basis)))| {
            matrix.reorder(order);
            let is_bounded = matrix.is_bounded();
            let none = Basis::none(matrix.dimensions);
            let codes = Codes::build(&matrix, if is_bounded { basis } else { &none }, None);
            let gains = column > 0 && is_bounded && basis.is_spread_out() && order.len() > FEW_CLUSTERS * CLUSTER_ROWS;
            let own_codes = gains.then(|| Codes::build(&matrix, basis, Some(clusters::order(&matrix, basis))));
            CodedMatrix { codes, own_codes, missing: matrix.count_missing(), is_bounded, matrix }
        });
        Self { columns: columns.collect(), schema }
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
        let codes = self.columns.iter().flat_map(|column| column.own_codes.iter().chain([&column.codes]));
        codes.map(Codes::bytes).chain(self.columns.iter().map(|column| column.matrix.bytes())).sum()
    }
}
