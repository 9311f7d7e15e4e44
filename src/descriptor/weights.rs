//! Per-component weights, written by the run.

/// Expands pairs of a count and a weight, and repeats them until `N` components have one.
pub(super) const fn runs<const N: usize>(runs: &[(usize, f32)]) -> [f32; N] {
    let mut weights = [0.0; N];
    let (mut run, mut at) = (0, 0);
    while at < N || run % runs.len() != 0 {
        let (count, weight) = runs[run % runs.len()];
        let end = at + count;
        while at < end {
            weights[at] = weight;
            at += 1;
        }
        run += 1;
    }
    weights
}
