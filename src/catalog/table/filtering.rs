//! Turns a filter into the set of annotation slots that pass it. Those of dead rows may be among them.

use std::sync::Arc;

use fixedbitset::FixedBitSet;

use super::annotations::Annotations;
use super::segment::ImageSegment;
use crate::record::{Filter, Rule};
use crate::turn::{self, Interrupted};

pub struct Filtering<'a> {
    pub annotations: &'a Annotations,
    pub segments: &'a [Arc<ImageSegment>],
}

impl Filtering<'_> {
    /// `None` when all pass.
    pub fn matching(&self, filter: &Filter) -> Result<Option<FixedBitSet>, Interrupted> {
        (!filter.is_empty()).then(|| self.all(filter.rules())).transpose()
    }

    fn select(&self, rule: &Rule) -> Result<FixedBitSet, Interrupted> {
        turn::check()?;
        Ok(match rule {
            Rule::Has(origin, test) => self.annotations.select(*origin, test)?,
            Rule::IdIn(ids) => self.of_rows(|segment| ids.iter().filter_map(|id| segment.row_of_id(id)).collect()),
            Rule::IdPrefix(prefix) => self.of_rows(|segment| {
                let later = segment.rows_after(prefix).take_while(|&row| segment.images[row].id.starts_with(&**prefix));
                segment.row_of_id(prefix).into_iter().chain(later).collect()
            }),
            Rule::IdContains(part) => self
                .of_rows(|segment| segment.rows_by_id().filter(|&row| part.is_in(&segment.images[row].id)).collect()),
            Rule::All(rules) => self.all(rules)?,
            Rule::Any(rules) => {
                let mut selected = self.none();
                for rule in rules {
                    selected.union_with(&self.select(rule)?);
                }
                selected
            }
            Rule::Not(rule) => inverted(self.select(rule)?),
        })
    }

    fn all<'a>(&self, rules: impl IntoIterator<Item = &'a Rule>) -> Result<FixedBitSet, Interrupted> {
        let mut rules = rules.into_iter();
        let Some(first) = rules.next() else { return Ok(inverted(self.none())) };
        let mut selected = self.select(first)?;
        for rule in rules {
            if selected.is_clear() {
                break;
            }
            selected.intersect_with(&self.select(rule)?);
        }
        Ok(selected)
    }

    fn of_rows(&self, rows_in: impl Fn(&ImageSegment) -> Vec<usize>) -> FixedBitSet {
        let mut selected = self.none();
        for segment in self.segments {
            selected.extend(rows_in(segment).into_iter().map(|row| segment.slots[row] as usize));
        }
        selected
    }

    fn none(&self) -> FixedBitSet {
        FixedBitSet::with_capacity(self.annotations.slots())
    }
}

fn inverted(mut slots: FixedBitSet) -> FixedBitSet {
    slots.toggle_range(..);
    slots
}
