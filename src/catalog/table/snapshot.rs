//! The table at one version. Readers take one and need no lock; the writer derives the next.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use itertools::Itertools;

use super::shelf::{Rows, Shelf, hash_order};
use crate::catalog::selection::Selection;
use crate::catalog::{Catalog, Fit, Found, Request, Summary};
use crate::descriptor::Kind;
use crate::feedback::Point;
use crate::index::{self, Collector, Cpu, Schema, Scope};
use crate::record::{ContentHash, Filter, Label, Record};
use crate::store::{Change, Image, Result};

/// Shelves are merged on the writer's thread up to this size, which takes some 20 ms.
const MERGED_ROWS: usize = 2048;

#[derive(Clone)]
pub struct Snapshot {
    fit: Arc<Fit>,
    /// The first is the base, from the last rebuild.
    shelves: Vec<Arc<Shelf>>,
    version: u32,
    labels: Arc<BTreeMap<String, (Label, usize)>>,
    pub summary: Summary,
    /// Rows added or killed since the last rebuild.
    pub churn: usize,
}

impl Snapshot {
    /// Builds a table from every image; `expected` is a guess at their number.
    pub fn load(
        fit: Arc<Fit>,
        pages: impl Iterator<Item = Result<Vec<Image>>> + Send,
        expected: usize,
    ) -> Result<Self> {
        let mut rows = Rows::new(&fit);
        // Room that stays unused is never touched, and growing a large matrix would copy it.
        rows.reserve(2 * expected);
        let mut snapshot = Self {
            fit,
            shelves: Vec::new(),
            version: 0,
            labels: Arc::default(),
            summary: Summary { exact: true, ..Summary::default() },
            churn: 0,
        };
        // Reading and normalising each take a core.
        std::thread::scope(|scope| -> Result<()> {
            let (sender, receiver) = std::sync::mpsc::sync_channel(4);
            scope.spawn(move || pages.map_while(|page| sender.send(page).ok()).for_each(drop));
            receiver.into_iter().try_for_each(|page| {
                page?.iter().for_each(|image| snapshot.add(image, &mut rows));
                Ok(())
            })
        })?;
        snapshot.shelve(Schema::fit(&rows.matrices), rows);
        Ok(snapshot)
    }

    /// The next version, and how many of the changes altered an image's vectors.
    pub fn after(&self, changes: &[Change]) -> (Self, usize) {
        let latest: HashMap<&str, Option<&Image>> = (changes.iter())
            .filter_map(|change| match change {
                Change::Put(image) => Some((&*image.record.id, Some(image))),
                Change::Delete { id, .. } => Some((&**id, None)),
                Change::Set(..) => None,
            })
            .collect();
        let mut next = Self { version: self.version + 1, ..self.clone() };
        let (mut rows, mut altered) = (Rows::new(&self.fit), 0);
        for (id, image) in latest {
            let missing_before = next.summary.missing;
            let old = self.find(id);
            if let Some((shelf, row)) = old {
                next.remove(shelf, row);
            }
            if let Some(image) = image {
                next.add(image, &mut rows);
            }
            let same_picture = old.map(|(shelf, row)| shelf.records[row].hash) == image.map(|image| image.record.hash);
            altered += usize::from(!same_picture || next.summary.missing != missing_before);
            next.churn += 1;
        }
        next.summary.revision += altered as u64;
        next.summary.retired_bytes += size_of_val(&self.shelves[..]) as u64 + 256;
        if !Arc::ptr_eq(&next.labels, &self.labels) {
            next.summary.retired_bytes += 128 * self.labels.len() as u64;
        }
        if !rows.records.is_empty() {
            next.absorb_small_shelves(&mut rows);
            next.shelve(self.shelves[0].segment.schema().clone(), rows);
        }
        (next, altered)
    }

    fn add(&mut self, image: &Image, rows: &mut Rows) {
        let vectors = self.fit.normalize_all(&image.vectors);
        self.summary.images += 1;
        self.summary
            .missing
            .iter_mut()
            .zip(&vectors)
            .for_each(|(missing, vector)| *missing += usize::from(vector.is_none()));
        for label in &image.record.labels {
            let entry = Arc::make_mut(&mut self.labels).entry(label.key()).or_insert_with(|| (label.clone(), 0));
            *entry = (label.clone(), entry.1 + 1);
        }
        rows.push(image.record.clone(), &vectors);
    }

    fn remove(&mut self, shelf: &Shelf, row: usize) {
        shelf.kill(row, self.version);
        self.summary.images -= 1;
        for (missing, vector) in self.summary.missing.iter_mut().zip(shelf.segment.vectors(row)) {
            *missing -= usize::from(vector.is_none());
        }
        for key in shelf.records[row].labels.iter().map(Label::key) {
            let labels = Arc::make_mut(&mut self.labels);
            match labels.get_mut(&key) {
                Some((_, count)) if *count > 1 => *count -= 1,
                _ => drop(labels.remove(&key)),
            }
        }
    }

    /// Like a binary counter: each row is moved only a few times, and few shelves stay small.
    fn absorb_small_shelves(&mut self, rows: &mut Rows) {
        while self.shelves.len() > 1 {
            let held = rows.records.len();
            let fits =
                |last: &mut Arc<Shelf>| last.records.len() <= 2 * held && last.records.len() + held <= MERGED_ROWS;
            let Some(shelf) = self.shelves.pop_if(fits) else { return };
            for row in (0..shelf.records.len()).filter(|&row| shelf.is_alive(row, self.version)) {
                rows.push(shelf.records[row].clone(), &shelf.segment.vectors(row));
            }
            self.summary.bytes -= shelf.bytes;
            self.summary.retired_bytes += shelf.bytes;
        }
    }

    fn shelve(&mut self, schema: Arc<Schema>, rows: Rows) {
        let shelf = Shelf::new(schema, rows);
        self.summary.bytes += shelf.bytes;
        self.shelves.push(Arc::new(shelf));
    }

    fn find(&self, id: &str) -> Option<(&Shelf, usize)> {
        self.shelves
            .iter()
            .find_map(|shelf| Some((&**shelf, shelf.row_of(id).filter(|&row| shelf.is_alive(row, self.version))?)))
    }

    fn living<'a>(&self, shelf: &'a Shelf, rows: impl Iterator<Item = usize>) -> impl Iterator<Item = &'a Arc<Record>> {
        rows.filter(|&row| shelf.is_alive(row, self.version)).map(|row| &shelf.records[row])
    }
}

impl Catalog for Snapshot {
    fn fit(&self) -> &Fit {
        &self.fit
    }

    fn summary(&self) -> Result<Summary> {
        Ok(self.summary)
    }

    fn records(&self, ids: &[&str]) -> Result<Vec<Option<Arc<Record>>>> {
        Ok(ids.iter().map(|id| self.find(id).map(|(shelf, row)| shelf.records[row].clone())).collect())
    }

    fn points(&self, ids: &[&str], kinds: &[Kind]) -> Result<Vec<Option<Point>>> {
        let point = |(shelf, row): (&Shelf, usize)| {
            kinds.iter().map(|&kind| shelf.segment.vector(kind as usize, row)).collect()
        };
        Ok(ids.iter().map(|id| self.find(id).and_then(point)).collect())
    }

    fn holds_picture(&self, hash: &ContentHash) -> Result<bool> {
        Ok(self.shelves.iter().any(|shelf| {
            let from_there = self.living(shelf, shelf.rows_by_hash(hash_order(hash)));
            from_there
                .take_while(|record| hash_order(&record.hash) == hash_order(hash))
                .any(|record| record.hash == *hash)
        }))
    }

    fn list(&self, filter: &Filter, after: &str, limit: usize) -> Result<Vec<Arc<Record>>> {
        let runs = self.shelves.iter().map(|shelf| {
            let allowed = shelf.matching(filter);
            self.living(
                shelf,
                shelf.rows_after(after).filter(move |&row| allowed.as_ref().is_none_or(|allowed| allowed[row])),
            )
        });
        Ok(runs.kmerge_by(|a, b| a.id < b.id).take(limit).cloned().collect())
    }

    fn count(&self, filter: &Filter) -> Result<usize> {
        let counts = self.shelves.iter().map(|shelf| Some(self.living(shelf, shelf.matching(filter)?.ones()).count()));
        Ok(counts.sum::<Option<usize>>().unwrap_or(self.summary.images))
    }

    fn sample(&self, count: usize) -> Result<Vec<Arc<Record>>> {
        let runs = self.shelves.iter().map(|shelf| self.living(shelf, shelf.rows_by_hash(0)));
        Ok(runs.kmerge_by(|a, b| a.hash.as_bytes() < b.hash.as_bytes()).take(count).cloned().collect())
    }

    fn labels(&self) -> Result<Vec<(Label, usize)>> {
        Ok(self.labels.values().cloned().collect())
    }

    fn spelling(&self, label: &Label) -> Result<Option<Label>> {
        Ok(self.labels.get(&label.key()).map(|(label, _)| label.clone()))
    }

    fn nearest(&self, request: &Request) -> Result<Found> {
        let allowed: Vec<_> = self.shelves.iter().map(|shelf| shelf.matching(request.filter)).collect();
        let scopes: Vec<_> = (self.shelves.iter().zip(&allowed))
            .map(|(shelf, allowed)| Scope { segment: &shelf.segment, allowed: allowed.as_deref() })
            .collect();
        let mut living = Living { snapshot: self, selection: Selection::new(request) };
        let scored = index::search(Cpu::best(), request.algorithm, &scopes, request.query, &mut living);
        Ok(Found { hits: living.selection.finish(), scored })
    }
}

struct Living<'a> {
    snapshot: &'a Snapshot,
    selection: Selection<'a>,
}

impl Collector for Living<'_> {
    fn limit(&self) -> f32 {
        self.selection.limit()
    }

    fn lacking(&self) -> usize {
        self.selection.lacking()
    }

    fn offer(&mut self, shelf: usize, row: usize, distance: f32) {
        let shelf = &self.snapshot.shelves[shelf];
        if shelf.is_alive(row, self.snapshot.version) {
            self.selection.offer(&shelf.records[row], distance);
        }
    }
}
