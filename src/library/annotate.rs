//! Giving, taking, rejecting and renaming labels.

use itertools::Itertools;

use super::search::{MAX_JUDGEMENTS, SearchId};
use super::{Error, Library, Result};
use crate::record::{self, Label};

pub enum Targets {
    Ids(Vec<String>),
    /// The images judged relevant in a search. Those judged irrelevant reject the added labels.
    Search(SearchId),
}

pub struct Annotation {
    pub add: Vec<Label>,
    pub remove: Vec<Label>,
    /// Removed, and never suggested again.
    pub reject: Vec<Label>,
}

impl Library {
    /// Annotates all targets or none. Returns their ids, and those of the images that rejected the added labels.
    pub fn annotate(&self, targets: Targets, annotation: Annotation) -> Result<(Vec<String>, Vec<String>)> {
        let taken: Vec<String> = annotation.remove.iter().chain(&annotation.reject).map(Label::key).collect();
        if let Some(label) = annotation.add.iter().find(|label| taken.contains(&label.key())) {
            return Err(Error::Contradiction { name: label.as_str().to_owned(), one: "added", other: "removed" });
        }
        let (judged, must_exist): (Vec<(String, bool)>, bool) = match targets {
            Targets::Ids(ids) => (ids.into_iter().unique().map(|id| (id, true)).collect(), true),
            Targets::Search(search) => (self.judgements(search)?, false),
        };
        record::check_length("the list of ids", judged.len(), MAX_JUDGEMENTS, "entries")?;
        if !must_exist && judged.is_empty() {
            return Err(Error::impossible(
                "search_id",
                "carries no judgements; use the one that POST /feedback answered",
            ));
        }
        self.writer.write(move |draft| {
            let (add, remove, reject) =
                (draft.spell(&annotation.add)?, draft.spell(&annotation.remove)?, draft.spell(&annotation.reject)?);
            draft.fetch(&judged.iter().map(|(id, _)| id.as_str()).collect::<Vec<_>>())?;
            let (mut annotated, mut rejecting) = (Vec::new(), Vec::new());
            for (id, is_target) in judged {
                let image = if must_exist { Some(draft.existing(&id)?) } else { draft.image(&id)? };
                let Some(image) = image else { continue };
                draft.edit(image, |record| {
                    if is_target {
                        remove.iter().for_each(|label| record.remove_label(label));
                        reject.iter().try_for_each(|label| record.reject_label(label))?;
                        add.iter().try_for_each(|label| record.add_label(label))?;
                    } else {
                        // Being irrelevant to one search does not take away a label that someone gave.
                        let unheld: Vec<&Label> = add.iter().filter(|label| !record.has_label(label)).collect();
                        unheld.into_iter().try_for_each(|label| record.reject_label(label))?;
                    }
                    Ok(())
                })?;
                if is_target { annotated.push(id) } else { rejecting.push(id) }
            }
            Ok((annotated, rejecting))
        })
    }

    /// Renames a label, which merges it into `to` if that exists. Returns the resulting spelling and the images moved.
    pub fn rename_label(&self, from: Label, to: Label) -> Result<(Label, usize)> {
        self.writer.write(move |draft| {
            let old = draft.spell(std::slice::from_ref(&from))?.remove(0);
            let ids = draft.concerned_with(&old)?;
            let old_key = old.key();
            if to.key() == old_key {
                draft.respell(&to);
            }
            let new = draft.spell(&[to])?.remove(0);
            draft.fetch(&ids.iter().map(|id| &**id).collect::<Vec<_>>())?;
            let mut moved = 0;
            for id in ids.iter().unique() {
                let Some(image) = draft.image(id)? else { continue };
                draft.edit(image, |record| {
                    if record.has_label(&old) {
                        moved += 1;
                        record.remove_label(&old);
                        record.add_label(&new)?;
                    } else if record.rejected.contains(&old_key) {
                        record.rejected.retain(|key| *key != old_key);
                        if !record.has_label(&new) {
                            record.reject_label(&new)?;
                        }
                    }
                    Ok(())
                })?;
            }
            if moved == 0 { Err(Error::NoLabel { label: from.as_str().to_owned() }) } else { Ok((new, moved)) }
        })
    }
}
