//! Works out which of a change's edits can still be taken back.
//!
//! An edit can, if its field is in the state that it left. Equal values are not enough: a price that was set to 5, then
//! to 6 and then to 5 again is the last editor's. But an undo puts a field back in an earlier *state*, so changes can be
//! undone one after another, newest first. To tell, each field's later edits are replayed, with states as names.

use std::collections::BTreeMap;

use hashbrown::HashMap;
use smallvec::SmallVec;

use super::history::LOGS_AT_ONCE;
use crate::error::Result;
use crate::record::{ImageNumber, Label};
use crate::store::schema::history::{Before, ChangeId, Edit, EditLog};
use crate::store::schema::{self, DescriptorId, Digest};
use crate::store::{KeyRange, Part, Reader};

/// What to put back in one image.
#[derive(Default)]
pub struct Reversal {
    pub restorations: Vec<Restoration>,
    /// The change respelt one of its labels: from the first spelling to the second.
    pub respelt: Option<(Label, Label)>,
    /// Some of the change's edits stay, since their fields have been edited again.
    pub is_partial: bool,
    /// Later changes have done more than reorder its labels, and stand.
    pub has_later_work: bool,
}

pub struct Restoration {
    pub before: Before,
    /// The log of the edit that is taken back.
    pub log: u64,
}

#[derive(PartialEq, Eq, Hash)]
enum EditedField {
    Label(Label),
    Order,
    Key(String),
    Presence,
    Picture,
    Dismissal(u64),
    Vector(DescriptorId, Digest),
}

impl EditedField {
    /// A spelling belongs to the library, not to an image.
    fn of(before: &Before) -> Option<Self> {
        match before {
            Before::Mark { label, .. } => Some(Self::Label(label.clone())),
            Before::Order { .. } => Some(Self::Order),
            Before::Value { key, .. } => Some(Self::Key(key.clone())),
            Before::Live { .. } | Before::Absent | Before::Trashed { .. } => Some(Self::Presence),
            Before::Picture { .. } => Some(Self::Picture),
            Before::Dismissal { number, .. } => Some(Self::Dismissal(*number)),
            Before::Vector { descriptor, picture, .. } => Some(Self::Vector(*descriptor, *picture)),
            Before::Spelling { .. } => None,
        }
    }
}

/// A field's state, named by a log that edited the field.
#[derive(Clone, Copy, PartialEq, Eq)]
enum FieldState {
    Before(u64),
    After(u64),
}

struct Step {
    log: u64,
    found: FieldState,
    /// Present for the edits of the change that is being undone.
    own: Option<Before>,
}

/// One field's edits since the change began.
struct Trail {
    steps: SmallVec<Step, 1>,
    state: FieldState,
}

impl Trail {
    fn add(&mut self, log: u64, edit: Edit, is_own: bool) {
        // Of two edits in one log, the first knows what the log found.
        if self.steps.last().is_some_and(|last| last.log == log) {
            return;
        }
        let found = self.state;
        self.state = match edit.reverts.filter(|_| !is_own) {
            Some(reverted) => self.step(reverted).map_or(FieldState::Before(reverted), |step| step.found),
            None => FieldState::After(log),
        };
        self.steps.push(Step { log, found, own: is_own.then_some(edit.before) });
    }

    fn step(&self, log: u64) -> Option<&Step> {
        self.steps.binary_search_by_key(&log, |step| step.log).ok().map(|place| &self.steps[place])
    }

    /// Goes back through the change's own edits, for as long as one of them is the last that stands.
    fn unwind(mut self, field: &EditedField, reversal: &mut Reversal) {
        let mut restoration = None;
        for step in self.steps.iter_mut().rev() {
            let Some(before) = step.own.take() else { continue };
            if self.state == FieldState::After(step.log) && before.can_be_restored() {
                self.state = step.found;
                restoration = Some(Restoration { before, log: step.log });
            } else {
                reversal.is_partial = true;
            }
        }
        reversal.has_later_work |= self.state != self.steps[0].found && *field != EditedField::Order;
        reversal.restorations.extend(restoration);
    }
}

/// For each image that the change edited.
pub fn plan(reader: &dyn Reader, change: ChangeId) -> Result<BTreeMap<ImageNumber, Reversal>> {
    let mut reversals = BTreeMap::<ImageNumber, Reversal>::new();
    let mut trails = HashMap::<(ImageNumber, EditedField), Trail>::new();
    let since = KeyRange::of(Part::Edits).from(schema::edit_log(change.0).key);
    for page in since.pages::<EditLog>(LOGS_AT_ONCE, reader) {
        for (key, log) in page? {
            let is_own = log.change == change;
            for edit in log.edits {
                if is_own {
                    let reversal = reversals.entry(edit.image).or_default();
                    if let Before::Spelling { old, new } = &edit.before {
                        reversal.respelt = Some((old.clone(), new.clone()));
                    }
                }
                let Some(field) = EditedField::of(&edit.before).filter(|_| reversals.contains_key(&edit.image)) else {
                    continue;
                };
                let first = || Trail { steps: SmallVec::new(), state: FieldState::Before(key.number()) };
                trails.entry((edit.image, field)).or_insert_with(first).add(key.number(), edit, is_own);
            }
        }
    }
    for ((image, field), trail) in trails {
        trail.unwind(&field, reversals.entry(image).or_default());
    }
    Ok(reversals)
}
