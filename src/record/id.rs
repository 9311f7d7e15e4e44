//! The spellings of one id. macOS writes an accent as a letter and a mark, and keyboards as one character.

use itertools::Itertools;
use unicode_normalization::UnicodeNormalization;

pub fn composed(id: &str) -> String {
    id.nfc().collect()
}

/// The id as it was given, and then its other spellings.
pub fn spellings(id: &str) -> Vec<String> {
    if id.is_ascii() {
        return vec![id.to_owned()];
    }
    [id.to_owned(), composed(id), id.nfd().collect()].into_iter().unique().collect()
}
