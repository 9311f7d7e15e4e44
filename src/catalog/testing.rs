//! Made-up images and a store to put them in, for unit tests.

use std::sync::Arc;

use tempfile::TempDir;

use super::{Column, registry};
use crate::descriptor::{BUILT_IN, Describer};
use crate::picture::{Format, Picture};
use crate::record::{Image, ImageNumber, Metadata, Original, Record, Source};
use crate::store::schema::{self, Vector};
use crate::store::{self, Change, Entries, images};

pub struct TestStore {
    pub entries: Arc<dyn Entries>,
    folder: TempDir,
}

impl TestStore {
    pub fn new() -> Self {
        Self::open(TempDir::new().unwrap())
    }

    fn open(folder: TempDir) -> Self {
        Self { entries: store::local::open(folder.path()).unwrap().entries, folder }
    }

    pub fn reopened(self) -> Self {
        drop(self.entries);
        Self::open(self.folder)
    }

    pub fn path(&self) -> &std::path::Path {
        self.folder.path()
    }

    pub fn built_in_columns(&self) -> Vec<Column> {
        registry::register(&*self.entries, &*BUILT_IN).unwrap()
    }

    pub fn commit(&self, changes: &[Change]) {
        self.entries.begin().unwrap().commit(changes).unwrap();
    }
}

pub fn record(number: u64, id: &str, picture: u64) -> Record {
    static BLANK: std::sync::LazyLock<crate::descriptor::Fingerprint> =
        std::sync::LazyLock::new(|| Describer::new(&Picture::new(image::RgbImage::new(1, 1))).fingerprint());
    let original = Original {
        hash: blake3::hash(&picture.to_le_bytes()),
        source: Source::Person,
        filename: None,
        format: Format::Png,
        width: 1,
        height: 1,
        bytes: picture,
        fingerprint: BLANK.clone(),
        embedded: Metadata::default(),
        sidecar: Metadata::default(),
        file: None,
    };
    Record::bare(Image { number: ImageNumber(number), id: id.into(), original })
}

/// The same for the same picture.
pub fn vector(record: &Record, column: &Column) -> Vector {
    let mut random = fastrand::Rng::with_seed(record.original.bytes * 8 + column.id.0);
    let values = (0..column.descriptor.dimensions).map(|index| if index < 9 { random.f32() } else { 0.5 });
    Vector::new(&values.collect::<Vec<_>>())
}

pub fn insertion(record: &Record, columns: &[Column]) -> Vec<Change> {
    let vectors = columns.iter().map(|column| schema::vector(column.id, record.number).set(&vector(record, column)));
    images::insert(record).chain(vectors).collect()
}
