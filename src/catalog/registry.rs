//! The descriptors that a library has ever held, each under a lasting number.

use serde::{Deserialize, Serialize};

use crate::descriptor::{Descriptor, Producer};
use crate::store::schema::{self, Counters, DescriptorId, Vector};
use crate::store::{Entries, KeyRange, Part, Reader, Result};

/// A registered descriptor. Those that a server searches are the columns of its table.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Column {
    pub id: DescriptorId,
    pub descriptor: Descriptor,
}

impl Column {
    /// By the server, from the picture.
    pub fn is_computed(&self) -> bool {
        self.descriptor.producer != Producer::Caller
    }

    pub fn values(&self, raw: &Vector) -> Vec<f32> {
        if self.is_computed() { raw.values() } else { raw.exact_values() }
    }
}

pub fn all(reader: &dyn Reader) -> Result<Vec<Column>> {
    let entries = KeyRange::of(Part::Descriptor).read(usize::MAX, reader)?;
    Ok(entries.into_iter().map(|(key, descriptor)| Column { id: DescriptorId(key.number()), descriptor }).collect())
}

/// Each descriptor's entry, which is made if there is none. Takes the write lock only then.
pub fn register(entries: &dyn Entries, descriptors: &[Descriptor]) -> Result<Vec<Column>> {
    let known = all(entries)?;
    if let Some(columns) = descriptors.iter().map(|descriptor| find(&known, descriptor)).collect() {
        return Ok(columns);
    }
    let transaction = entries.begin()?;
    // Another server may have been first.
    let known = all(entries)?;
    let mut counters = Counters::read(entries)?;
    let mut changes = Vec::new();
    let mut columns = Vec::new();
    for descriptor in descriptors {
        columns.push(find(&known, descriptor).unwrap_or_else(|| {
            let id = DescriptorId(counters.next_descriptor);
            counters.next_descriptor += 1;
            changes.push(schema::descriptor(id).set(descriptor));
            Column { id, descriptor: descriptor.clone() }
        }));
    }
    changes.push(schema::counters().set(&counters));
    transaction.commit(&changes)?;
    Ok(columns)
}

pub fn find(known: &[Column], descriptor: &Descriptor) -> Option<Column> {
    let found = known.iter().find(|column| column.descriptor.is_same_as(descriptor))?;
    Some(Column { id: found.id, descriptor: descriptor.clone() })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::catalog::testing::TestStore;

    #[test]
    fn a_descriptor_keeps_its_number_and_each_version_gets_its_own() {
        let store = TestStore::new();
        let ids = |versions: &[u32]| {
            let descriptors: Vec<_> = versions.iter().map(|&version| Descriptor::neural(version, 8)).collect();
            let columns = register(&*store.entries, &descriptors).unwrap();
            columns.iter().map(|column| column.id.0).collect::<Vec<_>>()
        };
        assert_eq!(ids(&[7]), [0]);
        assert_eq!(ids(&[9, 7]), [1, 0]);
        assert_eq!(ids(&[9]), [1]);
        assert_eq!(all(&*store.entries).unwrap()[0].descriptor, Descriptor::neural(7, 8));
    }
}
