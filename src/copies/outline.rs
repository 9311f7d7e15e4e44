//! The part that two aligned pictures have in common, as a polygon.

use itertools::Itertools;

use super::grey::Point;
use super::homography::{Homography, cross};

/// Convex, and in fractions of a picture.
pub struct Outline(Vec<Point>);

/// The corners of the least and of the greatest coordinates.
pub type Bounds = [Point; 2];

pub const WHOLE: Bounds = [[0.0; 2], [1.0; 2]];

pub fn corners([[left, top], [right, bottom]]: Bounds) -> [Point; 4] {
    [[left, top], [right, top], [right, bottom], [left, bottom]]
}

pub fn bounds_of(points: impl IntoIterator<Item = Point>) -> Bounds {
    let widen =
        |[least, most]: Bounds, [x, y]: Point| [[least[0].min(x), least[1].min(y)], [most[0].max(x), most[1].max(y)]];
    points.into_iter().fold([[f32::MAX; 2], [f32::MIN; 2]], widen)
}

impl Outline {
    /// What lies within `bounds` and inside the query, to whose fractions `map` leads. `None` if that is nothing.
    pub fn new(bounds: Bounds, map: Homography) -> Option<Self> {
        let mut points = corners(bounds).map(|corner| map.apply(corner)).to_vec();
        for axis in 0..2 {
            points = clipped(&points, |point| point[axis]);
            points = clipped(&points, |point| 1.0 - point[axis]);
        }
        let inverse = map.inverse();
        let outline = Self(points.into_iter().map(|point| inverse.apply(point)).collect());
        let [least, most] = outline.bounds();
        let is_sound = outline.0.len() >= 3 && least.iter().chain(&most).all(|place| (-0.01..1.01).contains(place));
        is_sound.then_some(outline)
    }

    pub fn mapped(&self, map: Homography) -> Self {
        Self(self.0.iter().map(|&point| map.apply(point)).collect())
    }

    pub fn area(&self) -> f32 {
        self.0[1..].iter().tuple_windows().map(|(&b, &c)| cross(self.0[0], b, c)).sum::<f32>().abs() / 2.0
    }

    pub fn bounds(&self) -> Bounds {
        bounds_of(self.0.iter().copied())
    }

    /// The four corners that keep most of it, from the top left on.
    pub fn quadrilateral(mut self) -> [Point; 4] {
        while self.0.len() > 4 {
            let losses = self.0.iter().circular_tuple_windows().map(|(&a, &b, &c)| cross(a, b, c).abs());
            let before_least = losses.position_min_by(f32::total_cmp).unwrap_or(0);
            self.0.remove((before_least + 1) % self.0.len());
        }
        let first = self.0.iter().map(|[x, y]| x + y).position_min_by(f32::total_cmp).unwrap_or(0);
        std::array::from_fn(|corner| self.0[(first + corner) % self.0.len()])
    }
}

/// The part of a polygon where `depth`, which is linear, is not negative.
fn clipped(points: &[Point], depth: impl Fn(Point) -> f32) -> Vec<Point> {
    let mut kept = Vec::new();
    for (&from, &to) in points.iter().circular_tuple_windows() {
        if depth(from) >= 0.0 {
            kept.push(from);
        }
        if (depth(from) >= 0.0) != (depth(to) >= 0.0) {
            let share = depth(from) / (depth(from) - depth(to));
            kept.push([0, 1].map(|axis| from[axis] + share * (to[axis] - from[axis])));
        }
    }
    kept
}
