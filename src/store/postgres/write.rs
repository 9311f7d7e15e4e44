//! A transaction under the write lock: the changed entries, and the tables that are derived from them.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use itertools::Itertools;

use super::cluster::Commit;
use super::entries::Through;
use super::pool::{Connection, Lock, PATIENT, PROMPT};
use super::{Database, filters, packing};
use crate::record::{ContentHash, Holding, ImageNumber, Label, terms};
use crate::store::images::{self, Described, Parts, Update};
use crate::store::schema::{Counters, DescriptorId};
use crate::store::{Change, Part, Result, StoreError, Transaction};

/// These keep one statement's parameters to a few dozen megabytes.
const ENTRIES_AT_ONCE: usize = 2048;
const IMAGES_AT_ONCE: usize = 512;
/// A server that has missed more commits than this loads the library again.
const COMMITS_KEPT: i64 = 100_000;
/// What other servers keep in memory.
const FOLLOWED: [Part; 7] =
    [Part::Descriptor, Part::Image, Part::Marks, Part::Metadata, Part::Vector, Part::Fit, Part::Counters];

pub struct Writing<'a> {
    database: &'a Database,
    pub connection: Connection,
    previous: Commit,
    is_searched: bool,
}

impl<'a> Writing<'a> {
    pub fn begin(database: &'a Database) -> Result<Self> {
        let start = "BEGIN; SET LOCAL lock_timeout = '30s'";
        let connection = database.pool.writer()?.patience(PROMPT).between(start, "ROLLBACK")?;
        let mut connection = connection.patience(PATIENT);
        let lock = "SELECT is_searched FROM lookalike.library WHERE collection = $1 FOR UPDATE";
        let is_searched = connection.query(lock, &[&database.pool.collection])?.iter().any(|row| row.get(0));
        Ok(Self { database, previous: Commit::last(&mut connection)?, is_searched, connection })
    }

    pub fn version(&self) -> i64 {
        self.previous.version + 1
    }
}

impl Transaction for Writing<'_> {
    fn commit(mut self: Box<Self>, changes: &[Change]) -> Result<()> {
        let version = self.version();
        entries(&mut self.connection, version, changes)?;
        let is_derived =
            |change: &&Change| self.database.is_default() && (self.is_searched || change.key.is(Part::Image));
        let updates = images::updates(changes.iter().filter(is_derived))?;
        for updates in &updates.into_iter().chunks(IMAGES_AT_ONCE) {
            derive(&mut self.connection, version, updates.collect())?;
        }
        let commit = stamp(&mut self.connection, version)?;
        self.connection.commit()?;
        // If the answer is lost, or an earlier commit is still unseen, this one comes back like another server's.
        let mut seen = self.database.seen.lock();
        if *seen == self.previous {
            *seen = commit;
        }
        Ok(())
    }

    fn may_remove_originals(&mut self) -> Result<bool> {
        let lock = Lock::Originals(self.connection.collection());
        Ok(self.connection.row(&format!("SELECT pg_try_advisory_xact_lock({lock})"), &[])?.get(0))
    }

    fn knows_picture(&mut self, hash: &ContentHash) -> Result<bool> {
        Ok(self.database.is_default() && super::lookup::holds_picture(&mut self.connection, hash, Holding::Copy)?)
    }
}

pub fn stamp(connection: &mut Connection, version: i64) -> Result<Commit> {
    let sql = "WITH stamped AS (UPDATE lookalike.library SET version = $2 WHERE collection = $1),
            forgotten AS (DELETE FROM lookalike.commits WHERE collection = $1 AND version = $3)
        INSERT INTO lookalike.commits (collection, version) VALUES ($1, $2) RETURNING nonce::text";
    let row = connection.row(sql, &[&connection.collection(), &version, &(version - COMMITS_KEPT)])?;
    Ok(Commit { version, nonce: row.get(0) })
}

pub fn entries(connection: &mut Connection, version: i64, changes: &[Change]) -> Result<()> {
    let is_followed = |change: &Change| FOLLOWED.into_iter().any(|part| change.key.is(part));
    let is_packed = |change: &&Change| packing::is_packed(&change.key);
    let packed = packing::rows_after(changes.iter().filter(is_packed), |keys| Through::new(connection).rows(keys))?;
    let rows = changes.iter().filter(|change| !is_packed(change)).chain(&packed).collect_vec();
    for changes in rows.chunks(ENTRIES_AT_ONCE) {
        // A conversion may give a key twice, which one statement cannot take.
        let changes = changes.iter().copied().rev().unique_by(|change| &change.key);
        let (kept, dropped): (Vec<&Change>, Vec<&Change>) =
            changes.partition(|change| change.value.is_some() || is_followed(change));
        connection.query(
            "WITH dropped AS (DELETE FROM lookalike.entries WHERE collection = $5 AND key = ANY($1))
             INSERT INTO lookalike.entries SELECT $5, * FROM unnest($2::bytea[], $3::bigint[], $4::bytea[])
             ON CONFLICT (collection, key) DO UPDATE SET version = excluded.version, value = excluded.value",
            &[
                &dropped.iter().map(|change| change.key.bytes()).collect_vec(),
                &kept.iter().map(|change| change.key.bytes()).collect_vec(),
                &kept.iter().map(|change| is_followed(change).then_some(version)).collect_vec(),
                &kept.iter().map(|change| change.value.as_deref()).collect_vec(),
                &connection.collection(),
            ],
        )?;
    }
    Ok(())
}

/// Fills the derived tables from entries that were written in bulk.
pub fn derive_all(connection: &mut Connection, version: i64) -> Result<()> {
    connection.script("ANALYZE lookalike.entries")?;
    let descriptors = (0..Counters::read(&Through::new(connection))?.next_descriptor).map(DescriptorId).collect_vec();
    let update = |Described { record, vectors }: Described| {
        let vectors = descriptors.iter().copied().zip(vectors).collect();
        let marks = Some(record.marks);
        let metadata = Some(record.metadata);
        (record.image.number, Update { image: Some(Some(record.image)), marks, metadata, vectors })
    };
    let mut first = ImageNumber(0);
    loop {
        let page = images::page_from(&Through::new(connection), first, Parts::all(&descriptors))?;
        let Some(last) = page.last() else { return Ok(()) };
        first = ImageNumber(last.record.number.0 + 1);
        derive(connection, version, page.into_iter().map(update).collect())?;
    }
}

/// What the counts depend on, of an image that is in the library.
#[derive(Clone, Default)]
struct CountedImage {
    label_terms: Vec<String>,
    descriptors: BTreeSet<i64>,
}

fn read_counted(connection: &mut Connection, numbers: &[i64]) -> Result<HashMap<i64, CountedImage>> {
    let sql = "SELECT number, label_terms::text, descriptors FROM lookalike.images
        WHERE number = ANY($1) AND id IS NOT NULL";
    let mut counted = HashMap::new();
    for row in connection.query(sql, &[&numbers])? {
        let label_terms = serde_json::from_str(row.get(1)).map_err(StoreError::damaged)?;
        counted.insert(
            row.get(0),
            CountedImage { label_terms, descriptors: row.get::<_, Vec<i64>>(2).into_iter().collect() },
        );
    }
    Ok(counted)
}

/// A row of `lookalike.images`. `None` leaves a column as it is.
struct ImageRow<'a> {
    number: i64,
    id: Option<&'a str>,
    hash: Option<&'a [u8]>,
    descriptors: String,
    label_terms: String,
    value_terms: Option<String>,
    exif_terms: Option<String>,
    is_copied: Option<bool>,
}

fn derive(connection: &mut Connection, version: i64, updates: BTreeMap<ImageNumber, Update>) -> Result<()> {
    let mut held = read_counted(connection, &updates.keys().map(|number| number.0.cast_signed()).collect_vec())?;
    let mut tally = CountChanges::default();
    let mut departed = Vec::new();
    let mut rows = Vec::new();
    for (number, update) in &updates {
        let number = number.0.cast_signed();
        let before = held.remove(&number);
        let is_new = before.is_none();
        if let Some(before) = &before {
            tally.count(before, -1);
        }
        if !update.image.as_ref().map_or(!is_new, Option::is_some) {
            departed.extend((!is_new).then_some(number));
            continue;
        }
        let mut after = before.unwrap_or_default();
        if let Some(marks) = &update.marks {
            after.label_terms = terms::of_marks(marks);
            tally.spellings.extend(marks.labels().map(|label| (label.key(), label)));
        }
        for (descriptor, vector) in &update.vectors {
            match vector {
                Some(_) => after.descriptors.insert(descriptor.0.cast_signed()),
                None => after.descriptors.remove(&descriptor.0.cast_signed()),
            };
        }
        tally.count(&after, 1);
        let image = update.image.as_ref().and_then(Option::as_ref);
        let value_terms = update.metadata.as_ref().map(filters::value_terms);
        rows.push(ImageRow {
            number,
            id: image.map(|image| &*image.id),
            hash: image.map(|image| &image.original.hash.as_bytes()[..]),
            descriptors: format!("{{{}}}", after.descriptors.iter().join(",")),
            label_terms: filters::json_array(&after.label_terms),
            value_terms: value_terms.or_else(|| is_new.then(|| "[]".to_owned())),
            exif_terms: image.map(|image| filters::json_array(&terms::of_metadata(&image.original.exif()))),
            is_copied: image.map(|image| Holding::Copy.counts(&image.original)),
        });
    }
    store_rows(connection, version, &rows, &departed)?;
    store_fingerprint_keys(connection, &updates)?;
    tally.store(connection)
}

fn store_fingerprint_keys(connection: &mut Connection, updates: &BTreeMap<ImageNumber, Update>) -> Result<()> {
    let changed = updates.iter().filter_map(|(number, update)| Some((number.0.cast_signed(), update.image.as_ref()?)));
    let changed = changed.collect_vec();
    if changed.is_empty() {
        return Ok(());
    }
    let rows = changed.iter().flat_map(|&(number, image)| {
        image.iter().flat_map(|image| image.original.fingerprint.keys()).map(move |key| (key.cast_signed(), number))
    });
    let (keys, numbers): (Vec<i32>, Vec<i64>) = rows.unzip();
    let sql = "WITH outdated AS (DELETE FROM lookalike.fingerprint_keys WHERE number = ANY($1))
        INSERT INTO lookalike.fingerprint_keys SELECT * FROM unnest($2::integer[], $3::bigint[])";
    connection.query(sql, &[&changed.iter().map(|(number, _)| number).collect_vec(), &keys, &numbers]).map(drop)
}

fn store_rows(connection: &mut Connection, version: i64, rows: &[ImageRow], departed: &[i64]) -> Result<()> {
    let sql = "WITH departed AS (
            UPDATE lookalike.images SET version = $1, id = NULL, hash = NULL, descriptors = NULL, label_terms = NULL,
                value_terms = NULL, exif_terms = NULL, is_copied = NULL
            WHERE number = ANY($2)
        ) INSERT INTO lookalike.images AS old
        SELECT number, $1, $1, id, hash, descriptors::bigint[], label_terms::jsonb, value_terms::jsonb,
            exif_terms::jsonb, is_copied
        FROM unnest($3::bigint[], $4::text[], $5::bytea[], $6::text[], $7::text[], $8::text[], $9::text[], $10::bool[])
            AS new (number, id, hash, descriptors, label_terms, value_terms, exif_terms, is_copied)
        ON CONFLICT (number) DO UPDATE SET version = $1,
            picture_version = CASE WHEN excluded.hash IS NULL OR excluded.hash = old.hash
                THEN old.picture_version ELSE $1 END,
            id = coalesce(excluded.id, old.id), hash = coalesce(excluded.hash, old.hash),
            descriptors = excluded.descriptors, label_terms = excluded.label_terms,
            value_terms = coalesce(excluded.value_terms, old.value_terms),
            exif_terms = coalesce(excluded.exif_terms, old.exif_terms),
            is_copied = coalesce(excluded.is_copied, old.is_copied)";
    let parameters: &[super::pool::Parameter] = &[
        &version,
        &departed,
        &rows.iter().map(|row| row.number).collect_vec(),
        &rows.iter().map(|row| row.id).collect_vec(),
        &rows.iter().map(|row| row.hash).collect_vec(),
        &rows.iter().map(|row| &row.descriptors).collect_vec(),
        &rows.iter().map(|row| &row.label_terms).collect_vec(),
        &rows.iter().map(|row| &row.value_terms).collect_vec(),
        &rows.iter().map(|row| &row.exif_terms).collect_vec(),
        &rows.iter().map(|row| row.is_copied).collect_vec(),
    ];
    connection.query(sql, parameters).map(drop)
}

/// By how much some updates move each count.
#[derive(Default)]
struct CountChanges<'a> {
    images: i64,
    labels: BTreeMap<String, i64>,
    spellings: HashMap<&'a str, &'a Label>,
    descriptors: BTreeMap<i64, i64>,
}

impl CountChanges<'_> {
    fn count(&mut self, image: &CountedImage, step: i64) {
        self.images += step;
        for key in image.label_terms.iter().filter_map(|term| terms::given_key(term)) {
            *self.labels.entry(key.to_owned()).or_default() += step;
        }
        for &descriptor in &image.descriptors {
            *self.descriptors.entry(descriptor).or_default() += step;
        }
    }

    fn store(mut self, connection: &mut Connection) -> Result<()> {
        self.descriptors.retain(|_, step| *step != 0);
        let keys = self.labels.keys().collect_vec();
        let spelling = |key: &&String| self.spellings.get(key.as_str()).map_or("", |label| label.as_str());
        connection.query(
            "WITH labels AS (
                 INSERT INTO lookalike.label_counts AS old SELECT * FROM unnest($1::text[], $2::text[], $3::bigint[])
                 ON CONFLICT (key) DO UPDATE
                 SET label = coalesce(nullif(excluded.label, ''), old.label), images = old.images + excluded.images
             ), descriptors AS (
                 INSERT INTO lookalike.descriptor_counts AS old SELECT * FROM unnest($4::bigint[], $5::bigint[])
                 ON CONFLICT (descriptor) DO UPDATE SET images = old.images + excluded.images
             ) UPDATE lookalike.library SET images = images + $6 WHERE collection = 0 AND $6 <> 0::bigint",
            &[
                &keys,
                &keys.iter().map(spelling).collect_vec(),
                &self.labels.values().collect_vec(),
                &self.descriptors.keys().collect_vec(),
                &self.descriptors.values().collect_vec(),
                &self.images,
            ],
        )?;
        if self.labels.values().any(|&step| step < 0) {
            connection.query("DELETE FROM lookalike.label_counts WHERE key = ANY($1) AND images = 0", &[&keys])?;
        }
        Ok(())
    }
}
