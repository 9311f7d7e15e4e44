//! How well each descriptor ranks a query's class, and whether it sees through a turn or a mirror.

use std::ops::Range;

use anyhow::{Context, Result};
use image::imageops;
use itertools::Itertools;

use super::average;
use super::report::{CURVE_POINTS, Orientation, Retrieval};
use super::set::{Image, Set, options};
use crate::catalog::NearestRequest;
use crate::descriptor::{CLASSIC, classic};
use crate::index::{self, Algorithm, Collector, Hit, Matrix, Metric, Schema, Scope, Segment, Term};
use crate::picture::Picture;
use crate::record::Filter;
use crate::search::{Comparison, Measure, PAGE, Subject};
use crate::simd::Cpu;

/// Precision and recall on the first page, average precision, and the curve.
type Scores = [f64; 3 + CURVE_POINTS];

pub fn descriptors(set: &Set, queries: &[&Image]) -> Result<Vec<Retrieval>> {
    let catalog = set.library.catalog();
    let count = catalog.summary().images;
    let measure = |descriptor: &Comparison| {
        let measure = Measure::new(descriptor, catalog.fit())?;
        let scores = average(queries, |query| {
            let id = &*query.record.id;
            let point = catalog.point(id, &measure.columns)?.context("an image lacks a vector")?;
            let found = catalog.nearest(&NearestRequest {
                query: &measure.terms(point),
                algorithm: Algorithm::Full,
                filter: &Filter::default(),
                count,
                max_distance: f32::INFINITY,
                excluded: &[id].into(),
                group_by: None,
            })?;
            Ok(score(found.hits.iter().map(|hit| set.is_in(&hit.record.id, query.class))))
        })?;
        Ok(summarise(descriptor.name(), scores))
    };
    set.descriptors().iter().map(measure).collect()
}

/// The library has no column for these, so each gets a table of its own.
pub fn classic_parts(set: &Set, queries: &[&Image]) -> Result<Vec<Retrieval>> {
    let catalog = set.library.catalog();
    let records = catalog.list(&Filter::default(), "", usize::MAX)?;
    let ids: Vec<&str> = records.iter().map(|record| &*record.id).collect();
    let columns = Measure::new(&Comparison::named(CLASSIC), catalog.fit())?.columns;
    let points: Option<Vec<_>> = catalog.points(&ids, &columns)?.into_iter().collect();
    let points = points.context("an image lacks a vector")?;
    let measure = |(name, components): (&'static str, Range<usize>)| {
        let vector = |row: usize| &points[row][0][components.clone()];
        let mut matrices = vec![Matrix::new(Metric::SquaredEuclidean, components.len())];
        (0..ids.len()).for_each(|row| matrices[0].push(Some(vector(row))));
        let (segment, order) = Segment::build(Schema::fit(&matrices), matrices);
        let scores = average(queries, |query| {
            let own = ids.partition_point(|&id| id < &*query.record.id);
            let terms = [Term { column: 0, weight: 1.0, vector: vector(own).to_vec() }];
            let scopes = [Scope { segment: &segment, allowed: None }];
            let mut all = AllRows(Vec::new());
            index::search(Cpu::chosen(), Algorithm::Full, &scopes, &terms, &mut all);
            let hits = all.0.into_iter().map(|hit| Hit { key: order[hit.key] as usize, distance: hit.distance });
            Ok(score(
                hits.filter(|hit| hit.key != own).sorted_unstable().map(|hit| set.is_in(ids[hit.key], query.class)),
            ))
        })?;
        Ok(summarise(name, scores))
    };
    [("colour", classic::COLOUR), ("texture", classic::TEXTURE), ("shape", classic::SHAPE)]
        .into_iter()
        .map(measure)
        .collect()
}

struct AllRows(Vec<Hit<usize>>);

impl Collector for AllRows {
    fn lacking(&self) -> usize {
        usize::MAX
    }

    fn limit(&self) -> f32 {
        f32::INFINITY
    }

    fn offer(&mut self, _: usize, row: usize, distance: f32) {
        self.0.push(Hit { distance, key: row });
    }
}

/// Takes a whole ranking, with at least one hit that is right.
fn score(is_right: impl Iterator<Item = bool>) -> Scores {
    let ranks: Vec<usize> = is_right.enumerate().filter(|(_, is_right)| *is_right).map(|(at, _)| at + 1).collect();
    let precision_at = |found: usize| found as f64 / ranks[found - 1] as f64;
    let on_first_page = ranks.partition_point(|&rank| rank <= PAGE) as f64;
    std::array::from_fn(|index| match index {
        0 => on_first_page / PAGE as f64,
        1 => on_first_page / ranks.len() as f64,
        2 => (1..=ranks.len()).map(precision_at).sum::<f64>() / ranks.len() as f64,
        _ => precision_at(((index - 2) * ranks.len()).div_ceil(CURVE_POINTS)),
    })
}

fn summarise(descriptor: &str, [precision, recall, mean_average_precision, curve @ ..]: Scores) -> Retrieval {
    Retrieval {
        descriptor: descriptor.to_owned(),
        precision_at_16: precision,
        recall_at_16: recall,
        f_measure: 2.0 * precision * recall / (precision + recall).max(f64::MIN_POSITIVE),
        mean_average_precision,
        curve: (1..).zip(curve).map(|(step, precision)| [f64::from(step) / CURVE_POINTS as f64, precision]).collect(),
    }
}

pub fn orientation(set: &Set, queries: &[&Image]) -> Result<Vec<Orientation>> {
    let library = &set.library;
    let decoder = &library.engine().extractor.decoder;
    let alter = |query: &&Image| -> Result<_> {
        let picture = decoder.decode(&library.original(&query.record)?, None)?.picture;
        let altered = [imageops::rotate90(picture.rgb()), imageops::flip_horizontal(picture.rgb())];
        Ok((query.record.original.hash, altered.map(|rgb| bytes::Bytes::from(Picture::new(rgb).to_jpeg()))))
    };
    let altered: Vec<_> = queries.iter().map(alter).collect::<Result<_>>()?;
    let measure = |descriptor: &Comparison| {
        let [turned, mirrored] = average(&altered, |(original, [turned, mirrored])| {
            let finds = |bytes: &bytes::Bytes| -> Result<f64> {
                let page = library.query(Subject::Picture(bytes.clone()), options(descriptor), None)?;
                Ok(page.hits.first().is_some_and(|hit| hit.record.original.hash == *original).into())
            };
            Ok([finds(turned)?, finds(mirrored)?])
        })?;
        Ok(Orientation { descriptor: descriptor.name().to_owned(), turned, mirrored })
    };
    set.descriptors().iter().map(measure).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn scores_equal_values_worked_out_by_hand() {
        let found = summarise("", score((1..=40).map(|rank| [1, 4, 20, 40].contains(&rank))));
        assert_eq!([found.precision_at_16, found.recall_at_16, found.f_measure], [0.125, 0.5, 0.2]);
        assert!((found.mean_average_precision - (1.0 + 0.5 + 0.15 + 0.1) / 4.0).abs() < 1e-12);
        assert_eq!([4, 5, 14, 19].map(|at| found.curve[at]), [[0.25, 1.0], [0.3, 0.5], [0.75, 0.15], [1.0, 0.1]]);
    }
}
