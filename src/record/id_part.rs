//! A piece of text to look for in ids, whatever its letter case.

use itertools::Itertools;

/// Only its own letters need folding, so a database that knows no case beyond ASCII can do the same.
#[derive(Clone)]
pub struct IdPart {
    /// In lower case.
    pub text: String,
    /// Each capital of a letter in it, with that letter.
    pub folds: Vec<(char, char)>,
}

impl IdPart {
    pub fn new(typed: &str) -> Self {
        let small = |letter: char| letter.to_lowercase().exactly_one().unwrap_or(letter);
        let text: String = typed.chars().map(small).collect();
        let capitals = text.chars().filter_map(|letter| Some((letter.to_uppercase().exactly_one().ok()?, letter)));
        let mut folds = capitals.filter(|(capital, letter)| capital != letter).unique_by(|fold| fold.0).collect_vec();
        folds.sort_unstable();
        Self { text, folds }
    }

    pub fn is_in(&self, id: &str) -> bool {
        // Capitals of letters that the text lacks cannot match either way.
        if id.is_ascii() && self.text.is_ascii() {
            return id.to_ascii_lowercase().contains(&self.text);
        }
        self.folded(id).contains(&self.text)
    }

    fn folded(&self, text: &str) -> String {
        let fold_of = |letter: char| self.folds.binary_search_by_key(&letter, |fold| fold.0).ok();
        text.chars().map(|letter| fold_of(letter).map_or(letter, |place| self.folds[place].1)).collect()
    }
}
