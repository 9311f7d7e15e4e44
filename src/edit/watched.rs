//! Images follow their files in the watched folder. That is nobody's edit, so none of it enters the history.

use std::path::Path;
use std::sync::Arc;

use hashbrown::{HashMap, HashSet};
use itertools::Itertools;

use super::{Batch, duplicates, findings, pictures, trash};
use crate::error::{Error, Result};
use crate::record::{self, Image, Mark, Metadata, Original, Record, Source, Verdict, WatchedFile};
use crate::store::schema::watched::{self, PassedOver};
use crate::store::schema::{self, Digest, Trashed};

/// Where an image's file is now.
pub struct Relocation {
    /// As the scan saw it. Nothing is done if its picture or its file has changed since.
    pub image: Arc<Image>,
    /// It keeps its old id while another image has this one.
    pub id: Box<str>,
    pub file: WatchedFile,
    pub sidecar: Option<Metadata>,
    /// Someone has tried in vain to read it where it was.
    pub was_missed: bool,
}

impl Relocation {
    fn original(&self, earlier: &Original) -> Original {
        Original {
            filename: self.file.path.rsplit('/').next().map(Into::into),
            sidecar: self.sidecar.clone().unwrap_or_else(|| earlier.sidecar.clone()),
            file: Some(Box::new(self.file.clone())),
            ..earlier.clone()
        }
    }
}

/// An image whose file is gone.
pub struct Loss {
    pub image: Arc<Image>,
    /// A later image of the same bytes and file name: the file may have been moved by copying it and deleting it.
    pub heir: Option<Arc<Image>>,
}

pub fn set_folder(batch: &mut Batch, folder: &Path) {
    batch.push(watched::folder().set(&folder.into()));
}

/// Enters or removes each path's entry.
pub fn pass_over(batch: &mut Batch, changes: &[(Digest, Option<PassedOver>)]) {
    for (path, entry) in changes {
        batch.push(watched::passed_over(*path).set_or_remove(entry.as_ref()));
    }
}

/// All at once, so that images can swap ids. Returns those that are in the library then. It must be committed alone.
pub fn relocate(batch: &mut Batch, relocations: &[Relocation]) -> Result<Vec<Arc<Image>>> {
    let records = batch.catalog.numbered(&relocations.iter().map(|one| one.image.number).collect_vec())?;
    let live = relocations.iter().zip(&records).filter_map(|(one, record)| Some((one, record.as_ref()?)));
    let live = live.filter(|(one, record)| is_as_seen(record, &one.image)).collect_vec();
    let renamed = renamable(batch, &live)?;
    for (_, record) in live.iter().filter(|(_, record)| renamed.contains(&*record.id)) {
        leave_id(batch, record)?;
        batch.bind(&record.id, None);
        batch.counters.revision += 1;
    }
    let mut relocated = Vec::new();
    for &(one, record) in &live {
        let id = if renamed.contains(&*record.id) { &one.id } else { &record.id };
        let image = Arc::new(Image { number: record.number, id: id.clone(), original: one.original(&record.original) });
        if image != record.image {
            batch.push(schema::image(image.number).set(&image));
        }
        if one.was_missed {
            findings::revisit(batch, image.number);
        }
        batch.bind(id, Some(Record { image: image.clone(), ..record.clone() }));
        relocated.push(image);
    }
    for (one, _) in relocations.iter().zip(&records).filter(|(_, record)| record.is_none()) {
        relocated.extend(relocate_trashed(batch, one)?);
    }
    Ok(relocated)
}

/// The present ids of the images whose new one is free, or is given up by another of them.
fn renamable<'a>(batch: &Batch, live: &[(&'a Relocation, &'a Record)]) -> Result<HashSet<&'a str>> {
    let wishes = live.iter().filter(|(one, record)| one.id != record.id && record::check_id(&one.id).is_ok());
    let old_by_new: HashMap<&str, &str> = wishes.map(|(one, record)| (&*one.id, &*record.id)).collect();
    let mut renamable: HashSet<&str> = old_by_new.values().copied().collect();
    let outside = old_by_new.keys().copied().filter(|id| !renamable.contains(id)).collect_vec();
    for (&taken, _) in outside.iter().zip(batch.records(&outside)?).filter(|(_, holder)| holder.is_some()) {
        // Each one that has to stay holds up the next.
        for staying in std::iter::successors(old_by_new.get(taken), |id| old_by_new.get(*id)) {
            renamable.remove(staying);
        }
    }
    Ok(renamable)
}

/// A missing image comes back. One that a person has trashed stays, and can still be restored.
fn relocate_trashed(batch: &mut Batch, relocation: &Relocation) -> Result<Option<Arc<Image>>> {
    let trashed = batch.get(schema::trashed(relocation.image.number))?;
    let Some(mut trashed) = trashed.filter(|trashed| is_as_seen(&trashed.image, &relocation.image)) else {
        return Ok(None);
    };
    let id = if record::check_id(&relocation.id).is_ok() { relocation.id.clone() } else { trashed.image.id.clone() };
    trashed.image.original = relocation.original(&trashed.image.original);
    if trashed.is_missing {
        let is_free = batch.record(&id)?.is_none();
        return is_free.then(|| Ok(trash::bring_back(batch, &trashed, &id)?.image)).transpose();
    }
    trash::unfile(batch, &trashed)?;
    trash::remember_deletions(batch, &id, std::iter::once(Digest::of_picture(&trashed.image.original.hash)))?;
    trashed.image.id = id;
    trash::enter(batch, &trashed).map(|()| None)
}

/// Moves them to the trash, and returns how many they were. It must be committed alone.
pub fn note_losses(batch: &mut Batch, losses: &[Loss]) -> Result<usize> {
    let records = batch.catalog.numbered(&losses.iter().map(|loss| loss.image.number).collect_vec())?;
    batch.prefetch(losses.iter().map(|loss| schema::deleted(&loss.image.id).key).collect())?;
    let mut count = 0;
    for (loss, record) in losses.iter().zip(records) {
        let Some(record) = record.filter(|record| is_as_seen(record, &loss.image)) else { continue };
        if let Some(heir) = &loss.heir {
            match bequeath(batch, &record, heir) {
                // Together they would be past a limit, and the trash has them still.
                Err(Error::Invalid(_)) => {}
                other => other?,
            }
        }
        leave_id(batch, &record)?;
        trash::remove(batch, &record);
        let image = (*record.image).clone();
        trash::enter(batch, &Trashed { image, time: batch.now, replaced_in: None, is_missing: true })?;
        count += 1;
    }
    Ok(count)
}

/// What people did to an image passes to its heir, unless they have worked on that too.
fn bequeath(batch: &mut Batch, record: &Record, heir: &Image) -> Result<()> {
    let is_imported = |mark: &Mark| mark.verdict == Verdict::Given(Source::Import);
    let heir = batch.record(&heir.id)?.filter(|now| {
        is_as_seen(now, heir) && now.marks.all().iter().all(|mark| is_imported(mark) || mark.is_predicted())
    });
    let Some(heir) = heir else { return Ok(()) };
    let estate = Record { marks: record.marks.without(is_imported), ..record.clone() };
    duplicates::absorb(batch, &heir, &[estate], &mut Vec::new())?;
    let own = pictures::read_vectors(batch, heir.number)?;
    let inherited = pictures::read_vectors(batch, record.number)?;
    for (descriptor, (own, inherited)) in batch.descriptors().zip(own.iter().zip(&inherited)) {
        if let (None, Some(vector)) = (own, inherited) {
            batch.push(schema::vector(descriptor, heir.number).set(vector));
        }
    }
    Ok(())
}

/// Nobody has deleted this picture, even if someone once did and restored it.
fn leave_id(batch: &mut Batch, record: &Record) -> Result<()> {
    let own = Digest::of_deletion(&record.id, Digest::of_picture(&record.original.hash));
    let mut deletions = batch.get(schema::deleted(&record.id))?.unwrap_or_default();
    deletions.retain(|&deletion| deletion != own);
    batch.push(schema::deleted(&record.id).set(&deletions));
    Ok(())
}

fn is_as_seen(image: &Image, seen: &Image) -> bool {
    image.number == seen.number
        && image.original.hash == seen.original.hash
        && image.original.file == seen.original.file
}
