//! The map between two views of one flat picture.

use ndarray::Array2;

use super::grey::Point;
use crate::cholesky::inverse_factor;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Homography([[f32; 3]; 3]);

/// How much of a map is free, as its number of unknowns.
#[derive(Clone, Copy)]
pub enum Freedom {
    Affine = 6,
    Projective = 8,
}

impl Homography {
    /// Turns and scales about `from`, and moves that to `to`.
    pub fn similarity(from: Point, to: Point, scale: f32, turn: f32) -> Self {
        let (sine, cosine) = turn.sin_cos();
        let a = scale * cosine;
        let b = scale * sine;
        Self([[a, -b, to[0] - a * from[0] + b * from[1]], [b, a, to[1] - b * from[0] - a * from[1]], [0.0, 0.0, 1.0]])
    }

    pub fn stretch(across: f32, down: f32) -> Self {
        Self([[across, 0.0, 0.0], [0.0, down, 0.0], [0.0, 0.0, 1.0]])
    }

    pub fn mirror(width: f32) -> Self {
        Self([[-1.0, 0.0, width], [0.0, 1.0, 0.0], [0.0, 0.0, 1.0]])
    }

    /// By least squares, from the first point of each pair to the second.
    pub fn fit(pairs: &[(Point, Point)], freedom: Freedom) -> Self {
        let centre_from = centring(pairs.iter().map(|pair| pair.0));
        let centre_to = centring(pairs.iter().map(|pair| pair.1));
        let unknowns = freedom as usize;
        let mut products = Array2::zeros((unknowns, unknowns));
        let mut targets = vec![0.0; unknowns];
        for &(from, to) in pairs {
            let [x, y] = centre_from.apply(from);
            let [u, v] = centre_to.apply(to);
            let across = [x, y, 1.0, 0.0, 0.0, 0.0, -u * x, -u * y];
            let down = [0.0, 0.0, 0.0, x, y, 1.0, -v * x, -v * y];
            for ((row, column), product) in products.indexed_iter_mut() {
                *product += across[row] * across[column] + down[row] * down[column];
            }
            for (row, target) in targets.iter_mut().enumerate() {
                *target += across[row] * u + down[row] * v;
            }
        }
        let factor = inverse_factor(products.view());
        let solution = factor.t().dot(&factor.dot(&ndarray::aview1(&targets)));
        let mut matrix = Self::stretch(1.0, 1.0).0;
        matrix.as_flattened_mut().iter_mut().zip(solution).for_each(|(entry, value)| *entry = value);
        centre_from.then(Self(matrix)).then(centre_to.inverse())
    }

    /// A point beyond the horizon goes very far away.
    #[inline(always)]
    pub fn apply(&self, [x, y]: Point) -> Point {
        let row = |[a, b, c]: [f32; 3]| a * x + b * y + c;
        let depth = row(self.0[2]).max(1e-6);
        [row(self.0[0]) / depth, row(self.0[1]) / depth]
    }

    pub fn then(self, next: Self) -> Self {
        Self(next.0.map(|row| [0, 1, 2].map(|column| (0..3).map(|at| row[at] * self.0[at][column]).sum())))
    }

    pub fn inverse(self) -> Self {
        let entry = |row: usize, column: usize| self.0[row % 3][column % 3];
        let cofactor = |row: usize, column: usize| {
            entry(row + 1, column + 1) * entry(row + 2, column + 2)
                - entry(row + 1, column + 2) * entry(row + 2, column + 1)
        };
        let determinant: f32 = (0..3).map(|column| entry(0, column) * cofactor(0, column)).sum();
        Self([0, 1, 2].map(|row| [0, 1, 2].map(|column| cofactor(column, row) / determinant)))
    }

    /// By how much it enlarges areas at a point; negative if it mirrors them.
    pub fn area_gain(&self, [x, y]: Point) -> f32 {
        let [own, right, below] = [[x, y], [x + 1.0, y], [x, y + 1.0]].map(|point| self.apply(point));
        cross(own, right, below)
    }
}

/// Twice the area of a triangle; positive if it runs clockwise on a screen.
pub fn cross(a: Point, b: Point, c: Point) -> f32 {
    (b[0] - a[0]) * (c[1] - a[1]) - (b[1] - a[1]) * (c[0] - a[0])
}

pub fn distance(a: Point, b: Point) -> f32 {
    ((a[0] - b[0]).powi(2) + (a[1] - b[1]).powi(2)).sqrt()
}

pub fn centroid(points: impl ExactSizeIterator<Item = Point>) -> Point {
    let count = points.len() as f32;
    points.fold([0.0; 2], |sum, [x, y]| [sum[0] + x / count, sum[1] + y / count])
}

/// Brings points round the origin, at a distance of about 1, which keeps the equations well conditioned.
fn centring(points: impl ExactSizeIterator<Item = Point> + Clone) -> Homography {
    let count = points.len() as f32;
    let middle = centroid(points.clone());
    let spread = points.map(|point| distance(point, middle)).sum::<f32>() / count;
    Homography::similarity(middle, [0.0; 2], 1.0 / spread.max(1e-3), 0.0)
}
