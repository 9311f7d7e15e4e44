//! NEON, which every 64-bit Arm has.

use std::arch::aarch64::*;
use std::mem::transmute;

use super::portable::Portable;
use super::{Lanes, Line, Simd};

#[derive(Clone, Copy)]
pub struct Neon;

#[inline(always)]
pub fn prefetch(line: *const i8) {
    // SAFETY: a prefetch changes nothing that a program can see, and never faults.
    unsafe { std::arch::asm!("prfm pldl1keep, [{}]", in(reg) line, options(nostack, readonly, preserves_flags)) }
}

impl Simd for Neon {
    #[inline(always)]
    fn lane_products<const N: usize>(self, lines: &[Line; N], factors: &[[i8; 2]; N]) -> Lanes {
        // SAFETY: the target has NEON, and each transmute is between 64 plain bytes.
        unsafe {
            // A lane's two products stay apart until the end.
            let mut sums = [[vdupq_n_s16(0); 2]; 4];
            for (&line, &pair) in lines.iter().zip(factors) {
                let pair = vreinterpretq_s8_s16(vdupq_n_s16(bytemuck::cast(pair)));
                for ([low, high], codes) in sums.iter_mut().zip(transmute::<Line, [int8x16_t; 4]>(line)) {
                    *low = vmlal_s8(*low, vget_low_s8(codes), vget_low_s8(pair));
                    *high = vmlal_high_s8(*high, codes, pair);
                }
            }
            transmute::<[int16x8_t; 4], Lanes>(sums.map(|[low, high]| vpaddq_s16(low, high)))
        }
    }

    #[inline(always)]
    fn dot(self, codes: &[Line], factors: &[Line]) -> i32 {
        // SAFETY: as above.
        unsafe {
            let mut sums = [vdupq_n_s32(0); 4];
            for (&codes, &factors) in codes.iter().zip(factors) {
                let [codes, factors] = transmute::<[Line; 2], [[int8x16_t; 4]; 2]>([codes, factors]);
                for ((sum, codes), factors) in sums.iter_mut().zip(codes).zip(factors) {
                    let low = vmull_s8(vget_low_s8(codes), vget_low_s8(factors));
                    *sum = vpadalq_s16(*sum, vmlal_high_s8(low, codes, factors));
                }
            }
            vaddvq_s32(vaddq_s32(vaddq_s32(sums[0], sums[1]), vaddq_s32(sums[2], sums[3])))
        }
    }

    /// The compiler finds these instructions by itself.
    #[inline(always)]
    fn add_share(self, sums: Lanes, values: Lanes, share: u16) -> Lanes {
        Portable.add_share(sums, values, share)
    }

    #[inline(always)]
    fn not_above(self, values: Lanes, limit: u16) -> u32 {
        const BITS: [u8; 16] = [1, 2, 4, 8, 16, 32, 64, 128, 1, 2, 4, 8, 16, 32, 64, 128];
        // SAFETY: as above.
        unsafe {
            let passed =
                transmute::<Lanes, [uint16x8_t; 4]>(values).map(|values| vcleq_u16(values, vdupq_n_u16(limit)));
            let [a, b, c, d] = passed.map(|passed| vreinterpretq_u8_u16(passed));
            let bits = transmute::<[u8; 16], uint8x16_t>(BITS);
            let twos = vpaddq_u8(vandq_u8(vuzp1q_u8(a, b), bits), vandq_u8(vuzp1q_u8(c, d), bits));
            let fours = vpaddq_u8(twos, twos);
            vgetq_lane_u32(vreinterpretq_u32_u8(vpaddq_u8(fours, fours)), 0)
        }
    }
}
