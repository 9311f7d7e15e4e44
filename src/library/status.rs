//! How large the library is, and what is still being worked on.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use super::{Library, Result};
use crate::catalog::Summary;
use crate::descriptor::Kind;
use crate::descriptor::neural::Model;

pub struct Status {
    pub summary: Summary,
    pub imports: usize,
    pub refitting: bool,
    /// Images that still lack a descriptor.
    pub recomputing: usize,
}

impl Status {
    /// 0 when rankings have settled.
    pub fn pending(&self) -> usize {
        self.imports + usize::from(self.refitting) + self.recomputing
    }
}

/// Counts as one in a counter while it lives.
pub struct Activity(Arc<AtomicUsize>);

impl Activity {
    pub(super) fn new(counter: &Arc<AtomicUsize>) -> Self {
        counter.fetch_add(1, SeqCst);
        Self(counter.clone())
    }
}

impl Drop for Activity {
    fn drop(&mut self) {
        self.0.fetch_sub(1, SeqCst);
    }
}

impl Library {
    pub fn status(&self) -> Result<Status> {
        // In the order in which one kind of work hands over to the next, so that no gap shows between them.
        let summary = self.catalog().summary()?;
        let recomputing = summary.missing.into_iter().max().unwrap_or(0).saturating_sub(self.unreadable.load(SeqCst));
        let (imports, is_finishing) = (self.imports.load(SeqCst), self.recomputations.load(SeqCst) > 0);
        let refitting = (is_finishing && recomputing == 0) || self.writer.is_refitting();
        Ok(Status { summary, imports, refitting, recomputing })
    }

    /// Shows as pending until it is dropped.
    pub fn begin_import(&self) -> Activity {
        Activity::new(&self.imports)
    }

    /// Whether the store answered when it was last asked.
    pub fn is_ready(&self) -> bool {
        self.writer.is_reachable()
    }

    pub fn model(&self) -> Option<&Model> {
        self.analyst.model.as_ref()
    }

    pub fn lineup(&self) -> &crate::catalog::Lineup {
        &self.analyst.lineup
    }

    /// Whether `neural` is the default: from the moment that it first covers the library.
    pub fn prefers_neural(&self) -> Result<bool> {
        if self.model().is_some() && !self.neural_has_covered.load(SeqCst) {
            let missing = self.catalog().summary()?.missing[Kind::Neural as usize];
            self.neural_has_covered.fetch_or(missing <= self.unreadable.load(SeqCst), SeqCst);
        }
        Ok(self.neural_has_covered.load(SeqCst))
    }
}
