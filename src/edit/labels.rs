//! Giving, taking, rejecting and renaming labels, and patching one image.

use hashbrown::HashSet;
use itertools::Itertools;
use serde_json::{Map, Value};

use super::Batch;
use super::vectors::{self, GivenVectors};
use crate::error::{Error, Result};
use crate::record::{ImageNumber, Label, Mark, Marks, Metadata, Record, Rule, Source, Verdict};
use crate::store::images;
use crate::store::schema::history::{Action, Before, Edit};

#[derive(Default)]
pub struct LabelEdit {
    pub add: Vec<Label>,
    pub remove: Vec<Label>,
    /// Removed, and never suggested again.
    pub reject: Vec<Label>,
    /// May be suggested again.
    pub unreject: Vec<Label>,
    /// Added, and never suspected again.
    pub confirm: Vec<Label>,
}

impl LabelEdit {
    pub fn check(&self) -> Result<()> {
        let contradiction = |ones: &[Label], others: &[Label], one, other| {
            let others: HashSet<&Label> = others.iter().collect();
            let both = ones.iter().find(|label| others.contains(label));
            both.map_or(Ok(()), |label| Err(Error::Contradiction { name: label.as_str().to_owned(), one, other }))
        };
        for (added, removed) in [&self.add, &self.confirm].into_iter().cartesian_product([&self.remove, &self.reject]) {
            contradiction(added, removed, "added", "removed")?;
        }
        contradiction(&self.reject, &self.unreject, "rejected", "unrejected")
    }
}

/// The images that an annotation is about.
#[derive(Default)]
pub struct Judged {
    pub relevant: Vec<String>,
    /// These reject the added labels.
    pub irrelevant: Vec<String>,
}

/// Annotates all of the images or none. Those that are gone are an error if they `must_exist`, and else left out. Giving
/// a suspect a label that it has confirms that.
pub fn annotate(
    batch: &mut Batch,
    judged: Judged,
    must_exist: bool,
    annotation: &LabelEdit,
    is_suspect: impl Fn(ImageNumber) -> bool,
) -> Result<Judged> {
    batch.cause = Some(Action::Annotate.into());
    let add = batch.spell_all(&annotation.add)?;
    let reject = batch.spell_all(&annotation.reject)?;
    let confirm = batch.spell_all(&annotation.confirm)?;
    let removed: HashSet<&Label> = annotation.remove.iter().collect();
    let unrejected: HashSet<&Label> = annotation.unreject.iter().collect();
    let is_dropped = |mark: &Mark| if mark.is_given() { &removed } else { &unrejected }.contains(&mark.label);
    let relevant = edit_each(batch, judged.relevant, must_exist, |Record { image, marks, .. }| {
        let again = add.iter().filter(|label| is_suspect(image.number) && marks.has(label));
        let confirmed = again.chain(&confirm).cloned().collect_vec();
        let marks = marks.without(is_dropped).rejecting(&reject)?.giving(&add, Source::Person)?;
        Ok(marks.marking(&confirmed, Verdict::Confirmed)?)
    })?;
    let irrelevant = edit_each(batch, judged.irrelevant, must_exist, |Record { marks, .. }| {
        // Being irrelevant to one search does not take away a label that someone gave.
        let given: HashSet<&Label> = marks.taught().collect();
        Ok(marks.rejecting(&add.iter().filter(|label| !given.contains(label)).cloned().collect_vec())?)
    })?;
    Ok(Judged { relevant, irrelevant })
}

/// Returns the ids that exist.
fn edit_each(
    batch: &mut Batch,
    ids: Vec<String>,
    must_exist: bool,
    edit: impl Fn(&Record) -> Result<Marks>,
) -> Result<Vec<String>> {
    let records = batch.records(&ids.iter().map(String::as_str).collect_vec())?;
    let mut edited = Vec::new();
    for (id, record) in ids.into_iter().zip(records) {
        match record {
            Some(record) => {
                batch.annotate(&record, edit(&record)?, record.metadata.clone());
                edited.push(id);
            }
            None if must_exist => return Err(Error::no_image(&id)),
            None => {}
        }
    }
    Ok(edited)
}

#[derive(Default)]
pub struct Patch {
    /// A JSON merge patch; null empties the metadata.
    pub metadata: Option<Value>,
    /// In place of those that the image has.
    pub labels: Option<Vec<Label>>,
    pub vectors: GivenVectors,
}

pub fn patch(batch: &mut Batch, id: &str, Patch { metadata, labels, vectors }: Patch) -> Result<Record> {
    batch.cause = Some(Action::Patch.into());
    let record = batch.existing(id)?;
    let vectors = vectors::check(batch, &vectors)?;
    vectors::set(batch, &record, vectors)?;
    let metadata = match metadata {
        Some(patch) => {
            let mut merged = Value::Object(record.metadata.to_map());
            json_patch::merge(&mut merged, &patch);
            Metadata::new(if let Value::Object(object) = merged { object } else { Map::new() })?
        }
        None => record.metadata.clone(),
    };
    let marks = match labels {
        Some(labels) => record.marks.with_only(&batch.spell_all(&labels)?)?,
        None => record.marks.clone(),
    };
    Ok(batch.annotate(&record, marks, metadata))
}

pub struct Renamed {
    pub label: Label,
    /// The images that had the old label.
    pub images: usize,
}

/// Renames a label, which merges it into `to` if that is in use. The batch must be committed alone.
pub fn rename(batch: &mut Batch, from: &Label, to: &Label) -> Result<Renamed> {
    batch.cause = Some(Action::Rename.into());
    let from = batch.catalog.spelling(from)?.ok_or_else(|| Error::no_label(from))?;
    if from == *to {
        return Ok(Renamed { images: respell(batch, &from, to)?, label: to.clone() });
    }
    let merged_into = batch.catalog.spelling(to)?;
    let is_merge = merged_into.is_some();
    let to = merged_into.unwrap_or_else(|| to.clone());
    if is_merge {
        batch.cause = Some(Action::Merge.into());
    }
    let catalog = batch.catalog;
    let mut images = 0;
    catalog.for_each::<Error>(&Rule::has_label(&from).into(), |record| {
        images += 1;
        batch.set_marks(&record, &moved(&record.marks, &from, &to)?);
        Ok(())
    })?;
    catalog.for_each::<Error>(&Rule::rejects(&from).into(), |record| {
        // What is no "red flower" may well be a "flower".
        let marks =
            if is_merge { record.marks.without(|mark| mark.label == from) } else { moved(&record.marks, &from, &to)? };
        batch.set_marks(&record, &marks);
        Ok(())
    })?;
    Ok(Renamed { label: to, images })
}

/// The mark of `from` becomes one of `to`, in its place, unless the image has `to` already.
fn moved(marks: &Marks, from: &Label, to: &Label) -> Result<Marks> {
    if marks.has(to) {
        let given = marks.get(from).filter(|mark| mark.is_given());
        let verdict = given.map_or(Verdict::Given(Source::Prediction), |mark| mark.verdict);
        return Ok(marks.without(|mark| mark.label == *from).marking(std::slice::from_ref(to), verdict)?);
    }
    let renamed = |mark: &Mark| Mark { label: if mark.label == *from { to } else { &mark.label }.clone(), ..*mark };
    Ok(Marks::new(marks.all().iter().filter(|mark| mark.label != *to).map(renamed).collect())?)
}

/// Changes only how a label is spelt, and returns how many images have it. The batch must be committed alone.
pub(super) fn respell(batch: &mut Batch, old: &Label, new: &Label) -> Result<usize> {
    let catalog = batch.catalog;
    let mut count = 0;
    catalog.for_each::<Error>(&Rule::has_label(old).into(), |record| {
        count += 1;
        if !old.is_spelt_as(new) {
            let marks = record.marks.respelt::<Error>(|label| Ok(if label == old { new } else { label }.clone()))?;
            batch.push(images::set_marks(record.number, &marks));
            batch.edits.push(Edit::new(record.number, Before::Spelling { old: old.clone(), new: new.clone() }));
        }
        Ok(())
    })?;
    Ok(count)
}
