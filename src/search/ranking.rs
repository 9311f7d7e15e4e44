//! An order over one catalog, handed out as far as it is asked for.

use std::sync::Arc;

use hashbrown::HashSet;
use serde::{Deserialize, Serialize};

use super::{Measure, Method, Spec};
use crate::catalog::{Catalog, Grouping, NearestRequest, Scored};
use crate::error::Result;
use crate::index::Term;
use crate::record::{ContentHash, Filter, Image};

pub struct Ranking {
    pub catalog: Arc<dyn Catalog>,
    pub measure: Measure,
    pub query: Vec<Term>,
    pub method: Option<Method>,
    /// The subject, if it is the whole of a stored image.
    pub subject: Option<Arc<Image>>,
    /// The subject's own group, which gets no hit.
    pub own_group: Option<String>,
    /// Each runs out before the next begins, and leaves out what the earlier ones gave.
    pub phases: Vec<Phase>,
    pub phase: usize,
    /// Rows scored since this was last read.
    pub scored: usize,
}

pub enum Phase {
    /// Matching images in the order of their ids, at distance 0.
    Listed { filter: Filter, after: Box<str> },
    /// Images whose order was settled beforehand.
    Ordered { hits: Vec<Scored>, given: usize },
    /// Exact search, with `offset` added to each distance so that they keep rising.
    Nearest { filter: Filter, offset: f32 },
}

/// A place in a search's results.
#[derive(Clone, Serialize, Deserialize)]
pub struct Ranked {
    pub distance: f32,
    pub id: Box<str>,
    /// Tells whether the id still holds the picture that was ranked.
    pub hash: ContentHash,
    pub group: Option<String>,
}

impl Ranking {
    /// About `count` more hits after `ranked`, leaving out `gone`; none when the ranking has ended.
    pub fn more(&mut self, spec: &Spec, ranked: &[Ranked], gone: &[Box<str>], count: usize) -> Result<Vec<Ranked>> {
        let excluded: HashSet<&str> =
            ranked.iter().map(|hit| &*hit.id).chain(gone.iter().map(|id| &**id)).chain(spec.hidden()).collect();
        let taken: HashSet<&str> =
            ranked.iter().filter_map(|hit| hit.group.as_deref()).chain(self.own_group.as_deref()).collect();
        let max_distance = spec.max_distance.unwrap_or(f32::INFINITY);
        let mut found = Vec::new();
        let mut found_groups = HashSet::new();
        while found.is_empty()
            && let Some(phase) = self.phases.get_mut(self.phase)
        {
            let candidates: Vec<Scored> = match phase {
                Phase::Listed { filter, after } => {
                    let records = self.catalog.list(filter, after, count)?;
                    if let Some(last) = records.last() {
                        *after = last.id.clone();
                    }
                    records.into_iter().map(|record| Scored { distance: 0.0, record }).collect()
                }
                Phase::Ordered { hits, given } => {
                    let next: Vec<_> = hits[*given..].iter().take(count).cloned().collect();
                    *given += next.len();
                    next
                }
                Phase::Nearest { offset, .. } if *offset > max_distance => Vec::new(),
                Phase::Nearest { filter, offset } => {
                    let found = self.catalog.nearest(&NearestRequest {
                        query: &self.query,
                        algorithm: spec.algorithm,
                        filter,
                        count,
                        max_distance: max_distance - *offset,
                        excluded: &excluded,
                        group_by: spec.group_by.as_deref().map(|key| Grouping { key, taken: &taken }),
                    })?;
                    self.scored += found.scored;
                    found.hits.into_iter().map(|hit| Scored { distance: hit.distance + *offset, ..hit }).collect()
                }
            };
            if candidates.len() < count {
                self.phase += 1;
            }
            found.reserve_exact(candidates.len());
            for Scored { distance, record } in candidates {
                if distance > max_distance || excluded.contains(&*record.id) {
                    continue;
                }
                let group = spec.group_by.as_deref().and_then(|key| record.metadata.group(key));
                if group
                    .as_ref()
                    .is_none_or(|group| !taken.contains(group.as_str()) && found_groups.insert(group.clone()))
                {
                    found.push(Ranked { distance, id: record.id.clone(), hash: record.original.hash, group });
                }
            }
        }
        Ok(found)
    }

    /// Starts again, so that what was passed over for a better hit of its group gets another chance.
    pub fn rewind(&mut self) {
        self.phase = 0;
        for phase in &mut self.phases {
            match phase {
                Phase::Listed { after, .. } => *after = Box::default(),
                Phase::Ordered { given, .. } => *given = 0,
                Phase::Nearest { .. } => {}
            }
        }
    }

    /// Roughly the memory that this holds beside its catalog.
    pub fn bytes(&self) -> usize {
        let ordered = self.phases.iter().map(|phase| {
            if let Phase::Ordered { hits, .. } = phase { size_of::<Scored>() * hits.capacity() } else { 0 }
        });
        // The query's vectors stand here and, raw, in the spec.
        size_of::<Self>()
            + 1024
            + ordered.sum::<usize>()
            + self.query.iter().map(|term| 6 * term.vector.len()).sum::<usize>()
    }
}
