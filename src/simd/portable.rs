//! For any CPU, and the definition that the others are tested against.

use super::{Lanes, Line, Simd};

#[derive(Clone, Copy)]
pub struct Portable;

impl Simd for Portable {
    #[inline(always)]
    fn lane_products<const N: usize>(self, lines: &[Line; N], factors: &[[i8; 2]; N]) -> Lanes {
        let mut sums = Lanes::default();
        for (line, &[first, second]) in lines.iter().zip(factors) {
            for (sum, &[one, other]) in sums.0.iter_mut().zip(line.0.as_chunks().0) {
                let products = i16::from(one) * i16::from(first) + i16::from(other) * i16::from(second);
                *sum = sum.wrapping_add_signed(products);
            }
        }
        sums
    }

    #[inline(always)]
    fn dot(self, codes: &[Line], factors: &[Line]) -> i32 {
        let [codes, factors] = [codes, factors].map(bytemuck::cast_slice::<Line, i8>);
        codes.iter().zip(factors).map(|(&code, &factor)| i32::from(code) * i32::from(factor)).sum()
    }

    #[inline(always)]
    fn add_share(self, mut sums: Lanes, values: Lanes, share: u16) -> Lanes {
        for (sum, value) in sums.0.iter_mut().zip(values.0) {
            *sum = sum.saturating_add(((u32::from(value) * u32::from(share)) >> 16) as u16);
        }
        sums
    }

    #[inline(always)]
    fn not_above(self, values: Lanes, limit: u16) -> u32 {
        values.0.iter().enumerate().fold(0, |mask, (lane, &value)| mask | u32::from(value <= limit) << lane)
    }
}
