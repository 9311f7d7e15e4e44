//! What a write expects of the picture that its id holds.

use super::{ContentHash, Record};

#[derive(Clone, Debug, Default)]
pub struct Precondition {
    pub is: Option<Pictures>,
    pub is_not: Option<Pictures>,
}

#[derive(Clone, Debug)]
pub enum Pictures {
    Any,
    OneOf(Vec<ContentHash>),
}

impl Precondition {
    pub fn holds_for(&self, held: Option<&Record>) -> bool {
        let is_held = |pictures: &Pictures| match pictures {
            Pictures::Any => held.is_some(),
            Pictures::OneOf(hashes) => held.is_some_and(|held| hashes.contains(&held.original.hash)),
        };
        self.is.as_ref().is_none_or(is_held) && !self.is_not.as_ref().is_some_and(is_held)
    }
}
