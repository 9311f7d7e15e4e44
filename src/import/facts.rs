//! The labels and metadata that go with each file, from its folder's name and the metadata file.

use std::collections::HashMap;
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::{Context, Result, ensure};
use itertools::Itertools;
use unicode_normalization::UnicodeNormalization;

use super::Options;
use crate::http::ImportEntry;
use crate::record::{Label, Metadata, check_id};
use crate::sheet::{self, Row};

const LARGEST_FILE: u64 = 2 << 30;

pub struct Facts {
    options: Options,
    /// Each row with its line, and whether a file has taken it.
    rows: Vec<(usize, Row, AtomicBool)>,
    /// Rows by their ids, as typed and in one spelling: macOS decomposes accents in file names.
    by_id: HashMap<String, usize>,
}

impl Facts {
    /// Checks every row, so that a faulty file stops the import before anything is sent.
    pub fn load(options: &Options) -> Result<Self> {
        let rows = options.metadata.as_deref().map(|path| read(path).with_context(|| path.display().to_string()));
        let rows: Vec<_> =
            rows.transpose()?.into_iter().flatten().map(|(line, row)| (line, row, AtomicBool::new(false))).collect();
        let ids = || rows.iter().map(|(_, row, _)| &row.id).zip(0..);
        let by_id = ids()
            .map(|(id, index)| (id.nfc().collect(), index))
            .chain(ids().map(|(id, index)| (id.clone(), index)))
            .collect();
        Ok(Self { options: options.clone(), rows, by_id })
    }

    fn row(&self, id: &str) -> Option<&(usize, Row, AtomicBool)> {
        self.by_id.get(id).or_else(|| self.by_id.get(&id.nfc().collect::<String>())).map(|&index| &self.rows[index])
    }

    pub fn entry(&self, id: &str) -> Result<ImportEntry> {
        let (mut labels, metadata) =
            self.row(id).map(|(_, row, _)| (row.labels.clone(), row.metadata.clone())).unwrap_or_default();
        let mut names = id.rsplit('/').map(str::to_owned);
        let filename = names.next();
        labels.extend(names.next().filter(|_| self.options.label_from_folder));
        Label::list(&labels)?;
        let Options { replace, restore, .. } = self.options;
        Ok(ImportEntry { id: id.to_owned(), hash: None, filename, labels, metadata, replace, restore })
    }

    pub fn mark_used(&self, id: &str) {
        self.row(id).into_iter().for_each(|(_, _, used)| used.store(true, Ordering::Relaxed));
    }

    /// The line and the id of each row that no file has taken.
    pub fn unused_rows(&self) -> Vec<(usize, &str)> {
        self.rows
            .iter()
            .filter(|(_, _, used)| !used.load(Ordering::Relaxed))
            .map(|(line, row, _)| (*line, row.id.as_str()))
            .collect_vec()
    }
}

fn read(path: &Path) -> Result<Vec<(usize, Row)>> {
    ensure!(path.metadata()?.len() <= LARGEST_FILE, "it is over the limit of 2 GB; split it");
    let rows = sheet::read(&std::fs::read(path)?)?;
    if rows.is_empty() {
        eprintln!("{} has no rows", path.display());
    }
    for (line, row) in &rows {
        let checked =
            check_id(&row.id).and_then(|()| Label::list(&row.labels)).and_then(|_| Metadata::new(row.metadata.clone()));
        checked.with_context(|| format!("line {line}"))?;
    }
    Ok(rows)
}
