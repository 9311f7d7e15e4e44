//! The few primitives that differ by CPU, and the run-time choice between them. All of the index's `unsafe` is here.
//!
//! Kernels are written once, over [`Simd`] and plain arrays, and compiled for each CPU by [`Cpu::run`].

use super::LANES;

/// One cache line: a 32-bit word for each of [`LANES`] rows.
#[derive(Clone, Copy, Default)]
#[repr(C, align(64))]
pub struct Line(pub [u32; LANES]);

pub trait Simd: Copy {
    /// For each row, the dot product of its unsigned bytes in `lines` with the signed bytes in `query`.
    fn dot(self, lines: &[Line], query: &[u32]) -> [i32; LANES];
    /// A bit for each value that is not above `limit`.
    fn not_above(self, values: &[f32; LANES], limit: f32) -> u16;
}

/// Work to compile once per CPU. Implementations mark `run` as `#[inline(always)]`.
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
    Vnni,
    #[cfg(target_arch = "x86_64")]
    Avx2,
    Portable,
}

impl Cpu {
    /// Every path that runs here, fastest first.
    pub fn available() -> impl Iterator<Item = Self> {
        [
            #[cfg(target_arch = "x86_64")]
            (
                Level::Vnni,
                is_x86_feature_detected!("avx512f")
                    && is_x86_feature_detected!("avx512bw")
                    && is_x86_feature_detected!("avx512vl")
                    && is_x86_feature_detected!("avx512vnni"),
            ),
            #[cfg(target_arch = "x86_64")]
            (Level::Avx2, is_x86_feature_detected!("avx2")),
            (Level::Portable, true),
        ]
        .into_iter()
        .filter_map(|(level, present)| present.then_some(Self(level)))
    }

    pub fn best() -> Self {
        Self::available().next().unwrap_or(Self(Level::Portable))
    }

    pub fn name(self) -> &'static str {
        match self.0 {
            #[cfg(target_arch = "x86_64")]
            Level::Vnni => "avx512-vnni",
            #[cfg(target_arch = "x86_64")]
            Level::Avx2 => "avx2",
            Level::Portable => "portable",
        }
    }

    pub(super) fn run<K: Kernel>(self, kernel: K) -> K::Output {
        match self.0 {
            // SAFETY: a `Cpu` comes only from `available`, which detected this level's features.
            #[cfg(target_arch = "x86_64")]
            Level::Vnni => unsafe { x86::with_vnni(kernel) },
            // SAFETY: as above.
            #[cfg(target_arch = "x86_64")]
            Level::Avx2 => unsafe { x86::with_avx2(kernel) },
            Level::Portable => kernel.run(Portable),
        }
    }
}

/// Asks for `data` to be brought into the cache.
#[inline(always)]
pub fn prefetch<T>(data: &[T]) {
    for offset in (0..size_of_val(data)).step_by(size_of::<Line>()) {
        let _line = data.as_ptr().cast::<i8>().wrapping_add(offset);
        // SAFETY: a prefetch changes nothing that a program can see, and SSE is part of x86-64.
        #[cfg(target_arch = "x86_64")]
        unsafe {
            std::arch::x86_64::_mm_prefetch(_line, std::arch::x86_64::_MM_HINT_T0);
        }
    }
}

#[derive(Clone, Copy)]
struct Portable;

impl Simd for Portable {
    #[inline(always)]
    fn dot(self, lines: &[Line], query: &[u32]) -> [i32; LANES] {
        let mut sums = [0; LANES];
        for (line, word) in lines.iter().zip(query) {
            for (byte, factor) in word.to_le_bytes().into_iter().enumerate() {
                let factor = i32::from(factor.cast_signed());
                for (sum, row) in sums.iter_mut().zip(line.0) {
                    *sum += ((row >> (8 * byte)) & 0xff).cast_signed() * factor;
                }
            }
        }
        sums
    }

    #[inline(always)]
    fn not_above(self, values: &[f32; LANES], limit: f32) -> u16 {
        values.iter().enumerate().fold(0, |mask, (lane, &value)| mask | u16::from(value <= limit) << lane)
    }
}

#[cfg(target_arch = "x86_64")]
mod x86 {
    use std::arch::x86_64::*;
    use std::mem::transmute;

    use super::{Kernel, LANES, Line, Simd};

    #[target_feature(enable = "avx512f,avx512bw,avx512vl,avx512vnni")]
    pub fn with_vnni<K: Kernel>(kernel: K) -> K::Output {
        kernel.run(Vnni)
    }

    #[target_feature(enable = "avx2")]
    pub fn with_avx2<K: Kernel>(kernel: K) -> K::Output {
        kernel.run(Avx2)
    }

    #[derive(Clone, Copy)]
    struct Vnni;

    impl Simd for Vnni {
        #[inline(always)]
        fn dot(self, lines: &[Line], query: &[u32]) -> [i32; LANES] {
            // SAFETY: a `Vnni` exists only inside `with_vnni`; the transmutes are between 64 plain bytes.
            unsafe {
                let mut sums = _mm512_setzero_si512();
                for (&line, word) in lines.iter().zip(query) {
                    let factors = _mm512_set1_epi32(word.cast_signed());
                    sums = _mm512_dpbusd_epi32(sums, transmute::<Line, __m512i>(line), factors);
                }
                transmute::<__m512i, [i32; LANES]>(sums)
            }
        }

        #[inline(always)]
        fn not_above(self, values: &[f32; LANES], limit: f32) -> u16 {
            // SAFETY: as in `dot`.
            unsafe { _mm512_cmp_ps_mask(transmute::<[f32; LANES], __m512>(*values), _mm512_set1_ps(limit), _CMP_LE_OQ) }
        }
    }

    #[derive(Clone, Copy)]
    struct Avx2;

    impl Simd for Avx2 {
        #[inline(always)]
        fn dot(self, lines: &[Line], query: &[u32]) -> [i32; LANES] {
            // SAFETY: an `Avx2` exists only inside `with_avx2`; the transmutes are between 64 plain bytes.
            unsafe {
                let mut sums = [_mm256_setzero_si256(); 2];
                for (&line, word) in lines.iter().zip(query) {
                    // `maddubs` would saturate, so even and odd bytes are widened to 16 bits.
                    let factors = _mm256_set1_epi32(word.cast_signed());
                    let even_factors = _mm256_srai_epi16(_mm256_slli_epi16(factors, 8), 8);
                    let odd_factors = _mm256_srai_epi16(factors, 8);
                    for (sum, rows) in sums.iter_mut().zip(transmute::<Line, [__m256i; 2]>(line)) {
                        let even = _mm256_madd_epi16(_mm256_and_si256(rows, _mm256_set1_epi16(0xff)), even_factors);
                        let odd = _mm256_madd_epi16(_mm256_srli_epi16(rows, 8), odd_factors);
                        *sum = _mm256_add_epi32(*sum, _mm256_add_epi32(even, odd));
                    }
                }
                transmute::<[__m256i; 2], [i32; LANES]>(sums)
            }
        }

        #[inline(always)]
        fn not_above(self, values: &[f32; LANES], limit: f32) -> u16 {
            // SAFETY: as in `dot`.
            unsafe {
                let [low, high] = transmute::<[f32; LANES], [__m256; 2]>(*values);
                let limit = _mm256_set1_ps(limit);
                let low = _mm256_movemask_ps(_mm256_cmp_ps(low, limit, _CMP_LE_OQ));
                let high = _mm256_movemask_ps(_mm256_cmp_ps(high, limit, _CMP_LE_OQ));
                (low | high << 8) as u16
            }
        }
    }
}
