//! The base of a table: every image, as the store had them at about one moment.
//!
//! A large one lies in a file where the store has room for it, and the next start then takes it from there.

use std::sync::Arc;

use bytes::Bytes;
use itertools::Itertools;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::annotations::{Annotation, Annotations};
use super::segment::ImageSegment;
use super::snapshot::Snapshot;
use crate::catalog::Fit;
use crate::index::{Matrix, Schema, Segment};
use crate::record::{Image, Marks, Metadata};
use crate::store::images::{self, Described, Parts};
use crate::store::schema::{Counters, DescriptorId};
use crate::store::{Entries, Key, Part, Result, StoreError, TableFiles, decode, encode};

/// A smaller table is built in half a second, and is best where nothing can page it out.
pub const FILED_ROWS: usize = 50_000;
/// A file is read only by the code that wrote it. Raise the number with any change to what it holds, in `index` too.
const LAYOUT: &str = concat!(env!("CARGO_PKG_VERSION"), "-2");
/// More than any value takes, with its codes and its copy from before the rows are sorted.
const BYTES_PER_VALUE: usize = 10;

/// A file holds the pages of records as they came, the segment's arrays, this, and [`LAYOUT`].
#[derive(Serialize, Deserialize)]
struct Outline {
    fit: Arc<Fit>,
    revision: u64,
    pages: usize,
    schema: Arc<Schema>,
    order: Vec<u32>,
}

/// Images as they came.
#[derive(Default)]
struct Arrivals {
    images: Vec<Arc<Image>>,
    annotations: Vec<Annotation>,
}

impl Arrivals {
    fn push(&mut self, image: Arc<Image>, marks: Marks, metadata: Metadata) {
        self.annotations.push(Annotation { marks, metadata, exif: image.original.exif() });
        self.images.push(image);
    }

    fn append(&mut self, other: Self) {
        self.images.extend(other.images);
        self.annotations.extend(other.annotations);
    }

    fn to_bytes(&self) -> Vec<u8> {
        let records = self.images.iter().zip(&self.annotations);
        encode(&records.map(|(image, annotation)| (image, &annotation.marks, &annotation.metadata)).collect_vec())
    }

    fn from_bytes(bytes: &[u8]) -> Result<Self> {
        let mut arrivals = Self::default();
        for (image, marks, metadata) in decode::<Vec<(Arc<Image>, Marks, Metadata)>>(bytes)? {
            arrivals.push(image, marks, metadata);
        }
        Ok(arrivals)
    }

    fn into_table(mut self, fit: Arc<Fit>, revision: u64, vectors: Segment, order: &[u32]) -> Snapshot {
        let own_rows = (0..).take(order.len()).collect();
        let in_order = order.iter().map(|&place| std::mem::take(&mut self.annotations[place as usize]));
        let (annotations, base) =
            rayon::join(|| Annotations::new(in_order), || ImageSegment::new(vectors, self.images, order, own_rows));
        Snapshot::new(fit, revision, base, annotations)
    }
}

/// How a table is built from the store.
pub struct Build<'a> {
    pub entries: &'a dyn Entries,
    pub fit: Arc<Fit>,
    /// The table that it replaces, whose images it shares.
    pub earlier: Option<&'a Snapshot>,
}

impl Build<'_> {
    pub fn run(&self) -> Result<Snapshot> {
        let Some(files) = self.entries.table_files() else { return self.on_heap() };
        files.check_reads()?;
        if self.expected_rows() < FILED_ROWS {
            return self.on_heap();
        }
        self.in_file(files).or_else(|error| {
            tracing::warn!(%error, "the table could not be written to its file, and stays in memory");
            self.on_heap()
        })
    }

    fn expected_rows(&self) -> usize {
        self.earlier.map_or(self.fit.images(), |earlier| earlier.summary.images)
    }

    fn on_heap(&self) -> Result<Snapshot> {
        let revision = Counters::read(self.entries)?.revision;
        let mut arrivals = Arrivals::default();
        let mut matrices = self.fit.matrices();
        // Room that stays unused is never touched, and growing a large matrix would copy it.
        matrices.iter_mut().for_each(|matrix| matrix.reserve(2 * self.expected_rows()));
        self.for_each_page(|page, rows| {
            arrivals.append(page);
            matrices.iter_mut().zip(&rows).for_each(|(matrix, more)| matrix.append(more));
        })?;
        let (vectors, order) = Segment::build(Schema::fit(&matrices), matrices);
        Ok(arrivals.into_table(self.fit.clone(), revision, vectors, &order))
    }

    pub fn in_file(&self, files: &dyn TableFiles) -> Result<Snapshot> {
        let values: usize = self.fit.columns().iter().map(|column| column.descriptor.dimensions).sum();
        let draft = || files.draft((self.expected_rows() * values * BYTES_PER_VALUE) as u64);
        let mut file = draft()?;
        let revision = Counters::read(self.entries)?.revision;
        let mut arrivals = Arrivals::default();
        let mut matrices = self.fit.matrices();
        let mut unsorted = matrices.iter().map(|_| draft()).collect::<Result<Vec<_>>>()?;
        let mut pages = 0;
        let mut add = |page: Arrivals, rows: Vec<Matrix>| -> std::io::Result<()> {
            file.put(&page.to_bytes())?;
            pages += 1;
            arrivals.append(page);
            let mut columns = itertools::izip!(&mut matrices, &mut unsorted, &rows);
            columns.try_for_each(|(matrix, shelf, more)| matrix.append_on(&mut **shelf, more))
        };
        let mut written = Ok(());
        self.for_each_page(|page, rows| {
            if written.is_ok() {
                written = add(page, rows);
            }
        })?;
        written?;
        for (matrix, mut shelf) in matrices.iter_mut().zip(unsorted) {
            matrix.take_values(shelf.finish()?)?;
        }
        let schema = Schema::fit(&matrices);
        let order = schema.order(&matrices);
        let vectors = Segment::on_shelf(&mut *file, schema.clone(), matrices, &order)?;
        let outline = Outline { fit: self.fit.clone(), revision, pages, schema, order };
        file.put(&encode(&outline))?;
        file.put(LAYOUT.as_bytes())?;
        file.save()?;
        Ok(arrivals.into_table(outline.fit, revision, vectors, &outline.order))
    }

    fn for_each_page(&self, mut visit: impl FnMut(Arrivals, Vec<Matrix>) + Send) -> Result<()> {
        let descriptors = self.fit.descriptor_ids();
        let prepare = |page| self.normalized(page);
        images::for_each_page(self.entries, Parts::all(&descriptors), prepare, |(page, rows)| visit(page, rows))
    }

    fn normalized(&self, page: Vec<Described>) -> (Arrivals, Vec<Matrix>) {
        let mut arrivals = Arrivals::default();
        let mut rows = self.fit.matrices();
        rows.iter_mut().for_each(|matrix| matrix.reserve(page.len()));
        for Described { record, vectors } in page {
            for (column, (matrix, raw)) in rows.iter_mut().zip(vectors).enumerate() {
                matrix.push(raw.map(|raw| self.fit.normalize(column, &raw)).as_deref());
            }
            let held = self.earlier.and_then(|earlier| earlier.image(record.number));
            let image = held.filter(|&held| *held == record.image).cloned().unwrap_or(record.image);
            arrivals.push(image, record.marks, record.metadata);
        }
        (arrivals, rows)
    }
}

/// The saved table, with all that has changed since; `None` unless there is a sound one for this fit.
pub fn saved(files: &dyn TableFiles, fit: &Arc<Fit>) -> Option<Snapshot> {
    let descriptors = fit.descriptor_ids();
    let is_wanted = |key: &Key| {
        [Part::Image, Part::Marks, Part::Metadata, Part::Counters].into_iter().any(|part| key.is(part))
            || key.is(Part::Vector) && descriptors.contains(&DescriptorId(key.first_number()))
    };
    let (arrays, changes) = files.saved(&is_wanted)?;
    let current = from_arrays(&arrays, fit).and_then(|base| base.after(&changes));
    current.inspect_err(|error| tracing::debug!(%error, "the saved table is not used")).ok()
}

fn from_arrays(arrays: &[Bytes], fit: &Arc<Fit>) -> Result<Snapshot> {
    let outdated = || StoreError::Io { cause: "it is of another version, or for other normalisers".into() };
    let [arrays @ .., outline, layout] = arrays else { return Err(outdated()) };
    let outline = (layout == LAYOUT).then(|| decode::<Outline>(outline)).transpose()?;
    let Outline { revision, pages, schema, order, .. } =
        outline.filter(|outline| outline.fit == *fit).ok_or_else(outdated)?;
    let (pages, columns) = arrays.split_at(pages);
    let vectors = Segment::from_shelf(&mut columns.iter().cloned(), schema, fit.matrices(), order.len())?;
    let mut arrivals =
        Arrivals { images: Vec::with_capacity(order.len()), annotations: Vec::with_capacity(order.len()) };
    for page in pages.par_iter().map(|page| Arrivals::from_bytes(page)).collect::<Result<Vec<_>>>()? {
        arrivals.append(page);
    }
    Ok(arrivals.into_table(fit.clone(), revision, vectors, &order))
}
