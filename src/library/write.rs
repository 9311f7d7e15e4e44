//! Every way of changing a library. Each checks what it can beforehand, and hands one edit to the writer.

use itertools::Itertools;
use serde_json::Value;

use super::{Library, Uploaded, Written, housekeeping, upload, write_cost};
use crate::edit::Cause;
use crate::edit::labels::{self, Judged, LabelEdit, Renamed};
use crate::edit::trash::{self, TrashedName};
use crate::edit::undo::{self, Undone};
use crate::edit::upload::Upload;
use crate::error::{Error, Result};
use crate::memory::Loan;
use crate::record::{self, Label, Precondition, Record, Time};
use crate::search::{MAX_JUDGEMENTS, SearchId};
use crate::store::schema::history::ChangeId;

const SMALL_WRITE: u64 = 256 << 10;

pub enum Targets {
    Ids(Vec<String>),
    /// The images judged relevant in a search. Those judged irrelevant reject the added labels.
    Search(SearchId),
}

impl Library {
    /// Each upload's id and its own result. An error of the whole means that none was stored.
    pub fn upload(&self, uploads: Vec<Upload>, cause: Cause) -> Result<Written<Vec<Uploaded>>> {
        upload::upload_all(self, uploads, cause)
    }

    /// Applies a JSON merge patch to the metadata (null empties it), and replaces the labels if any list is given.
    pub fn patch(
        &self,
        id: String,
        metadata: Option<Value>,
        labels: Option<Vec<Label>>,
        only_if: Precondition,
    ) -> Result<Written<Record>> {
        let _room =
            self.room_to_write(metadata.iter().filter_map(Value::as_object).map(write_cost::of_metadata).sum())?;
        self.writer
            .write(move |batch| batch.expect(&id, &only_if).and_then(|()| labels::patch(batch, &id, metadata, labels)))
    }

    /// Annotates all targets or none, and returns those that exist.
    pub fn annotate(&self, targets: Targets, annotation: LabelEdit) -> Result<Written<Judged>> {
        annotation.check()?;
        let must_exist = matches!(targets, Targets::Ids(_));
        let judged = match targets {
            Targets::Ids(ids) => Judged { relevant: ids.into_iter().unique().collect(), irrelevant: Vec::new() },
            Targets::Search(search) => self.judged_in(search)?,
        };
        let count = judged.relevant.len() + judged.irrelevant.len();
        record::check_length("the list of ids", count, MAX_JUDGEMENTS, "entries")?;
        if !must_exist && count == 0 {
            let rule = "carries no judgements; use the one that POST /feedback answered";
            return Err(Error::impossible("search_id", rule));
        }
        let of_each = write_cost::of_labels(annotation.add.iter().chain(&annotation.reject));
        let _room = self.room_to_write(count as u64 * of_each)?;
        self.writer.write(move |batch| labels::annotate(batch, judged, must_exist, &annotation))
    }

    /// Renames a label, which merges it into `to` if that is in use.
    pub fn rename_label(&self, from: Label, to: Label) -> Result<Written<Renamed>> {
        self.writer.write_alone(move |batch| labels::rename(batch, &from, &to))
    }

    pub fn move_to_trash(&self, id: String, only_if: Precondition) -> Result<Written<()>> {
        self.writer.write(move |batch| batch.expect(&id, &only_if).and_then(|()| trash::move_to_trash(batch, &id)))
    }

    pub fn restore(&self, name: TrashedName, new_id: Option<String>) -> Result<Written<Record>> {
        self.writer.write(move |batch| trash::restore(batch, &name, new_id.as_deref()))
    }

    pub fn undo(&self, change: ChangeId) -> Result<Written<Undone>> {
        self.writer.write_alone(move |batch| undo::undo(batch, change))
    }

    pub fn erase(&self, id: String, only_if: Precondition) -> Result<Written<()>> {
        self.writer.write(move |batch| batch.expect(&id, &only_if).and_then(|()| trash::erase(batch, &id)))
    }

    pub fn erase_trashed(&self, name: TrashedName) -> Result<()> {
        self.writer.write(move |batch| trash::erase_named(batch, &name)).map(drop)
    }

    pub fn empty_trash(&self) -> Result<()> {
        housekeeping::empty_trash_before(self, Time(u64::MAX))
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
