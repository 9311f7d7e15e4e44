//! A query's whole way through the library: its subject is described, `search` ranks and pages, and the search is kept.

use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Instant;

use itertools::Itertools;
use parking_lot::Mutex;

use super::Library;
use super::copies::Sent;
use crate::catalog::{Catalog, Description};
use crate::descriptor::neural::Urgency;
use crate::descriptor::{CLASSIC, NEURAL};
use crate::edit::labels::Judged;
use crate::error::{Error, Result};
use crate::picture::{Crop, Decoded};
use crate::record::{Label, Original, Record, check_length};
use crate::search::{
    self, Anchor, Comparison, Feedback, MAX_JUDGEMENTS, Measure, OpenSearch, Options, Page, Ranking, SearchCache,
    SearchId, SharedSearch, Spec, Subject,
};
use crate::store::schema::Vector;
use crate::store::{Slot, StoreError, schema};

/// Finding the searches that hold too much means looking at all of them, so it is done in this many steps.
const RELEASE_STEPS: u64 = 16;

impl Library {
    /// Starts a search, with feedback from the outset if the caller keeps its own state.
    pub fn query(&self, subject: Subject, options: Options, feedback: Option<Feedback>) -> Result<Page> {
        let comparison = match (&options.comparison, &subject) {
            (Some(comparison), _) => comparison.clone(),
            (None, Subject::Vector(_)) => return Err(Error::impossible("vector", "needs `descriptor` beside it")),
            (None, Subject::Text(_)) => Comparison::named(NEURAL),
            (None, Subject::Suggestions(_)) => self.best_comparison(),
            (None, _) => self.default_comparison(),
        };
        let mut sent = None;
        let crop = options.crop.filter(|&crop| crop != Crop::WHOLE);
        let mut spec = Spec::new(self.anchor(subject, crop, &comparison, &mut sent)?, comparison);
        spec.set_options(options)?;
        self.start(spec, feedback, sent.as_ref())
    }

    /// Starts a new search that carries an earlier one's subject, options and judgements.
    pub fn refine(&self, earlier: SearchId, options: Options, feedback: Feedback) -> Result<Page> {
        if options.crop.is_some() {
            return Err(Error::impossible("crop", "cannot change within a search; start a new one"));
        }
        let mut spec = self.open_search(earlier, 0)?.lock().spec.clone();
        spec.set_options(options)?;
        self.start(spec, Some(feedback), None)
    }

    /// Page `number` of a search, from 1.
    pub fn page(&self, id: SearchId, number: usize) -> Result<Page> {
        let started = Instant::now();
        if number == 0 {
            return Err(Error::impossible("page", "counts from 1"));
        }
        self.serve(id, self.open_search(id, number)?, number, None, started)
    }

    /// Labels that the image neither has nor has rejected, the likeliest first, each with its score.
    pub fn suggested_labels(&self, record: &Record, by: Option<Comparison>) -> Result<Vec<(Label, f32)>> {
        search::suggested_labels(&*self.catalog(), &by.unwrap_or_else(|| self.best_comparison()), record)
    }

    pub fn default_comparison(&self) -> Comparison {
        Comparison::named(if self.prefers_neural() { NEURAL } else { CLASSIC })
    }

    /// The most precise at hand, for the service's own suggestions.
    pub(super) fn best_comparison(&self) -> Comparison {
        if self.prefers_neural() { Comparison::named(NEURAL) } else { Comparison::combined() }
    }

    /// Leaves a picture that came with the request in `sent`.
    fn anchor(
        &self,
        subject: Subject,
        crop: Option<Crop>,
        comparison: &Comparison,
        sent: &mut Option<Sent>,
    ) -> Result<Anchor> {
        let in_use = |label: Label| self.catalog().spelling(&label)?.ok_or_else(|| Error::no_label(&label));
        Ok(match subject {
            Subject::Picture(bytes) => {
                let (description, decoded) = self.describe(&bytes, crop, comparison)?;
                let whole = || Original::new(blake3::hash(&bytes), &bytes, &decoded, description.fingerprint.clone());
                let file = crop.is_none().then(whole).map(Box::new);
                *sent = Some(Sent { bytes, picture: decoded.picture });
                Anchor::Picture { description, file }
            }
            Subject::Image(id) if crop.is_some() => {
                let record = self.record(&id)?;
                let original = self.original(&record)?;
                Anchor::Image {
                    id: record.id.to_string(),
                    cropped: Some(self.describe(&original, crop, comparison)?.0),
                }
            }
            Subject::Image(id) => Anchor::Image { id: self.held_id(id)?, cropped: None },
            _ if crop.is_some() => return Err(Error::impossible("crop", "needs a picture or an id to cut from")),
            Subject::Text(text) if text.trim().is_empty() => return Err(Error::impossible("text", "is empty")),
            Subject::Text(text) => Anchor::Text(vec![self.engine.extractor.read(&text)?]),
            Subject::Vector(values) => match comparison {
                Comparison::Single(name) => Anchor::Vector { descriptor: name.clone(), values: Vector::exact(&values) },
                Comparison::Weighted(_) => {
                    return Err(Error::impossible("vector", "needs one descriptor, and not weights"));
                }
            },
            Subject::Label(label) => Anchor::Label { label: in_use(label)?, lists_labelled: true },
            Subject::Suggestions(label) => Anchor::Label { label: in_use(label)?, lists_labelled: false },
        })
    }

    fn describe(&self, bytes: &[u8], crop: Option<Crop>, comparison: &Comparison) -> Result<(Description, Decoded)> {
        let catalog = self.catalog();
        let columns = Measure::new(comparison, catalog.fit())?.columns;
        let descriptors = columns.iter().map(|&column| &catalog.fit().columns()[column].descriptor);
        let extractor = &self.engine.extractor;
        let decoded = extractor.decoder.decode(bytes, crop)?;
        Ok((extractor.describe(&decoded.picture, descriptors, Urgency::Query), decoded))
    }

    fn start(&self, mut spec: Spec, feedback: Option<Feedback>, sent: Option<&Sent>) -> Result<Page> {
        let started = Instant::now();
        if let Some(feedback) = feedback {
            check_length("the list of judgements", feedback.ids().len(), MAX_JUDGEMENTS, "entries")?;
            let feedback = self.with_held_ids(feedback)?;
            self.check_known(feedback.ids().into_iter().chain(spec.subject_id()).collect())?;
            spec.add_feedback(feedback)?;
        }
        self.serve(SearchId::random(), Arc::new(Mutex::new(OpenSearch::new(spec))), 1, sent, started)
    }

    /// An id that never existed is a mistake; one that was deleted since it was shown is not.
    fn check_known(&self, ids: Vec<&str>) -> Result<()> {
        let held = self.catalog().records(&ids)?;
        let absent = ids.into_iter().zip(held).filter(|(_, record)| record.is_none()).map(|(id, _)| id).collect_vec();
        let deleted =
            Slot::read_all(&absent.iter().map(|id| schema::deleted(id)).collect_vec(), &*self.storage.entries)?;
        let unknown = absent.into_iter().zip(deleted).find(|(_, deleted)| deleted.is_none());
        unknown.map_or(Ok(()), |(id, _)| Err(Error::no_image(id)))
    }

    fn serve(
        &self,
        id: SearchId,
        search: SharedSearch,
        number: usize,
        sent: Option<&Sent>,
        started: Instant,
    ) -> Result<Page> {
        let mut locked = search.lock();
        let catalog = self.catalog();
        if locked.ranking.is_none() {
            locked.ranking = Some(self.plan(catalog.clone(), &locked.spec)?);
        }
        let mut page = locked.page(id, number, &catalog, started)?;
        if let Anchor::Picture { file: Some(file), .. } = &locked.spec.anchor {
            self.mark_duplicates_of_file(file, sent, &mut page.hits);
        } else if let Some(subject) = locked.ranking.as_ref().and_then(|ranking| ranking.subject.as_ref()) {
            self.mark_duplicates_of_image(subject, &mut page.hits);
        }
        self.share(id, &mut locked)?;
        drop(locked);
        self.engine.searches.keep(self.number, &self.search_rate, id, search);
        Ok(page)
    }

    fn plan(&self, catalog: Arc<dyn Catalog>, spec: &Spec) -> Result<Ranking> {
        let mut undescribed = None;
        if let Anchor::Image { id, cropped: None } = &spec.anchor
            && catalog.uncomputed() > 0
            && catalog.point(id, &Measure::new(&spec.comparison, catalog.fit())?.columns)?.is_none()
            && let Some(record) = catalog.record(id)?
        {
            undescribed = Some(self.describe(&self.original(&record.image)?, None, &spec.comparison)?.0);
        }
        search::plan(catalog, spec, undescribed.as_ref())
    }

    /// Lets the other servers, if there are any, continue it.
    fn share(&self, id: SearchId, search: &mut OpenSearch) -> Result<()> {
        let Some(cluster) = self.storage.entries.cluster() else { return Ok(()) };
        let part = search.unshared_part();
        let state = serde_json::to_vec(&part).map_err(|error| StoreError::Io { cause: error.to_string() })?;
        // Queries go on while the database is away; only this server can then continue them.
        match cluster.save_search(id.0, part.start..part.end(), &state, SearchCache::lifetime(search)) {
            Ok(()) => search.shared = search.served,
            Err(error) => tracing::debug!(%error, "a search could not be shared"),
        }
        Ok(())
    }

    /// A search that is ready to give page `number`: another server may have taken it further.
    fn open_search(&self, id: SearchId, number: usize) -> Result<SharedSearch> {
        let held = self.engine.searches.get(self.number, id);
        let Some(cluster) = self.storage.entries.cluster() else { return held.ok_or(Error::ExpiredSearch) };
        let parse =
            |states: Vec<Vec<u8>>| states.iter().map_while(|state| serde_json::from_slice(state).ok()).collect();
        let Some(held) = held else {
            let search = OpenSearch::from_parts(parse(cluster.load_search(id.0, 0)?)).ok_or(Error::ExpiredSearch)?;
            return Ok(Arc::new(Mutex::new(search)));
        };
        let mut own = held.lock();
        if own.served < number.saturating_mul(own.spec.limit)
            && let Ok(further) = cluster.load_search(id.0, own.served + 1)
        {
            own.take_in(parse(further));
        }
        drop(own);
        Ok(held)
    }

    pub(super) fn judged_in(&self, search: SearchId) -> Result<Judged> {
        let search = self.open_search(search, 0)?;
        let spec = &search.lock().spec;
        let ids = |as_relevant| spec.judged(as_relevant).map(str::to_owned).collect();
        Ok(Judged { relevant: ids(true), irrelevant: ids(false) })
    }

    /// Makes searches let go of catalogs that hold too much replaced data. They go on in the present one.
    pub(super) fn release_old_catalogs(&self) {
        let catalog = self.catalog();
        let now = catalog.summary();
        let allowed = self.engine.memory.retired_bytes();
        let step = allowed / RELEASE_STEPS;
        let oldest_kept = now.retired_bytes.saturating_sub(now.bytes + allowed - step);
        if oldest_kept >= self.released_bytes.load(SeqCst) + step {
            self.released_bytes.store(oldest_kept, SeqCst);
            for search in self.engine.searches.of_library(self.number) {
                search.lock().release_catalog_before(oldest_kept);
            }
        }
    }
}
