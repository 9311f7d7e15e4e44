//! What is learnt from a library as a whole: each descriptor's normaliser and typical distance.

use serde::{Deserialize, Serialize};

use super::lineup::{Column, Lineup};
use crate::descriptor::Kind;
use crate::index::{Metric, Moments, Normalizer};
use crate::store::{self, Change, Records, Result, Setting, Vector};

/// A smaller library is fitted again at every change: that is quick, and each picture still moves its statistics.
pub const SMALL_LIBRARY: usize = 64;
const SAMPLE: usize = 512;
const PARTNERS: usize = 8;

/// Stored, so that a restart and every other server rank alike.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Fit {
    columns: Vec<ColumnFit>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct ColumnFit {
    column: Column,
    images: usize,
    normalizer: Normalizer,
    typical_distance: f32,
}

impl Fit {
    /// Reads the whole library.
    pub fn learn(records: &dyn Records, lineup: &Lineup) -> Result<Self> {
        let mut learners: Vec<Learner> = lineup.columns().iter().map(Learner::new).collect();
        for page in store::pages(records) {
            for image in page? {
                learners.iter_mut().for_each(|learner| learner.add(&image.vectors));
            }
        }
        Ok(Self { columns: learners.into_iter().map(Learner::finish).collect() })
    }

    /// A stored fit, with a blank in the place of each descriptor that it does not know.
    pub fn decode(bytes: &[u8], lineup: &Lineup) -> Result<Self> {
        let stored: Self = store::decode(bytes)?;
        let columns = lineup.columns().iter().map(|column| {
            let known = stored.columns.iter().find(|fit| fit.column == *column);
            known.cloned().unwrap_or_else(|| Learner::new(column).finish())
        });
        Ok(Self { columns: columns.collect() })
    }

    pub fn to_change(&self) -> Change {
        Change::Set(Setting::Fit, store::encode(self))
    }

    /// The fewest images that any descriptor was fitted on.
    pub fn images(&self) -> usize {
        self.columns.iter().map(|fit| fit.images).min().unwrap_or(0)
    }

    pub(super) fn columns(&self) -> impl Iterator<Item = Column> {
        self.columns.iter().map(|fit| fit.column)
    }

    /// A vector that this fit normalised, as `other` would have; `None` if that lacks the column.
    pub(super) fn convert(&self, kind: Kind, vector: &[f32], other: &Self) -> Option<Vec<f32>> {
        let from = &self.columns[kind as usize];
        let to = other.columns.get(kind as usize).filter(|to| to.column == from.column)?;
        Some(to.normalizer.apply(&from.normalizer.revert(vector)))
    }

    pub fn normalizers(&self) -> impl Iterator<Item = &Normalizer> {
        self.columns.iter().map(|fit| &fit.normalizer)
    }

    pub fn metric(&self, kind: Kind) -> Metric {
        self.columns[kind as usize].normalizer.metric()
    }

    /// The mean distance between two images of the library.
    pub fn typical_distance(&self, kind: Kind) -> f32 {
        self.columns[kind as usize].typical_distance
    }

    pub fn normalize(&self, kind: Kind, vectors: &[Vector]) -> Option<Vec<f32>> {
        let fit = self.columns.get(kind as usize)?;
        Some(fit.normalizer.apply(&fit.column.find(vectors)?.values()))
    }

    /// An image's vector for each column, where it has one.
    pub fn normalize_all(&self, vectors: &[Vector]) -> Vec<Option<Vec<f32>>> {
        self.columns.iter().map(|fit| self.normalize(fit.column.kind, vectors)).collect()
    }
}

struct Learner {
    column: Column,
    images: usize,
    moments: Moments,
    sample: Vec<Vec<f32>>,
    random: fastrand::Rng,
}

impl Learner {
    fn new(&column: &Column) -> Self {
        let moments = Moments::new(column.dimensions);
        Self { column, images: 0, moments, sample: Vec::new(), random: fastrand::Rng::with_seed(0) }
    }

    fn add(&mut self, vectors: &[Vector]) {
        let Some(raw) = self.column.find(vectors).map(Vector::values) else { return };
        self.moments.add(&raw);
        self.images += 1;
        if self.sample.len() < SAMPLE {
            self.sample.push(raw);
        } else if let Some(slot) = self.sample.get_mut(self.random.u64(..self.images as u64) as usize) {
            *slot = raw;
        }
    }

    fn finish(mut self) -> ColumnFit {
        let normalizer = Normalizer::fit(self.column.kind.scaling(), &self.moments);
        self.random.shuffle(&mut self.sample);
        let sample: Vec<Vec<f32>> = self.sample.iter().map(|raw| normalizer.apply(raw)).collect();
        let pairs = (0..sample.len()).flat_map(|a| (a.saturating_sub(PARTNERS)..a).map(move |b| (a, b)));
        let distances: Vec<f32> = pairs.map(|(a, b)| normalizer.metric().distance(&sample[a], &sample[b])).collect();
        let mean = distances.iter().sum::<f32>() / distances.len().max(1) as f32;
        let typical_distance = if mean > 1e-6 { mean } else { 1.0 };
        ColumnFit { column: self.column, images: self.images, normalizer, typical_distance }
    }
}
