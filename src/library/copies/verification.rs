//! Lets the pixels decide which of the pictures with a like fingerprint are duplicates, and decodes as few as it can.

use std::sync::Arc;

use bytes::Bytes;
use itertools::Itertools;

use crate::copies::{self, Comparison, Lookalikes, PictureFile, Sketch};
use crate::error::Result;
use crate::library::Library;
use crate::picture::Picture;
use crate::record::{Image, Original};
use crate::store::Slot;
use crate::store::schema::copies::{pair, sketch};
use crate::turn;

/// Candidates are tried in the order of their sketches, for as long as this allows.
#[derive(Clone, Copy)]
pub struct Effort {
    /// So many lookalikes are a crowd, of which only the nearest are tried.
    pub crowd: usize,
    /// How many may turn out to differ, when they are no crowd.
    pub most_different: usize,
    pub most_duplicates: usize,
}

const MOST_DIFFERENT_IN_CROWD: usize = 3;
const SKETCHES_AT_ONCE: usize = 1024;
/// By one request, while the background work has yet to reach them.
const MOST_SKETCHES_DRAWN: usize = 32;
/// For a request, which is waiting.
const QUICK: Effort = Effort { crowd: 8, most_different: MOST_DIFFERENT_IN_CROWD, most_duplicates: usize::MAX };

/// A picture that came with a request.
pub struct Sent {
    pub bytes: Bytes,
    /// Reduced.
    pub picture: Picture,
}

/// A picture to compare.
#[derive(Clone, Copy)]
pub struct Specimen<'a> {
    pub original: &'a Original,
    pub place: Place<'a>,
}

#[derive(Clone, Copy)]
pub enum Place<'a> {
    Stored(&'a Image),
    Sent(&'a Sent),
    /// It came with an earlier request of the same search.
    SentEarlier,
}

impl<'a> Specimen<'a> {
    pub fn stored(image: &'a Image) -> Self {
        Self { original: &image.original, place: Place::Stored(image) }
    }
}

pub fn picture_file<'a>(original: &Original, bytes: &'a [u8]) -> PictureFile<'a> {
    PictureFile { bytes, size: (original.width, original.height) }
}

impl Library {
    /// `None` if it cannot be had.
    pub(super) fn file(&self, specimen: Specimen) -> Result<Option<Bytes>> {
        Ok(match specimen.place {
            Place::Stored(_) => {
                let room = self.originals.room_for(specimen.original)?;
                self.originals.read(specimen.original)?.map(|file| room.attach(file))
            }
            Place::Sent(sent) => Some(sent.bytes.clone()),
            Place::SentEarlier => self.engine.comparisons.subjects.get(&specimen.original.hash),
        })
    }

    /// `None` if one of them cannot be read.
    pub(super) fn compare(&self, one: Specimen, other: Specimen) -> Result<Option<Comparison>> {
        if one.original.hash == other.original.hash {
            return Ok(Some(Comparison::Same(0.0)));
        }
        if !one.original.fingerprint.may_be_copy_of(&other.original.fingerprint) {
            return Ok(Some(Comparison::Different));
        }
        let pair = pair(&one.original.hash, &other.original.hash);
        if let Some(known) = self.engine.comparisons.pairs.get(&pair) {
            return Ok(Some(known));
        }
        let Some((own, theirs)) = self.file(one)?.zip(self.file(other)?) else { return Ok(None) };
        let pixels = one.original.pixels().min(other.original.pixels());
        let _room = self.engine.memory.transit.borrow_or_overdraw(copies::memory_to_compare(pixels))?;
        let decoder = &self.engine.extractor.decoder;
        let compared =
            copies::compare(decoder, picture_file(one.original, &own), picture_file(other.original, &theirs));
        turn::check()?;
        Ok(compared.ok().inspect(|&comparison| self.engine.comparisons.pairs.insert(pair, comparison)))
    }

    /// `None` if the picture cannot be read.
    pub(super) fn draw_sketch(&self, specimen: Specimen) -> Result<Option<Arc<Sketch>>> {
        let Original { hash, width, height, .. } = *specimen.original;
        if let Place::Sent(sent) = specimen.place {
            return Ok(Some(Arc::new(Sketch::new(&sent.picture, (width, height)))));
        }
        if let Some(known) = self.engine.comparisons.sketches.get(&hash) {
            return Ok(Some(known));
        }
        let decoded = self.file(specimen)?.and_then(|file| self.engine.extractor.decoder.decode(&file, None).ok());
        let drawn = decoded.map(|decoded| Arc::new(Sketch::new(&decoded.picture, (width, height))));
        Ok(drawn.inspect(|drawn| self.engine.comparisons.sketches.insert(hash, drawn.clone())))
    }

    /// Those of the candidates that are the subject's duplicates, as places in the list, and at most `most` pictures.
    pub(super) fn duplicates_among(&self, subject: Specimen, candidates: &[&Image], most: usize) -> Result<Vec<usize>> {
        let by_hash = (0..candidates.len()).into_group_map_by(|&place| candidates[place].original.hash);
        let mut found = by_hash.get(&subject.original.hash).cloned().unwrap_or_default();
        let others = candidates.iter().copied().filter(|image| image.original.hash != subject.original.hash);
        let others = others.unique_by(|image| image.original.hash).collect_vec();
        if others.is_empty() {
            return Ok(found);
        }
        let mut draws_left = MOST_SKETCHES_DRAWN;
        let own = match subject.place {
            Place::Stored(image) => self.sketches(&[image], &mut draws_left)?.pop().flatten(),
            _ => self.draw_sketch(subject)?,
        };
        let Some(own) = own else { return Ok(found) };
        let mut near = Vec::new();
        for others in others.chunks(SKETCHES_AT_ONCE) {
            let sketched = others.iter().zip(self.sketches(others, &mut draws_left)?);
            near.extend(sketched.filter_map(|(&image, sketch)| Some((own.gap(&*sketch?)?, image))));
        }
        let lookalikes = Lookalikes { proposed: others.len(), near };
        let effort = Effort { most_duplicates: most, ..QUICK };
        for (image, comparison) in self.compare_nearest(subject, lookalikes, effort)? {
            if comparison != Comparison::Different {
                found.extend(&by_hash[&image.original.hash]);
            }
        }
        Ok(found)
    }

    pub(super) fn compare_nearest<'a>(
        &self,
        subject: Specimen,
        lookalikes: Lookalikes<&'a Image>,
        effort: Effort,
    ) -> Result<Vec<(&'a Image, Comparison)>> {
        let most_different =
            if lookalikes.proposed < effort.crowd { effort.most_different } else { MOST_DIFFERENT_IN_CROWD };
        let mut compared = Vec::new();
        let mut different = 0;
        for image in lookalikes.shortlist(effort.crowd) {
            if different == most_different || compared.len() - different == effort.most_duplicates {
                break;
            }
            if let Some(comparison) = self.compare(subject, Specimen::stored(image))? {
                different += usize::from(comparison == Comparison::Different);
                compared.push((image, comparison));
            }
        }
        Ok(compared)
    }

    /// From memory, the store or the originals. Searches go on while a database is away.
    fn sketches(&self, images: &[&Image], draws_left: &mut usize) -> Result<Vec<Option<Arc<Sketch>>>> {
        let cache = &self.engine.comparisons.sketches;
        let mut sketches = images.iter().map(|image| cache.get(&image.original.hash)).collect_vec();
        let lacking = sketches.iter().positions(Option::is_none).collect_vec();
        let slots = lacking.iter().map(|&place| sketch(images[place].number)).collect_vec();
        let stored = if self.is_ready() { Slot::read_all(&slots, &*self.storage.entries).ok() } else { None };
        let mut stored = stored.into_iter().flatten();
        for place in lacking {
            let image = images[place];
            let hash = image.original.hash;
            // The image may have another picture by now.
            sketches[place] = match stored.next().flatten().filter(|(drawn_from, _)| *drawn_from == hash) {
                Some((_, sketch)) => Some(cache.get_with(hash, || Arc::new(sketch))),
                None if *draws_left == 0 => None,
                None => {
                    *draws_left -= 1;
                    self.draw_sketch(Specimen::stored(image))?
                }
            };
        }
        Ok(sketches)
    }
}
