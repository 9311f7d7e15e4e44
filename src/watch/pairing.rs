//! Works out which file is which image's, from the surest sign to the weakest.
//!
//! Labels are about a picture, so its bytes count for more than its path: when two files swap names, so do their images.

use std::collections::VecDeque;
use std::hash::Hash;

use hashbrown::{HashMap, HashSet};

use crate::import::File;
use crate::library::{Owner, Standing};
use crate::record::ContentHash;

/// What shows that a file is an image's.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Sign {
    /// It has not been touched, though its folder may have moved.
    Stamp,
    Content,
    /// It has other bytes, but is the same file or lies in its place.
    Edit,
}

/// Owners and files are named by their places in the lists.
pub struct Pairing<'a> {
    owners: &'a [Owner],
    files: &'a [File],
    pub pairs: Vec<(usize, usize, Sign)>,
    pub free_owners: Vec<usize>,
    pub free_files: Vec<usize>,
}

impl<'a> Pairing<'a> {
    /// Pairs those that can be told without reading anything.
    pub fn by_stamps(owners: &'a [Owner], files: &'a [File]) -> Self {
        let free_owners = (0..owners.len()).collect();
        let free_files = (0..files.len()).collect();
        let mut pairing = Self { owners, files, pairs: Vec::new(), free_owners, free_files };
        pairing.pair(
            Sign::Stamp,
            |owner| Some((&*owner.file().path, owner.file().stamp)),
            |file, _| Some((&*file.path, file.stamp)),
        );
        pairing.pair(Sign::Stamp, |owner| Some(owner.file().stamp), |file, _| Some(file.stamp));
        pairing.pair(
            Sign::Stamp,
            |owner| Some((&*owner.file().path, owner.file().stamp.without_identity())),
            |file, _| Some((&*file.path, file.stamp.without_identity())),
        );
        pairing
    }

    /// The free files that have the size of a free owner's picture.
    pub fn worth_hashing(&self) -> Vec<usize> {
        let sizes: HashSet<u64> =
            self.free_owners.iter().map(|&owner| self.owners[owner].image.original.bytes).collect();
        self.free_files.iter().copied().filter(|&file| sizes.contains(&self.files[file].stamp.bytes)).collect()
    }

    pub fn pair_the_rest(&mut self, hashes: &HashMap<usize, ContentHash>) {
        let own = |owner: &Owner| owner.image.original.hash;
        let read = |place: usize| hashes.get(&place).copied();
        self.pair(
            Sign::Content,
            |owner| Some((own(owner), owner.file().stamp.inode)),
            |file, place| Some((read(place)?, file.stamp.inode)),
        );
        self.pair(
            Sign::Content,
            |owner| Some((own(owner), &*owner.file().path)),
            |file, place| Some((read(place)?, &*file.path)),
        );
        // Someone who keeps a copy and then edits the file means the file.
        let sought: HashSet<ContentHash> = self.free_owners.iter().map(|&owner| own(&self.owners[owner])).collect();
        let identity = |owner: &Owner| owner.file().stamp.identity().filter(|_| owner.standing != Standing::Trashed);
        let is_new_picture = |place| read(place).is_none_or(|hash| !sought.contains(&hash));
        self.pair(Sign::Edit, identity, |file, place| file.stamp.identity().filter(|_| is_new_picture(place)));
        self.pair(
            Sign::Content,
            |owner| Some((own(owner), owner.image.original.filename.as_deref()?)),
            |file, place| Some((read(place)?, file.name())),
        );
        self.pair(Sign::Content, |owner| Some(own(owner)), |_, place| read(place));
        self.pair(Sign::Edit, identity, |file, _| file.stamp.identity());
        self.pair(
            Sign::Edit,
            |owner| (owner.standing == Standing::Live).then_some(&*owner.file().path),
            |file, _| Some(&*file.path),
        );
    }

    /// Gives each free owner in turn the first free file that has its key.
    fn pair<K: Hash + Eq>(
        &mut self,
        sign: Sign,
        of_owner: impl Fn(&'a Owner) -> Option<K>,
        of_file: impl Fn(&'a File, usize) -> Option<K>,
    ) {
        if self.free_owners.is_empty() {
            return;
        }
        let mut files = HashMap::<K, VecDeque<usize>>::with_capacity(self.free_files.len());
        for &place in &self.free_files {
            if let Some(key) = of_file(&self.files[place], place) {
                files.entry(key).or_default().push_back(place);
            }
        }
        let mut is_taken = vec![false; self.files.len()];
        self.free_owners.retain(|&owner| {
            let found = of_owner(&self.owners[owner]).and_then(|key| files.get_mut(&key)?.pop_front());
            if let Some(file) = found {
                is_taken[file] = true;
                self.pairs.push((owner, file, sign));
            }
            found.is_none()
        });
        self.free_files.retain(|&file| !is_taken[file]);
    }
}
