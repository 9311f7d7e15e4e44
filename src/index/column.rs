//! One descriptor's rows in a segment, and what a search reads in their place.

use std::io;

use bytemuck::Zeroable;
use bytes::Bytes;
use ndarray::Array2;

use super::CLUSTER_ROWS;
use super::array::{Array, Shelf};
use super::basis::{Basis, Projector, embedded};
use super::clusters::{map_blocks, mean};
use super::codes::{code_row, lines_for};
use super::matrix::Matrix;
use super::probe::length;
use super::sketch::{self, Plane, Sketches};
use crate::simd::{Line, vectorized};

pub struct Column {
    pub matrix: Matrix,
    pub means: Array<f32>,
    pub sketches: Sketches,
    /// Each has the same number of lines for each row.
    pub stages: Vec<Array<Line>>,
    pub missing: usize,
    /// Otherwise it has no codes, and a search scores every row.
    pub is_bounded: bool,
}

/// The codes of some rows.
#[derive(Default)]
struct Coded {
    means: Vec<f32>,
    planes: Vec<Vec<Plane>>,
    stages: Vec<Vec<Line>>,
    is_bounded: bool,
}

impl Coded {
    fn new(matrix: &Matrix, basis: &Basis, order: &[u32]) -> Self {
        let rows = order.len();
        let is_bounded = matrix.is_bounded();
        let axes = basis.stages.last().filter(|_| is_bounded).map(|stage| stage.end);
        let projector = axes.map(|axes| basis.projector(rows, axes));
        let mut all = Self { means: Vec::with_capacity(rows), is_bounded, ..Self::default() };
        if projector.is_some() {
            all.planes = basis.planes.iter().map(|_| Vec::with_capacity(rows.div_ceil(CLUSTER_ROWS))).collect();
            all.stages = basis.stages.iter().map(|stage| Vec::with_capacity(rows * lines_for(stage.len()))).collect();
        }
        let code = |places| code_block(&mut embedded(matrix, &order[places]), basis, projector.as_ref());
        for block in map_blocks(rows, code) {
            all.means.extend(block.means);
            all.planes.iter_mut().zip(block.planes).for_each(|(all, part)| all.extend(part));
            all.stages.iter_mut().zip(block.stages).for_each(|(all, part)| all.extend(part));
        }
        all
    }
}

impl Column {
    /// `order` says where in the matrix each row is to come from.
    pub fn new(mut matrix: Matrix, basis: &Basis, order: &[u32]) -> Self {
        let coded = Coded::new(&matrix, basis, order);
        matrix.reorder(order);
        Self::of(matrix, coded)
    }

    pub fn on_shelf(shelf: &mut dyn Shelf, mut matrix: Matrix, basis: &Basis, order: &[u32]) -> io::Result<Self> {
        let (values, coded) = rayon::join(|| matrix.put_in_order(shelf, order), || Coded::new(&matrix, basis, order));
        matrix.reorder_missing(order);
        matrix.take_values(values?)?;
        Self::of(matrix, coded).shelved(shelf)
    }

    fn of(matrix: Matrix, coded: Coded) -> Self {
        Self {
            sketches: Sketches::new(coded.planes.into_iter().map(Array::Heap).collect(), matrix.rows()),
            means: Array::Heap(coded.means),
            stages: coded.stages.into_iter().map(Array::Heap).collect(),
            missing: matrix.count_missing(),
            is_bounded: coded.is_bounded,
            matrix,
        }
    }

    /// Its matrix has just been put there.
    fn shelved(mut self, shelf: &mut dyn Shelf) -> io::Result<Self> {
        shelf.put(bytemuck::cast_slice(&Vec::from_iter(self.matrix.missing.ones().map(|row| row as u32))))?;
        shelf.put(&[u8::from(self.is_bounded)])?;
        self.means.shelve(shelf)?;
        self.sketches.planes.iter_mut().try_for_each(|planes| planes.shelve(shelf))?;
        self.stages.iter_mut().try_for_each(|lines| lines.shelve(shelf))?;
        Ok(self)
    }

    pub fn from_shelf(
        arrays: &mut dyn Iterator<Item = Bytes>,
        mut matrix: Matrix,
        basis: &Basis,
        rows: usize,
    ) -> io::Result<Self> {
        let mut next = || arrays.next().ok_or(io::ErrorKind::UnexpectedEof);
        matrix.missing.grow(rows);
        matrix.take_values(next()?)?;
        matrix.missing.extend(bytemuck::pod_collect_to_vec::<u8, u32>(&next()?).into_iter().map(|row| row as usize));
        let mut column = Self {
            is_bounded: *next()? == [1],
            means: Array::shelved(next()?, rows)?,
            sketches: Sketches::default(),
            stages: Vec::new(),
            missing: matrix.count_missing(),
            matrix,
        };
        if column.is_bounded {
            let planes = basis.planes.iter().map(|_| Array::shelved(next()?, rows.div_ceil(CLUSTER_ROWS)));
            column.sketches = Sketches::new(planes.collect::<io::Result<_>>()?, rows);
            for axes in &basis.stages {
                column.stages.push(Array::shelved(next()?, rows * lines_for(axes.len()))?);
            }
        }
        Ok(column)
    }

    pub fn heap_bytes(&self) -> usize {
        let stages: usize = self.stages.iter().map(Array::heap_bytes).sum();
        self.matrix.heap_bytes() + self.means.heap_bytes() + self.sketches.heap_bytes() + stages
    }
}

vectorized! { widest:
    fn code_block(vectors: &mut Array2<f32>, basis: &Basis, projector: Option<&Projector>) -> Coded {
        let (rows, dimensions) = vectors.dim();
        let mut coded = Coded::default();
        for vector in vectors.as_slice().expect("contiguous").chunks_exact(dimensions) {
            coded.means.push(mean(vector));
        }
        let Some(projector) = projector else { return coded };
        let projected = projector.project(vectors);
        let mut sketches = Vec::with_capacity(rows * basis.planes.len());
        coded.stages = basis.stages.iter().map(|axes| vec![Line::zeroed(); rows * lines_for(axes.len())]).collect();
        for (row, (centred, coordinates)) in vectors.rows().into_iter().zip(projected.rows()).enumerate() {
            let coordinates = coordinates.as_slice().expect("contiguous");
            sketch::code_row(coordinates, basis, &mut sketches);
            let length = length(centred.as_slice().expect("contiguous"));
            for (lines, axes) in coded.stages.iter_mut().zip(&basis.stages) {
                let width = lines_for(axes.len());
                code_row(&coordinates[axes.clone()], length, &mut lines[row * width..][..width]);
            }
        }
        coded.planes = sketch::planes_of(sketches.chunks_exact(basis.planes.len()), basis);
        coded
    }
}
