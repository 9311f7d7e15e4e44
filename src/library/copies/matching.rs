//! Answers whether a picture, or a part of it, is in the library.

use bytes::Bytes;
use hashbrown::HashSet;
use itertools::Itertools;
use rayon::prelude::*;

use super::stages::Due;
use super::verification::{Place, Sent, Specimen};
use crate::copies::{self, Comparison, FOR_MATCHING, Keypoints, Shared, Sought};
use crate::descriptor::Describer;
use crate::edit::findings::{Finding, Seen};
use crate::error::{Error, Result};
use crate::library::Library;
use crate::picture::{Crop, Picture};
use crate::record::{Filter, Image, ImageNumber, Original, Record};
use crate::store::Slot;
use crate::store::schema;
use crate::turn;

/// Candidates are tried in the order of their votes, until so many could not be aligned or so many have differed.
const MAX_UNALIGNED: usize = 24;
const MAX_DIFFERENT: usize = 6;
const CANDIDATES_AT_ONCE: usize = 32;
/// Enough to hold a group together, since each of its members finds as many.
const EDITED_COPIES_SOUGHT: usize = 8;

pub enum MatchSubject {
    Picture(Bytes),
    Image(String),
}

pub struct MatchOptions {
    pub crop: Option<Crop>,
    pub filter: Filter,
    pub limit: usize,
}

pub struct Match {
    pub record: Record,
    pub is_duplicate: bool,
    pub shared: Shared,
}

impl Match {
    fn duplicate(record: Record) -> Self {
        Self { record, is_duplicate: true, shared: Shared::whole() }
    }
}

pub struct Matches {
    /// The best first.
    pub matches: Vec<Match>,
    /// The images that could not be found yet, as their keypoints are still being computed.
    pub pending: usize,
}

impl Library {
    pub fn find_matches(&self, subject: MatchSubject, options: MatchOptions) -> Result<Matches> {
        self.check_matching()?;
        let pending = self.copies.stages.lacking_keypoints();
        let (bytes, stored) = match subject {
            MatchSubject::Picture(bytes) => (bytes, None),
            MatchSubject::Image(id) => {
                self.record(&id).and_then(|record| Ok((self.original(&record)?, Some(record))))?
            }
        };
        let crop = options.crop.filter(|&crop| crop != Crop::WHOLE);
        let decoded = self.engine.extractor.decoder.decode_within(&bytes, crop, FOR_MATCHING)?;
        let sought = Sought::new(&decoded.picture);
        let filter = &options.filter;
        let is_wanted =
            |record: &Record| filter.passes(record) && stored.as_ref().is_none_or(|own| own.id != record.id);
        let fingerprint = Describer::new(&decoded.picture).fingerprint();
        let original = &Original::new(blake3::hash(&bytes), &bytes, &decoded, fingerprint);
        let sent = Sent { bytes, picture: decoded.picture };
        let subject = stored.as_deref().map_or(Specimen { original, place: Place::Sent(&sent) }, Specimen::stored);
        let mut matches =
            if crop.is_none() { self.whole_matches(subject, &is_wanted, options.limit)? } else { Vec::new() };
        turn::check()?;
        turn::uninterrupted(|| self.copies.keypoints.refresh(self))?;
        let duplicates: HashSet<_> = matches.iter().map(|found| found.record.number).collect();
        let is_further = |record: &Record| !duplicates.contains(&record.number) && is_wanted(record);
        for mut found in self.partial_matches(&sought, &is_further, options.limit - matches.len())? {
            // In a crowd of lookalikes the keypoints can find a duplicate that the sketches passed over.
            if crop.is_none()
                && stored.is_none()
                && let Some(Comparison::Same(_)) = self.compare(subject, Specimen::stored(&found.record))?
            {
                found = Match::duplicate(found.record);
            }
            let part = crop.unwrap_or(Crop::WHOLE);
            found.shared.query_corners = found.shared.query_corners.map(|corner| part.in_whole(corner));
            matches.push(found);
        }
        let rank = |found: &Match| (!found.is_duplicate, std::cmp::Reverse(found.shared.score.to_bits()));
        matches.sort_by(|one, other| rank(one).cmp(&rank(other)).then_with(|| one.record.id.cmp(&other.record.id)));
        Ok(Matches { matches, pending })
    }

    pub(super) fn check_matching(&self) -> Result<()> {
        self.engine.settings.matching.then_some(()).ok_or(Error::NoMatching)
    }

    /// These need no keypoints, so a picture with too little detail for them is found too.
    fn whole_matches(&self, subject: Specimen, is_wanted: &dyn Fn(&Record) -> bool, most: usize) -> Result<Vec<Match>> {
        let catalog = self.catalog();
        let fingerprint = &subject.original.fingerprint;
        let filed = catalog.filed_under(&fingerprint.keys_of_copies().sorted_unstable().dedup().collect_vec())?;
        let proposed = filed.iter().filter(|image| fingerprint.may_be_copy_of(&image.original.fingerprint));
        let records = catalog.numbered(&proposed.map(|image| image.number).collect_vec())?;
        let records = records.into_iter().flatten().filter(is_wanted).collect_vec();
        let places = self.verified(subject, &records.iter().map(|record| &*record.image).collect_vec(), most)?;
        Ok(places.into_iter().take(most).map(|place| Match::duplicate(records[place].clone())).collect())
    }

    fn partial_matches(&self, sought: &Sought, is_wanted: &dyn Fn(&Record) -> bool, most: usize) -> Result<Vec<Match>> {
        let (candidates, descriptor) = self.copies.keypoints.candidates(sought)?;
        let catalog = self.catalog();
        let mut matches = Vec::<Match>::new();
        let mut unaligned = 0;
        let mut different = 0;
        for candidates in candidates.chunks(CANDIDATES_AT_ONCE) {
            let records = catalog.numbered(&candidates.iter().map(|one| ImageNumber(one.picture)).collect_vec())?;
            let wanted =
                candidates.iter().zip(records).filter_map(|(one, record)| Some((one, record.filter(is_wanted)?)));
            let wanted = wanted.collect_vec();
            let slots = wanted.iter().map(|(_, record)| schema::vector(descriptor, record.number)).collect_vec();
            for ((candidate, record), stored) in wanted.into_iter().zip(Slot::read_all(&slots, &*self.storage.entries)?)
            {
                if matches.len() == most || unaligned == MAX_UNALIGNED || different == MAX_DIFFERENT {
                    return Ok(matches);
                }
                turn::check()?;
                // A picture that is its own mirror image is a candidate twice.
                if matches.iter().any(|found| found.record.number == record.number) {
                    continue;
                }
                let keypoints = Keypoints::from_bytes(&stored.map(|stored| stored.0).unwrap_or_default());
                let Some(alignment) = copies::align(sought, &keypoints, candidate.is_mirrored) else {
                    unaligned += 1;
                    continue;
                };
                match self.for_matching(&record)?.and_then(|picture| copies::shared_part(sought, &picture, alignment)) {
                    Some(shared) => matches.push(Match { record, is_duplicate: false, shared }),
                    None => different += 1,
                }
            }
        }
        Ok(matches)
    }

    /// `None` if the original cannot be read.
    fn for_matching(&self, image: &Image) -> Result<Option<Picture>> {
        let decode = |file: Bytes| self.engine.extractor.decoder.decode_within(&file, None, FOR_MATCHING).ok();
        Ok(self.file(Specimen::stored(image))?.and_then(decode).map(|decoded| decoded.picture))
    }
}

/// Each image looks among all others, since a part finds its whole more easily than the whole finds the part.
pub fn find_edited_copies(library: &Library, due: &[Due]) -> Result<Vec<(Seen, Finding)>> {
    let of_one = |one: &Due| -> Result<Vec<(Seen, Finding)>> {
        let Some(picture) = library.for_matching(&one.image)? else { return Ok(Vec::new()) };
        let is_other = |record: &Record| record.original.hash != one.image.original.hash;
        let matches = library.partial_matches(&Sought::new(&picture), &is_other, EDITED_COPIES_SOUGHT)?;
        let own = Seen::from(&*one.image);
        Ok(matches.iter().map(|found| (own, Finding::EditedCopy(Seen::from(&*found.record.image)))).collect())
    };
    let found: Vec<_> = due.par_iter().map(of_one).collect::<Result<_>>()?;
    Ok(found.into_iter().flatten().collect())
}
