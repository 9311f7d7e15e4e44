//! Compares some images with the pictures that came before them, to find their duplicates.

use std::sync::Arc;

use hashbrown::HashMap;
use itertools::Itertools;
use rayon::prelude::*;

use super::stages::Due;
use super::verification::{Effort, Specimen};
use crate::copies::{Gap, Lookalikes, Sketch};
use crate::edit::findings::{Finding, Seen};
use crate::error::Result;
use crate::library::Library;
use crate::record::{Image, ImageNumber};
use crate::store::Slot;
use crate::store::schema::copies;

/// One duplicate would join an image to its family. Further ones join the families of copies too poor to match each other.
const THOROUGH: Effort = Effort { crowd: 32, most_different: 12, most_duplicates: 3 };
/// Bounds the memory of the sketches, however many pictures look alike.
const CANDIDATES_AT_ONCE: usize = 4096;

type Findings = Vec<(Seen, Finding)>;

pub fn find_duplicates(library: &Library, due: &[Due]) -> Result<Findings> {
    let keys = due.iter().flat_map(|one| one.image.original.fingerprint.keys_of_copies());
    let mut candidates = library.catalog().filed_under(&keys.sorted_unstable().dedup().collect_vec())?;
    // Images with one file need not all meet. Two are kept, since the first may be the one that is looking.
    let mut counts = HashMap::new();
    candidates.retain(|image| *counts.entry(image.original.hash).and_modify(|count| *count += 1).or_insert(1) <= 2);

    let mut sketches = Sketches { library, held: HashMap::new(), drawn: Vec::new() };
    let mut lookalikes = vec![Lookalikes { proposed: 0, near: Vec::new() }; due.len()];
    for candidates in candidates.chunks(CANDIDATES_AT_ONCE) {
        let proposed = propose(due, candidates);
        let pairs = due.iter().zip(&proposed).flat_map(|(one, all)| all.iter().map(|&other| [&*one.image, other]));
        sketches.hold(pairs.filter(|[one, other]| one.original.hash != other.original.hash).flatten())?;
        lookalikes.par_iter_mut().zip(due).zip(proposed).for_each(|((lookalikes, one), proposed)| {
            lookalikes.proposed += proposed.len();
            let nearest = &mut lookalikes.near;
            nearest.extend(proposed.into_iter().filter_map(|other| Some((sketches.gap(&one.image, other)?, other))));
            nearest.sort_by_key(|(gap, _)| gap.levels);
            *nearest = nearest.drain(..).unique_by(|(_, image)| image.original.hash).take(THOROUGH.crowd).collect();
        });
    }
    let compare = |(one, lookalikes): (&Due, _)| -> Result<Findings> {
        let compared = library.compare_nearest(Specimen::stored(&one.image), lookalikes, THOROUGH)?.into_iter();
        let own = Seen::from(&*one.image);
        Ok(compared.map(|(other, comparison)| (own, Finding::Compared(other.into(), comparison))).collect())
    };
    let compared: Vec<Findings> = due.par_iter().zip(lookalikes).map(compare).collect::<Result<_>>()?;
    Ok(sketches.drawn.into_iter().chain(compared.into_iter().flatten()).collect())
}

/// For each image, the candidates that its fingerprint proposes.
fn propose<'a>(due: &[Due], candidates: &'a [Arc<Image>]) -> Vec<Vec<&'a Image>> {
    let keys = candidates.iter().enumerate();
    let filed =
        keys.flat_map(|(place, image)| image.original.fingerprint.keys().map(move |key| (key, place))).into_group_map();
    let of_one = |one: &Due| {
        let fingerprint = &one.image.original.fingerprint;
        let mut places = fixedbitset::FixedBitSet::with_capacity(candidates.len());
        places.extend(fingerprint.keys_of_copies().filter_map(|key| filed.get(&key)).flatten().copied());
        let others = places.ones().map(|place| &*candidates[place]).filter(|other| one.must_meet(other));
        others.filter(|other| fingerprint.may_be_copy_of(&other.original.fingerprint)).collect()
    };
    due.par_iter().map(of_one).collect()
}

struct Sketches<'a> {
    library: &'a Library,
    held: HashMap<ImageNumber, Arc<Sketch>>,
    /// Those that the store lacked.
    drawn: Findings,
}

impl Sketches<'_> {
    /// In place of those held before.
    fn hold<'a>(&mut self, images: impl Iterator<Item = &'a Image>) -> Result<()> {
        let images: HashMap<ImageNumber, &Image> = images.map(|image| (image.number, image)).collect();
        self.held.retain(|number, _| images.contains_key(number));
        let lacking = images.into_values().filter(|image| !self.held.contains_key(&image.number)).collect_vec();
        let slots = lacking.iter().map(|image| copies::sketch(image.number)).collect_vec();
        let mut unstored = Vec::new();
        for (image, stored) in lacking.into_iter().zip(Slot::read_all(&slots, &*self.library.storage.entries)?) {
            match stored {
                Some((_, sketch)) => drop(self.held.insert(image.number, Arc::new(sketch))),
                None => unstored.push(image),
            }
        }
        let drawn = unstored.par_iter().map(|image| self.library.draw_sketch(Specimen::stored(image)));
        for (&image, sketch) in unstored.iter().zip(drawn.collect::<Result<Vec<_>>>()?) {
            let Some(sketch) = sketch else { continue };
            self.drawn.push((image.into(), Finding::Sketch((*sketch).clone())));
            self.held.insert(image.number, sketch);
        }
        Ok(())
    }

    fn gap(&self, one: &Image, other: &Image) -> Option<Gap> {
        if one.original.hash == other.original.hash {
            return Some(Gap::NONE);
        }
        self.held.get(&one.number)?.gap(self.held.get(&other.number)?)
    }
}
