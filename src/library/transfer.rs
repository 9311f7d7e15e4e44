//! Taking data out: exports and backups, both streamed.

use std::collections::BTreeSet;
use std::io::Write;

use serde::Deserialize;

use super::{Error, Library, Result};
use crate::record::{Filter, Record};
use crate::sheet::{self, CsvWriter, Row};
use crate::store::archive;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, utoipa::ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum ExportFormat {
    #[default]
    Jsonl,
    Csv,
}

impl Library {
    pub fn export(&self, format: ExportFormat, mut out: impl Write) -> Result<()> {
        let (catalog, all) = (self.catalog(), Filter::default());
        if format == ExportFormat::Jsonl {
            catalog.for_each(&all, |record| sheet::write_json_line(&row(&record), &mut out).map_err(Error::from))?;
            return Ok(out.flush()?);
        }
        let mut keys = BTreeSet::new();
        catalog.for_each::<Error>(&all, |record| {
            keys.extend(record.metadata.to_map().into_iter().map(|(key, _)| key));
            Ok(())
        })?;
        let mut csv = CsvWriter::new(&keys, out)?;
        catalog.for_each(&all, |record| csv.write(&row(&record)).map_err(Error::from))?;
        Ok(csv.finish()?.flush()?)
    }

    pub fn backup(&self, mut out: impl Write) -> Result<()> {
        let _kept = self.writer.keep_originals();
        Ok(self.storage.records.keeping_originals(&mut || archive::write(&self.storage, &mut out).map(drop))?)
    }
}

fn row(record: &Record) -> Row {
    let labels = record.labels.iter().map(|label| label.as_str().to_owned()).collect();
    Row { id: record.id.to_string(), labels, metadata: record.metadata.to_map() }
}
