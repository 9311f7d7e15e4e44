//! One descriptor's rows in a segment, and what a search reads in their place.

use std::io;

use bytemuck::Zeroable;
use bytes::Bytes;
use ndarray::Array2;

use super::CLUSTER_ROWS;
use super::array::{Array, Shelf};
use super::basis::{Basis, PLANES, Projector, embedded};
use super::clusters::{map_blocks, mean};
use super::codes::{code_row, lines_for};
use super::matrix::Matrix;
use super::probe::length;
use super::sketch::{self, Boxes, Plane};
use crate::simd::{Line, vectorized};

pub struct Column {
    pub matrix: Matrix,
    pub means: Array<f32>,
    pub boxes: Vec<Boxes>,
    /// Each has an entry for each cluster.
    pub planes: [Array<Plane>; PLANES],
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
    planes: [Vec<Plane>; PLANES],
    stages: Vec<Vec<Line>>,
}

impl Coded {
    fn new(matrix: &Matrix, basis: &Basis, order: &[u32]) -> Self {
        let rows = order.len();
        let axes = basis.stages.last().filter(|_| matrix.is_bounded()).map(|stage| stage.end);
        let projector = axes.map(|axes| basis.projector(rows, axes));
        let mut all = Self { means: Vec::with_capacity(rows), ..Self::default() };
        if projector.is_some() {
            all.planes = std::array::from_fn(|_| Vec::with_capacity(rows.div_ceil(CLUSTER_ROWS)));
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
            boxes: Boxes::around(&coded.planes[0], matrix.rows()),
            means: Array::Heap(coded.means),
            planes: coded.planes.map(Array::Heap),
            stages: coded.stages.into_iter().map(Array::Heap).collect(),
            missing: matrix.count_missing(),
            is_bounded: matrix.is_bounded(),
            matrix,
        }
    }

    /// Its matrix has just been put there.
    fn shelved(mut self, shelf: &mut dyn Shelf) -> io::Result<Self> {
        shelf.put(bytemuck::cast_slice(&Vec::from_iter(self.matrix.missing.ones().map(|row| row as u32))))?;
        shelf.put(&[u8::from(self.is_bounded)])?;
        self.means.shelve(shelf)?;
        if !self.stages.is_empty() {
            self.planes.iter_mut().try_for_each(|planes| planes.shelve(shelf))?;
            self.stages.iter_mut().try_for_each(|lines| lines.shelve(shelf))?;
        }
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
            boxes: Vec::new(),
            planes: Default::default(),
            stages: Vec::new(),
            missing: matrix.count_missing(),
            matrix,
        };
        if column.is_bounded && !basis.is_empty() {
            for planes in &mut column.planes {
                *planes = Array::shelved(next()?, rows.div_ceil(CLUSTER_ROWS))?;
            }
            column.boxes = Boxes::around(&column.planes[0], rows);
            for axes in &basis.stages {
                column.stages.push(Array::shelved(next()?, rows * lines_for(axes.len()))?);
            }
        }
        Ok(column)
    }

    pub fn heap_bytes(&self) -> usize {
        let planes: usize = self.planes.iter().map(Array::heap_bytes).sum();
        let stages: usize = self.stages.iter().map(Array::heap_bytes).sum();
        self.matrix.heap_bytes() + self.means.heap_bytes() + size_of_val(&self.boxes[..]) + planes + stages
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
        coded.planes = std::array::from_fn(|_| vec![Plane::zeroed(); rows.div_ceil(CLUSTER_ROWS)]);
        coded.stages = basis.stages.iter().map(|axes| vec![Line::zeroed(); rows * lines_for(axes.len())]).collect();
        let step = sketch::step(basis);
        for (row, (centred, coordinates)) in vectors.rows().into_iter().zip(projected.rows()).enumerate() {
            let coordinates = coordinates.as_slice().expect("contiguous");
            for (planes, coordinates) in coded.planes.iter_mut().zip(coordinates.as_chunks().0) {
                planes[row / CLUSTER_ROWS].set(row % CLUSTER_ROWS, coordinates, step);
            }
            let length = length(centred.as_slice().expect("contiguous"));
            for (lines, axes) in coded.stages.iter_mut().zip(&basis.stages) {
                let width = lines_for(axes.len());
                code_row(&coordinates[axes.clone()], length, &mut lines[row * width..][..width]);
            }
        }
        coded
    }
}
