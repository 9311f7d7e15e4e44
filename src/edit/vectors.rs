//! Callers' own descriptors, and their vectors.

use std::collections::BTreeMap;

use super::Batch;
use crate::catalog::Column;
use crate::descriptor::{CallerMetric, Descriptor, Producer};
use crate::error::{Error, Result};
use crate::record::{ImageNumber, Record, check_length};
use crate::store::schema::history::{Before, Edit};
use crate::store::schema::{self, DescriptorId, Digest, Vector};
use crate::store::{Key, KeyRange, Reader};

const MAX_DESCRIPTORS: usize = 32;

/// By their descriptors' names. `None` removes one.
pub type GivenVectors = BTreeMap<String, Option<Vec<f32>>>;

/// They fit their descriptors.
pub(super) struct Checked(Vec<(DescriptorId, Option<Vector>)>);

fn callers(batch: &mut Batch) -> Result<Vec<Column>> {
    Ok(batch.registry()?.iter().filter(|column| column.descriptor.producer == Producer::Caller).cloned().collect())
}

fn find(columns: &[Column], name: &str) -> Option<Column> {
    columns
        .iter()
        .find(|column| column.descriptor.producer == Producer::Caller && *column.descriptor.name == *name)
        .cloned()
}

/// Returns false if it was there already. The batch must be committed alone.
pub fn declare(batch: &mut Batch, name: &str, dimensions: usize, metric: CallerMetric) -> Result<bool> {
    let columns = callers(batch)?;
    let id = DescriptorId(batch.counters.next_descriptor);
    let descriptor = Descriptor::callers(name, id.0 as u32, dimensions, metric);
    if let Some(Column { descriptor: held, .. }) = find(&columns, name) {
        let is_same = held.dimensions == dimensions && held.scaling == descriptor.scaling;
        return if is_same { Ok(false) } else { Err(Error::DescriptorTaken { name: name.into() }) };
    }
    check_length("the collection", columns.len() + 1, MAX_DESCRIPTORS, "descriptors of its own")?;
    batch.counters.next_descriptor += 1;
    batch.push(schema::descriptor(id).set(&descriptor));
    Ok(true)
}

/// Erases it with all its vectors, those in the trash too. The batch must be committed alone.
pub fn drop_descriptor(batch: &mut Batch, name: &str) -> Result<()> {
    let column = find(&batch.registry()?, name).ok_or_else(|| Error::NoDescriptor { name: name.into() })?;
    let key_of = |number| schema::vector(column.id, ImageNumber(number)).key;
    let mut numbers = Vec::new();
    batch.scan(&KeyRange::between(key_of(0), &key_of(batch.counters.next_image)), usize::MAX, &mut |key, _| {
        numbers.push(ImageNumber(Key::from_bytes(key).number()));
        Ok(())
    })?;
    for number in numbers {
        batch.push(schema::vector(column.id, number).remove());
    }
    batch.push(schema::descriptor(column.id).remove());
    batch.push(schema::fit(column.id).remove());
    batch.note_erasure();
    Ok(())
}

pub(super) fn check(batch: &mut Batch, given: &GivenVectors) -> Result<Checked> {
    let mut checked = Vec::new();
    for (name, values) in given {
        let undeclared =
            || Error::impossible("vectors", format!("names {name:?}; declare it with PUT /descriptors/NAME"));
        let Column { id, descriptor } = find(&batch.registry()?, name).ok_or_else(undeclared)?;
        if let Some(values) = values {
            descriptor.check(values).map_err(|fault| Error::impossible("vectors", format!("has one that {fault}")))?;
        }
        checked.push((id, values.as_deref().map(Vector::exact)));
    }
    Ok(Checked(checked))
}

/// The keys that setting these will read.
pub(super) fn keys_of(batch: &mut Batch, number: ImageNumber, given: &GivenVectors) -> Result<Vec<Key>> {
    let registry = batch.registry()?;
    Ok(given.keys().filter_map(|name| Some(schema::vector(find(&registry, name)?.id, number).key)).collect())
}

/// For a picture that has just come. They belong to it, so undoing its arrival takes them along.
pub(super) fn add_to_new_picture(batch: &mut Batch, number: ImageNumber, Checked(vectors): Checked) {
    for (descriptor, vector) in vectors {
        batch.push(schema::vector(descriptor, number).set_or_remove(vector.as_ref()));
    }
}

/// Returns whether any has changed.
pub(super) fn set(batch: &mut Batch, record: &Record, Checked(vectors): Checked) -> Result<bool> {
    let edits_before = batch.edits.len();
    for (descriptor, vector) in vectors {
        set_one(batch, record, descriptor, vector)?;
    }
    Ok(batch.edits.len() > edits_before)
}

fn set_one(batch: &mut Batch, record: &Record, descriptor: DescriptorId, vector: Option<Vector>) -> Result<()> {
    let held = batch.get(schema::vector(descriptor, record.number))?;
    if held != vector {
        batch.push(schema::vector(descriptor, record.number).set_or_remove(vector.as_ref()));
        batch.counters.revision += 1;
        let picture = Digest::of_picture(&record.original.hash);
        batch.edits.push(Edit::new(record.number, Before::Vector { descriptor, picture, held }));
    }
    Ok(())
}

/// Returns false, and does nothing, if the image has another picture by now or the descriptor is gone.
pub(super) fn restore(batch: &mut Batch, record: &Record, before: Before) -> Result<bool> {
    let Before::Vector { descriptor, picture, held } = before else { return Ok(false) };
    let is_declared = batch.registry()?.iter().any(|column| column.id == descriptor);
    if !is_declared || picture != Digest::of_picture(&record.original.hash) {
        return Ok(false);
    }
    set_one(batch, record, descriptor, held).map(|()| true)
}
