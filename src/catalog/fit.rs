//! What is learnt from a library as a whole: each column's normaliser and typical distance.

use std::collections::BTreeMap;

use itertools::izip;
use serde::{Deserialize, Serialize};

use super::{Column, Summary};
use crate::descriptor::{CallerMetric, unit_length};
use crate::index::{Matrix, Metric, Moments, Normalizer};
use crate::store::images::{self, Parts};
use crate::store::schema::{self, ColumnFit, Counters, DescriptorId, Digest, Vector};
use crate::store::{Change, Reader, Result, Slot};

const SAMPLE: usize = 512;
const PARTNERS: usize = 8;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Fit {
    columns: Vec<Column>,
    fits: Vec<ColumnFit>,
}

impl Fit {
    /// Reads the whole library. The result does not depend on the order in which its images came.
    pub fn learn(reader: &(dyn Reader + Sync), columns: &[Column]) -> Result<Self> {
        // First, so that what is written meanwhile still counts as unseen.
        let revision = Counters::read(reader)?.revision;
        let mut learners: Vec<Learner> = columns.iter().map(Learner::new).collect();
        images::for_each_page(reader, Parts::vectors(&ids(columns)), std::convert::identity, |page| {
            for image in page {
                let lot = Digest::of(&*image.record.id);
                for (learner, vector) in learners.iter_mut().zip(&image.vectors) {
                    if let Some(vector) = vector {
                        learner.add(lot, &image.record.id, vector);
                    }
                }
            }
        })?;
        let fits = learners.into_iter().map(|learner| learner.finish(revision)).collect();
        Ok(Self { columns: columns.to_vec(), fits })
    }

    /// With a blank for each column that was never fitted; `None` if that is all of them.
    pub fn stored(reader: &dyn Reader, columns: &[Column]) -> Result<Option<Self>> {
        let slots: Vec<_> = columns.iter().map(|column| schema::fit(column.id)).collect();
        let stored = Slot::read_all(&slots, reader)?;
        if stored.iter().all(Option::is_none) {
            return Ok(None);
        }
        let or_blank = |(fit, column): (Option<ColumnFit>, _)| fit.unwrap_or_else(|| Learner::new(column).finish(0));
        Ok(Some(Self { columns: columns.to_vec(), fits: stored.into_iter().zip(columns).map(or_blank).collect() }))
    }

    pub fn to_changes(&self) -> Vec<Change> {
        self.columns.iter().zip(&self.fits).map(|(column, fit)| schema::fit(column.id).set(fit)).collect()
    }

    /// The fit that these changes leave, if they touch it.
    pub(super) fn after(&self, changes: &[Change]) -> Result<Option<Self>> {
        let mut next = None;
        for change in changes.iter().filter(|change| change.key.is(crate::store::Part::Fit)) {
            let place = self.columns.iter().position(|column| column.id.0 == change.key.number());
            if let Some((place, fit)) = place.zip(change.decoded()?) {
                next.get_or_insert_with(|| self.clone()).fits[place] = fit;
            }
        }
        Ok(next)
    }

    /// A caller's column may stay empty, which says nothing about the others.
    fn of_computed(&self) -> impl Iterator<Item = (&Column, &ColumnFit)> {
        self.columns.iter().zip(&self.fits).filter(|(column, _)| column.is_computed())
    }

    pub fn computed(&self) -> Self {
        let (columns, fits) = self.of_computed().map(|(column, fit)| (column.clone(), fit.clone())).unzip();
        Self { columns, fits }
    }

    /// The fewest images that any computed column was fitted on.
    pub(super) fn images(&self) -> usize {
        self.of_computed().map(|(_, fit)| fit.images).min().unwrap_or(0)
    }

    /// The library's revision when the computed column that is furthest behind was fitted.
    pub(super) fn revision(&self) -> u64 {
        self.of_computed().map(|(_, fit)| fit.revision).min().unwrap_or(0)
    }

    /// Whether some caller's column has over twice the vectors that it was fitted on.
    pub(super) fn is_outgrown(&self, summary: &Summary) -> bool {
        let mut columns = izip!(&self.columns, &self.fits, &summary.missing);
        columns.any(|(column, fit, missing)| !column.is_computed() && summary.images - missing > 2 * fit.images)
    }

    pub fn columns(&self) -> &[Column] {
        &self.columns
    }

    pub fn descriptor_ids(&self) -> Vec<DescriptorId> {
        ids(&self.columns)
    }

    pub fn column_named(&self, name: &str) -> Option<usize> {
        self.columns.iter().position(|column| *column.descriptor.name == *name)
    }

    /// A vector that this fit normalised, as `other` would have; `None` if that lacks the column.
    pub(super) fn convert(&self, column: usize, vector: &[f32], other: &Self) -> Option<Vec<f32>> {
        let theirs = other.columns.iter().position(|theirs| theirs.id == self.columns[column].id)?;
        Some(other.normalizer(theirs).apply(self.normalizer(column).revert(vector)))
    }

    pub fn normalizer(&self, column: usize) -> &Normalizer {
        &self.fits[column].normalizer
    }

    pub fn metric(&self, column: usize) -> Metric {
        self.normalizer(column).metric()
    }

    /// The mean distance between two images of the library.
    pub fn typical_distance(&self, column: usize) -> f32 {
        self.fits[column].typical_distance
    }

    pub fn normalize(&self, column: usize, raw: &Vector) -> Vec<f32> {
        normalize(&self.columns[column], self.normalizer(column), raw)
    }

    /// For each column, an empty one that holds its normalised vectors without loss.
    pub(super) fn matrices(&self) -> Vec<Matrix> {
        let matrix = |(column, fit): (&Column, &ColumnFit)| match column.is_computed() {
            true => fit.normalizer.matrix(),
            false => Matrix::new(fit.normalizer.metric(), column.descriptor.dimensions),
        };
        self.columns.iter().zip(&self.fits).map(matrix).collect()
    }
}

fn normalize(column: &Column, normalizer: &Normalizer, raw: &Vector) -> Vec<f32> {
    let values = column.values(raw);
    match column.descriptor.caller_metric() {
        None => normalizer.apply(values),
        Some(CallerMetric::Cosine) => unit_length(values),
        Some(CallerMetric::Euclidean) => values,
    }
}

fn ids(columns: &[Column]) -> Vec<DescriptorId> {
    columns.iter().map(|column| column.id).collect()
}

struct Learner<'a> {
    column: &'a Column,
    moments: Moments,
    /// The ids with the lowest digests, and their raw vectors.
    sample: BTreeMap<Digest, (Box<str>, Vector)>,
}

impl<'a> Learner<'a> {
    fn new(column: &'a Column) -> Self {
        let dimensions = if column.is_computed() { column.descriptor.dimensions } else { 0 };
        Self { column, moments: Moments::new(dimensions), sample: BTreeMap::new() }
    }

    /// None for a caller's column, whose values are not normalised.
    fn learnt_from(&self, raw: &Vector) -> Vec<f32> {
        if self.column.is_computed() { raw.values() } else { Vec::new() }
    }

    fn add(&mut self, lot: Digest, id: &str, raw: &Vector) {
        self.moments.add(&self.learnt_from(raw));
        if self.sample.len() < SAMPLE || self.sample.last_key_value().is_some_and(|(highest, _)| lot < *highest) {
            self.sample.insert(lot, (id.into(), raw.clone()));
        }
        if self.sample.len() > SAMPLE {
            self.sample.pop_last();
        }
    }

    fn finish(mut self, revision: u64) -> ColumnFit {
        let mut sample: Vec<_> = std::mem::take(&mut self.sample).into_values().collect();
        sample.sort_unstable_by(|(one, _), (other, _)| one.cmp(other));
        if let Some((_, first)) = sample.first() {
            self.moments.move_origin(&self.learnt_from(first));
        }
        let scaling = self.column.descriptor.scaling.as_ref().expect("a column can be searched");
        let normalizer = Normalizer::fit(scaling, &self.moments);
        fastrand::Rng::with_seed(0).shuffle(&mut sample);
        let sample: Vec<Vec<f32>> = sample.iter().map(|(_, raw)| normalize(self.column, &normalizer, raw)).collect();
        let pairs = (0..sample.len()).flat_map(|a| (a.saturating_sub(PARTNERS)..a).map(move |b| (a, b)));
        let distances: Vec<f32> = pairs.map(|(a, b)| normalizer.metric().distance(&sample[a], &sample[b])).collect();
        let mean = distances.iter().sum::<f32>() / distances.len().max(1) as f32;
        // A caller's values may be of any size.
        let least = if self.column.is_computed() { 1e-6 } else { 1e-36 };
        let typical_distance = if mean > least { mean.min(f32::MAX) } else { 1.0 };
        ColumnFit { images: self.moments.count(), revision, normalizer, typical_distance }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::catalog::testing::{TestStore, insertion, record};

    #[test]
    fn the_order_of_arrival_does_not_matter() {
        let learn = |seed| {
            let store = TestStore::new();
            let columns = store.built_in_columns();
            let mut pictures: Vec<u64> = (0..700).collect();
            fastrand::Rng::with_seed(seed).shuffle(&mut pictures);
            let records = (0..).zip(pictures).map(|(number, picture)| record(number, &picture.to_string(), picture));
            store.commit(&records.flat_map(|record| insertion(&record, &columns)).collect::<Vec<_>>());
            Fit::learn(&*store.entries, &columns).unwrap()
        };
        assert_eq!(learn(1), learn(2));
    }
}
