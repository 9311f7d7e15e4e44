//! Puts images together from their parts: to read them, and to see what a commit did to each.

use std::collections::BTreeMap;
use std::sync::Arc;

use rayon::prelude::*;
use serde::de::DeserializeOwned;

use super::schema::{self, DescriptorId, Vector};
use super::{Change, Key, KeyRange, Part, Reader, Result, Slot, decode};
use crate::record::{Image, ImageNumber, Marks, Metadata, Record};

pub const PAGE: usize = 512;
const PAGES_AHEAD: usize = 8;

/// An image, with its vector for each descriptor that was asked for, where it has one.
#[derive(Clone, Debug)]
pub struct Described {
    pub record: Record,
    pub vectors: Vec<Option<Vector>>,
}

/// The parts to read beside the image itself.
#[derive(Clone, Copy)]
pub struct Parts<'a> {
    pub marks_and_metadata: bool,
    pub descriptors: &'a [DescriptorId],
}

impl<'a> Parts<'a> {
    pub fn all(descriptors: &'a [DescriptorId]) -> Self {
        Self { marks_and_metadata: true, descriptors }
    }

    pub fn vectors(descriptors: &'a [DescriptorId]) -> Self {
        Self { marks_and_metadata: false, descriptors }
    }

    /// The image's own key, and then those of the wanted parts.
    pub(super) fn all_keys(self, number: ImageNumber) -> Vec<Key> {
        std::iter::once(schema::image(number).key).chain(self.keys(number)).collect()
    }

    /// Takes the values of [`Self::all_keys`]; `None` if the image's own is absent.
    pub(super) fn assemble<'v>(self, mut values: impl Iterator<Item = Option<&'v [u8]>>) -> Result<Option<Described>> {
        let Some(image) = values.next().flatten() else { return Ok(None) };
        let mut image = self.bare(decode(image)?);
        for (part, value) in values.enumerate() {
            if let Some(value) = value {
                self.fill(&mut image, part, value)?;
            }
        }
        Ok(Some(image))
    }

    fn keys(self, number: ImageNumber) -> Vec<Key> {
        let mut keys: Vec<Key> = self.descriptors.iter().map(|&id| schema::vector(id, number).key).collect();
        if self.marks_and_metadata {
            keys.extend([schema::marks(number).key, schema::metadata(number).key]);
        }
        keys
    }

    /// `part` counts as in [`Self::keys`].
    fn fill(self, image: &mut Described, part: usize, value: &[u8]) -> Result<()> {
        match part.checked_sub(self.descriptors.len()) {
            None => image.vectors[part] = Some(decode(value)?),
            Some(0) => image.record.marks = decode(value)?,
            Some(_) => image.record.metadata = decode(value)?,
        }
        Ok(())
    }

    fn bare(self, image: Image) -> Described {
        Described { record: Record::bare(image), vectors: vec![None; self.descriptors.len()] }
    }
}

/// Reads every image outside the trash, a page at a time. Any core may `prepare` a page that it has read, and `visit`
/// gets the results in order. Writes made meanwhile may or may not be seen.
pub fn for_each_page<T: Send>(
    reader: &(dyn Reader + Sync),
    wanted: Parts,
    prepare: impl Fn(Vec<Described>) -> T + Sync,
    mut visit: impl FnMut(T) + Send,
) -> Result<()> {
    let mut rest = KeyRange::of(Part::Image);
    let mut read_on = || -> Result<Vec<T>> {
        let images = rest.read::<Image>(PAGES_AHEAD * PAGE, reader)?;
        if let Some((last, _)) = images.last() {
            rest = rest.clone().after(last);
        }
        let complete = |page| {
            // This keeps every core busy, and a query would otherwise wait for the end of a time slice.
            std::thread::yield_now();
            complete_page(reader, page, wanted).map(&prepare)
        };
        images.into_par_iter().chunks(PAGE).map(complete).collect()
    };
    let mut pages = read_on()?;
    while !pages.is_empty() {
        let (next, ()) = rayon::join(&mut read_on, || pages.into_iter().for_each(&mut visit));
        pages = next?;
    }
    Ok(())
}

/// Up to a page of images, from this number on.
pub fn page_from(reader: &dyn Reader, first: ImageNumber, wanted: Parts) -> Result<Vec<Described>> {
    let page = KeyRange::of(Part::Image).from(schema::image(first).key).read(PAGE, reader)?;
    complete_page(reader, page, wanted)
}

/// Each part of a run of images lies in one range of keys.
fn complete_page(reader: &dyn Reader, page: Vec<(Key, Image)>, wanted: Parts) -> Result<Vec<Described>> {
    let numbers: Vec<ImageNumber> = page.iter().map(|(_, image)| image.number).collect();
    let mut images: Vec<Described> = page.into_iter().map(|(_, image)| wanted.bare(image)).collect();
    let Some((&first, &last)) = numbers.first().zip(numbers.last()) else { return Ok(images) };
    for (part, (first_key, last_key)) in wanted.keys(first).into_iter().zip(wanted.keys(last)).enumerate() {
        reader.scan(&KeyRange::between(first_key, &last_key), usize::MAX, &mut |key, value| {
            let found = numbers.binary_search(&ImageNumber(Key::from_bytes(key).number()));
            found.map_or(Ok(()), |index| wanted.fill(&mut images[index], part, value))
        })?;
    }
    Ok(images)
}

/// `None` for an image that is gone or in the trash.
pub fn read(reader: &dyn Reader, numbers: &[ImageNumber], wanted: Parts) -> Result<Vec<Option<Described>>> {
    let keys: Vec<Key> = numbers.iter().flat_map(|&number| wanted.all_keys(number)).collect();
    let values = reader.get_bytes(&Vec::from_iter(&keys))?;
    let of_each = values.chunks(wanted.all_keys(ImageNumber(0)).len());
    of_each.map(|values| wanted.assemble(values.iter().map(Option::as_deref))).collect()
}

/// Joins images, such as those in the trash, with their marks and metadata.
pub fn records(reader: &dyn Reader, images: Vec<Image>) -> Result<Vec<Record>> {
    fn part<T: DeserializeOwned + Default>(
        reader: &dyn Reader,
        images: &[Image],
        slot: fn(ImageNumber) -> Slot<T>,
    ) -> Result<Vec<T>> {
        let slots: Vec<Slot<T>> = images.iter().map(|image| slot(image.number)).collect();
        Ok(Slot::read_all(&slots, reader)?.into_iter().map(Option::unwrap_or_default).collect())
    }
    let marks = part(reader, &images, schema::marks)?;
    let metadata = part(reader, &images, schema::metadata)?;
    let parts = itertools::izip!(images, marks, metadata);
    Ok(parts.map(|(image, marks, metadata)| Record { image: Arc::new(image), marks, metadata }).collect())
}

/// What some changes did to one image. `None` leaves a part as it was.
///
/// A commit that brings an image into the library, also from the trash, writes every part that it has.
#[derive(Default)]
pub struct Update {
    /// `Some(None)` when it left the library.
    pub image: Option<Option<Arc<Image>>>,
    pub marks: Option<Marks>,
    pub metadata: Option<Metadata>,
    pub vectors: Vec<(DescriptorId, Option<Vector>)>,
}

impl Update {
    /// `None` if the vector is as it was, and `Some(None)` if it was removed.
    pub fn vector(&self, descriptor: DescriptorId) -> Option<Option<&Vector>> {
        self.vectors.iter().rfind(|(id, _)| *id == descriptor).map(|(_, vector)| vector.as_ref())
    }
}

/// Of several changes to one key, the last counts.
pub fn updates<'a>(changes: impl IntoIterator<Item = &'a Change>) -> Result<BTreeMap<ImageNumber, Update>> {
    let mut updates = BTreeMap::<ImageNumber, Update>::new();
    for change in changes {
        let key = &change.key;
        if ![Part::Image, Part::Marks, Part::Metadata, Part::Vector].into_iter().any(|part| key.is(part)) {
            continue;
        }
        let update = updates.entry(ImageNumber(key.number())).or_default();
        if key.is(Part::Image) {
            update.image = Some(change.decoded()?);
        } else if key.is(Part::Marks) {
            update.marks = Some(change.decoded()?.unwrap_or_default());
        } else if key.is(Part::Metadata) {
            update.metadata = Some(change.decoded()?.unwrap_or_default());
        } else {
            update.vectors.push((DescriptorId(key.first_number()), change.decoded()?));
        }
    }
    Ok(updates)
}

pub fn set_marks(number: ImageNumber, marks: &Marks) -> Change {
    schema::marks(number).set_or_remove(Some(marks).filter(|marks| !marks.all().is_empty()))
}

pub fn set_metadata(number: ImageNumber, metadata: &Metadata) -> Change {
    schema::metadata(number).set_or_remove(Some(metadata).filter(|metadata| !metadata.is_empty()))
}

/// The changes that store a record for the first time.
pub fn insert(record: &Record) -> impl Iterator<Item = Change> + use<> {
    let number = record.number;
    let parts = [
        schema::image(number).set(&record.image),
        set_marks(number, &record.marks),
        set_metadata(number, &record.metadata),
    ];
    parts.into_iter().filter(|change| change.value.is_some())
}
