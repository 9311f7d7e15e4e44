//! A label as first spelt, and the key under which its other spellings meet.

use std::sync::Arc;

use caseless::Caseless;
use itertools::Itertools;
use serde::{Deserialize, Serialize};
use unicode_normalization::UnicodeNormalization;

use super::{Invalid, check_length, check_name};

const MAX_CHARACTERS: usize = 200;

/// A library holds one spelling per key, so its labels compare as plain text.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Label(Arc<str>);

impl Label {
    pub fn new(typed: &str) -> Result<Self, Invalid> {
        check_length("a label", typed.trim().chars().count(), MAX_CHARACTERS, "characters")?;
        let text: String = typed.split_whitespace().join(" ").nfc().collect();
        check_name("a label", &text)?;
        Ok(Self(text.into()))
    }

    pub fn list(typed: &[String]) -> Result<Vec<Self>, Invalid> {
        check_length("the list of labels", typed.len(), super::MAX_LABELS, "entries")?;
        typed.iter().map(|label| Self::new(label)).collect()
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    pub fn key(&self) -> String {
        self.0.nfd().default_case_fold().nfc().collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn case_spaces_and_composition_do_not_make_a_new_label() {
        let key = |typed| Label::new(typed).unwrap().key();
        assert_eq!(key("Cat"), key(" cat "));
        assert_eq!(key("Café  noir"), key("CAFE\u{301}\u{a0}NOIR"));
        assert_eq!(key("Straße"), key("STRASSE"));
        assert_ne!(key("cafe"), key("café"));
        assert!(Label::new(" ").is_err());
    }
}
