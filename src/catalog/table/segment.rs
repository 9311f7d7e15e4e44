//! A segment of the index with its rows' images, and the ways of finding a row without searching.

use std::hash::BuildHasher;
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Arc, Once, OnceLock};

use hashbrown::{DefaultHashBuilder, HashTable};
use itertools::Itertools;
use smallvec::SmallVec;

use super::AnnotationSlot;
use crate::catalog::Fit;
use crate::descriptor::COMBINED;
use crate::index::{BLEND_BYTES_PER_ROW, Matrix, Query, Segment, blend_factor};
use crate::record::{ContentHash, Image, ImageNumber};
use crate::simd::prefetch;

/// With fewer rows, the columns' own sketches stay in the cache and are about as quick.
const BLENDED_ROWS: usize = 30_000;

/// For the keys of a fingerprint.
const FILED_BYTES_PER_ROW: usize = 5 * size_of::<(u32, u32)>();

/// Rows on their way to a segment.
pub struct NewRows {
    pub images: Vec<Arc<Image>>,
    pub matrices: Vec<Matrix>,
}

impl NewRows {
    pub fn new(fit: &Fit) -> Self {
        Self { images: Vec::new(), matrices: fit.matrices() }
    }

    pub fn push(&mut self, image: Arc<Image>, vectors: &[Option<Vec<f32>>]) {
        self.images.push(image);
        for (matrix, vector) in self.matrices.iter_mut().zip(vectors) {
            matrix.push(vector.as_deref());
        }
    }
}

pub struct ImageSegment {
    pub vectors: Segment,
    pub images: Vec<Arc<Image>>,
    pub slots: Vec<AnnotationSlot>,
    /// The first version of the table in which each row is dead. Only the writer sets it, before it publishes that
    /// version, so every snapshot keeps seeing its own rows without a copy of its own.
    deaths: Vec<AtomicU32>,
    by_id: Vec<u32>,
    by_hash: Vec<u32>,
    by_number: Vec<(ImageNumber, u32)>,
    /// Each key of each fingerprint, with its row. It is made when a copy is first looked for.
    by_fingerprint: OnceLock<Vec<(u32, u32)>>,
    blending: Once,
    rows_of_ids: HashTable<u32>,
    hasher: DefaultHashBuilder,
    pub bytes: u64,
}

impl ImageSegment {
    /// `images` are as they came, `order` says where each row's is, and `slots` follow the rows.
    pub fn new(vectors: Segment, images: Vec<Arc<Image>>, order: &[u32], slots: Vec<AnnotationSlot>) -> Self {
        let mut new_rows = vec![0; order.len()];
        for (&old, new) in order.iter().zip(0..) {
            new_rows[old as usize] = new;
        }
        // Going through the images as they came keeps memory access in order, and an import is nearly sorted by id.
        let arrivals = || images.iter().zip(new_rows.iter().copied());
        let by_id = arrivals().sorted_by_key(|(image, _)| &image.id).map(|(_, row)| row).collect();
        let hashes = arrivals().map(|(image, row)| (hash_order(&image.original.hash), row));
        let by_hash = hashes.sorted_unstable().map(|(_, row)| row).collect();
        let by_number = arrivals().map(|(image, row)| (image.number, row)).sorted_unstable().collect();
        let hasher = DefaultHashBuilder::default();
        let mut rows_of_ids = HashTable::with_capacity(order.len());
        for (image, row) in arrivals() {
            rows_of_ids.insert_unique(hasher.hash_one(&*image.id), row, |_| unreachable!("room was reserved"));
        }
        let image_bytes: usize =
            images.iter().map(|image| size_of::<Image>() + image.id.len() + image.original.held_bytes()).sum();
        // What is made on first use is counted from the start, so that no query can take the server past its memory.
        let later_bytes = FILED_BYTES_PER_ROW + if order.len() < BLENDED_ROWS { 0 } else { BLEND_BYTES_PER_ROW };
        let mut unordered: Vec<_> = images.into_iter().map(Some).collect();
        Self {
            images: order.iter().filter_map(|&old| unordered[old as usize].take()).collect(),
            slots,
            deaths: order.iter().map(|_| AtomicU32::new(u32::MAX)).collect(),
            bytes: (vectors.heap_bytes() + image_bytes + later_bytes * order.len()) as u64,
            vectors,
            by_id,
            by_hash,
            by_number,
            by_fingerprint: OnceLock::new(),
            blending: Once::new(),
            rows_of_ids,
            hasher,
        }
    }

    /// From the first query by `combined` on, a large segment gets a sketch for its weights, in the background.
    pub fn blend_meanwhile(self: &Arc<Self>, fit: &Fit, query: &Query) {
        if self.rows() < BLENDED_ROWS || query.len() != COMBINED.len() || self.blending.is_completed() {
            return;
        }
        let weight = |&(name, share): &(&str, f32)| {
            fit.column_named(name).map(|column| (column, share / fit.typical_distance(column)))
        };
        let weights = COMBINED.iter().filter_map(weight).collect_vec();
        if blend_factor(&weights, query).is_some() {
            let segment = self.clone();
            self.blending.call_once(|| rayon::spawn(move || segment.vectors.blend(&weights)));
        }
    }

    pub fn rows(&self) -> usize {
        self.images.len()
    }

    /// Each row's id is three steps away in memory, and all rows can take each step at once.
    pub fn prefetch(&self, rows: &mut dyn Iterator<Item = usize>) {
        let rows: SmallVec<usize, 32> = rows.collect();
        for &row in &rows {
            prefetch(&self.deaths[row..=row]);
            prefetch(&self.slots[row..=row]);
            prefetch(std::slice::from_ref(&*self.images[row]));
        }
        for &row in &rows {
            prefetch(self.images[row].id.as_bytes());
        }
    }

    pub fn is_alive(&self, row: usize, version: u32) -> bool {
        self.deaths[row].load(Ordering::Relaxed) > version
    }

    pub fn kill(&self, row: usize, version: u32) {
        self.deaths[row].store(version, Ordering::Relaxed);
    }

    pub fn row_of_id(&self, id: &str) -> Option<usize> {
        let found = self.rows_of_ids.find(self.hasher.hash_one(id), |&row| &*self.images[row as usize].id == id);
        found.map(|&row| row as usize)
    }

    pub fn row_of_number(&self, number: ImageNumber) -> Option<usize> {
        let place = self.by_number.binary_search_by_key(&number, |&(number, _)| number).ok()?;
        Some(self.by_number[place].1 as usize)
    }

    pub fn rows_filed_under(&self, keys: &[u32]) -> impl Iterator<Item = usize> + use<> {
        let filed = self.by_fingerprint.get_or_init(|| {
            let rows = self.images.iter().zip(0..);
            rows.flat_map(|(image, row)| image.original.fingerprint.keys().map(move |key| (key, row)))
                .sorted_unstable()
                .collect()
        });
        let under =
            |&key: &u32| filed[filed.partition_point(|one| one.0 < key)..].iter().take_while(move |one| one.0 == key);
        keys.iter().flat_map(under).map(|&(_, row)| row as usize).sorted_unstable().dedup()
    }

    /// Going through ids in their order keeps memory access in order, since an import is nearly sorted by id.
    pub fn rows_by_id(&self) -> impl Iterator<Item = usize> + use<'_> {
        self.by_id.iter().map(|&row| row as usize)
    }

    pub fn rows_after(&self, id: &str) -> impl Iterator<Item = usize> + use<'_> {
        let start = self.by_id.partition_point(|&row| &*self.images[row as usize].id <= id);
        self.by_id[start..].iter().map(|&row| row as usize)
    }

    /// Rows in the order of their hashes, from `start` on.
    pub fn rows_by_hash(&self, start: u128) -> impl Iterator<Item = usize> {
        let start = self.by_hash.partition_point(|&row| hash_order(&self.images[row as usize].original.hash) < start);
        self.by_hash[start..].iter().map(|&row| row as usize)
    }
}

pub fn hash_order(hash: &ContentHash) -> u128 {
    u128::from_be_bytes(hash.as_bytes().as_chunks().0[0])
}
