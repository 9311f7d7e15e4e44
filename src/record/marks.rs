//! The labels that an image has, and those that it has rejected.

use std::sync::Arc;

use hashbrown::{HashMap, HashSet};
use serde::{Deserialize, Serialize};

use super::limits::{Invalid, MAX_LABELS, check_length};
use super::{Label, Source};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Verdict {
    Given(Source),
    /// A person said that the label does not fit.
    Rejected,
    /// A person has looked again, and the label is right.
    Confirmed,
}

impl Verdict {
    /// Of two that give a label, the one with more weight stays.
    fn weight(self) -> u8 {
        match self {
            Self::Rejected | Self::Given(Source::Prediction) => 0,
            Self::Given(Source::Import) => 1,
            Self::Given(Source::Person) => 2,
            Self::Confirmed => 3,
        }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Mark {
    pub label: Label,
    pub verdict: Verdict,
}

/// Unlike labels, marks differ when their spellings do.
impl PartialEq for Mark {
    fn eq(&self, other: &Self) -> bool {
        self.verdict == other.verdict && self.label.is_spelt_as(&other.label)
    }
}

impl Mark {
    pub fn is_given(&self) -> bool {
        self.verdict != Verdict::Rejected
    }

    pub fn is_predicted(&self) -> bool {
        self.verdict == Verdict::Given(Source::Prediction)
    }
}

/// At most one mark for each label: those given and then those rejected, as they were made. Most images have none.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Marks(Option<Arc<[Mark]>>);

impl Marks {
    pub fn new(mut marks: Vec<Mark>) -> Result<Self, Invalid> {
        marks.sort_by_key(|mark| !mark.is_given());
        let given = marks.iter().filter(|mark| mark.is_given()).count();
        check_length("the image", given, MAX_LABELS, "labels")?;
        check_length("the image", marks.len() - given, MAX_LABELS, "rejected labels")?;
        Ok(Self((!marks.is_empty()).then(|| marks.into())))
    }

    pub fn all(&self) -> &[Mark] {
        self.0.as_deref().unwrap_or_default()
    }

    pub fn labels(&self) -> impl Iterator<Item = &Label> + Clone {
        self.all().iter().filter(|mark| mark.is_given()).map(|mark| &mark.label)
    }

    /// The labels that may be learnt from.
    pub fn taught(&self) -> impl Iterator<Item = &Label> + Clone {
        self.all().iter().filter(|mark| mark.is_given() && !mark.is_predicted()).map(|mark| &mark.label)
    }

    pub fn predicted(&self) -> impl Iterator<Item = &Label> + Clone {
        self.all().iter().filter(|mark| mark.is_predicted()).map(|mark| &mark.label)
    }

    pub fn confirms(&self, label: &Label) -> bool {
        self.get(label).is_some_and(|mark| mark.verdict == Verdict::Confirmed)
    }

    pub fn rejected(&self) -> impl Iterator<Item = &Label> + Clone {
        self.all().iter().filter(|mark| !mark.is_given()).map(|mark| &mark.label)
    }

    pub fn get(&self, label: &Label) -> Option<&Mark> {
        self.all().iter().find(|mark| mark.label == *label)
    }

    pub fn has(&self, label: &Label) -> bool {
        self.get(label).is_some_and(Mark::is_given)
    }

    pub fn rejects(&self, label: &Label) -> bool {
        self.get(label).is_some_and(|mark| !mark.is_given())
    }

    pub fn without(&self, is_unwanted: impl Fn(&Mark) -> bool) -> Self {
        let kept: Vec<Mark> = self.all().iter().filter(|mark| !is_unwanted(mark)).cloned().collect();
        Self((!kept.is_empty()).then(|| kept.into()))
    }

    /// Gives labels, and withdraws rejections of them. A person who gives a label again makes it their own.
    pub fn giving(&self, labels: &[Label], source: Source) -> Result<Self, Invalid> {
        self.marking(labels, Verdict::Given(source))
    }

    /// Rejects labels, and takes them away.
    pub fn rejecting(&self, labels: &[Label]) -> Result<Self, Invalid> {
        self.marking(labels, Verdict::Rejected)
    }

    pub fn marking(&self, labels: &[Label], verdict: Verdict) -> Result<Self, Invalid> {
        if labels.is_empty() {
            return Ok(self.clone());
        }
        let mut lacking: HashSet<&Label> = labels.iter().collect();
        let mut marks = Vec::with_capacity(self.all().len() + labels.len());
        for mark in self.all() {
            let agrees = mark.is_given() == (verdict != Verdict::Rejected);
            if !lacking.contains(&mark.label) {
                marks.push(mark.clone());
            } else if agrees {
                lacking.remove(&mark.label);
                let verdict = if verdict.weight() > mark.verdict.weight() { verdict } else { mark.verdict };
                marks.push(Mark { label: mark.label.clone(), verdict });
            }
        }
        let new = labels.iter().filter(|label| lacking.remove(label));
        marks.extend(new.map(|label| Mark { label: label.clone(), verdict }));
        Self::new(marks)
    }

    /// Exactly these labels, in this order. Those that it has already keep their source.
    pub fn with_only(&self, labels: &[Label]) -> Result<Self, Invalid> {
        let renewed = self.without(Mark::is_given).giving(labels, Source::Person)?;
        if renewed.labels().eq(self.labels()) {
            return Ok(self.clone());
        }
        let given: HashMap<&Label, &Mark> =
            self.all().iter().filter(|mark| mark.is_given()).map(|mark| (&mark.label, mark)).collect();
        let as_before = |mark: &Mark| given.get(&mark.label).copied().unwrap_or(mark).clone();
        Self::new(renewed.all().iter().map(as_before).collect())
    }

    /// Each label as `spell` writes it.
    pub fn respelt<E>(&self, mut spell: impl FnMut(&Label) -> Result<Label, E>) -> Result<Self, E> {
        let Some(marks) = &self.0 else { return Ok(Self(None)) };
        let respelt = marks.iter().map(|mark| Ok(Mark { label: spell(&mark.label)?, verdict: mark.verdict }));
        Ok(Self(Some(respelt.collect::<Result<_, E>>()?)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn labels(names: &str) -> Vec<Label> {
        names.split(' ').map(Label::stored).collect()
    }

    fn given(marks: &Marks) -> Vec<&str> {
        marks.labels().map(Label::as_str).collect()
    }

    #[test]
    fn a_label_is_given_or_rejected_but_never_both() {
        let marks = Marks::default().giving(&labels("a b B"), Source::Import).unwrap();
        assert_eq!(given(&marks), ["a", "b"]);
        let marks = marks.rejecting(&labels("A")).unwrap();
        assert_eq!(given(&marks), ["b"]);
        let marks = marks.giving(&labels("a"), Source::Person).unwrap();
        assert_eq!(given(&marks), ["b", "a"]);
        assert_eq!(marks.rejected().count(), 0);
    }

    #[test]
    fn only_a_person_who_names_a_label_takes_it_over() {
        let verdict = |marks: &Marks| marks.get(&Label::stored("a")).unwrap().verdict;
        let imported = Marks::default().giving(&labels("a"), Source::Import).unwrap();
        assert_eq!(verdict(&imported.with_only(&labels("b a")).unwrap()), Verdict::Given(Source::Import));
        let confirmed = imported.giving(&labels("a"), Source::Person).unwrap();
        assert_eq!(verdict(&confirmed.giving(&labels("a"), Source::Import).unwrap()), Verdict::Given(Source::Person));
    }
}
