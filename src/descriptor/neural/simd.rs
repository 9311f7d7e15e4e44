//! Runs plain loops with the widest vector instructions that the CPU has.

use rten_simd::{Isa, SimdOp};

/// Compiles `work` once per instruction set and runs the best copy. Mark the closure `#[inline(always)]`.
#[inline(always)]
pub fn vectorized(work: impl FnOnce()) {
    struct Work<F>(F);

    impl<F: FnOnce()> SimdOp for Work<F> {
        type Output = ();

        #[inline(always)]
        fn eval<I: Isa>(self, _: I) {
            (self.0)()
        }
    }

    Work(work).dispatch()
}

pub fn add(sums: &mut [f32], terms: &[f32]) {
    vectorized(
        #[inline(always)]
        || sums.iter_mut().zip(terms).for_each(|(sum, term)| *sum += term),
    );
}
