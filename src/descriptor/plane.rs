//! One channel of a small image, and the loops over it that the compiler turns into SIMD.
//!
//! The loops are always inlined, so that they take the instruction set of the `vectorized!` function that calls them.

use std::mem::MaybeUninit;

/// Red, green and blue, from 0 to 255.
pub(crate) type Rgb = [Plane; 3];

/// A pixel and its eight neighbours, as `[row][column]`.
pub(crate) type Patch<T> = [[T; 3]; 3];

#[derive(Clone, Debug)]
pub(crate) struct Plane<T = f32> {
    pub width: usize,
    pub height: usize,
    /// Row after row.
    pub values: Vec<T>,
}

impl<T: Copy + Default> Plane<T> {
    #[cfg(test)]
    pub fn from_fn(width: usize, height: usize, pixel: impl Fn(usize, usize) -> T) -> Self {
        Self { width, height, values: (0..width * height).map(|at| pixel(at % width, at / width)).collect() }
    }

    pub fn filled(width: usize, height: usize, value: T) -> Self {
        Self { width, height, values: vec![value; width * height] }
    }

    #[inline(always)]
    pub fn row(&self, y: usize) -> &[T] {
        &self.values[y * self.width..][..self.width]
    }

    #[inline(always)]
    pub fn map<U: Copy + Default>(&self, pixel: impl Fn(T) -> U) -> Plane<U> {
        combine([self], |[value]| pixel(value))
    }

    /// Maps each 3×3 patch. Beyond the border lies `outside`, or if that is `None`, the nearest pixel.
    #[inline(always)]
    pub fn filter<U: Copy + Default>(&self, outside: Option<T>, patch: impl Fn(Patch<T>) -> U) -> Plane<U> {
        self.framed(outside).filter_inside(patch)
    }

    /// Maps each 3×3 patch that lies inside, so the result lacks a pixel on every side.
    #[inline(always)]
    pub fn filter_inside<U: Copy + Default>(&self, patch: impl Fn(Patch<T>) -> U) -> Plane<U> {
        let width = self.width - 2;
        let height = self.height - 2;
        let mut values = Vec::with_capacity(width * height);
        for (y, row) in values.spare_capacity_mut()[..width * height].chunks_exact_mut(width).enumerate() {
            map_patches(
                &self.values[y * self.width..],
                self.width,
                row,
                #[inline(always)]
                |around| MaybeUninit::new(patch(around)),
            );
        }
        // SAFETY: each row was filled. Clearing planes first would take a tenth of an import's time.
        unsafe { values.set_len(width * height) };
        Plane { width, height, values }
    }

    /// With one more pixel on every side: `outside`, or if that is `None`, the nearest.
    #[inline(always)]
    pub fn framed(&self, outside: Option<T>) -> Self {
        let width = self.width + 2;
        let height = self.height + 2;
        let mut values = Vec::with_capacity(width * height);
        for y in 0..height {
            let source = self.row(y.clamp(1, self.height) - 1);
            if let Some(outside) = outside.filter(|_| y == 0 || y == height - 1) {
                values.resize(values.len() + width, outside);
            } else {
                values.push(outside.unwrap_or(source[0]));
                values.extend_from_slice(source);
                values.push(outside.unwrap_or(source[self.width - 1]));
            }
        }
        Self { width, height, values }
    }
}

impl Plane {
    /// The means of 2×2 blocks.
    #[inline(always)]
    pub fn halved(&self) -> Self {
        let mut half = Self::filled(self.width / 2, self.height / 2, 0.0);
        for (y, row) in half.values.chunks_exact_mut(self.width / 2).enumerate() {
            let (upper, lower) = (self.row(2 * y).as_chunks::<2>().0, self.row(2 * y + 1).as_chunks::<2>().0);
            for ((mean, [a, b]), [c, d]) in row.iter_mut().zip(upper).zip(lower) {
                *mean = ((a + b) + (c + d)) * 0.25;
            }
        }
        half
    }

    /// Each pixel's place across and down, from −1 to 1.
    pub fn coordinates(&self) -> [Self; 2] {
        let place = |pixel: usize, pixels: usize| (2 * pixel + 1) as f32 / pixels as f32 - 1.0;
        let across = (0..self.width).map(|x| place(x, self.width)).collect::<Vec<_>>().repeat(self.height);
        let mut down = Vec::with_capacity(across.len());
        for y in 0..self.height {
            down.extend(std::iter::repeat_n(place(y, self.height), self.width));
        }
        [across, down].map(|values| Self { values, ..*self })
    }

    /// The mean and variance of `places`, weighted by this plane, whose sum is `mass`.
    #[inline(always)]
    pub fn moments(&self, places: &Self, mass: f32) -> (f32, f32) {
        let mean = sum([self, places], |[weight, at]| weight * at) / mass;
        (mean, sum([self, places], |[weight, at]| weight * (at - mean) * (at - mean)) / mass)
    }

    #[inline(always)]
    pub fn mean(&self) -> f32 {
        sum([self], |[value]| value) / self.values.len() as f32
    }
}

/// Fills `results` from the 3×3 patches that begin at each of the first values, in rows of this width.
#[inline(always)]
pub(crate) fn map_patches<T: Copy, U>(values: &[T], width: usize, results: &mut [U], patch: impl Fn(Patch<T>) -> U) {
    let count = results.len();
    let (above, level, below) = (values, &values[width..], &values[2 * width..]);
    let (a, b, c) = (&above[..count], &above[1..][..count], &above[2..][..count]);
    let (d, e, f) = (&level[..count], &level[1..][..count], &level[2..][..count]);
    let (g, h, i) = (&below[..count], &below[1..][..count], &below[2..][..count]);
    for x in 0..count {
        results[x] = patch([[a[x], b[x], c[x]], [d[x], e[x], f[x]], [g[x], h[x], i[x]]]);
    }
}

/// Maps the pixels of planes of one size to a new plane.
#[inline(always)]
pub(crate) fn combine<T: Copy + Default, U: Copy + Default, const N: usize>(
    planes: [&Plane<T>; N],
    pixel: impl Fn([T; N]) -> U,
) -> Plane<U> {
    let Plane { width, height, .. } = *planes[0];
    let count = width * height;
    let inputs = parts_of(planes, 0, count);
    let mut values = Vec::with_capacity(count);
    for (at, value) in (0..count).zip(&mut values.spare_capacity_mut()[..count]) {
        value.write(pixel(values_at(inputs, at)));
    }
    // SAFETY: all were written.
    unsafe { values.set_len(count) };
    Plane { width, height, values }
}

/// Sums a term over the pixels of planes of one size.
#[inline(always)]
pub(crate) fn sum<const N: usize>(planes: [&Plane; N], term: impl Fn([f32; N]) -> f32) -> f32 {
    // Separate running sums fix the order of additions, whatever the width of the CPU's vectors.
    const LANES: usize = 32;
    let count = planes[0].values.len();
    let mut lanes = [0.0; LANES];
    for chunk in 0..count / LANES {
        let inputs = parts_of(planes, chunk * LANES, LANES);
        for (at, lane) in lanes.iter_mut().enumerate() {
            *lane += term(values_at(inputs, at));
        }
    }
    let inputs = parts_of(planes, 0, count);
    let rest = (count / LANES * LANES..count).map(|at| term(values_at(inputs, at)));
    // Without this the optimiser splits the lanes to suit the sum.
    std::hint::black_box(lanes).into_iter().chain(rest).sum()
}

#[inline(always)]
fn parts_of<T, const N: usize>(planes: [&Plane<T>; N], start: usize, count: usize) -> [&[T]; N] {
    let mut parts: [&[T]; N] = [&[]; N];
    for (part, plane) in parts.iter_mut().zip(planes) {
        *part = &plane.values[start..][..count];
    }
    parts
}

#[inline(always)]
fn values_at<T: Copy + Default, const N: usize>(parts: [&[T]; N], at: usize) -> [T; N] {
    let mut values = [T::default(); N];
    for part in 0..N {
        values[part] = parts[part][at];
    }
    values
}

/// A whole number from 0 to 255. Unlike `as`, which saturates, this vectorises: the sum's lowest bits are the number.
#[inline(always)]
pub(crate) fn byte(whole: f32) -> u8 {
    (whole + 1.0 / f32::EPSILON).to_bits() as u8
}

/// Luma, blueness and redness: JPEG's YCbCr, written so that grey has exactly no colour.
#[inline(always)]
pub(crate) fn opponent([red, green, blue]: [f32; 3]) -> [f32; 3] {
    let (red, blue) = (red - green, blue - green);
    [green + 0.299 * red + 0.114 * blue, 0.5 * blue - 0.169 * red, 0.5 * red - 0.081 * blue]
}
