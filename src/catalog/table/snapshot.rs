//! The table at one version. Readers take one and need no lock; the writer derives the next.

use std::sync::Arc;

use fixedbitset::FixedBitSet;
use itertools::{Either, Itertools};

use super::AnnotationSlot;
use super::annotations::{Annotation, Annotations, Editor};
use super::filtering::Filtering;
use super::segment::{ImageSegment, NewRows, hash_order};
use crate::catalog::selection::{Candidate, Selection};
use crate::catalog::{Catalog, Fit, Found, NearestRequest, Summary};
use crate::feedback::Point;
use crate::index::{self, Collector, Scope, Segment};
use crate::record::{ContentHash, Filter, Holding, Image, ImageNumber, Label, Position, Record, Sorting};
use crate::simd::Cpu;
use crate::store::images::{self, Update};
use crate::store::schema::Counters;
use crate::store::{Change, Part, Result};

/// Segments are merged during a write up to this size, which takes some 20 ms.
const MERGED_ROWS: usize = 2048;
/// How far ahead of reading them vectors are asked for.
const POINTS_AHEAD: usize = 3;

#[derive(Clone)]
pub struct Snapshot {
    pub fit: Arc<Fit>,
    /// The first is the base, from the last rebuild. Its rows are their own slots.
    segments: Vec<Arc<ImageSegment>>,
    annotations: Annotations,
    version: u32,
    pub summary: Summary,
    /// Rows added or killed since the last rebuild.
    pub churn: usize,
}

/// A row that is alive in some snapshot.
#[derive(Clone, Copy)]
struct LiveRow<'a> {
    segment: &'a ImageSegment,
    row: usize,
}

impl LiveRow<'_> {
    fn slot(self) -> AnnotationSlot {
        self.segment.slots[self.row]
    }
}

impl Snapshot {
    pub fn new(fit: Arc<Fit>, revision: u64, base: ImageSegment, annotations: Annotations) -> Self {
        let missing = base.vectors.missing();
        let summary = Summary { revision, exact: true, images: base.rows(), missing, ..Summary::default() };
        let mut snapshot = Self { fit, segments: vec![Arc::new(base)], annotations, version: 0, summary, churn: 0 };
        snapshot.count_bytes();
        snapshot
    }

    pub fn image(&self, number: ImageNumber) -> Option<&Arc<Image>> {
        self.find(|segment| segment.row_of_number(number)).map(|LiveRow { segment, row }| &segment.images[row])
    }

    /// The next version.
    pub fn after(&self, changes: &[Change]) -> Result<Self> {
        let updates = images::updates(changes)?;
        let counters = changes.iter().rfind(|change| change.key.is(Part::Counters));
        let counters: Option<Counters> = counters.map(Change::decoded).transpose()?.flatten();
        let mut next = Self { version: self.version + 1, ..self.clone() };
        let mut successor = Successor {
            fit: &self.fit,
            version: next.version,
            summary: &mut next.summary,
            editor: next.annotations.edit(),
            rows: NewRows::new(&self.fit),
            slots: Vec::new(),
            churn: 0,
        };
        for (number, update) in updates {
            successor.update(self.find(|segment| segment.row_of_number(number)), update);
        }
        let Successor { editor, rows, slots, churn, .. } = successor;
        let retired = editor.finish() + size_of_val(&self.segments[..]) + size_of::<Self>();
        next.summary.retired_bytes += retired as u64;
        next.summary.revision = counters.map_or(self.summary.revision, |counters| counters.revision);
        next.churn += churn;
        if !slots.is_empty() {
            next.add_segment(rows, slots);
        }
        next.count_bytes();
        Ok(next)
    }

    /// Takes in the small segments like a binary counter: each row is moved only a few times, and few stay small.
    fn add_segment(&mut self, mut rows: NewRows, mut slots: Vec<AnnotationSlot>) {
        while self.segments.len() > 1 {
            let held = slots.len();
            let fits = |last: &mut Arc<ImageSegment>| last.rows() <= 2 * held && last.rows() + held <= MERGED_ROWS;
            let Some(segment) = self.segments.pop_if(fits) else { break };
            for row in (0..segment.rows()).filter(|&row| segment.is_alive(row, self.version)) {
                rows.push(segment.images[row].clone(), &segment.vectors.vectors(row));
                slots.push(segment.slots[row]);
            }
            self.summary.retired_bytes += segment.bytes;
        }
        let schema = self.segments[0].vectors.schema().clone();
        let (vectors, order) = Segment::build(schema, rows.matrices);
        let slots = order.iter().map(|&place| slots[place as usize]).collect();
        self.segments.push(Arc::new(ImageSegment::new(vectors, rows.images, &order, slots)));
    }

    fn count_bytes(&mut self) {
        let segments: u64 = self.segments.iter().map(|segment| segment.bytes).sum();
        self.summary.bytes = segments + self.annotations.bytes() as u64;
    }

    fn find(&self, row_in: impl Fn(&ImageSegment) -> Option<usize>) -> Option<LiveRow<'_>> {
        self.segments.iter().find_map(|segment| {
            let row = row_in(segment).filter(|&row| segment.is_alive(row, self.version))?;
            Some(LiveRow { segment, row })
        })
    }

    fn living<'a>(
        &'a self,
        segment: &'a ImageSegment,
        rows: impl Iterator<Item = usize>,
    ) -> impl Iterator<Item = Candidate<'a>> {
        rows.filter(|&row| segment.is_alive(row, self.version)).map(|row| self.candidate(LiveRow { segment, row }))
    }

    fn candidate<'a>(&'a self, row: LiveRow<'a>) -> Candidate<'a> {
        let Annotation { marks, metadata, .. } = self.annotations.get(row.slot());
        Candidate { image: &row.segment.images[row.row], marks, metadata }
    }

    /// For each segment, the rows that pass, dead ones included; `None` when all do. The base's set may run past its end.
    fn allowed(&self, filter: &Filter) -> Result<Option<Vec<FixedBitSet>>> {
        let filtering = Filtering { annotations: &self.annotations, segments: &self.segments };
        let Some(slots) = filtering.matching(filter)? else { return Ok(None) };
        let rows_of = |segment: &Arc<ImageSegment>| {
            let mut rows = FixedBitSet::with_capacity(segment.rows());
            rows.extend(segment.slots.iter().positions(|&slot| slots.contains(slot as usize)));
            rows
        };
        let later = self.segments[1..].iter().map(rows_of).collect_vec();
        Ok(Some(std::iter::once(slots).chain(later).collect()))
    }
}

fn count_row(summary: &mut Summary, vectors: &[Option<Vec<f32>>], step: isize) {
    summary.images = summary.images.strict_add_signed(step);
    for (missing, _) in summary.missing.iter_mut().zip(vectors).filter(|(_, vector)| vector.is_none()) {
        *missing = missing.strict_add_signed(step);
    }
}

/// The next version, while it is being made.
struct Successor<'a> {
    fit: &'a Fit,
    version: u32,
    summary: &'a mut Summary,
    editor: Editor<'a>,
    rows: NewRows,
    slots: Vec<AnnotationSlot>,
    churn: usize,
}

impl Successor<'_> {
    fn update(&mut self, old: Option<LiveRow>, update: Update) {
        let columns = self.fit.columns();
        let has_new_vector = columns.iter().any(|column| update.vector(column.id).is_some());
        if update.image.is_none() && !has_new_vector {
            return self.annotate(old, update);
        }
        let mut image = None;
        let mut vectors = vec![None; columns.len()];
        let mut annotation = Annotation::default();
        if let Some(old @ LiveRow { segment, row }) = old {
            image = Some(segment.images[row].clone());
            vectors = segment.vectors.vectors(row);
            annotation = self.editor.clear(old.slot());
            segment.kill(row, self.version);
            count_row(self.summary, &vectors, -1);
        }
        for (place, column) in columns.iter().enumerate() {
            if let Some(raw) = update.vector(column.id) {
                vectors[place] = raw.map(|raw| self.fit.normalize(place, raw));
            }
        }
        let image = update.image.unwrap_or(image);
        self.churn += usize::from(old.is_some() || image.is_some());
        let Some(image) = image else { return };
        count_row(self.summary, &vectors, 1);
        self.slots.push(self.editor.push(Annotation {
            marks: update.marks.unwrap_or(annotation.marks),
            metadata: update.metadata.unwrap_or(annotation.metadata),
            exif: image.original.exif(),
        }));
        self.rows.push(image, &vectors);
    }

    /// An image in the trash has no row, and its edits are passed over.
    fn annotate(&mut self, row: Option<LiveRow>, update: Update) {
        let Some(slot) = row.map(LiveRow::slot) else { return };
        if let Some(marks) = update.marks {
            self.editor.set_marks(slot, marks);
        }
        if let Some(metadata) = update.metadata {
            self.editor.set_metadata(slot, metadata);
        }
    }
}

impl Catalog for Snapshot {
    fn fit(&self) -> &Fit {
        &self.fit
    }

    fn summary(&self) -> &Summary {
        &self.summary
    }

    fn records(&self, ids: &[&str]) -> Result<Vec<Option<Record>>> {
        let record = |id: &&str| Some(self.candidate(self.find(|segment| segment.row_of_id(id))?).to_record());
        Ok(ids.iter().map(record).collect())
    }

    fn numbered(&self, numbers: &[ImageNumber]) -> Result<Vec<Option<Record>>> {
        let record = |&number| Some(self.candidate(self.find(|segment| segment.row_of_number(number))?).to_record());
        Ok(numbers.iter().map(record).collect())
    }

    fn filed_under(&self, keys: &[u32]) -> Result<Vec<Arc<Image>>> {
        let of_segments = self.segments.iter().flat_map(|segment| {
            let rows = segment.rows_filed_under(keys).filter(|&row| segment.is_alive(row, self.version));
            rows.map(|row| segment.images[row].clone())
        });
        Ok(of_segments.sorted_by_cached_key(|image| image.number).collect())
    }

    fn points(&self, ids: &[&str], columns: &[usize]) -> Result<Vec<Option<Point>>> {
        let rows = ids.iter().map(|id| self.find(|segment| segment.row_of_id(id))).collect_vec();
        let point = |place: usize| {
            if let Some(Some(LiveRow { segment, row })) = rows.get(place + POINTS_AHEAD) {
                columns.iter().for_each(|&column| segment.vectors.prefetch(column, *row));
            }
            let LiveRow { segment, row } = rows[place]?;
            columns.iter().map(|&column| segment.vectors.vector(column, row)).collect()
        };
        Ok((0..rows.len()).map(point).collect())
    }

    fn holds_picture(&self, hash: &ContentHash, holding: Holding) -> Result<bool> {
        let order = hash_order(hash);
        Ok(self.segments.iter().any(|segment| {
            let hash_of = |row: usize| &segment.images[row].original.hash;
            let mut alike = segment.rows_by_hash(order).take_while(|&row| hash_order(hash_of(row)) == order);
            let counts = |row: usize| hash_of(row) == hash && holding.counts(&segment.images[row].original);
            alike.any(|row| segment.is_alive(row, self.version) && counts(row))
        }))
    }

    fn list(&self, filter: &Filter, after: &str, limit: usize) -> Result<Vec<Record>> {
        let allowed = self.allowed(filter)?;
        let runs = self.segments.iter().enumerate().map(|(index, segment)| {
            let allowed = allowed.as_ref().map(|allowed| &allowed[index]);
            self.living(segment, segment.rows_after(after).filter(move |&row| allowed.is_none_or(|rows| rows[row])))
        });
        // Apart from the cloning, whose atomics would make each cache miss wait for the one before.
        let listed = runs.kmerge().take(limit).collect_vec();
        Ok(listed.into_iter().map(Candidate::to_record).collect())
    }

    fn sorted(&self, filter: &Filter, sorting: &Sorting, limit: usize) -> Result<Vec<(Record, Position)>> {
        let passing = Filtering { annotations: &self.annotations, segments: &self.segments }.matching(filter)?;
        let terms = self.annotations.leading_terms(sorting);
        // An id is looked at only in a tie, since each lies apart in memory.
        let compare = |one: &LiveRow, (term, id): (Option<&[u8]>, &str)| {
            let own = terms[one.slot() as usize];
            sorting
                .compare_terms(own, term)
                .then_with(|| sorting.compare((own, &one.segment.images[one.row].id), (term, id)))
        };
        let rows = self.segments.iter().flat_map(|segment| {
            let rows = match sorting.key {
                Some(_) => Either::Left(0..segment.rows()),
                None => Either::Right(segment.rows_by_id()),
            };
            rows.map(|row| LiveRow { segment, row })
        });
        let rows = rows.filter(|one| {
            one.segment.is_alive(one.row, self.version)
                && passing.as_ref().is_none_or(|slots| slots[one.slot() as usize])
                && sorting.after.as_ref().is_none_or(|after| compare(one, (after.term.as_deref(), &after.id)).is_gt())
        });
        let first = sorting.page(rows, limit, |one, other| {
            compare(one, (terms[other.slot() as usize], &other.segment.images[other.row].id))
        });
        let position = |row: LiveRow| Position {
            term: terms[row.slot() as usize].map(<[u8]>::to_vec),
            id: row.segment.images[row.row].id.clone(),
        };
        Ok(first.into_iter().map(|row| (self.candidate(row).to_record(), position(row))).collect())
    }

    fn count(&self, filter: &Filter) -> Result<usize> {
        let Some(allowed) = self.allowed(filter)? else { return Ok(self.summary.images) };
        let count = |(segment, rows): (&Arc<ImageSegment>, FixedBitSet)| {
            let own = rows.ones().take_while(|&row| row < segment.rows());
            own.filter(|&row| segment.is_alive(row, self.version)).count()
        };
        Ok(self.segments.iter().zip(allowed).map(count).sum())
    }

    fn sample(&self, filter: &Filter, count: usize) -> Result<Vec<Record>> {
        let allowed = self.allowed(filter)?;
        let runs = self.segments.iter().enumerate().map(|(index, segment)| {
            let allowed = allowed.as_ref().map(|allowed| &allowed[index]);
            self.living(segment, segment.rows_by_hash(0).filter(move |&row| allowed.is_none_or(|rows| rows[row])))
        });
        let lowest = runs.kmerge_by(|a, b| a.image.original.hash.as_bytes() < b.image.original.hash.as_bytes());
        Ok(lowest.take(count).map(Candidate::to_record).collect())
    }

    fn labels(&self) -> Result<Vec<(Label, usize)>> {
        Ok(self.annotations.labels())
    }

    fn spelling(&self, label: &Label) -> Result<Option<Label>> {
        Ok(self.annotations.spelling(label))
    }

    fn nearest(&self, request: &NearestRequest) -> Result<Found> {
        let allowed = self.allowed(request.filter)?;
        if allowed.is_none() {
            self.segments[0].blend_meanwhile(&self.fit, request.query);
        }
        let scopes = self.segments.iter().enumerate().map(|(index, segment)| Scope {
            segment: &segment.vectors,
            allowed: allowed.as_ref().map(|allowed| &allowed[index]),
        });
        let mut living = LivingRows { snapshot: self, selection: Selection::new(request) };
        let scored = index::search(Cpu::chosen(), request.algorithm, &scopes.collect_vec(), request.query, &mut living);
        Ok(Found { hits: living.selection.finish()?, scored })
    }
}

struct LivingRows<'a> {
    snapshot: &'a Snapshot,
    selection: Selection<'a>,
}

impl Collector for LivingRows<'_> {
    fn limit(&self) -> f32 {
        self.selection.limit()
    }

    fn lacking(&self) -> usize {
        self.selection.lacking()
    }

    fn expect(&self, segment: usize, rows: &mut dyn Iterator<Item = usize>) {
        self.snapshot.segments[segment].prefetch(rows);
    }

    fn offer(&mut self, segment: usize, row: usize, distance: f32) {
        let segment = &*self.snapshot.segments[segment];
        if segment.is_alive(row, self.snapshot.version) {
            self.selection.offer(self.snapshot.candidate(LiveRow { segment, row }), distance);
        }
    }
}
