//! Searches: starting one, turning its pages and refining it.
//!
//! A [`Spec`](spec::Spec) says what is asked, a [`Ranking`](ranking::Ranking) is that made concrete for one catalog,
//! and the open search keeps the hits that it has given out.

mod examples;
mod measure;
mod neighbours;
mod open;
mod page;
mod plan;
mod ranking;
mod rerank;
mod spec;

use std::time::Instant;

pub use measure::{Descriptor, Measure};
pub use open::{OpenSearches, SearchId};
pub use page::{Page, PageHit};
pub use spec::{Feedback, Lambdas, MAX_JUDGEMENTS, Method, Options, PAGE, Subject, check_limit};

use self::open::Search;
use self::spec::{Source, Spec};
use super::analyst::Description;
use super::{Error, Library, Result};
use crate::descriptor::Kind;
use crate::descriptor::neural::Urgency;
use crate::picture::Crop;
use crate::record::Label;

impl Library {
    /// Starts a search, with feedback from the outset if the caller keeps its own state.
    pub fn query(&self, subject: Subject, options: Options, feedback: Option<Feedback>) -> Result<Page> {
        let descriptor = match (&options.descriptor, &subject) {
            (Some(descriptor), _) => descriptor.clone(),
            (None, Subject::Text(_)) => Descriptor::Single(Kind::Neural),
            (None, Subject::Suggestions(_)) => self.best_descriptor()?,
            (None, _) => self.default_descriptor()?,
        };
        let source = self.source(subject, options.crop, &descriptor)?;
        let mut spec = Spec::new(source, descriptor);
        spec.set_options(options)?;
        self.start(spec, feedback)
    }

    /// Starts a new search that carries an earlier one's subject, options and judgements.
    pub fn refine(&self, search: SearchId, options: Options, feedback: Feedback) -> Result<Page> {
        if options.crop.is_some() {
            return Err(Error::impossible("crop", "cannot change within a search; start a new one"));
        }
        let mut spec = self.open_search(search, 0)?.lock().spec.clone();
        spec.set_options(options)?;
        self.start(spec, Some(feedback))
    }

    /// Page `number` of a search, from 1.
    pub fn page(&self, id: SearchId, number: usize) -> Result<Page> {
        let started = Instant::now();
        let search = self.open_search(id, number)?;
        let mut locked = search.lock();
        let page = self.turn(id, &mut locked, number, started)?;
        self.keep_search(id, &search, locked)?;
        Ok(page)
    }

    pub fn default_descriptor(&self) -> Result<Descriptor> {
        Ok(Descriptor::Single(if self.prefers_neural()? { Kind::Neural } else { Kind::Classic }))
    }

    /// The most precise descriptor at hand, for the service's own suggestions.
    fn best_descriptor(&self) -> Result<Descriptor> {
        Ok(if self.prefers_neural()? { Descriptor::Single(Kind::Neural) } else { Descriptor::combined() })
    }

    pub(super) fn judgements(&self, search: SearchId) -> Result<Vec<(String, bool)>> {
        Ok(self.open_search(search, 0)?.lock().spec.judgements.clone())
    }

    fn start(&self, mut spec: Spec, feedback: Option<Feedback>) -> Result<Page> {
        let started = Instant::now();
        if let Some(feedback) = feedback {
            crate::record::check_length("the list of judgements", feedback.ids().len(), MAX_JUDGEMENTS, "entries")?;
            self.check_known(feedback.ids().into_iter().chain(spec.subject_id()).collect())?;
            spec.add_feedback(feedback)?;
        }
        let (id, search) = (SearchId::random(), Search::shared(spec));
        let mut locked = search.lock();
        let page = self.turn(id, &mut locked, 1, started)?;
        self.keep_search(id, &search, locked)?;
        Ok(page)
    }

    /// An id that never existed is a mistake; one that was deleted since it was shown is not.
    fn check_known(&self, ids: Vec<&str>) -> Result<()> {
        let held = self.catalog().records(&ids)?;
        let absent: Vec<&str> =
            ids.into_iter().zip(held).filter(|(_, record)| record.is_none()).map(|(id, _)| id).collect();
        if absent.is_empty() {
            return Ok(());
        }
        let unknown = absent.iter().zip(self.storage.records.deleted(&absent)?).find(|(_, deleted)| deleted.is_none());
        unknown.map_or(Ok(()), |(id, _)| Err(Error::no_image(id)))
    }

    fn source(&self, subject: Subject, crop: Option<Crop>, descriptor: &Descriptor) -> Result<Source> {
        let label =
            |label: Label| self.catalog().spelling(&label)?.ok_or(Error::NoLabel { label: label.as_str().to_owned() });
        Ok(match subject {
            Subject::Picture(bytes) => Source::Picture(self.describe_query(&bytes, crop, &descriptor.kinds())?),
            Subject::Image(id) if crop.is_some() => {
                let cropped = self.describe_query(&self.original(&*self.record(&id)?)?, crop, &descriptor.kinds())?;
                Source::Image { id, cropped: Some(cropped) }
            }
            Subject::Image(id) => Source::Image { id, cropped: None },
            _ if crop.is_some() => return Err(Error::impossible("crop", "needs a picture or an id to cut from")),
            Subject::Text(text) if text.trim().is_empty() => return Err(Error::impossible("text", "is empty")),
            Subject::Text(text) => Source::Text(self.analyst.read(&text)?),
            Subject::Label(typed) => Source::Label { label: label(typed)?, lists_labelled: true },
            Subject::Suggestions(typed) => Source::Label { label: label(typed)?, lists_labelled: false },
        })
    }

    fn describe_query(&self, bytes: &[u8], crop: Option<Crop>, kinds: &[Kind]) -> Result<Description> {
        Ok(self.analyst.describe(&self.analyst.decoder.decode(bytes, crop)?.picture, kinds, Urgency::Query))
    }
}
