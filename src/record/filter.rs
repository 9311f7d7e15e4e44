//! Which images a query or a listing may return.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize, Serializer};
use serde_json::value::RawValue;

use super::condition::{Condition, MAX_CHOICES};
use super::id_part::IdPart;
use super::rule::Rule;
use super::terms::Origin;
use super::{Label, Record};

const MAX_KEYS: usize = 100;
const MAX_PART_BYTES: usize = 1024;
const MAX_TESTS: usize = 5000;

/// What a request asked for, and what the service adds. A clone shares the first, which can be large.
#[derive(Clone, Default, Deserialize)]
#[serde(try_from = "Typed")]
pub struct Filter {
    asked: Option<Arc<Asked>>,
    added: Vec<Rule>,
}

struct Asked {
    json: Box<RawValue>,
    rule: Rule,
    bytes: usize,
}

/// All parts must hold.
#[derive(Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "a filter, which is a JSON object")]
struct Typed {
    #[serde(skip_serializing_if = "Vec::is_empty")]
    labels: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    not_labels: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    labelled: Option<bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    predicted: Option<bool>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    metadata: BTreeMap<String, Condition>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    exif: BTreeMap<String, Condition>,
    #[serde(skip_serializing_if = "Option::is_none")]
    id: Option<Ids>,
    #[serde(skip_serializing_if = "Option::is_none")]
    any: Option<Vec<Self>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    not: Option<Box<Self>>,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields, expecting = r#"{"in": [ids]}, {"prefix": text} or {"contains": text}"#)]
struct Ids {
    #[serde(skip_serializing_if = "Option::is_none")]
    r#in: Option<Vec<Box<str>>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    prefix: Option<Box<str>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    contains: Option<Box<str>>,
}

impl Typed {
    fn into_rule(self) -> Result<Rule, String> {
        if self.metadata.len() > MAX_KEYS {
            return Err(format!("a filter takes at most {MAX_KEYS} metadata keys"));
        }
        let list = |typed| Label::list(typed).map_err(|error| error.to_string());
        let mut rules: Vec<Rule> = list(&self.labels)?.chunks(1).map(Rule::has_any_label).collect();
        if !self.not_labels.is_empty() {
            rules.push(Rule::has_any_label(&list(&self.not_labels)?).negated());
        }
        rules.extend(self.labelled.map(|is_wanted| Rule::is_labelled().negated_unless(is_wanted)));
        rules.extend(self.predicted.map(|is_wanted| Rule::has_prediction().negated_unless(is_wanted)));
        rules.extend(self.metadata.into_iter().map(|(key, condition)| condition.into_rule(Origin::Metadata, &key)));
        for (key, condition) in self.exif {
            rules.push(condition.into_exif_rule(&key)?);
        }
        rules.extend(self.id.map(Ids::into_rule).transpose()?);
        if let Some(any) = self.any {
            rules.push(Rule::any(any.into_iter().map(Self::into_rule).collect::<Result<_, _>>()?));
        }
        if let Some(not) = self.not {
            rules.push(not.into_rule()?.negated());
        }
        Ok(Rule::all(rules))
    }
}

impl Ids {
    fn into_rule(self) -> Result<Rule, String> {
        if self.r#in.is_none() && self.prefix.is_none() && self.contains.is_none() {
            return Err("`id` takes `in`, `prefix` or `contains`".into());
        }
        let mut rules = Vec::from_iter(self.prefix.filter(|prefix| !prefix.is_empty()).map(Rule::IdPrefix));
        if let Some(part) = self.contains.filter(|part| !part.is_empty()) {
            if part.len() > MAX_PART_BYTES {
                return Err(format!("`contains` takes at most {MAX_PART_BYTES} bytes"));
            }
            rules.push(Rule::IdContains(IdPart::new(&part)));
        }
        if let Some(mut ids) = self.r#in {
            if ids.len() > MAX_CHOICES {
                return Err(format!("`in` takes a list of at most {MAX_CHOICES} ids"));
            }
            ids.sort_unstable();
            rules.push(Rule::IdIn(ids));
        }
        Ok(Rule::all(rules))
    }
}

impl TryFrom<Typed> for Filter {
    type Error = String;

    fn try_from(typed: Typed) -> Result<Self, String> {
        let json = serde_json::value::to_raw_value(&typed).map_err(|error| error.to_string())?;
        let rule = typed.into_rule()?;
        if rule.tests() > MAX_TESTS {
            return Err(format!("a filter takes at most {MAX_TESTS} conditions in all"));
        }
        let bytes = json.get().len() + rule.bytes();
        Ok(Self { asked: (!rule.always_holds()).then(|| Arc::new(Asked { json, rule, bytes })), added: Vec::new() })
    }
}

/// Only what was asked for.
impl Serialize for Filter {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match &self.asked {
            Some(asked) => asked.json.serialize(serializer),
            None => Typed::default().serialize(serializer),
        }
    }
}

impl From<Rule> for Filter {
    fn from(rule: Rule) -> Self {
        Self::default().and(rule)
    }
}

impl Filter {
    pub fn and(mut self, rule: Rule) -> Self {
        self.added.push(rule);
        self
    }

    /// All of them must hold.
    pub fn rules(&self) -> impl Iterator<Item = &Rule> {
        self.asked.iter().map(|asked| &asked.rule).chain(&self.added)
    }

    /// Whether it lets every image pass, whatever the library holds.
    pub fn is_empty(&self) -> bool {
        self.rules().next().is_none()
    }

    pub fn tests_exif(&self) -> bool {
        self.rules().any(Rule::tests_exif)
    }

    /// Tests one image, without an index.
    pub fn passes(&self, record: &Record) -> bool {
        self.rules().all(|rule| rule.holds_for(record))
    }

    pub fn bytes(&self) -> usize {
        self.asked.as_ref().map_or(0, |asked| asked.bytes)
    }
}
