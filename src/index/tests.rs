//! Holds every algorithm on every CPU path to a naive scan.

use fastrand::Rng;
use fixedbitset::FixedBitSet;
use itertools::{Itertools, iproduct};

use super::*;
use crate::simd::Cpu;

type Place = (usize, usize);

/// Draws one column's vectors from a few centres, in one of several awkward shapes.
struct Source {
    metric: Metric,
    centres: Vec<Vec<f32>>,
    noise: f32,
    offset: f32,
    scale: f32,
    is_coarse: bool,
}

impl Source {
    fn new(random: &mut Rng) -> Self {
        let dimensions = random.choice([1, 2, 7, 16, 33, 82, 256]).unwrap();
        let dimensions = if random.u8(..100) == 0 { 800 } else { dimensions };
        let metric = random.choice([Metric::SquaredEuclidean, Metric::ChiSquare]).unwrap();
        let centres =
            (0..random.usize(1..12)).map(|_| (0..dimensions).map(|_| random.f32().powi(3)).collect()).collect();
        let (noise, offset) =
            (random.choice([0.0, 1e-4, 0.05, 1.0]).unwrap(), random.choice([0.0, 0.0, 1000.0]).unwrap());
        let mut scale = random.choice([1.0, 1e-3, 1e3]).unwrap();
        // As in callers' vectors.
        if metric == Metric::SquaredEuclidean && random.u8(..3) == 0 {
            scale = random.choice([1e-42, 1e-22, 1e-18, 1e-14, 1e-8, 1e9, 1e11, 1e17, 1e19, 1e35]).unwrap();
        }
        Self { metric, centres, noise, offset, scale, is_coarse: random.bool() }
    }

    fn draw(&self, random: &mut Rng) -> Vec<f32> {
        let reach = if random.u8(..100) == 0 { 30.0 } else { 1.0 };
        let centre = random.choice(&self.centres).unwrap();
        let component = |(index, centre): (usize, &f32)| {
            let value = if index % 5 == 4 { 0.0 } else { centre + reach * self.noise * random.f32() };
            self.offset + self.scale * if self.is_coarse { (value * 4.0).round() } else { value }
        };
        centre.iter().enumerate().map(component).collect()
    }

    fn matrix(&self, rows: usize, has_gaps: bool, random: &mut Rng) -> Matrix {
        let mut matrix = Matrix::new(self.metric, self.centres[0].len());
        for _ in 0..rows {
            let vector = self.draw(random);
            matrix.push((!has_gaps || random.u8(..10) > 0).then_some(&vector));
        }
        matrix
    }
}

fn naive(sources: &[Source], scopes: &[Scope], query: &Query) -> Vec<Hit<Place>> {
    let places =
        scopes.iter().enumerate().flat_map(|(index, scope)| (0..scope.segment.rows()).map(move |row| (index, row)));
    let hits = places.filter(|&(index, row)| scopes[index].allowed.is_none_or(|allowed| allowed[row])).filter_map(
        |(index, row)| {
            let distances = query.iter().map(|term| {
                Some(
                    term.weight
                        * sources[term.column]
                            .metric
                            .distance(&term.vector, &scopes[index].segment.vector(term.column, row)?),
                )
            });
            Some(Hit { distance: distances.sum::<Option<f32>>()?.min(f32::MAX), key: (index, row) })
        },
    );
    hits.sorted().collect()
}

#[test]
fn every_algorithm_on_every_cpu_equals_the_naive_scan() {
    for seed in 0..400 {
        let random = &mut Rng::with_seed(seed);
        let sources: Vec<_> = (0..random.usize(1..4)).map(|_| Source::new(random)).collect();
        let has_gaps = random.u8(..4) == 0;
        let mut schema = None;
        let mut segments = Vec::new();
        for sizes in [&[0, 1, 2, 17, 256, 300, 700, 1500, 5000][..], &[0, 1, 40], &[0, 3, 260]] {
            let rows = *random.choice(sizes).unwrap();
            let matrices: Vec<_> = sources.iter().map(|source| source.matrix(rows, has_gaps, random)).collect();
            let (segment, _) = Segment::build(schema.get_or_insert_with(|| Schema::fit(&matrices)).clone(), matrices);
            let share = random.choice([1.0, 1.0, 0.9, 0.02]).unwrap();
            let mut allowed = FixedBitSet::with_capacity(rows);
            (0..rows).for_each(|row| allowed.set(row, random.f32() < share));
            segments.push((segment, (share < 1.0).then_some(allowed)));
        }
        let scopes: Vec<_> =
            segments.iter().map(|(segment, allowed)| Scope { segment, allowed: allowed.as_ref() }).collect();
        for _ in 0..3 {
            let count = random.usize(1..=sources.len());
            let query: Vec<Term> = (random.choose_multiple(0..sources.len(), count).into_iter())
                .map(|column| Term {
                    column,
                    weight: random.choice([1.0, 0.3, 40.0]).unwrap(),
                    vector: sources[column].draw(random),
                })
                .collect();
            if random.bool() {
                let weights = query.iter().map(|term| (term.column, term.weight * (2.0 + 0.5 * random.f32())));
                segments[0].0.blend(&weights.collect_vec());
            }
            let all = naive(&sources, &scopes, &query);
            let k = random.choice([1, 2, 3, 16, 161, 10_000]).unwrap();
            let max_distance =
                all.get(random.usize(..60)).filter(|_| random.bool()).map_or(f32::INFINITY, |hit| hit.distance);
            let expected: Vec<_> = all.into_iter().filter(|hit| hit.distance <= max_distance).take(k).collect();
            for (cpu, algorithm) in
                iproduct!(Cpu::available().collect_vec(), [Algorithm::Efvqcs, Algorithm::Mean, Algorithm::Full])
            {
                let mut nearest = Nearest::new(k, max_distance);
                search(cpu, algorithm, &scopes, &query, &mut nearest);
                assert!(nearest.into_sorted() == expected, "seed {seed}, {algorithm:?} on {}", cpu.name());
            }
        }
    }
}

#[test]
fn distances_follow_their_formulas() {
    let (a, b) = ([0.5, 0.5, 0.0].repeat(7), [0.25, 0.75, 0.0].repeat(7));
    assert_eq!(Metric::SquaredEuclidean.distance(&a, &b), 7.0 * 0.125);
    assert!((Metric::ChiSquare.distance(&a, &b) - 7.0 * (0.0625 / 0.75 + 0.0625 / 1.25)).abs() < 1e-6);
}

/// Run as printed, paper 1's search returns row 1 twice here.
#[test]
fn the_walk_scores_no_row_twice() {
    let mut matrix = Matrix::new(Metric::SquaredEuclidean, 2);
    [[0.0, 0.0], [1.0, 1.0], [0.0, 3.0], [4.0, 4.0], [5.0, 5.0]].iter().for_each(|row| matrix.push(Some(row)));
    let matrices = vec![matrix];
    let (segment, order) = Segment::build(Schema::fit(&matrices), matrices);
    let (query, mut nearest) =
        ([Term { column: 0, weight: 1.0, vector: vec![1.0, 2.0] }], Nearest::new(2, f32::INFINITY));
    let scored =
        search(Cpu::chosen(), Algorithm::Mean, &[Scope { segment: &segment, allowed: None }], &query, &mut nearest);
    assert_eq!(nearest.into_sorted().iter().map(|hit| order[hit.key.1]).collect_vec(), [1, 2]);
    assert_eq!(scored, 2, "the mean bound rules out the other three");
}
