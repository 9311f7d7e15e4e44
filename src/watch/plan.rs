//! Decides what a scan means: which images have moved, changed or gone, which files are new, and what has to wait.

use std::io::ErrorKind;
use std::path::Path;
use std::time::Instant;

use hashbrown::{HashMap, HashSet};
use itertools::Itertools;
use rayon::prelude::*;

use super::Watcher;
use super::pairing::{Pairing, Sign};
use super::passed_over::{self, Update};
use super::recollection::Setback;
use crate::import::{File, Walk};
use crate::library::{Owner, Standing};
use crate::store::schema::Digest;
use crate::store::schema::watched::PassedOver;

#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Outlook {
    #[default]
    Settled,
    /// Files are changing that do not seem to be pictures.
    Stirring,
    /// The next round has work to do.
    Unfinished,
    Away,
}

#[derive(Default)]
pub struct Plan<'a> {
    pub pairs: Vec<(&'a Owner, &'a File, Sign)>,
    pub gone: Vec<&'a Owner>,
    pub new: Vec<&'a File>,
    pub passed_over: Vec<Update>,
    pub outlook: Outlook,
}

/// The files that cannot be judged now, any of which may turn out to be an image's.
#[derive(Default)]
struct Doubts<'a> {
    paths: HashSet<&'a str>,
    identities: HashSet<(u64, i64)>,
    sizes: HashSet<u64>,
}

impl<'a> Doubts<'a> {
    fn add(&mut self, file: &'a File) {
        self.paths.insert(&file.path);
        self.identities.extend(file.stamp.identity());
        self.sizes.insert(file.stamp.bytes);
    }

    fn concern(&self, owner: &Owner) -> bool {
        let file = owner.file();
        Path::new(&*file.path).ancestors().filter_map(Path::to_str).any(|path| self.paths.contains(path))
            || file.stamp.identity().is_some_and(|identity| self.identities.contains(&identity))
            || self.sizes.contains(&owner.image.original.bytes)
    }
}

impl Watcher {
    pub(super) fn plan<'a>(
        &mut self,
        owners: &'a [Owner],
        found: &'a Walk,
        passed: HashMap<Digest, PassedOver>,
    ) -> Plan<'a> {
        let files = &found.files;
        let mut pairing = Pairing::by_stamps(owners, files);
        let is_owned = |file| pairing.free_files.binary_search(&file).is_err();
        let (is_passed, passed_over) = passed_over::sift(passed, files, is_owned);
        pairing.free_files.retain(|&file| !is_passed[file]);
        let loose = pairing.free_owners.iter().map(|&owner| owners[owner].image.number);
        let long_loose = self.recollection.note_loose_images(loose);

        let mut plan = Plan { passed_over, ..Plan::default() };
        let unreadable = found.unreadable.iter().filter(|one| one.cause.kind() != ErrorKind::NotFound);
        let mut doubts = Doubts { paths: unreadable.map(|one| &*one.path).collect(), ..Doubts::default() };
        plan.outlook = self.set_aside(&mut pairing.free_files, files, &mut doubts);
        let hash = |file: usize| (file, files[file].hash(&self.folder));
        let mut hashes = HashMap::new();
        let mut unread = HashSet::new();
        for (file, hash) in pairing.worth_hashing().into_par_iter().map(hash).collect::<Vec<_>>() {
            match hash {
                Some(hash) => drop(hashes.insert(file, hash)),
                None => drop(unread.insert(file)),
            }
        }
        unread.iter().for_each(|&file| doubts.add(&files[file]));
        pairing.free_files.retain(|file| !unread.contains(file));
        pairing.pair_the_rest(&hashes);

        let mut is_sure = |owner: &Owner| {
            let is_confirmed = long_loose.contains(&owner.image.number);
            let is_in_doubt = doubts.concern(owner);
            if !is_confirmed || (is_in_doubt && plan.outlook != Outlook::Settled) {
                plan.outlook = Outlook::Unfinished;
            }
            is_confirmed && !is_in_doubt
        };
        let pairs = pairing.pairs.iter().map(|&(owner, file, sign)| (&owners[owner], &files[file], sign));
        plan.pairs = pairs.filter(|&(owner, _, sign)| sign == Sign::Stamp || is_sure(owner)).collect();
        let unpaired = pairing.free_owners.iter().map(|&owner| &owners[owner]);
        plan.gone = unpaired.filter(|owner| owner.standing == Standing::Live && is_sure(owner)).collect();
        plan.new = pairing.free_files.iter().map(|&file| &files[file]).collect();
        plan
    }

    /// Takes out the files that are still changing, and those that it is too early to try again.
    fn set_aside<'a>(&mut self, free: &mut Vec<usize>, files: &'a [File], doubts: &mut Doubts<'a>) -> Outlook {
        let loose = free.iter().map(|&file| &files[file]).collect_vec();
        let mut are_quiet = self.recollection.note_loose_files(&loose).into_iter();
        let mut outlook = Outlook::Settled;
        free.retain(|&file| {
            let file = &files[file];
            if are_quiet.next() == Some(false) {
                outlook = outlook.max(if file.is_named_as_picture() { Outlook::Unfinished } else { Outlook::Stirring });
                doubts.add(file);
                return false;
            }
            match self.recollection.setback(file) {
                Some(Setback::BadPicture) => false,
                Some(Setback::IdTaken) => self.library.record(&file.path).is_err(),
                Some(Setback::Passing { until, .. }) if Instant::now() < until => {
                    doubts.add(file);
                    false
                }
                _ => true,
            }
        });
        outlook
    }
}
