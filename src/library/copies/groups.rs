//! Puts what the stages have found together into groups. It reads only the images that have a copy.

use std::cmp::Reverse;
use std::sync::Arc;

use hashbrown::{HashMap, HashSet};
use itertools::Itertools;
use rayon::prelude::*;

use super::backlog::Goal;
use super::family::{self, Group, Member};
use crate::disjoint_sets::DisjointSets;
use crate::edit::duplicates::dismissals_of;
use crate::edit::findings;
use crate::error::Result;
use crate::library::Library;
use crate::record::{Filter, Image, ImageNumber};
use crate::store::schema::copies::{self, Likeness, Stage};
use crate::store::schema::{Counters, Digest};
use crate::store::{KeyRange, Part, images};
use crate::turn;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kinship {
    Duplicates,
    EditedToo,
}

/// The ids of each group, the best copy first, and the groups in the order of their first ids.
pub type Groups = Arc<Vec<Vec<Box<str>>>>;

pub(super) struct KnownGroups {
    state: State,
    groups: Groups,
}

/// All that the groups depend on.
#[derive(PartialEq)]
struct State {
    reloads: u64,
    revision: u64,
    progress: u64,
}

impl Library {
    /// Starts the work that these groups need, if it has not begun.
    pub fn start_grouping(&self, kinship: Kinship) -> Result<Goal> {
        if kinship == Kinship::Duplicates {
            return self.copies.stages.goal(self, &[Stage::Duplicates]);
        }
        self.check_matching()?;
        self.copies.stages.want_edits();
        self.copies.stages.goal(self, &Stage::ALL)
    }

    /// About how many images that work has yet to reach. It does not block.
    pub fn left_until(&self, goal: Goal) -> usize {
        self.copies.stages.left_until(goal)
    }

    /// Whether that work cannot go on for now, as when the store is away or full.
    pub fn is_grouping_stuck(&self) -> bool {
        !self.is_ready() || self.copies.stages.is_stuck()
    }

    /// Those that have a member that passes the filter.
    pub fn filtered_groups(&self, kinship: Kinship, filter: &Filter) -> Result<Groups> {
        let groups = turn::uninterrupted(|| self.groups(kinship))?;
        if filter.is_empty() {
            return Ok(groups);
        }
        let records = self.catalog().records(&groups.iter().flatten().map(|id| &**id).collect_vec())?;
        let mut passing = HashSet::<&str>::new();
        for record in records.iter().flatten() {
            turn::check()?;
            passing.extend(filter.passes(record).then_some(&*record.id));
        }
        Ok(Arc::new(groups.iter().filter(|group| group.iter().any(|id| passing.contains(&**id))).cloned().collect()))
    }

    pub(super) fn groups(&self, kinship: Kinship) -> Result<Groups> {
        let counters = Counters::read(&*self.storage.entries)?;
        let state = State {
            reloads: self.writer.reloads(),
            revision: self.catalog().summary().revision,
            progress: counters.progress() + counters.findings,
        };
        let cached = &self.copies.groups[kinship as usize];
        if let Some(known) = cached.lock().as_ref().filter(|known| known.state == state) {
            return Ok(known.groups.clone());
        }
        let members = self.members(kinship)?;
        let mut groups = self.duplicate_groups(&members)?;
        if kinship == Kinship::EditedToo {
            groups = join_edited(&members, groups);
        }
        let ids = |group: &Group| group.members.iter().map(|&place| members[place].image.id.clone()).collect_vec();
        let groups: Groups =
            Arc::new(groups.iter().filter(|group| group.members.len() > 1).map(ids).sorted().collect());
        *cached.lock() = Some(KnownGroups { state, groups: groups.clone() });
        Ok(groups)
    }

    fn members(&self, kinship: Kinship) -> Result<Vec<Member>> {
        let entries = &*self.storage.entries;
        let mut known = HashMap::<ImageNumber, Likeness>::new();
        for page in KeyRange::of(Part::Likeness).pages::<Likeness>(images::PAGE, entries) {
            for (key, mut likeness) in page? {
                likeness.edited.retain(|_| kinship == Kinship::EditedToo);
                for (number, _) in &likeness.edited {
                    known.entry(*number).or_default();
                }
                if !likeness.families.is_empty() || !likeness.edited.is_empty() {
                    known.insert(ImageNumber(key.number()), likeness);
                }
            }
        }
        let records = self.catalog().numbered(&known.keys().copied().sorted_unstable().collect_vec())?;
        let images = records.into_iter().flatten().map(|record| record.image).collect_vec();
        let dismissals = dismissals_of(entries, &images.iter().map(|image| &**image).collect_vec())?;
        let member = |(image, dismissals): (Arc<Image>, _)| Member {
            likeness: known.remove(&image.number).unwrap_or_default(),
            image,
            dismissals,
        };
        Ok(images.into_iter().zip(dismissals).map(member).collect())
    }

    /// Every member is in one, if need be alone. What had to be computed for them is stored.
    fn duplicate_groups(&self, members: &[Member]) -> Result<Vec<Group>> {
        let mut families = DisjointSets::new(members.len());
        let mut first_of = HashMap::<Digest, usize>::new();
        for (place, member) in members.iter().enumerate() {
            for &family in &member.likeness.families {
                families.join(place, *first_of.entry(family).or_insert(place));
            }
        }
        let split = |family: Vec<usize>| family::split(self, members, family);
        let split_all = || families.into_sets().into_par_iter().map(split).collect::<Result<Vec<_>>>();
        let sorted = self.engine.upload_pool.install(split_all)?;
        let (groups, found): (Vec<Vec<Group>>, Vec<Vec<_>>) = sorted.into_iter().unzip();
        let found = found.into_iter().flatten().collect_vec();
        if !found.is_empty()
            && let Err(error) = self.writer.write(move |batch| findings::record(batch, found))
        {
            tracing::debug!(%error, "comparisons could not be stored");
        }
        Ok(groups.into_iter().flatten().collect())
    }
}

/// Joins the groups that share a picture, unless that would put dismissed images together.
fn join_edited(members: &[Member], mut groups: Vec<Group>) -> Vec<Group> {
    let in_groups =
        groups.iter().enumerate().flat_map(|(group, one)| one.members.iter().map(move |&place| (place, group)));
    let group_of: HashMap<ImageNumber, (usize, usize)> =
        in_groups.map(|(place, group)| (members[place].image.number, (place, group))).collect();
    let mut joined = DisjointSets::new(groups.len());
    for Member { image, likeness, .. } in members {
        for (number, pair) in &likeness.edited {
            let Some(&(other, theirs)) = group_of.get(number) else { continue };
            let sets = [group_of[&image.number].1, theirs].map(|group| joined.root(group));
            let Ok([own, theirs]) = groups.get_disjoint_mut(sets) else { continue };
            if *pair == copies::pair(&image.original.hash, &members[other].image.original.hash)
                && own.dismissals.is_disjoint(&theirs.dismissals)
            {
                let (root, rest) = if joined.join(sets[0], sets[1]) == sets[0] { (own, theirs) } else { (theirs, own) };
                root.members.append(&mut rest.members);
                root.dismissals.extend(rest.dismissals.drain());
            }
        }
    }
    for group in &mut groups {
        group.members.sort_by_key(|&place| Reverse(members[place].image.original.pixels()));
    }
    groups
}
