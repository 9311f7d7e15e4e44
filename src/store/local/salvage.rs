//! Makes a library whole again after some of its commits were lost.
//!
//! What is left may count from too low, hold one id twice, or have a trash whose indexes are out of step.

use std::collections::BTreeMap;

use hashbrown::{HashMap, HashSet};

use super::journal::visit_all;
use crate::record::{ContentHash, Image, ImageNumber, Time};
use crate::store::schema::history::EditLog;
use crate::store::schema::{self, Counters, Trashed};
use crate::store::{Change, Key, Part, Result, Visitor, decode};

const DERIVED: [Part; 6] =
    [Part::Counters, Part::TrashByTime, Part::TrashById, Part::TrashByPicture, Part::EarlierPictures, Part::Cursor];

/// Visits the entries that `read` gives, which it calls twice, mended.
pub fn mended(read: impl Fn(Visitor) -> Result<()>, visit: Visitor) -> Result<()> {
    let mut remains = Remains::default();
    read(&mut |key, value| remains.add(&Key::from_bytes(key), value))?;
    let live: HashSet<ImageNumber> = remains.by_id.values().map(|image| image.number).collect();
    read(&mut |bytes, value| {
        let key = Key::from_bytes(bytes);
        let is_derived = DERIVED.into_iter().any(|part| key.is(part)) || key.is(Part::Trashed);
        let is_displaced = key.is(Part::Image) && !live.contains(&ImageNumber(key.number()));
        if is_derived || is_displaced { Ok(()) } else { visit(bytes, value) }
    })?;
    remains.trash.retain(|number, _| !live.contains(number));
    visit_all(&remains.into_changes(), visit)
}

#[derive(Default)]
struct Remains {
    counters: Counters,
    by_id: HashMap<Box<str>, Image>,
    trash: BTreeMap<ImageNumber, Trashed>,
}

impl Remains {
    fn add(&mut self, key: &Key, value: &[u8]) -> Result<()> {
        let counters = &mut self.counters;
        let of_image = [Part::Image, Part::Marks, Part::Metadata, Part::Vector, Part::Imported, Part::Trashed];
        let of_copies = [Part::Likeness, Part::Sketch, Part::Dismissals];
        if of_image.into_iter().chain(of_copies).any(|part| key.is(part)) {
            counters.next_image = counters.next_image.max(key.number() + 1);
        }
        if [Part::Descriptor, Part::Fit, Part::Vector].into_iter().any(|part| key.is(part)) {
            counters.next_descriptor = counters.next_descriptor.max(key.first_number() + 1);
        }
        if key.is(Part::Edits) {
            counters.next_edit_log = counters.next_edit_log.max(key.number() + 1);
            counters.history_bytes += value.len() as u64;
            let highest = decode::<EditLog>(value)?.edits.iter().map(|edit| edit.image.0 + 1).max();
            counters.next_image = counters.next_image.max(highest.unwrap_or(0));
        } else if key.is(Part::Counters) {
            let stored: Counters = decode(value)?;
            counters.next_image = counters.next_image.max(stored.next_image);
            counters.next_edit_log = counters.next_edit_log.max(stored.next_edit_log);
            counters.revision = stored.revision;
            counters.erased_since = stored.erased_since;
        } else if key.is(Part::Trashed) {
            self.trash.insert(ImageNumber(key.number()), decode(value)?);
        } else if key.is(Part::Image) {
            self.add_image(decode(value)?);
        }
        Ok(())
    }

    /// Of two images with one id, the older was deleted in a lost commit.
    fn add_image(&mut self, image: Image) {
        let Some(rival) = self.by_id.insert(image.id.clone(), image.clone()) else { return };
        let (older, newer) = if rival.number < image.number { (rival, image) } else { (image, rival) };
        self.trash
            .insert(older.number, Trashed { image: older, time: Time::now(), replaced_in: None, is_missing: false });
        self.by_id.insert(newer.id.clone(), newer);
    }

    fn into_changes(self) -> Vec<Change> {
        let mut changes = vec![schema::counters().set(&self.counters)];
        let mut by_id = HashMap::<&str, Vec<ImageNumber>>::new();
        let mut by_picture = HashMap::<ContentHash, u64>::new();
        let mut by_owner = HashMap::<ImageNumber, Vec<ImageNumber>>::new();
        for (&number, trashed) in &self.trash {
            changes.push(schema::trashed(number).set(trashed));
            changes.push(schema::trash_by_time(trashed.time, number).set(&trashed.is_missing));
            by_id.entry(&trashed.image.id).or_default().push(number);
            *by_picture.entry(trashed.image.original.hash).or_default() += 1;
            if let Some(owner) = trashed.replaced_in {
                by_owner.entry(owner).or_default().push(number);
            }
        }
        changes.extend(by_id.iter().map(|(id, numbers)| schema::trash_by_id(id).set(numbers)));
        changes.extend(by_picture.iter().map(|(hash, count)| schema::trash_by_picture(hash).set(count)));
        changes.extend(by_owner.iter().map(|(&owner, numbers)| schema::earlier_pictures(owner).set(numbers)));
        changes
    }
}
