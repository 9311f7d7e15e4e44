//! A filter as tests of an image's id and terms. Each back end evaluates these, so a filter means the same in all.

use std::cell::LazyCell;

use super::id_part::IdPart;
use super::terms::{self, Origin, Test};
use super::{Label, Record};

#[derive(Clone)]
pub enum Rule {
    /// Some term passes the test.
    Has(Origin, Test),
    /// In order.
    IdIn(Vec<Box<str>>),
    IdPrefix(Box<str>),
    IdContains(IdPart),
    All(Vec<Self>),
    Any(Vec<Self>),
    Not(Box<Self>),
}

impl Rule {
    pub fn has_label(label: &Label) -> Self {
        Self::has_any_label(std::slice::from_ref(label))
    }

    pub fn has_any_label(labels: &[Label]) -> Self {
        Self::Has(Origin::Marks, Test::one_of(labels.iter().map(terms::given)))
    }

    pub fn rejects(label: &Label) -> Self {
        Self::rejects_any(std::slice::from_ref(label))
    }

    pub fn rejects_any(labels: &[Label]) -> Self {
        Self::Has(Origin::Marks, Test::one_of(labels.iter().map(terms::rejected)))
    }

    /// Has the label, and not as a prediction.
    pub fn was_taught(label: &Label) -> Self {
        Self::All(vec![Self::has_label(label), Self::has_term(terms::predicted(label)).negated()])
    }

    /// Has a label or a rejection to learn from.
    pub fn is_taught() -> Self {
        Self::has_term(terms::TAUGHT.to_owned())
    }

    pub fn has_prediction() -> Self {
        Self::has_term(terms::ANY_PREDICTED.to_owned())
    }

    fn has_term(term: String) -> Self {
        Self::Has(Origin::Marks, Test::one_of([term]))
    }

    pub fn is_labelled() -> Self {
        Self::has_term(terms::LABELLED.to_owned())
    }

    pub fn all(mut rules: Vec<Self>) -> Self {
        rules.retain(|rule| !rule.always_holds());
        <[Self; 1]>::try_from(rules).map_or_else(Self::All, |[only]| only)
    }

    pub fn any(rules: Vec<Self>) -> Self {
        if rules.iter().any(Self::always_holds) { Self::All(Vec::new()) } else { Self::Any(rules) }
    }

    pub fn negated(self) -> Self {
        match self {
            Self::Not(rule) => *rule,
            rule => Self::Not(Box::new(rule)),
        }
    }

    pub(super) fn negated_unless(self, stays: bool) -> Self {
        if stays { self } else { self.negated() }
    }

    pub(super) fn always_holds(&self) -> bool {
        matches!(self, Self::All(rules) if rules.is_empty())
    }

    pub(super) fn holds_for(&self, record: &Record) -> bool {
        let marks = LazyCell::new(|| terms::of_marks(&record.marks));
        let metadata = LazyCell::new(|| terms::of_metadata(&record.metadata));
        let exif = LazyCell::new(|| terms::of_metadata(&record.original.exif()));
        self.holds(&record.id, &|origin, test| {
            let terms = match origin {
                Origin::Marks => &*marks,
                Origin::Metadata => &*metadata,
                Origin::Exif => &*exif,
            };
            terms.iter().any(|term| test.passes(term))
        })
    }

    fn holds(&self, id: &str, has: &dyn Fn(Origin, &Test) -> bool) -> bool {
        match self {
            Self::Has(origin, test) => has(*origin, test),
            Self::IdIn(ids) => ids.binary_search_by(|one| (**one).cmp(id)).is_ok(),
            Self::IdPrefix(prefix) => id.starts_with(&**prefix),
            Self::IdContains(part) => part.is_in(id),
            Self::All(rules) => rules.iter().all(|rule| rule.holds(id, has)),
            Self::Any(rules) => rules.iter().any(|rule| rule.holds(id, has)),
            Self::Not(rule) => !rule.holds(id, has),
        }
    }

    pub(super) fn tests_exif(&self) -> bool {
        match self {
            Self::Has(origin, _) => *origin == Origin::Exif,
            Self::All(rules) | Self::Any(rules) => rules.iter().any(Self::tests_exif),
            Self::Not(rule) => rule.tests_exif(),
            Self::IdIn(_) | Self::IdPrefix(_) | Self::IdContains(_) => false,
        }
    }

    pub(super) fn tests(&self) -> usize {
        match self {
            Self::All(rules) | Self::Any(rules) => rules.iter().map(Self::tests).sum::<usize>().max(1),
            Self::Not(rule) => rule.tests(),
            _ => 1,
        }
    }

    pub(super) fn bytes(&self) -> usize {
        let text_bytes = |text: &str| size_of::<Box<str>>() + text.len().next_multiple_of(16);
        let held = match self {
            Self::Has(_, Test::OneOf(texts)) | Self::IdIn(texts) => texts.iter().map(|text| text_bytes(text)).sum(),
            Self::Has(_, Test::Within(edges)) => edges.iter().map(|edge| text_bytes(&edge.at)).sum(),
            Self::IdPrefix(prefix) => text_bytes(prefix),
            Self::IdContains(part) => text_bytes(&part.text) + size_of_val(&*part.folds),
            Self::All(rules) | Self::Any(rules) => rules.iter().map(Self::bytes).sum(),
            Self::Not(rule) => rule.bytes(),
        };
        size_of::<Self>() + held
    }
}
