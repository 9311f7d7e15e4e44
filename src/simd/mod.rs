//! The one SIMD layer: the choice of instruction set at run time, and the few primitives that a compiler does not find
//! by itself. All else is plain loops, which [`Cpu::run`] and [`vectorized`] compile once for each set.

#[cfg(target_arch = "aarch64")]
mod neon;
mod portable;
#[cfg(test)]
mod tests;
#[cfg(target_arch = "x86_64")]
mod x86;

use std::sync::LazyLock;

use bytemuck::{Pod, Zeroable};

/// One cache line of codes.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, align(64))]
pub struct Line(pub [i8; 64]);

/// One cache line with a number for each of [`Lanes::COUNT`] things.
#[derive(Clone, Copy, Debug, Default, PartialEq, Pod, Zeroable)]
#[repr(C, align(64))]
pub struct Lanes(pub [u16; Lanes::COUNT]);

impl Lanes {
    pub const COUNT: usize = 32;
}

/// In each product one side is not negative, since x86 multiplies unsigned by signed bytes and saturates each pair.
pub trait Simd: Copy {
    /// A line holds two codes for each lane. Sums those codes times the line's two `factors`, which are not negative,
    /// modulo 2¹⁶.
    fn lane_products<const N: usize>(self, lines: &[Line; N], factors: &[[i8; 2]; N]) -> Lanes;

    /// The dot product. No code is negative, unless its factor is 0.
    fn dot(self, codes: &[Line], factors: &[Line]) -> i32;

    /// `sums + values × share / 2¹⁶`, rounded down and saturating.
    fn add_share(self, sums: Lanes, values: Lanes, share: u16) -> Lanes;

    /// A bit for each lane that is not above `limit`.
    fn not_above(self, values: Lanes, limit: u16) -> u32;
}

/// Work to compile once for each instruction set. Implementations mark `run` as `#[inline(always)]`.
pub trait Kernel {
    type Output;
    fn run(self, simd: impl Simd) -> Self::Output;
}

/// An instruction set that this machine is known to have.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Cpu(Level);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Level {
    #[cfg(target_arch = "x86_64")]
    Avx512,
    #[cfg(target_arch = "x86_64")]
    Avx2,
    #[cfg(target_arch = "aarch64")]
    Neon,
    Portable,
}

impl Cpu {
    /// Every set that runs here, fastest first.
    pub fn available() -> impl Iterator<Item = Self> {
        let levels = [
            #[cfg(target_arch = "x86_64")]
            (Level::Avx512, x86::has_avx512() && x86::has_avx2()),
            #[cfg(target_arch = "x86_64")]
            (Level::Avx2, x86::has_avx2()),
            #[cfg(target_arch = "aarch64")]
            (Level::Neon, true),
            (Level::Portable, true),
        ];
        levels.into_iter().filter_map(|(level, is_present)| is_present.then_some(Self(level)))
    }

    /// The fastest, unless `LOOKALIKE_SIMD` names another that runs here.
    #[inline]
    pub fn chosen() -> Self {
        static CHOSEN: LazyLock<Cpu> = LazyLock::new(|| {
            let wanted = std::env::var("LOOKALIKE_SIMD").unwrap_or_default();
            let named = Cpu::available().filter(|cpu| cpu.name() == wanted);
            named.chain(Cpu::available()).next().unwrap_or(Cpu(Level::Portable))
        });
        *CHOSEN
    }

    pub fn name(self) -> &'static str {
        match self.0 {
            #[cfg(target_arch = "x86_64")]
            Level::Avx512 => "avx512",
            #[cfg(target_arch = "x86_64")]
            Level::Avx2 => "avx2",
            #[cfg(target_arch = "aarch64")]
            Level::Neon => "neon",
            Level::Portable => "portable",
        }
    }

    #[inline(always)]
    pub fn run<K: Kernel>(self, kernel: K) -> K::Output {
        match self.0 {
            // SAFETY: a `Cpu` comes only from `available`, which detected this level's features.
            #[cfg(target_arch = "x86_64")]
            Level::Avx512 => unsafe { x86::with_avx512(kernel) },
            // SAFETY: as above.
            #[cfg(target_arch = "x86_64")]
            Level::Avx2 => unsafe { x86::with_avx2(kernel) },
            #[cfg(target_arch = "aarch64")]
            Level::Neon => kernel.run(neon::Neon),
            Level::Portable => kernel.run(portable::Portable),
        }
    }
}

/// Plain loops, in a closure that is marked `#[inline(always)]`.
struct Loops<F>(F);

impl<T, F: FnOnce() -> T> Kernel for Loops<F> {
    type Output = T;

    #[inline(always)]
    fn run(self, _: impl Simd) -> T {
        (self.0)()
    }
}

/// Runs plain loops with the chosen set.
#[inline(always)]
pub fn widest<T>(loops: impl FnOnce() -> T) -> T {
    Cpu::chosen().run(Loops(loops))
}

/// The same without AVX-512, which is slower on short loops, such as those over the rows of a small picture.
#[inline(always)]
pub fn narrow<T>(loops: impl FnOnce() -> T) -> T {
    #[cfg(target_arch = "x86_64")]
    if Cpu::chosen() != Cpu(Level::Portable) {
        // SAFETY: both other levels have AVX2's features.
        return unsafe { x86::with_avx2(Loops(loops)) };
    }
    loops()
}

/// Compiles a function, with all that is inlined into it, for [`widest`] or [`narrow`].
macro_rules! vectorized {
    (
        $width:ident:
        $(#[$attribute:meta])*
        $visibility:vis fn $name:ident $(<const $constant:ident: usize>)? ($($argument:ident: $kind:ty),* $(,)?)
        $(-> $output:ty)? $body:block
    ) => {
        $(#[$attribute])*
        $visibility fn $name $(<const $constant: usize>)? ($($argument: $kind),*) $(-> $output)? {
            // A function's arguments are known not to overlap, and what a closure captures is not.
            #[inline(always)]
            fn inlined $(<const $constant: usize>)? ($($argument: $kind),*) $(-> $output)? $body

            $crate::simd::$width(#[inline(always)] || inlined $(::<$constant>)? ($($argument),*))
        }
    };
}
pub(crate) use vectorized;

/// Asks for `data` to be brought into the cache.
#[inline(always)]
pub fn prefetch<T>(data: &[T]) {
    for offset in (0..size_of_val(data)).step_by(size_of::<Line>()) {
        let _line = data.as_ptr().cast::<i8>().wrapping_add(offset);
        #[cfg(target_arch = "x86_64")]
        x86::prefetch(_line);
        #[cfg(target_arch = "aarch64")]
        neon::prefetch(_line);
    }
}

/// The positions of the set bits.
#[inline(always)]
pub fn ones(mut bits: u32) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let position = (bits != 0).then(|| bits.trailing_zeros() as usize);
        bits &= bits.wrapping_sub(1);
        position
    })
}

/// One instruction, where `f32::max` takes three.
#[inline(always)]
pub fn larger(a: f32, b: f32) -> f32 {
    if a > b { a } else { b }
}

#[inline(always)]
pub fn smaller(a: f32, b: f32) -> f32 {
    if a < b { a } else { b }
}

/// `2^x` for an `x` within ±126, from a polynomial that gives it on [-0.5, 0.5], highest power first.
#[inline(always)]
pub fn exp2<const N: usize>(x: f32, polynomial: [f32; N]) -> f32 {
    // Adding this leaves the nearest integer, with an exponent's bias, in a float's lowest bits.
    const SHIFT: f32 = 12_582_912.0 + 127.0;
    let shifted = x + SHIFT;
    let fraction = x - (shifted - SHIFT);
    let mut mantissa = polynomial[0];
    for coefficient in &polynomial[1..] {
        mantissa = mantissa * fraction + coefficient;
    }
    mantissa * f32::from_bits(shifted.to_bits() << 23)
}

/// Rounds a value within ±2²² in a way that vectorises on every CPU: the sum's low bits are the integer.
#[inline(always)]
pub fn nearest_integer(value: f32) -> i32 {
    const SHIFT: f32 = 12_582_912.0;
    (value + SHIFT).to_bits().cast_signed().wrapping_sub(SHIFT.to_bits().cast_signed())
}

/// Merges `term` of each value, in lanes and in an order that every CPU keeps. Merging with `start` changes nothing.
#[inline(always)]
pub fn fold(values: &[f32], start: f32, term: impl Fn(f32) -> f32, merge: impl Fn(f32, f32) -> f32) -> f32 {
    let (blocks, rest) = values.as_chunks::<16>();
    let mut lanes = [start; 16];
    for block in blocks {
        for (lane, &value) in lanes.iter_mut().zip(block) {
            *lane = merge(*lane, term(value));
        }
    }
    let mut total = merge_lanes(lanes, &merge);
    for &value in rest {
        total = merge(total, term(value));
    }
    total
}

#[inline(always)]
pub fn sum(values: &[f32], term: impl Fn(f32) -> f32) -> f32 {
    fold(values, 0.0, term, |a, b| a + b)
}

#[inline(always)]
pub fn merge_lanes(lanes: [f32; 16], merge: impl Fn(f32, f32) -> f32) -> f32 {
    // Without this the optimiser splits the caller's lanes to suit the steps below.
    let lanes = std::hint::black_box(lanes);
    let four: [f32; 4] =
        std::array::from_fn(|i| merge(merge(lanes[i], lanes[i + 8]), merge(lanes[i + 4], lanes[i + 12])));
    merge(merge(four[0], four[2]), merge(four[1], four[3]))
}
