//! What each file's folder and the sheet say about it.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::{Context, Result, ensure};

use super::matrix::Matrix;
use super::{Options, Row as UnusedRow};
use crate::edit::Statement;
use crate::edit::upload::{Content, Upload};
use crate::edit::vectors::GivenVectors;
use crate::record::id::composed;
use crate::record::{Label, Metadata, check_id};
use crate::sheet::{self, Row, Sheet};

const LARGEST_FILE: u64 = 2 << 30;
const STRAYS_SHOWN: usize = 20;
const FOLDER_SOURCE: &str = "folder";

pub struct Sources {
    options: Options,
    /// A sheet is known by its file's name, wherever it lies.
    sheet_source: String,
    sheet: Sheet,
    matrices: Vec<Matrix>,
    /// For each row, whether a file has taken it.
    used: Vec<AtomicBool>,
    /// Rows by their ids, as typed and in one spelling: macOS decomposes accents in file names.
    by_id: HashMap<String, usize>,
}

impl Sources {
    /// Checks every row, so that a faulty file stops the import before anything is sent.
    pub fn load(options: &Options) -> Result<Self> {
        let path = options.metadata.as_deref();
        let sheet = path.map(|path| read(path).with_context(|| path.display().to_string())).transpose()?;
        let sheet = sheet.unwrap_or_default();
        let ids = || sheet.rows.iter().map(|(_, row)| &row.id).zip(0..);
        let typed = ids().map(|(id, index)| (composed(id), index));
        let by_id = typed.chain(ids().map(|(id, index)| (id.clone(), index))).collect();
        let read_matrix = |(descriptor, path): &(_, PathBuf)| {
            Matrix::read(path, descriptor, &sheet).with_context(|| path.display().to_string())
        };
        Ok(Self {
            matrices: options.vectors.iter().map(read_matrix).collect::<Result<_>>()?,
            options: options.clone(),
            sheet_source: format!("sheet {}", path.and_then(Path::file_name).unwrap_or_default().display()),
            used: sheet.rows.iter().map(|_| AtomicBool::new(false)).collect(),
            sheet,
            by_id,
        })
    }

    pub fn say_anything(&self) -> bool {
        self.options.label_from_folder || !self.sheet.rows.is_empty()
    }

    pub fn is_restoring(&self) -> bool {
        self.options.restore
    }

    /// From here on, what people have done stays.
    pub fn stop_restoring(&mut self) {
        self.options.restore = false;
    }

    fn row_of(&self, id: &str) -> Option<usize> {
        self.by_id.get(id).or_else(|| self.by_id.get(&composed(id))).copied()
    }

    pub fn upload(&self, id: &str, content: Content) -> Result<Upload> {
        let mut statements = Vec::new();
        let mut vectors = GivenVectors::new();
        if let Some(index) = self.row_of(id) {
            statements.push(self.statement(&self.sheet.rows[index].1)?);
            let given = |matrix: &Matrix| Some((matrix.name.to_string(), Some(matrix.vector(index)?.to_vec())));
            vectors.extend(self.matrices.iter().filter_map(given));
        }
        let mut names = id.rsplit('/');
        let filename = names.next().map(str::to_owned);
        if self.options.label_from_folder {
            let labels = Some(Vec::from_iter(names.next().map(Label::new).transpose()?));
            statements.push(Statement { source: FOLDER_SOURCE.into(), labels, ..Statement::default() });
        }
        Ok(Upload {
            filename,
            vectors: vectors.into(),
            statements: Some(statements.into()),
            replace: self.options.replace,
            trash: true,
            restore: self.options.restore,
            ..Upload::new(Some(id.to_owned()), content)
        })
    }

    fn statement(&self, row: &Row) -> Result<Statement> {
        let speaks_of_labels = self.sheet.has_labels || !row.labels.is_empty();
        Ok(Statement {
            source: self.sheet_source.clone(),
            labels: speaks_of_labels.then(|| Label::list(&row.labels)).transpose()?,
            predicted: Label::list(&row.predicted)?,
            metadata: row.metadata.clone(),
            blank: self.sheet.keys.iter().filter(|&key| !row.metadata.contains_key(key)).cloned().collect(),
        })
    }

    pub fn mark_used(&self, id: &str) {
        if let Some(index) = self.row_of(id) {
            self.used[index].store(true, Ordering::Relaxed);
        }
    }

    /// The rows that no file has taken.
    pub fn unused_rows(&self) -> Vec<UnusedRow<'_>> {
        let unused = self.sheet.rows.iter().zip(&self.used).filter(|(_, used)| !used.load(Ordering::Relaxed));
        unused.map(|((line, row), _)| UnusedRow::OfSheet { line: *line, id: &row.id }).collect()
    }
}

fn read(path: &Path) -> Result<Sheet> {
    ensure!(path.metadata()?.len() <= LARGEST_FILE, "it is over the limit of 2 GB; split it");
    let sheet = sheet::read(&std::fs::read(path)?)?;
    if sheet.rows.is_empty() {
        eprintln!("{} has no rows", path.display());
    }
    for stray in sheet.strays.iter().take(STRAYS_SHOWN) {
        eprintln!("{}: {stray}", path.display());
    }
    if let more @ 1.. = sheet.strays.len().saturating_sub(STRAYS_SHOWN) {
        eprintln!("{}: and {more} more such cells", path.display());
    }
    for (line, row) in &sheet.rows {
        let checked =
            check_id(&row.id).and_then(|()| Label::list(&row.labels)).and_then(|_| Metadata::new(row.metadata.clone()));
        checked.with_context(|| format!("line {line}"))?;
    }
    Ok(sheet)
}
