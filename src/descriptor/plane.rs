//! One channel of a small image, and the loops over it that the compiler turns into SIMD.
//!
//! The loops are always inlined, so that they take the instruction set of the `vectorized!` function that calls them.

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
        let mut result = Plane::filled(width, height, U::default());
        for (y, row) in result.values.chunks_exact_mut(width).enumerate() {
            let (above, level, below) = (self.row(y), self.row(y + 1), self.row(y + 2));
            let (a, b, c) = (&above[..width], &above[1..][..width], &above[2..][..width]);
            let (d, e, f) = (&level[..width], &level[1..][..width], &level[2..][..width]);
            let (g, h, i) = (&below[..width], &below[1..][..width], &below[2..][..width]);
            for x in 0..width {
                row[x] = patch([[a[x], b[x], c[x]], [d[x], e[x], f[x]], [g[x], h[x], i[x]]]);
            }
        }
        result
    }

    #[inline(always)]
    fn framed(&self, outside: Option<T>) -> Self {
        let mut framed = Self::filled(self.width + 2, self.height + 2, outside.unwrap_or_default());
        for (y, row) in framed.values.chunks_exact_mut(self.width + 2).enumerate() {
            let source = self.row(y.clamp(1, self.height) - 1);
            if outside.is_none() || (1..=self.height).contains(&y) {
                row[0] = outside.unwrap_or(source[0]);
                row[1..=self.width].copy_from_slice(source);
                row[self.width + 1] = outside.unwrap_or(source[self.width - 1]);
            }
        }
        framed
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

/// Maps the pixels of planes of one size to a new plane.
#[inline(always)]
pub(crate) fn combine<T: Copy + Default, U: Copy + Default, const N: usize>(
    planes: [&Plane<T>; N],
    pixel: impl Fn([T; N]) -> U,
) -> Plane<U> {
    let mut result = Plane::filled(planes[0].width, planes[0].height, U::default());
    let count = result.values.len();
    let mut inputs: [&[T]; N] = [&[]; N];
    for (input, plane) in inputs.iter_mut().zip(planes) {
        *input = &plane.values[..count];
    }
    let output = &mut result.values[..count];
    for at in 0..count {
        let mut values = [T::default(); N];
        for plane in 0..N {
            values[plane] = inputs[plane][at];
        }
        output[at] = pixel(values);
    }
    result
}

/// Sums a term over the pixels of planes of one size.
#[inline(always)]
pub(crate) fn sum<const N: usize>(planes: [&Plane; N], term: impl Fn([f32; N]) -> f32) -> f32 {
    // Separate running sums fix the order of additions, whatever the width of the CPU's vectors.
    const LANES: usize = 32;
    let terms = combine(planes, term);
    let (chunks, rest) = terms.values.as_chunks::<LANES>();
    let mut lanes = [0.0; LANES];
    for chunk in chunks {
        for (lane, term) in lanes.iter_mut().zip(chunk) {
            *lane += term;
        }
    }
    lanes.iter().chain(rest).sum()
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
