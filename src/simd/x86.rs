//! AVX2, and AVX-512 as Ice Lake and Zen 4 have it.

use std::arch::x86_64::*;
use std::mem::transmute;

use super::{Kernel, Lanes, Line, Simd};

/// Detection and compilation share one list of features.
macro_rules! level {
    ($simd:ident, $has:ident, $with:ident, $($feature:tt)+) => {
        /// Exists only where its features were detected.
        #[derive(Clone, Copy)]
        struct $simd;

        pub fn $has() -> bool {
            $(is_x86_feature_detected!($feature))&&+
        }

        $(#[target_feature(enable = $feature)])+
        pub fn $with<K: Kernel>(kernel: K) -> K::Output {
            kernel.run($simd)
        }
    };
}

level!(Avx2, has_avx2, with_avx2, "avx2" "fma" "bmi1" "popcnt");
level!(Avx512, has_avx512, with_avx512, "avx512bw" "avx512dq" "avx512vl" "avx512vnni" "avx512vpopcntdq" "popcnt");

#[inline(always)]
pub fn prefetch(line: *const i8) {
    // SAFETY: a prefetch changes nothing that a program can see, and SSE is part of x86-64.
    unsafe { _mm_prefetch(line, _MM_HINT_T0) }
}

impl Simd for Avx512 {
    #[inline(always)]
    fn lane_products<const N: usize>(self, lines: &[Line; N], factors: &[[i8; 2]; N]) -> Lanes {
        // SAFETY: `self` proves the features, and each transmute is between 64 plain bytes.
        unsafe {
            let mut sums = _mm512_setzero_si512();
            for (&line, &pair) in lines.iter().zip(factors) {
                let pair = _mm512_set1_epi16(bytemuck::cast(pair));
                sums = _mm512_add_epi16(sums, _mm512_maddubs_epi16(pair, transmute::<Line, __m512i>(line)));
            }
            transmute::<__m512i, Lanes>(sums)
        }
    }

    #[inline(always)]
    fn dot(self, codes: &[Line], factors: &[Line]) -> i32 {
        // SAFETY: as above.
        unsafe {
            let mut sums = _mm512_setzero_si512();
            for (&codes, &factors) in codes.iter().zip(factors) {
                let [codes, factors] = transmute::<[Line; 2], [__m512i; 2]>([codes, factors]);
                sums = _mm512_dpbusd_epi32(sums, codes, factors);
            }
            _mm512_reduce_add_epi32(sums)
        }
    }

    #[inline(always)]
    fn add_share(self, sums: Lanes, values: Lanes, share: u16) -> Lanes {
        // SAFETY: as above.
        unsafe {
            let shares =
                _mm512_mulhi_epu16(transmute::<Lanes, __m512i>(values), _mm512_set1_epi16(share.cast_signed()));
            transmute::<__m512i, Lanes>(_mm512_adds_epu16(transmute::<Lanes, __m512i>(sums), shares))
        }
    }

    #[inline(always)]
    fn not_above(self, values: Lanes, limit: u16) -> u32 {
        // SAFETY: as above.
        unsafe { _mm512_cmple_epu16_mask(transmute::<Lanes, __m512i>(values), _mm512_set1_epi16(limit.cast_signed())) }
    }
}

type Halves = [__m256i; 2];

impl Simd for Avx2 {
    #[inline(always)]
    fn lane_products<const N: usize>(self, lines: &[Line; N], factors: &[[i8; 2]; N]) -> Lanes {
        // SAFETY: `self` proves the features, and each transmute is between 64 plain bytes.
        unsafe {
            let mut sums = [_mm256_setzero_si256(); 2];
            for (&line, &pair) in lines.iter().zip(factors) {
                let pair = _mm256_set1_epi16(bytemuck::cast(pair));
                for (sum, codes) in sums.iter_mut().zip(transmute::<Line, Halves>(line)) {
                    *sum = _mm256_add_epi16(*sum, _mm256_maddubs_epi16(pair, codes));
                }
            }
            transmute::<Halves, Lanes>(sums)
        }
    }

    #[inline(always)]
    fn dot(self, codes: &[Line], factors: &[Line]) -> i32 {
        // SAFETY: as above.
        unsafe {
            let mut sums = _mm256_setzero_si256();
            for (&codes, &factors) in codes.iter().zip(factors) {
                let [codes, factors] = transmute::<[Line; 2], [Halves; 2]>([codes, factors]);
                let low = _mm256_madd_epi16(_mm256_maddubs_epi16(codes[0], factors[0]), _mm256_set1_epi16(1));
                let high = _mm256_madd_epi16(_mm256_maddubs_epi16(codes[1], factors[1]), _mm256_set1_epi16(1));
                sums = _mm256_add_epi32(sums, _mm256_add_epi32(low, high));
            }
            let four = _mm_add_epi32(_mm256_castsi256_si128(sums), _mm256_extracti128_si256(sums, 1));
            let two = _mm_add_epi32(four, _mm_unpackhi_epi64(four, four));
            _mm_cvtsi128_si32(_mm_add_epi32(two, _mm_shuffle_epi32(two, 1)))
        }
    }

    #[inline(always)]
    fn add_share(self, sums: Lanes, values: Lanes, share: u16) -> Lanes {
        // SAFETY: as above.
        unsafe {
            let share = _mm256_set1_epi16(share.cast_signed());
            let mut sums = transmute::<Lanes, Halves>(sums);
            for (sum, values) in sums.iter_mut().zip(transmute::<Lanes, Halves>(values)) {
                *sum = _mm256_adds_epu16(*sum, _mm256_mulhi_epu16(values, share));
            }
            transmute::<Halves, Lanes>(sums)
        }
    }

    #[inline(always)]
    fn not_above(self, values: Lanes, limit: u16) -> u32 {
        // SAFETY: as above.
        unsafe {
            let limit = _mm256_set1_epi16(limit.cast_signed());
            let [low, high] = transmute::<Lanes, Halves>(values);
            let low = _mm256_cmpeq_epi16(_mm256_min_epu16(low, limit), low);
            let high = _mm256_cmpeq_epi16(_mm256_min_epu16(high, limit), high);
            // Packing interleaves the two in eights.
            _mm256_movemask_epi8(_mm256_permute4x64_epi64(_mm256_packs_epi16(low, high), 0b11_01_10_00)).cast_unsigned()
        }
    }
}
