//! Splits a family into groups of duplicates. A thumbnail can be a duplicate of two pages that are none of each other.

use std::cmp::Reverse;
use std::sync::Arc;

use hashbrown::{HashMap, HashSet};
use itertools::Itertools;

use super::verification::{Specimen, picture_file};
use crate::copies::{Comparison, surviving_detail};
use crate::edit::findings::{Finding, Seen};
use crate::error::Result;
use crate::library::Library;
use crate::picture::Format;
use crate::record::{ContentHash, Image, ImageNumber, Original};
use crate::store::schema::Digest;
use crate::store::schema::copies::{self, Likeness};

/// Besides the groups of its known duplicates, an image is tried with so many of its family's best.
const BEST_GROUPS_TRIED: usize = 3;
/// A copy with less than this share of another's detail is plainly the poorer. Above it, the count does not tell.
const PLAINLY_POORER: f32 = 0.8;

pub struct Member {
    pub image: Arc<Image>,
    pub likeness: Likeness,
    pub dismissals: HashSet<u64>,
}

/// Its members are places in the list of all, and its first is the one that the others are duplicates of.
pub struct Group {
    pub members: Vec<usize>,
    pub dismissals: HashSet<u64>,
}

struct Sorter<'a> {
    library: &'a Library,
    members: &'a [Member],
    known: HashMap<Digest, Comparison>,
    found: Vec<(Seen, Finding)>,
}

/// Also returns what had to be computed for that.
#[expect(clippy::type_complexity, reason = "two plain lists")]
pub fn split(library: &Library, members: &[Member], family: Vec<usize>) -> Result<(Vec<Group>, Vec<(Seen, Finding)>)> {
    let compared =
        || family.iter().flat_map(|&place| members[place].likeness.comparisons.iter().map(move |one| (place, one)));
    let known = compared().map(|(_, one)| (one.pair, one.result)).collect();
    let same = compared().filter(|(_, one)| one.result != Comparison::Different);
    let links = same.map(|(place, one)| (members[place].image.number, one.with));
    let partners = links.flat_map(|(one, other)| [(one, other), (other, one)]).into_group_map();

    let mut sorter = Sorter { library, members, known, found: Vec::new() };
    let mut groups = Vec::<Group>::new();
    let mut group_of_image = HashMap::<ImageNumber, usize>::new();
    let mut group_of_file = HashMap::<ContentHash, usize>::new();
    for place in sorter.best_first(family)? {
        let Member { image, dismissals, .. } = &members[place];
        let of_partners = partners.get(&image.number).into_iter().flatten().filter_map(|one| group_of_image.get(one));
        let likely = group_of_file.get(&image.original.hash).into_iter().chain(of_partners).copied();
        let candidates = likely.chain(0..groups.len().min(BEST_GROUPS_TRIED)).unique();
        let allowed = candidates.filter(|&group| groups[group].dismissals.is_disjoint(dismissals));
        let group = match sorter.closest(image, allowed.map(|group| (group, groups[group].members[0])))? {
            Some(group) => group,
            None => {
                groups.push(Group { members: Vec::new(), dismissals: HashSet::new() });
                groups.len() - 1
            }
        };
        groups[group].members.push(place);
        groups[group].dismissals.extend(dismissals);
        group_of_image.insert(image.number, group);
        group_of_file.insert(image.original.hash, group);
    }
    Ok((groups, sorter.found))
}

impl Sorter<'_> {
    /// By pixels, then full colour before a palette, then the plainly poorer last, then lossless, then the larger file.
    fn best_first(&mut self, family: Vec<usize>) -> Result<Vec<usize>> {
        let members = self.members;
        let mut lost_detail = HashMap::new();
        for rivals in
            family.iter().map(|&place| &members[place]).into_group_map_by(|one| one.image.original.pixels()).values()
        {
            let rivals = rivals.iter().unique_by(|one| one.image.original.hash);
            let rivals = rivals.filter(|one| one.image.original.format != Format::Gif).collect_vec();
            if rivals.len() < 2 {
                continue;
            }
            let details: Vec<u32> = rivals.iter().map(|rival| self.surviving_detail(rival)).try_collect()?;
            let most = details.iter().copied().max().filter(|_| !details.contains(&0)).unwrap_or(0);
            let poorer =
                rivals.iter().zip(details).filter(|&(_, detail)| (detail as f32) < PLAINLY_POORER * most as f32);
            lost_detail.extend(poorer.map(|(rival, detail)| (rival.image.original.hash, most - detail)));
        }
        let rank = |&place: &usize| {
            let Image { id, original, .. } = &*members[place].image;
            let Original { hash, format, bytes, .. } = *original;
            (
                Reverse(original.pixels()),
                format == Format::Gif,
                lost_detail.get(&hash),
                !format.is_lossless(),
                Reverse(bytes),
                id,
            )
        };
        Ok(family.into_iter().sorted_by_key(rank).collect())
    }

    /// 0 if it cannot be measured.
    fn surviving_detail(&mut self, member: &Member) -> Result<u32> {
        if let Some(known) = member.likeness.surviving_detail {
            return Ok(known);
        }
        let decoder = &self.library.engine.extractor.decoder;
        let file = self.library.file(Specimen::stored(&member.image))?;
        let detail = file.and_then(|file| surviving_detail(decoder, picture_file(&member.image.original, &file)).ok());
        self.found.extend(detail.map(|detail| (Seen::from(&*member.image), Finding::SurvivingDetail(detail))));
        Ok(detail.unwrap_or(0))
    }

    /// Of some groups, each given with its first member, the one whose first is the image's closest duplicate.
    fn closest(&mut self, image: &Image, groups: impl Iterator<Item = (usize, usize)>) -> Result<Option<usize>> {
        let mut closest = None;
        for (group, first) in groups {
            let first = &self.members[first].image;
            if first.original.hash == image.original.hash {
                return Ok(Some(group));
            }
            let pair = copies::pair(&image.original.hash, &first.original.hash);
            if !self.known.contains_key(&pair)
                && let Some(comparison) = self.library.compare(Specimen::stored(image), Specimen::stored(first))?
            {
                self.known.insert(pair, comparison);
                self.found.push((Seen::from(image), Finding::Compared(Seen::from(&**first), comparison)));
            }
            if let Some(&Comparison::Same(gap)) = self.known.get(&pair)
                && closest.is_none_or(|(_, least)| gap < least)
            {
                closest = Some((group, gap));
            }
        }
        Ok(closest.map(|(group, _)| group))
    }
}
