//! A label as it was spelt, and the key under which its other spellings meet.

use std::borrow::Cow;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use caseless::Caseless;
use itertools::Itertools;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use unicode_normalization::UnicodeNormalization;

use super::limits::{Invalid, MAX_LABELS, check_length, check_name};

const MAX_CHARACTERS: usize = 200;

/// Labels are equal when their keys are: `Café` is `CAFÉ`.
#[derive(Clone, Debug)]
pub struct Label {
    spelling_and_key: Arc<str>,
    key_start: u32,
}

impl Label {
    pub fn new(typed: &str) -> Result<Self, Invalid> {
        check_length("a label", typed.trim().chars().count(), MAX_CHARACTERS, "characters")?;
        let spelling: String = typed.split_whitespace().join(" ").nfc().collect();
        check_name("a label", &spelling)?;
        Ok(Self::stored(&spelling))
    }

    /// A spelling that was checked before it was stored.
    pub fn stored(spelling: &str) -> Self {
        let mut text = spelling.repeat(2);
        if spelling.is_ascii() {
            text[spelling.len()..].make_ascii_lowercase();
        } else {
            text.truncate(spelling.len());
            text.extend(spelling.nfd().default_case_fold().nfc());
        }
        Self { spelling_and_key: text.into(), key_start: spelling.len() as u32 }
    }

    pub fn list(typed: &[String]) -> Result<Vec<Self>, Invalid> {
        check_length("the list of labels", typed.len(), MAX_LABELS, "entries")?;
        typed.iter().map(|label| Self::new(label)).collect()
    }

    pub fn as_str(&self) -> &str {
        &self.spelling_and_key[..self.key_start as usize]
    }

    pub fn key(&self) -> &str {
        &self.spelling_and_key[self.key_start as usize..]
    }

    pub fn is_spelt_as(&self, other: &Self) -> bool {
        self.as_str() == other.as_str()
    }
}

impl PartialEq for Label {
    fn eq(&self, other: &Self) -> bool {
        self.key() == other.key()
    }
}

impl Eq for Label {}

impl Ord for Label {
    fn cmp(&self, other: &Self) -> std::cmp::Ordering {
        self.key().cmp(other.key())
    }
}

impl PartialOrd for Label {
    fn partial_cmp(&self, other: &Self) -> Option<std::cmp::Ordering> {
        Some(self.cmp(other))
    }
}

impl Hash for Label {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        self.key().hash(hasher);
    }
}

impl Serialize for Label {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.as_str())
    }
}

impl<'de> Deserialize<'de> for Label {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Ok(Self::stored(&Cow::<str>::deserialize(deserializer)?))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn case_spaces_and_composition_do_not_make_a_new_label() {
        let label = |typed| Label::new(typed).unwrap();
        assert_eq!(label("Cat"), label(" cat "));
        assert_eq!(label("Café  noir"), label("CAFE\u{301}\u{a0}NOIR"));
        assert_eq!(label("Straße"), label("STRASSE"));
        assert_eq!(label("Straße").as_str(), "Straße");
        assert_ne!(label("cafe"), label("café"));
        assert!(Label::new(" ").is_err());
    }
}
