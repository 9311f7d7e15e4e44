//! How much the stages have left to do, as it was last counted.

use crate::record::ImageNumber;
use crate::store::schema::copies::Stage;

/// Where each stage stood when the library was as `moment` says.
#[derive(Clone, Copy, Default)]
pub struct Backlog {
    pub moment: Moment,
    pub next_image: u64,
    /// `None` for a stage that this server does not do.
    pub stages: [Option<Standing>; Stage::ALL.len()],
    /// The last step failed.
    pub is_stuck: bool,
}

#[derive(Clone, Copy)]
pub struct Standing {
    pub next: ImageNumber,
    pub revisits: usize,
    /// No revisit was asked for before this revision.
    pub earliest_revisit: u64,
}

/// The work that some stages had before them at one moment.
#[derive(Clone, Copy)]
pub struct Goal {
    pub stages: &'static [Stage],
    pub moment: Moment,
    pub next_image: u64,
}

/// Later ones sort later.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Moment {
    pub reloads: u64,
    pub are_edits_wanted: bool,
    pub revision: u64,
}

impl Backlog {
    /// About how many images the slowest of the goal's stages has yet to reach. It is 0 only if none is left.
    pub fn left_until(&self, goal: Goal) -> usize {
        let left_of = |standing: Standing| {
            let revisits = if standing.earliest_revisit <= goal.moment.revision { standing.revisits } else { 0 };
            goal.next_image.min(self.next_image).saturating_sub(standing.next.0) as usize + revisits
        };
        let left = goal.stages.iter().filter_map(|&stage| self.stages[stage as usize]).map(left_of).max();
        left.unwrap_or(0).max(usize::from(self.moment < goal.moment))
    }

    pub fn left(&self, stages: &'static [Stage], moment: Moment) -> usize {
        self.left_until(Goal { stages, moment, next_image: u64::MAX })
    }
}
