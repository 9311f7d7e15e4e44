//! A transaction under the write lock: the changed rows, and the counts that go with them.

use std::collections::{BTreeMap, HashMap};
use std::sync::atomic::Ordering::SeqCst;

use itertools::Itertools;

use super::pool::{Connection, Lock, PATIENT, PROMPT};
use super::{Database, facts, rows};
use crate::record::Label;
use crate::store::{Change, Image, Result, Setting, Transaction, encode};

/// Keeps one statement's parameters to a few dozen megabytes.
const BATCH: usize = 512;

pub struct Writing<'a> {
    database: &'a Database,
    pub connection: Connection<'a>,
    version: i64,
}

impl<'a> Writing<'a> {
    pub fn begin(database: &'a Database) -> Result<Self> {
        let start = "BEGIN; SET LOCAL lock_timeout = '30s'";
        let connection = database.pool.connection()?.patience(PROMPT).between(start, "ROLLBACK")?;
        let mut connection = connection.patience(PATIENT);
        let last: i64 = connection.row("SELECT version FROM lookalike.library FOR UPDATE", &[])?.get(0);
        Ok(Self { database, connection, version: last + 1 })
    }

    pub fn stage(&mut self, changes: &[Change]) -> Result<()> {
        changes.chunks(BATCH).try_for_each(|batch| self.stage_images(batch))?;
        for change in changes {
            let Change::Set(setting, value) = change else { continue };
            self.connection.query(
                "WITH fitted AS (UPDATE lookalike.library SET fitted_revision = revision WHERE $4)
                 INSERT INTO lookalike.settings VALUES ($1, $2, $3)
                 ON CONFLICT (name) DO UPDATE SET version = excluded.version, value = excluded.value",
                &[&encode(setting), &self.version, value, &(*setting == Setting::Fit)],
            )?;
        }
        Ok(())
    }

    fn stage_images(&mut self, changes: &[Change]) -> Result<()> {
        let latest: BTreeMap<&str, _> = (changes.iter())
            .filter_map(|change| match change {
                Change::Put(image) => Some((&*image.record.id, (&image.record.hash, Some(image)))),
                Change::Delete { id, hash } => Some((&**id, (hash, None))),
                Change::Set(..) => None,
            })
            .collect();
        let (ids, hashes, images): (Vec<&str>, Vec<&[u8]>, Vec<Option<&Image>>) =
            latest.into_iter().map(|(id, (hash, image))| (id, &hash.as_bytes()[..], image)).multiunzip();
        let mut tally = Tally::default();
        for (old, new) in rows::images(&mut self.connection, &ids)?.iter().zip(&images) {
            tally.replace(old.as_ref(), *new);
        }
        let column = |part: fn(&Image) -> Vec<u8>| images.iter().map(|image| image.map(part)).collect_vec();
        self.connection.query(
            "INSERT INTO lookalike.images AS old (version, picture_version, id, hash, record, descriptors, facts)
             SELECT $1, $1, * FROM unnest($2::text[], $3::bytea[], $4::bytea[], $5::bytea[], $6::jsonb[])
             ON CONFLICT (id) DO UPDATE SET version = $1, hash = excluded.hash, record = excluded.record,
                 descriptors = excluded.descriptors, facts = excluded.facts, picture_version =
                     CASE WHEN old.hash = excluded.hash AND old.record IS NOT NULL THEN old.picture_version ELSE $1 END",
            &[
                &self.version,
                &ids,
                &hashes,
                &column(|image| encode(&image.record)),
                &column(|image| encode(&image.vectors)),
                &images.iter().map(|image| image.map(|image| facts::of(&image.record))).collect_vec(),
            ],
        )?;
        tally.store(&mut self.connection, self.version)
    }
}

impl Transaction for Writing<'_> {
    fn commit(mut self: Box<Self>, changes: &[Change]) -> Result<()> {
        self.stage(changes)?;
        self.connection.commit()?;
        // If the answer is lost, or an earlier commit is still unseen, this one comes back as news.
        let _ = self.database.seen.compare_exchange(self.version - 1, self.version, SeqCst, SeqCst);
        Ok(())
    }

    fn may_remove_originals(&mut self) -> Result<bool> {
        Ok(self.connection.row(&format!("SELECT pg_try_advisory_xact_lock({})", Lock::Originals), &[])?.get(0))
    }
}

/// By how much a batch moves each count.
#[derive(Default)]
struct Tally {
    images: i64,
    revisions: i64,
    labels: HashMap<String, (Label, i64)>,
    descriptors: HashMap<(&'static str, i64), i64>,
}

impl Tally {
    fn replace(&mut self, old: Option<&Image>, new: Option<&Image>) {
        let [before, after] = [old, new].map(|image| image.map(|image| (image.record.hash, &image.vectors)));
        self.revisions += i64::from(before != after);
        for (image, step) in [(old, -1), (new, 1)] {
            let Some(Image { record, vectors }) = image else { continue };
            self.images += step;
            for vector in vectors {
                *self.descriptors.entry((vector.kind.name(), vector.version.into())).or_default() += step;
            }
            for label in &record.labels {
                let (spelling, count) = self.labels.entry(label.key()).or_insert_with(|| (label.clone(), 0));
                *count += step;
                if step > 0 {
                    *spelling = label.clone();
                }
            }
        }
    }

    fn store(self, connection: &mut Connection, version: i64) -> Result<()> {
        let (keys, labels, labelled): (Vec<_>, Vec<_>, Vec<i64>) =
            self.labels.iter().map(|(key, (label, count))| (key, label.as_str(), count)).multiunzip();
        let (kinds, versions, described): (Vec<_>, Vec<_>, Vec<_>) =
            self.descriptors.into_iter().map(|((kind, version), count)| (kind, version, count)).multiunzip();
        connection.query(
            "WITH labels AS (
                 INSERT INTO lookalike.labels AS old SELECT * FROM unnest($1::text[], $2::text[], $3::bigint[])
                 ON CONFLICT (key) DO UPDATE SET label = excluded.label, images = old.images + excluded.images
             ), descriptors AS (
                 INSERT INTO lookalike.descriptors AS old SELECT * FROM unnest($4::text[], $5::bigint[], $6::bigint[])
                 ON CONFLICT (kind, version) DO UPDATE SET images = old.images + excluded.images
             ) UPDATE lookalike.library SET version = $7, images = images + $8, revision = revision + $9",
            &[&keys, &labels, &labelled, &kinds, &versions, &described, &version, &self.images, &self.revisions],
        )?;
        if labelled.iter().any(|&count| count < 0) {
            connection.query("DELETE FROM lookalike.labels WHERE key = ANY($1) AND images = 0", &[&keys])?;
        }
        Ok(())
    }
}
