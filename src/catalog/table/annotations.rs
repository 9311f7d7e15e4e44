//! Every image's labels, metadata and `exif`, with the posting lists and label counts that each write keeps current.
//!
//! A clone shares all of it, and an edit copies only what it touches.

use std::sync::Arc;

use fixedbitset::FixedBitSet;
use hashbrown::HashMap;
use rpds::RedBlackTreeMapSync;

use super::AnnotationSlot;
use super::postings::{NewTerms, Postings};
use crate::record::terms::{self, Origin, Test};
use crate::record::{Label, Marks, Metadata, Sorting};
use crate::turn::{self, Interrupted};

const CHUNK: usize = 512;
/// Roughly what a change to one label's count leaves behind in earlier versions.
const COUNT_BYTES: usize = 1024;

#[derive(Clone, Default)]
pub struct Annotation {
    pub marks: Marks,
    pub metadata: Metadata,
    /// It comes with the picture, so it lasts as long as the slot.
    pub exif: Metadata,
}

impl Annotation {
    fn terms(&self, origin: Origin) -> Vec<String> {
        match origin {
            Origin::Marks => terms::of_marks(&self.marks),
            Origin::Metadata => terms::of_metadata(&self.metadata),
            Origin::Exif => terms::of_metadata(&self.exif),
        }
    }
}

#[derive(Clone, Default)]
pub struct Annotations {
    chunks: Vec<Arc<Vec<Annotation>>>,
    of_marks: Postings,
    of_metadata: Postings,
    of_exif: Postings,
    /// Each label's spelling and number of images.
    labels: RedBlackTreeMapSync<Label, (Label, usize)>,
    text_bytes: usize,
}

impl Annotations {
    /// Each takes the next slot.
    pub fn new(all: impl Iterator<Item = Annotation>) -> Self {
        let mut annotations = Self::default();
        let mut editor = annotations.edit();
        for annotation in all {
            editor.push(annotation);
        }
        editor.finish();
        annotations
    }

    pub fn get(&self, slot: AnnotationSlot) -> &Annotation {
        &self.chunks[slot as usize / CHUNK][slot as usize % CHUNK]
    }

    pub fn labels(&self) -> Vec<(Label, usize)> {
        self.labels.values().cloned().collect()
    }

    pub fn spelling(&self, label: &Label) -> Option<Label> {
        self.labels.get(label).map(|(spelling, _)| spelling.clone())
    }

    /// The slots with a term that passes, those of dead rows included.
    pub fn select(&self, origin: Origin, test: &Test) -> Result<FixedBitSet, Interrupted> {
        let passes_in_full =
            |slot| turn::check().is_ok() && self.get(slot).terms(origin).iter().any(|term| test.passes(term));
        let selected = self.postings(origin).select(test, self.slots(), passes_in_full);
        turn::check().map(|()| selected)
    }

    pub fn leading_terms(&self, sorting: &Sorting) -> Vec<Option<&[u8]>> {
        self.postings(sorting.origin()).leading_terms(sorting, self.slots())
    }

    fn postings(&self, origin: Origin) -> &Postings {
        match origin {
            Origin::Marks => &self.of_marks,
            Origin::Metadata => &self.of_metadata,
            Origin::Exif => &self.of_exif,
        }
    }

    pub fn slots(&self) -> usize {
        self.chunks.last().map_or(0, |last| (self.chunks.len() - 1) * CHUNK + last.len())
    }

    pub fn bytes(&self) -> usize {
        let postings = self.of_marks.bytes() + self.of_metadata.bytes() + self.of_exif.bytes();
        self.slots() * size_of::<Annotation>() + self.text_bytes + postings
    }

    pub fn edit(&mut self) -> Editor<'_> {
        Editor {
            retired_bytes: size_of_val(&self.chunks[..]),
            annotations: self,
            of_marks: NewTerms::default(),
            of_metadata: NewTerms::default(),
            of_exif: NewTerms::default(),
            counts: HashMap::new(),
        }
    }
}

/// Gathers one commit's edits, each part of a slot at most once. They are indexed by [`Self::finish`].
pub struct Editor<'a> {
    annotations: &'a mut Annotations,
    of_marks: NewTerms,
    of_metadata: NewTerms,
    of_exif: NewTerms,
    counts: HashMap<Label, CountChange>,
    retired_bytes: usize,
}

#[derive(Default)]
struct CountChange {
    step: isize,
    spelling: Option<Label>,
}

impl Editor<'_> {
    pub fn push(&mut self, annotation: Annotation) -> AnnotationSlot {
        let slot = self.annotations.slots() as AnnotationSlot;
        if (slot as usize).is_multiple_of(CHUNK) {
            self.annotations.chunks.push(Arc::default());
        }
        self.of_exif.set(slot, annotation.terms(Origin::Exif), false);
        self.chunk(slot).push(Annotation { exif: annotation.exif, ..Annotation::default() });
        self.set_marks(slot, annotation.marks);
        self.set_metadata(slot, annotation.metadata);
        slot
    }

    /// Returns what the slot held. Its postings may stay, since its row is dead.
    pub fn clear(&mut self, slot: AnnotationSlot) -> Annotation {
        let old = self.annotations.get(slot).clone();
        self.set_marks(slot, Marks::default());
        self.set_metadata(slot, Metadata::default());
        old
    }

    pub fn set_marks(&mut self, slot: AnnotationSlot, marks: Marks) {
        if self.annotations.get(slot).marks == marks {
            return;
        }
        for label in marks.labels() {
            let change = self.counts.entry(label.clone()).or_default();
            change.step += 1;
            change.spelling = Some(label.clone());
        }
        let new_terms = terms::of_marks(&marks);
        let old = std::mem::replace(&mut self.chunk(slot)[slot as usize % CHUNK].marks, marks);
        for label in old.labels() {
            self.counts.entry(label.clone()).or_default().step -= 1;
        }
        self.retired_bytes += size_of_val(old.all());
        self.of_marks.set(slot, new_terms, !old.all().is_empty());
    }

    pub fn set_metadata(&mut self, slot: AnnotationSlot, metadata: Metadata) {
        if self.annotations.get(slot).metadata == metadata {
            return;
        }
        self.annotations.text_bytes += metadata.bytes();
        let new_terms = terms::of_metadata(&metadata);
        let old = std::mem::replace(&mut self.chunk(slot)[slot as usize % CHUNK].metadata, metadata);
        self.annotations.text_bytes -= old.bytes();
        self.retired_bytes += old.bytes();
        self.of_metadata.set(slot, new_terms, !old.is_empty());
    }

    fn chunk(&mut self, slot: AnnotationSlot) -> &mut Vec<Annotation> {
        let chunk = &mut self.annotations.chunks[slot as usize / CHUNK];
        if Arc::strong_count(chunk) > 1 {
            self.retired_bytes += size_of_val(&chunk[..]);
        }
        Arc::make_mut(chunk)
    }

    /// Returns roughly the bytes that only earlier versions still hold.
    pub fn finish(self) -> usize {
        let Self { annotations, of_marks, of_metadata, of_exif, counts, retired_bytes } = self;
        let retired_runs = annotations.of_marks.add(of_marks)
            + annotations.of_metadata.add(of_metadata)
            + annotations.of_exif.add(of_exif);
        let retired_counts = COUNT_BYTES * counts.len();
        for (label, change) in counts {
            let (spelling, count) = annotations.labels.get(&label).cloned().unwrap_or((label.clone(), 0));
            match count.saturating_add_signed(change.step) {
                0 => drop(annotations.labels.remove_mut(&label)),
                count => annotations.labels.insert_mut(label, (change.spelling.unwrap_or(spelling), count)),
            }
        }
        retired_bytes + retired_runs + retired_counts
    }
}
