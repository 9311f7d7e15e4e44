//! Compares what a source says about an image with what it said last time, and applies only the difference.

use hashbrown::{HashMap, HashSet};
use serde_json::{Map, Value};

use crate::error::Result;
use crate::record::{Label, Marks, Metadata, Source, Verdict};
use crate::store::schema::{Digest, Imported, RememberedStatement};

/// A sheet that gets a new name every night must not make an image's memory grow for ever. Past the first number, a
/// source is forgotten if later ones cover all that it said; past the second, the oldest is in any case.
const SOURCES_KEPT: usize = 8;
const MOST_SOURCES: usize = 64;

/// What one source, such as a sheet or a folder's name, says about an image now.
#[derive(Clone, Debug, Default)]
pub struct Statement {
    pub source: String,
    /// `None` when the source says nothing about labels, as a sheet without that column.
    pub labels: Option<Vec<Label>>,
    /// Those of them that are only predicted, as an export says.
    pub predicted: Vec<Label>,
    pub metadata: Map<String, Value>,
    /// The keys for which it has a place but no value, as with an empty cell.
    pub blank: Vec<String>,
}

/// An image's labels and metadata, and what imports have said about them.
pub(super) struct ImportedImage {
    pub marks: Marks,
    pub metadata: Metadata,
    pub imported: Imported,
}

impl ImportedImage {
    /// With `restore`, everything that the source says is applied, changed or not.
    pub fn apply(&mut self, statement: &Statement, restore: bool) -> Result<()> {
        let source = Digest::of(&statement.source);
        let place = self.imported.sources.iter().position(|said| said.source == source);
        let blank = RememberedStatement { source, labels: Vec::new(), values: Vec::new() };
        let before = place.map_or(blank, |place| self.imported.sources[place].clone());
        let mut said = before.clone();
        if let Some(labels) = &statement.labels {
            said.labels = self.apply_labels(labels, &statement.predicted, &before, restore)?;
        }
        said.values = self.apply_values(statement, &before, restore)?;
        if said != before {
            let sources = &mut self.imported.sources;
            sources.retain(|other| other.source != source);
            sources.push(said);
            forget_a_source(sources);
        }
        Ok(())
    }

    /// Returns what to remember.
    fn apply_labels(
        &mut self,
        labels: &[Label],
        predicted: &[Label],
        before: &RememberedStatement,
        restore: bool,
    ) -> Result<Vec<Digest>> {
        let digest = |label: &Label| Digest::of(label.key());
        let others = self.imported.sources.iter().filter(|said| said.source != before.source);
        let said_by_others: HashSet<Digest> = others.flat_map(|said| said.labels.iter().copied()).collect();
        let said_before: HashSet<Digest> = before.labels.iter().copied().collect();
        let said_now: HashSet<Digest> = labels.iter().map(digest).collect();

        let is_withdrawn =
            |label| said_before.contains(&label) && !said_now.contains(&label) && !said_by_others.contains(&label);
        let kept = self
            .marks
            .without(|mark| mark.verdict == Verdict::Given(Source::Import) && is_withdrawn(digest(&mark.label)));
        let rejected: HashSet<&Label> = kept.rejected().collect();
        let is_changed = |label: &Label| {
            !said_before.contains(&digest(label))
                && !said_by_others.contains(&digest(label))
                && !rejected.contains(label)
        };
        let given: Vec<Label> = labels.iter().filter(|label| restore || is_changed(label)).cloned().collect();
        let predicted: HashSet<&Label> = predicted.iter().collect();
        let taught: Vec<Label> = given.iter().filter(|label| !predicted.contains(label)).cloned().collect();
        self.marks = kept.giving(&given, Source::Prediction)?.giving(&taught, Source::Import)?;
        Ok(sorted(said_now))
    }

    /// Returns what to remember.
    fn apply_values(
        &mut self,
        statement: &Statement,
        before: &RememberedStatement,
        restore: bool,
    ) -> Result<Vec<(Digest, Digest)>> {
        let mut said: HashMap<Digest, Digest> = before.values.iter().copied().collect();
        let mut changes = Vec::new();
        for (key, value) in &statement.metadata {
            let pair = (Digest::of(key), Digest::of(value.to_string()));
            let is_changed = match said.insert(pair.0, pair.1) {
                Some(earlier) => earlier != pair.1,
                None => !self.was_last_said(pair),
            };
            if restore || is_changed {
                changes.push((key.clone(), Some(value.clone())));
            }
        }
        let mut held = None;
        for key in &statement.blank {
            let Some(withdrawn) = said.remove(&Digest::of(key)) else { continue };
            // A value that a person has put in its place is not the source's to withdraw.
            let held = held.get_or_insert_with(|| self.metadata.fields());
            if held.get(key.as_str()).is_some_and(|json| Digest::of(json) == withdrawn) {
                changes.push((key.clone(), None));
            }
        }
        self.metadata = self.metadata.with(changes)?;
        Ok(sorted(said))
    }

    /// Whether the last source that spoke of this key gave it this value: the same sheet may have been renamed.
    fn was_last_said(&self, (key, value): (Digest, Digest)) -> bool {
        let last = self.imported.sources.iter().rfind(|said| speaks_of(said, key));
        last.is_some_and(|said| said.values.binary_search(&(key, value)).is_ok())
    }
}

fn forget_a_source(sources: &mut Vec<RememberedStatement>) {
    if sources.len() <= SOURCES_KEPT {
        return;
    }
    let is_covered = |&place: &usize| {
        let later = &sources[place + 1..];
        let has_label = |label| later.iter().any(|said| said.labels.binary_search(label).is_ok());
        let has_key = |&(key, _): &(Digest, Digest)| later.iter().any(|said| speaks_of(said, key));
        sources[place].labels.iter().all(has_label) && sources[place].values.iter().all(has_key)
    };
    let oldest = (sources.len() > MOST_SOURCES).then_some(0);
    if let Some(place) = (0..sources.len()).find(is_covered).or(oldest) {
        sources.remove(place);
    }
}

fn speaks_of(said: &RememberedStatement, key: Digest) -> bool {
    said.values.binary_search_by_key(&key, |&(key, _)| key).is_ok()
}

fn sorted<T: Ord>(items: impl IntoIterator<Item = T>) -> Vec<T> {
    itertools::sorted_unstable(items).collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn image() -> ImportedImage {
        ImportedImage { marks: Marks::default(), metadata: Metadata::default(), imported: Imported::default() }
    }

    fn apply(image: &mut ImportedImage, source: &str, labels: Option<&[&str]>, price: Option<u32>) {
        let statement = Statement {
            source: source.into(),
            predicted: Vec::new(),
            labels: labels.map(|labels| labels.iter().map(|label| Label::stored(label)).collect()),
            metadata: price.map(|price| ("price".to_owned(), json!(price))).into_iter().collect(),
            blank: price.is_none().then(|| "price".to_owned()).into_iter().collect(),
        };
        image.apply(&statement, false).unwrap();
    }

    fn set_price(image: &mut ImportedImage, price: u32) {
        image.metadata = image.metadata.with([("price".to_owned(), Some(json!(price)))]).unwrap();
    }

    fn labels(image: &ImportedImage) -> Vec<&str> {
        image.marks.labels().map(Label::as_str).collect()
    }

    #[test]
    fn a_person_s_value_stays_until_the_source_changes_its_own() {
        let mut image = image();
        apply(&mut image, "prices", None, Some(45));
        set_price(&mut image, 25);
        // Neither the same sheet under another name, nor an export that is read back, brings back the old price.
        for (source, price) in [("prices", 45), ("prices (copy)", 45), ("export", 25), ("prices", 45)] {
            apply(&mut image, source, None, Some(price));
            assert_eq!(image.metadata.as_str(), r#"{"price":25}"#, "{source}");
        }
        apply(&mut image, "prices", None, Some(50));
        assert_eq!(image.metadata.as_str(), r#"{"price":50}"#);
    }

    #[test]
    fn sheets_with_a_new_name_each_night_all_apply() {
        let mut image = image();
        for (night, price) in [45, 50, 45].into_iter().cycle().take(20).enumerate() {
            apply(&mut image, &format!("prices-{night}"), None, Some(price));
            assert_eq!(image.metadata.to_map()["price"], price);
        }
        assert_eq!(image.imported.sources.len(), SOURCES_KEPT);
    }

    #[test]
    fn nightly_sheets_do_not_push_out_what_the_folder_said() {
        let mut image = image();
        apply(&mut image, "folder", Some(&["cat"]), None);
        image.marks = Marks::default();
        for night in 0..100 {
            apply(&mut image, &format!("prices-{night}"), None, Some(night));
        }
        apply(&mut image, "folder", Some(&["cat"]), None);
        assert!(labels(&image).is_empty());
        for night in 0..100 {
            apply(&mut image, &format!("labels-{night}"), Some(&[&night.to_string()]), None);
        }
        assert_eq!(image.imported.sources.len(), MOST_SOURCES);
    }

    #[test]
    fn a_source_withdraws_only_what_is_still_its_own() {
        let mut image = image();
        apply(&mut image, "colours", Some(&["red", "dark", "confirmed"]), Some(5));
        apply(&mut image, "kinds", Some(&["boot", "dark"]), None);
        assert_eq!(image.metadata.as_str(), r#"{"price":5}"#);
        image.marks = image.marks.giving(&[Label::stored("confirmed")], Source::Person).unwrap();
        apply(&mut image, "colours", None, Some(5));
        assert_eq!(labels(&image), ["red", "dark", "confirmed", "boot"]);
        apply(&mut image, "colours", Some(&[]), None);
        assert_eq!(labels(&image), ["dark", "confirmed", "boot"]);
        assert!(image.metadata.is_empty());

        apply(&mut image, "colours", None, Some(5));
        set_price(&mut image, 6);
        apply(&mut image, "colours", None, None);
        assert_eq!(image.metadata.as_str(), r#"{"price":6}"#);
    }
}
