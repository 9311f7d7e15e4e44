//! Every way of changing a library. Each checks what it can beforehand, and hands one edit to the writer.

use itertools::Itertools;
use serde_json::Value;

use super::{Library, Uploaded, Written, housekeeping, upload, write_cost};
use crate::copies::KEYPOINTS;
use crate::descriptor::{BUILT_IN, CallerMetric, MAX_DIMENSIONS, NEURAL};
use crate::edit::labels::{self, Judged, LabelEdit, Patch, Renamed};
use crate::edit::trash::{self, TrashedName};
use crate::edit::undo::{self, Undone};
use crate::edit::upload::Upload;
use crate::edit::{Batch, Cause, vectors};
use crate::error::{Error, Result};
use crate::memory::Loan;
use crate::record::{self, Filter, Label, Precondition, Record, Time};
use crate::search::{COMBINED_NAME, MAX_JUDGEMENTS, SearchId};
use crate::store::schema::Digest;
use crate::store::schema::history::{Action, ChangeId};

const SMALL_WRITE: u64 = 256 << 10;

pub enum Targets {
    Ids(Vec<String>),
    /// As for a search, from a caller that keeps the judgements itself.
    Judged(Judged),
    /// The images judged relevant in a search. Those judged irrelevant reject the added labels.
    Search(SearchId),
}

impl Library {
    /// Each upload's id and its own result. An error of the whole means that none was stored.
    pub fn upload(&self, uploads: Vec<Upload>, cause: Cause) -> Result<Written<Vec<Uploaded>>> {
        upload::upload_all(self, uploads, cause)
    }

    pub fn patch(&self, id: String, patch: Patch, only_if: Precondition) -> Result<Written<Record>> {
        let id = self.held_id(id)?;
        let of_metadata = patch.metadata.as_ref().and_then(Value::as_object).map_or(0, write_cost::of_metadata);
        let _room = self.room_to_write(of_metadata + write_cost::of_vectors(&patch.vectors))?;
        self.writer.write(move |batch| batch.expect(&id, &only_if).and_then(|()| labels::patch(batch, &id, patch)))
    }

    /// Annotates all targets or none, and returns those that exist.
    pub fn annotate(&self, targets: Targets, annotation: LabelEdit) -> Result<Written<Judged>> {
        annotation.check()?;
        let must_exist = matches!(targets, Targets::Ids(_));
        let held = |ids| -> Result<Vec<String>> { Ok(self.held_ids(ids)?.into_iter().unique().collect()) };
        let judged = match targets {
            Targets::Ids(ids) => Judged { relevant: held(ids)?, irrelevant: Vec::new() },
            Targets::Judged(sent) => Judged { relevant: held(sent.relevant)?, irrelevant: held(sent.irrelevant)? },
            Targets::Search(search) => Some(self.judged_in(search)?)
                .filter(|judged| judged.relevant.len() + judged.irrelevant.len() > 0)
                .ok_or_else(|| {
                    Error::impossible("search_id", "carries no judgements; use the one that POST /feedback answered")
                })?,
        };
        let count = judged.relevant.len() + judged.irrelevant.len();
        record::check_length("the list of ids", count, MAX_JUDGEMENTS, "entries")?;
        if let Some(id) = judged.relevant.iter().chain(&judged.irrelevant).duplicates().next() {
            return Err(Error::Contradiction { name: id.clone(), one: "relevant", other: "irrelevant" });
        }
        let of_each = write_cost::of_labels(annotation.add.iter().chain(&annotation.reject).chain(&annotation.confirm));
        let _room = self.room_to_write(count as u64 * of_each)?;
        let shown = self.shown_suspects.clone();
        let is_suspect = move |number| shown.lock().contains(&number);
        self.writer.write(move |batch| labels::annotate(batch, judged, must_exist, &annotation, is_suspect))
    }

    /// Renames a label, which merges it into `to` if that is in use.
    pub fn rename_label(&self, from: Label, to: Label) -> Result<Written<Renamed>> {
        self.writer.write_alone(move |batch| labels::rename(batch, &from, &to))
    }

    pub fn move_to_trash(&self, id: String, only_if: Precondition) -> Result<Written<()>> {
        let id = self.held_id(id)?;
        self.writer.write(move |batch| batch.expect(&id, &only_if).and_then(|()| trash::move_to_trash(batch, &id)))
    }

    pub fn restore(&self, name: TrashedName, new_id: Option<String>) -> Result<Written<Record>> {
        self.writer.write(move |batch| trash::restore(batch, &name, new_id.as_deref()))
    }

    pub fn undo(&self, change: ChangeId) -> Result<Written<Undone>> {
        self.writer.write_alone(move |batch| undo::undo(batch, change))
    }

    pub fn erase(&self, id: String, only_if: Precondition) -> Result<Written<()>> {
        let id = self.held_id(id)?;
        self.writer.write(move |batch| batch.expect(&id, &only_if).and_then(|()| trash::erase(batch, &id)))
    }

    /// Returns how many images it took. They go a page at a time, and to the trash as one change.
    pub fn remove_matching(&self, filter: Filter, to_trash: bool) -> Result<Written<usize>> {
        if filter.is_empty() {
            return Err(Error::impossible("filter", "must narrow the deletion; this one would take every image"));
        }
        let run = Some(Digest::of(fastrand::u128(..).to_le_bytes()));
        let cause = to_trash.then(|| Cause { run, ..Action::Trash.into() });
        let mut total = Written { value: 0, change: None };
        let mut after = Box::<str>::default();
        loop {
            let filter = filter.clone();
            let mut page =
                self.writer.write_alone(move |batch| trash::remove_matching(batch, &filter, &after, cause))?;
            total = Written { value: total.value + page.value.len(), change: total.change.or(page.change) };
            let Some(last) = page.value.pop() else { return Ok(total) };
            after = last;
        }
    }

    /// Returns false if it was there already.
    pub fn declare_descriptor(&self, name: String, dimensions: usize, metric: CallerMetric) -> Result<bool> {
        check_descriptor_name(&name)?;
        if !(1..=MAX_DIMENSIONS).contains(&dimensions) {
            return Err(Error::impossible("dimensions", format!("must be from 1 to {MAX_DIMENSIONS}")));
        }
        let catalog = self.catalog();
        if catalog.summary().exact && catalog.fit().column_named(&name).is_none() {
            // Every row has room for it, in the table and in its successor.
            self.engine.memory.check_room_for((2 * catalog.summary().images * dimensions * size_of::<f32>()) as u64)?;
        }
        Ok(self.writer.write_alone(move |batch| vectors::declare(batch, &name, dimensions, metric))?.value)
    }

    pub fn drop_descriptor(&self, name: String) -> Result<()> {
        self.writer.write_alone(move |batch| vectors::drop_descriptor(batch, &name)).map(drop)
    }

    /// For the collection `default`, which holds the directory of all.
    pub fn edit_directory<T: Send + 'static>(
        &self,
        work: impl FnOnce(&mut Batch) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        Ok(self.writer.write_alone(work)?.value)
    }

    pub fn erase_trashed(&self, name: TrashedName) -> Result<()> {
        self.writer.write(move |batch| trash::erase_named(batch, &name)).map(drop)
    }

    pub fn empty_trash(&self) -> Result<()> {
        housekeeping::erase_from_trash(self, Time(0)..Time(u64::MAX), true)
    }

    /// Returns when no file of the store holds anything of what was erased before the call.
    pub fn compact(&self) -> Result<()> {
        self.housekeeping.compact_patiently(self)
    }

    /// Fits the normalisers to the library as it is now, in the background.
    pub fn refit(&self) {
        self.writer.request_refit();
    }

    /// A small write needs none, and goes on in a library that fills its memory.
    pub(super) fn room_to_write(&self, bytes: u64) -> Result<Option<Loan>> {
        if bytes < SMALL_WRITE {
            return Ok(None);
        }
        self.engine.memory.check_room()?;
        Ok(Some(self.engine.memory.work.borrow_blocking(bytes)?))
    }
}

fn check_descriptor_name(name: &str) -> Result<()> {
    let is_plain = |character: char| character.is_ascii_alphanumeric() || "_-.".contains(character);
    if name.len() > 64 || !name.starts_with(|first: char| first.is_ascii_alphabetic()) || !name.chars().all(is_plain) {
        return Err(Error::impossible("name", "takes a letter, and then up to 63 letters, digits, `_`, `-` or `.`"));
    }
    let built_in = BUILT_IN.iter().chain([&*KEYPOINTS]).map(|descriptor| &*descriptor.name);
    if built_in.chain([NEURAL, COMBINED_NAME]).any(|taken| taken.eq_ignore_ascii_case(name)) {
        return Err(Error::impossible("name", "is that of one of the service's own descriptors; choose another"));
    }
    Ok(())
}
