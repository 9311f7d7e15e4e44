//! Tells the files that are known to be no image: those that are no picture, and those whose image was erased.

use hashbrown::HashMap;
use itertools::Itertools;

use crate::import::File;
use crate::record::Stamp;
use crate::store::schema::Digest;
use crate::store::schema::watched::PassedOver;

/// An entry to store for a path, or to remove.
pub type Update = (Digest, Option<PassedOver>);

pub fn entry(file: &File, is_erased: bool) -> Update {
    let path = Digest::of(&file.path);
    (path, Some(PassedOver { path, stamp: file.stamp, is_erased }))
}

/// Says for each file whether it is passed over, and how the entries are to change. An image's own file never is.
pub fn sift(
    mut entries: HashMap<Digest, PassedOver>,
    files: &[File],
    is_owned: impl Fn(usize) -> bool,
) -> (Vec<bool>, Vec<Update>) {
    let mut is_passed = vec![false; files.len()];
    let mut updates = Vec::new();
    if entries.is_empty() {
        return (is_passed, updates);
    }
    for (place, file) in files.iter().enumerate() {
        let path = Digest::of(&file.path);
        let Some(entry) = entries.get(&path) else { continue };
        is_passed[place] = !is_owned(place) && holds_for(entry, file);
        if is_passed[place] {
            entries.remove(&path);
        }
    }
    // An erased image's file stays out when it moves, and when its disk comes back.
    let through_moves = |stamp: &Stamp| (stamp.inode, stamp.bytes, stamp.modified);
    let (erased, outdated): (Vec<PassedOver>, Vec<PassedOver>) =
        entries.into_values().partition(|entry| entry.is_erased);
    updates.extend(outdated.iter().map(|entry| (entry.path, None)));
    let mut elsewhere = erased.iter().map(|entry| (through_moves(&entry.stamp), entry.path)).into_group_map();
    let mut moved = Vec::new();
    for (place, file) in files.iter().enumerate() {
        if !is_passed[place]
            && let Some(earlier) = elsewhere.get_mut(&through_moves(&file.stamp)).and_then(Vec::pop)
        {
            updates.push((earlier, None));
            is_passed[place] = !is_owned(place);
            moved.extend(is_passed[place].then(|| entry(file, true)));
        }
    }
    updates.extend(moved);
    (is_passed, updates)
}

fn holds_for(entry: &PassedOver, file: &File) -> bool {
    match entry.is_erased {
        true => (entry.stamp.bytes, entry.stamp.modified) == (file.stamp.bytes, file.stamp.modified),
        false => entry.stamp.without_identity() == file.stamp.without_identity(),
    }
}
