//! A library as a file: for other programs, or as a backup.

use std::collections::BTreeSet;
use std::io::{BufWriter, Write};

use itertools::Itertools;
use npyz::WriterBuilder;
use serde::Deserialize;

use super::{Library, housekeeping};
use crate::catalog::Catalog;
use crate::error::{Error, Result};
use crate::record::{Filter, Label, Record, Rule};
use crate::search::{Comparison, Measure};
use crate::sheet::{self, CsvWriter, Row};
use crate::store::archive::Archive;
use crate::store::schema::directory::CollectionId;
use crate::store::{Slot, StoreError, schema};

const VECTORS_AT_ONCE: usize = 256;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, utoipa::ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum ExportFormat {
    #[default]
    Jsonl,
    Csv,
    Npy,
}

impl Library {
    pub fn export_json_lines(&self, filter: &Filter, out: impl Write) -> Result<()> {
        // Each token is written by itself.
        let mut out = BufWriter::new(out);
        self.catalog().for_each::<Error>(filter, |record| {
            let labels = record.marks.labels().map(Label::as_str).collect_vec();
            let predicted = record.marks.predicted().map(Label::as_str).collect_vec();
            let line = sheet::JsonLine { id: &record.id, labels, predicted, metadata: record.metadata.json() };
            serde_json::to_writer(&mut out, &line).map_err(std::io::Error::from)?;
            Ok(out.write_all(b"\n")?)
        })?;
        Ok(out.flush()?)
    }

    pub fn export_csv(&self, filter: &Filter, out: impl Write) -> Result<()> {
        let catalog = self.catalog();
        let mut keys = BTreeSet::new();
        catalog.for_each::<Error>(filter, |record| {
            keys.extend(record.metadata.fields().into_keys().map(String::from));
            Ok(())
        })?;
        let has_predicted = catalog.count(&filter.clone().and(Rule::has_prediction()))? > 0;
        let mut csv = CsvWriter::new(&keys, has_predicted, out)?;
        catalog.for_each::<Error>(filter, |record| Ok(csv.write(&row(&record))?))?;
        Ok(csv.finish()?.flush()?)
    }

    /// A row for each image, in the order of the other formats, and NaN where it has no vector.
    pub fn export_vectors(&self, filter: &Filter, descriptor: &str, out: impl Write) -> Result<()> {
        // Each value is written by itself.
        let mut out = BufWriter::new(out);
        let catalog = self.catalog();
        let column = Measure::new(&Comparison::Single(descriptor.into()), catalog.fit())?.columns[0];
        let dimensions = catalog.fit().columns()[column].descriptor.dimensions;
        let shape = [catalog.count(filter)? as u64, dimensions as u64];
        // It fails at its end if a database has meanwhile given another number of rows.
        let mut matrix = npyz::WriteOptions::<f32>::new().default_dtype().shape(&shape).writer(&mut out).begin_nd()?;
        let mut write = |records: &mut Vec<Record>| -> Result<()> {
            for vector in self.vectors_as_exported(&*catalog, column, &std::mem::take(records))? {
                matrix.extend(vector.unwrap_or_else(|| vec![f32::NAN; dimensions]))?;
            }
            Ok(())
        };
        let mut records = Vec::new();
        catalog.for_each::<Error>(filter, |record| {
            records.push(record);
            if records.len() == VECTORS_AT_ONCE { write(&mut records) } else { Ok(()) }
        })?;
        write(&mut records)?;
        matrix.finish()?;
        Ok(out.flush()?)
    }

    /// A caller's own as they were sent, and the others as they are searched.
    fn vectors_as_exported(
        &self,
        catalog: &dyn Catalog,
        column: usize,
        records: &[Record],
    ) -> Result<Vec<Option<Vec<f32>>>> {
        let held = &catalog.fit().columns()[column];
        if held.is_computed() {
            let points = catalog.points(&records.iter().map(|record| &*record.id).collect_vec(), &[column])?;
            return Ok(points.into_iter().map(|point| point?.pop()).collect());
        }
        let slots = records.iter().map(|record| schema::vector(held.id, record.number)).collect_vec();
        Ok(Slot::read_all(&slots, &*self.storage.entries)?.iter().map(|raw| Some(held.values(raw.as_ref()?))).collect())
    }

    /// This collection alone.
    pub fn backup(&self, out: impl Write) -> Result<()> {
        let mut archive = Archive::new(out)?;
        self.add_to(&mut archive, None)?;
        Ok(archive.finish()?)
    }

    /// As [`Archive::add`].
    pub fn add_to(&self, archive: &mut Archive<impl Write>, place: Option<CollectionId>) -> Result<Vec<CollectionId>> {
        // A full disk must not stand in the way of a backup.
        match self.check_store().and_then(|()| housekeeping::scrub_history(self)) {
            Err(Error::Store(StoreError::DiskFull)) => tracing::warn!("the backup's history may name erased images"),
            other => other?,
        }
        let _kept = self.writer.keep_originals();
        let mut listed = Vec::new();
        let mut write = || archive.add(&self.storage, place).map(|collections| listed = collections);
        match self.storage.entries.cluster() {
            Some(cluster) => cluster.keeping_originals(&mut write),
            None => write(),
        }?;
        Ok(listed)
    }
}

fn row(record: &Record) -> Row {
    let labels = record.marks.labels().map(|label| label.as_str().to_owned()).collect();
    let predicted = record.marks.predicted().map(|label| label.as_str().to_owned()).collect();
    Row { id: record.id.to_string(), labels, predicted, metadata: record.metadata.to_map() }
}
