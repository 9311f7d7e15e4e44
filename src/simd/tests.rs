//! Holds every instruction set's primitives to the portable ones.

use fastrand::Rng;

use super::*;

/// Runs each primitive on inputs drawn from a seed, half of them at the ends of their ranges.
struct Sample(u64);

fn draw(random: &mut Rng, low: i32, high: i32) -> i32 {
    let between = random.i32(low..=high);
    random.choice([low, high, between, between]).unwrap()
}

impl Kernel for Sample {
    type Output = (Lanes, i32, Lanes, u32);

    #[inline(always)]
    fn run(self, simd: impl Simd) -> Self::Output {
        let random = &mut Rng::with_seed(self.0);
        let mut lines = |low| [(); 8].map(|()| Line([(); 64].map(|()| draw(random, low, 127) as i8)));
        let signed = lines(-127);
        let unsigned = lines(0);
        let pairs = unsigned.map(|line| [line.0[0], line.0[1]]);
        let [sums, values] = [(); 2].map(|()| Lanes([(); 32].map(|()| draw(random, 0, 65535) as u16)));
        (
            simd.lane_products(&signed, &pairs),
            simd.dot(&unsigned, &signed),
            simd.add_share(sums, values, sums.0[0]),
            simd.not_above(values, values.0[7]),
        )
    }
}

#[test]
fn every_instruction_set_agrees_with_the_portable_one() {
    for cpu in Cpu::available() {
        for seed in 0..200 {
            assert_eq!(cpu.run(Sample(seed)), Cpu(Level::Portable).run(Sample(seed)), "seed {seed} on {}", cpu.name());
        }
    }
}
