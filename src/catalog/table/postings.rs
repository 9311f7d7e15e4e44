//! For each term, the images that have it.
//!
//! A write adds a small sorted run, and runs of like size are merged, so there are few of them and none ever changes:
//! a snapshot keeps its own by sharing them.

use std::ops::Range;
use std::sync::Arc;

use fixedbitset::FixedBitSet;
use hashbrown::HashMap;
use itertools::{EitherOrBoth, Itertools};
use smallvec::SmallVec;

use super::AnnotationSlot;
use crate::record::Sorting;
use crate::record::terms::{INDEXED_BYTES, Test};

/// The oldest and largest run is first.
#[derive(Clone, Default)]
pub struct Postings(Vec<Arc<Run>>);

/// The terms that some images have now.
#[derive(Default)]
pub struct NewTerms {
    slots_by_term: HashMap<Vec<u8>, SmallVec<AnnotationSlot, 4>>,
    replaced: Vec<AnnotationSlot>,
}

impl NewTerms {
    /// Once for each slot. `had_terms` says whether earlier runs may hold any of its.
    pub fn set(&mut self, slot: AnnotationSlot, terms: Vec<String>, had_terms: bool) {
        for term in terms {
            let slots = self.slots_by_term.entry_ref(cut(&term)).or_default();
            if slots.last() != Some(&slot) {
                slots.push(slot);
            }
        }
        if had_terms {
            self.replaced.push(slot);
        }
    }
}

impl Postings {
    /// Returns the bytes of the runs that it replaced.
    pub fn add(&mut self, new: NewTerms) -> usize {
        let mut run = Run { replaced: new.replaced, ..Run::default() };
        run.replaced.sort_unstable();
        for (term, slots) in new.slots_by_term.into_iter().sorted_unstable_by(|a, b| a.0.cmp(&b.0)) {
            run.push(&term, slots);
        }
        if run.size() == 0 {
            return 0;
        }
        let mut retired = 0;
        while let Some(older) = self.0.pop_if(|older| older.size() <= 2 * run.size()) {
            retired += older.bytes();
            run = older.merged_with(&run);
        }
        if self.0.is_empty() {
            run.replaced = Vec::new();
        }
        self.0.push(Arc::new(run));
        retired
    }

    /// The slots with a term that passes. Where only a term's cut-off end can tell, `passes_in_full` is asked.
    pub fn select(&self, test: &Test, slots: usize, passes_in_full: impl Fn(AnnotationSlot) -> bool) -> FixedBitSet {
        let mut selected = FixedBitSet::with_capacity(slots);
        for run in &self.0 {
            for &slot in &run.replaced {
                selected.remove(slot as usize);
            }
            let Matches { sure, unsure } = run.matches(test);
            for terms in sure {
                selected.extend(run.slots_of(terms).iter().map(|&slot| slot as usize));
            }
            for term in unsure {
                let passing = run.slots_of(term..term + 1).iter().filter(|&&slot| passes_in_full(slot));
                selected.extend(passing.map(|&slot| slot as usize));
            }
        }
        selected
    }

    /// For each slot, the first of its terms in that order.
    pub fn leading_terms(&self, sorting: &Sorting, slots: usize) -> Vec<Option<&[u8]>> {
        let mut leading = vec![None; slots];
        let Some([low, high]) = sorting.terms() else { return leading };
        for run in &self.0 {
            run.replaced.iter().for_each(|&slot| leading[slot as usize] = None);
            let mut places = run.places_of(&low.at).start..run.places_of(&high.at).start;
            // From the last to the first, so that the first stays.
            while let Some(place) = if sorting.is_descending { places.next() } else { places.next_back() } {
                run.slots_of(place..place + 1).iter().for_each(|&slot| leading[slot as usize] = Some(run.term(place)));
            }
        }
        leading
    }

    pub fn bytes(&self) -> usize {
        self.0.iter().map(|run| run.bytes()).sum()
    }
}

fn cut(term: &str) -> &[u8] {
    &term.as_bytes()[..term.len().min(INDEXED_BYTES)]
}

/// Distinct terms in order, end to end, and likewise their slots.
#[derive(Default)]
struct Run {
    text: Vec<u8>,
    slots: Vec<AnnotationSlot>,
    ends: Vec<End>,
    /// The slots, in order, whose terms in older runs no longer count.
    replaced: Vec<AnnotationSlot>,
}

#[derive(Clone, Copy, Default)]
struct End {
    text: usize,
    slots: usize,
}

/// Terms by their places in a run.
#[derive(Default)]
struct Matches {
    sure: Vec<Range<usize>>,
    unsure: Vec<usize>,
}

impl Run {
    fn push(&mut self, term: &[u8], slots: impl IntoIterator<Item = AnnotationSlot>) {
        let before = self.slots.len();
        self.slots.extend(slots);
        if self.slots.len() > before {
            self.text.extend_from_slice(term);
            self.ends.push(End { text: self.text.len(), slots: self.slots.len() });
        }
    }

    fn start(&self, place: usize) -> End {
        place.checked_sub(1).map_or_else(End::default, |previous| self.ends[previous])
    }

    fn term(&self, place: usize) -> &[u8] {
        &self.text[self.start(place).text..self.ends[place].text]
    }

    fn slots_of(&self, places: Range<usize>) -> &[AnnotationSlot] {
        &self.slots[self.start(places.start).slots..self.start(places.end.max(places.start)).slots]
    }

    /// The places of the terms that equal this one once it is cut: one, or none where it would stand.
    fn places_of(&self, term: &str) -> Range<usize> {
        let wanted = cut(term);
        let mut range = 0..self.ends.len();
        while !range.is_empty() {
            let middle = range.start.midpoint(range.end);
            match self.term(middle).cmp(wanted) {
                std::cmp::Ordering::Less => range.start = middle + 1,
                std::cmp::Ordering::Equal => return middle..middle + 1,
                std::cmp::Ordering::Greater => range.end = middle,
            }
        }
        range
    }

    fn matches(&self, test: &Test) -> Matches {
        let mut matches = Matches::default();
        match test {
            Test::OneOf(terms) => {
                for term in terms {
                    match term.len() < INDEXED_BYTES {
                        true => matches.sure.push(self.places_of(term)),
                        false => matches.unsure.extend(self.places_of(term)),
                    }
                }
                matches.unsure.dedup();
            }
            Test::Within(edges) => {
                let mut inside = 0..self.ends.len();
                for edge in edges {
                    let equal = self.places_of(&edge.at);
                    let is_whole = edge.at.len() < INDEXED_BYTES;
                    if !is_whole {
                        matches.unsure.extend(equal.clone());
                    }
                    match (edge.side.is_gt(), edge.inclusive && is_whole) {
                        (true, true) => inside.start = inside.start.max(equal.start),
                        (true, false) => inside.start = inside.start.max(equal.end),
                        (false, true) => inside.end = inside.end.min(equal.end),
                        (false, false) => inside.end = inside.end.min(equal.start),
                    }
                }
                matches.sure.push(inside);
            }
        }
        matches
    }

    fn merged_with(&self, newer: &Self) -> Self {
        let outdated: FixedBitSet = newer.replaced.iter().map(|&slot| slot as usize).collect();
        let replaced = self.replaced.iter().merge(&newer.replaced).dedup().copied().collect();
        let mut merged = Self { replaced, ..Self::default() };
        let by_term = |&old: &usize, &new: &usize| self.term(old).cmp(newer.term(new));
        for places in (0..self.ends.len()).merge_join_by(0..newer.ends.len(), by_term) {
            let term = match places {
                EitherOrBoth::Left(old) | EitherOrBoth::Both(old, _) => self.term(old),
                EitherOrBoth::Right(new) => newer.term(new),
            };
            let (old, new) =
                places.map_any(|old| self.slots_of(old..old + 1), |new| newer.slots_of(new..new + 1)).or_default();
            let still_true = old.iter().filter(|&&slot| !outdated.contains(slot as usize));
            merged.push(term, still_true.chain(new).copied());
        }
        merged
    }

    fn size(&self) -> usize {
        self.slots.len() + self.replaced.len()
    }

    fn bytes(&self) -> usize {
        self.text.len() + size_of_val(&self.ends[..]) + size_of::<AnnotationSlot>() * self.size()
    }
}
