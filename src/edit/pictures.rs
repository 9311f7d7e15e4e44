//! An image's picture and vectors: stored, replaced, and swapped back.

use std::sync::Arc;

use itertools::Itertools;

use super::{Batch, findings, trash};
use crate::catalog::Extracted;
use crate::error::Result;
use crate::record::{ContentHash, Image, ImageNumber, Marks, Metadata, Original, Record, Source};
use crate::store::schema::history::{Before, Edit};
use crate::store::schema::{self, Digest, Imported, Vector};
use crate::store::{Slot, images};

/// An image's value for each descriptor of the registry.
pub(super) type AllVectors = Vec<Option<Vector>>;

/// A picture with the slow work done.
#[derive(Clone)]
pub struct NewPicture {
    pub original: Original,
    pub vectors: Vec<Extracted>,
}

pub(super) fn create(
    batch: &mut Batch,
    id: &str,
    picture: NewPicture,
    marks: Marks,
    metadata: Metadata,
) -> Result<Record> {
    let number = next_number(batch);
    let record =
        Record { image: Arc::new(Image { number, id: id.into(), original: picture.original }), marks, metadata };
    images::insert(&record).for_each(|change| batch.push(change));
    add_vectors(batch, number, &picture.vectors)?;
    batch.edits.push(Edit::new(number, Before::Absent));
    batch.bind(id, Some(record.clone()));
    Ok(record)
}

/// The old picture is erased, or kept in the trash as an image of its own, with a copy of the labels and metadata.
pub(super) fn replace(batch: &mut Batch, record: &Record, picture: NewPicture, keeps_old: bool) -> Result<Record> {
    let mut kept = None;
    if keeps_old {
        let number = *kept.insert(next_number(batch));
        let vectors = read_vectors(batch, record.number)?;
        write_vectors(batch, number, &vectors);
        batch.push(images::set_marks(number, &record.marks));
        batch.push(images::set_metadata(number, &record.metadata));
        trash::file(batch, Image { number, ..(*record.image).clone() }, Some(record.number))?;
    } else {
        trash::note_erasure(batch, &record.original.hash);
    }
    write_vectors(batch, record.number, &vec![None; batch.descriptors().count()]);
    add_vectors(batch, record.number, &picture.vectors)?;
    set_original(batch, record, picture.original, kept)
}

/// Brings back an image's earlier picture, and keeps the present one in its place. `None` if that was erased, or has
/// become an image of its own.
pub(super) fn swap_with_kept(batch: &mut Batch, record: &Record, kept: ImageNumber) -> Result<Option<Record>> {
    let earlier = batch.get(schema::trashed(kept))?.filter(|earlier| earlier.replaced_in == Some(record.number));
    let Some(earlier) = earlier else { return Ok(None) };
    let present_vectors = read_vectors(batch, record.number)?;
    let earlier_vectors = read_vectors(batch, kept)?;
    write_vectors(batch, kept, &present_vectors);
    write_vectors(batch, record.number, &earlier_vectors);
    trash::unfile(batch, &earlier)?;
    trash::file(batch, Image { number: kept, ..(*record.image).clone() }, Some(record.number))?;
    // A person chose this picture now, whoever first brought it.
    let original = Original { source: Source::Person, ..earlier.image.original };
    set_original(batch, record, original, Some(kept)).map(Some)
}

fn set_original(batch: &mut Batch, record: &Record, original: Original, kept: Option<ImageNumber>) -> Result<Record> {
    let imported = batch.get(schema::imported(record.number))?.unwrap_or_default();
    let displaced = match (record.original.source, original.source) {
        (_, Source::Import) => None,
        (Source::Import, _) => Some(Digest::of_picture(&record.original.hash)),
        _ => imported.displaced,
    };
    if displaced != imported.displaced {
        batch.push(schema::imported(record.number).set(&Imported { displaced, ..imported }));
    }
    let image = Arc::new(Image { original, ..(*record.image).clone() });
    batch.push(schema::image(record.number).set(&image));
    findings::forget(batch, record.number);
    findings::revisit(batch, record.number);
    batch.edits.push(Edit::new(record.number, Before::Picture { kept }));
    let record = Record { image, ..record.clone() };
    batch.bind(&record.id, Some(record.clone()));
    Ok(record)
}

/// Takes a new reading of the same file. It has no vectors if the picture looks as it did.
pub(super) fn mend(batch: &mut Batch, number: ImageNumber, picture: NewPicture) -> Result<()> {
    let Some(image) = batch.get(schema::image(number))? else { return Ok(()) };
    let record = images::records(batch, vec![image])?.remove(0);
    let Original { format, width, height, fingerprint, embedded, .. } = picture.original;
    restate(batch, &record, Original { format, width, height, fingerprint, embedded, ..record.original.clone() });
    if picture.vectors.is_empty() {
        return Ok(());
    }
    for column in batch.registry()?.iter().filter(|column| column.is_computed()) {
        batch.push(schema::vector(column.id, number).remove());
    }
    add_vectors(batch, number, &picture.vectors)?;
    findings::forget(batch, number);
    findings::revisit(batch, number);
    Ok(())
}

/// New facts of the same picture. That is nobody's edit, so it enters no history.
pub(super) fn restate(batch: &mut Batch, record: &Record, original: Original) {
    if original == record.original {
        return;
    }
    if let Some(copy) = record.original.copy().filter(|_| original.copy().is_none()) {
        batch.push(schema::unused(&copy).set(&copy));
        // An upload that was stored ahead of its write must look again.
        batch.counters.erasures += 1;
    }
    let image = Arc::new(Image { original, ..(*record.image).clone() });
    batch.push(schema::image(record.number).set(&image));
    batch.bind(&record.id, Some(Record { image, ..record.clone() }));
}

/// Vectors that were computed in the background, for an image that had this picture then.
pub struct Computed {
    pub number: ImageNumber,
    pub hash: ContentHash,
    pub vectors: Vec<Extracted>,
}

/// Stores them unless the picture has changed meanwhile.
pub fn fill_in(batch: &mut Batch, computed: &[Computed]) -> Result<()> {
    let images = Slot::read_all(&computed.iter().map(|one| schema::image(one.number)).collect_vec(), batch)?;
    for (one, image) in computed.iter().zip(images) {
        if image.is_some_and(|image| image.original.hash == one.hash) {
            fill_in_one(batch, one.number, &one.vectors)?;
        }
    }
    Ok(())
}

fn next_number(batch: &mut Batch) -> ImageNumber {
    batch.counters.next_image += 1;
    ImageNumber(batch.counters.next_image - 1)
}

fn add_vectors(batch: &mut Batch, number: ImageNumber, extracted: &[Extracted]) -> Result<()> {
    let mut changes_rankings = false;
    for column in batch.registry()?.iter() {
        if let Some(vector) = Extracted::find(extracted, &column.descriptor) {
            batch.push(schema::vector(column.id, number).set(vector));
            changes_rankings |= column.descriptor.scaling.is_some();
        }
    }
    batch.counters.revision += u64::from(changes_rankings);
    Ok(())
}

/// Also drops the image's values of the descriptors that these supersede.
pub(super) fn fill_in_one(batch: &mut Batch, number: ImageNumber, extracted: &[Extracted]) -> Result<()> {
    add_vectors(batch, number, extracted)?;
    let registry = batch.registry()?;
    let added = registry.iter().filter(|column| Extracted::find(extracted, &column.descriptor).is_some());
    for (new, old) in added.cartesian_product(registry.iter()) {
        if new.descriptor.supersedes(&old.descriptor) {
            batch.push(schema::vector(old.id, number).remove());
        }
    }
    Ok(())
}

pub(super) fn read_vectors(batch: &Batch, number: ImageNumber) -> Result<AllVectors> {
    Ok(Slot::read_all(&batch.descriptors().map(|id| schema::vector(id, number)).collect_vec(), batch)?)
}

pub(super) fn write_vectors(batch: &mut Batch, number: ImageNumber, vectors: &[Option<Vector>]) {
    for (id, vector) in batch.descriptors().zip(vectors) {
        batch.push(schema::vector(id, number).set_or_remove(vector.as_ref()));
    }
}
