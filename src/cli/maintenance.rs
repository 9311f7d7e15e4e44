//! `lookalike backup`, `restore` and `verify`.

use std::fs::File;
use std::io::{BufReader, Seek};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use clap::Args;

use super::client::{Client, Remote};
use super::place::{CollectionFlag, DataFolder, Opened, Place};
use crate::collections;
use crate::store::postgres::Index;
use crate::store::{archive, local};

#[derive(Args)]
pub struct Backup {
    /// The archive to write; an earlier one is replaced only by a complete one
    file: PathBuf,
    #[command(flatten)]
    remote: Remote,
    #[command(flatten)]
    collection: CollectionFlag,
}

impl Backup {
    pub fn run(self) -> Result<()> {
        let target = std::path::absolute(&self.file)?;
        let folder = target.parent().unwrap_or(Path::new("/"));
        let mut draft =
            tempfile::NamedTempFile::new_in(folder).with_context(|| format!("cannot write in {}", folder.display()))?;
        let mut download = Client::new(self.remote)?.within(self.collection.name.as_deref()).get("/backup")?;
        std::io::copy(&mut download, &mut draft)
            .context("the backup broke off; the server's log may have the cause")?;
        draft.rewind()?;
        let totals = archive::read(BufReader::new(&mut draft), &mut |_, _| Ok(()))?;
        draft.as_file().sync_all()?;
        draft.persist(&target)?;
        File::open(folder)?.sync_all()?;
        println!("saved {} images in {}", totals.images, self.file.display());
        Ok(())
    }
}

#[derive(Args)]
pub struct Restore {
    /// An archive from `lookalike backup`
    file: PathBuf,
    #[command(flatten)]
    place: Place,
    #[command(flatten)]
    collection: CollectionFlag,
}

impl Restore {
    pub fn run(self) -> Result<()> {
        let file = File::open(&self.file).with_context(|| format!("cannot read {}", self.file.display()))?;
        let images = match self.collection.name.filter(|name| name != collections::DEFAULT) {
            None => self.place.restore(BufReader::new(file))?.images,
            Some(name) => {
                let Opened { storage, site, .. } = self.place.open(Index::Memory)?;
                collections::restore_one(BufReader::new(file), &name, &*storage.entries, &*site)?
            }
        };
        println!("restored {images} images");
        Ok(())
    }
}

#[derive(Args)]
pub struct Verify {
    #[command(flatten)]
    place: DataFolder,
    #[command(flatten)]
    collection: CollectionFlag,
    /// Rebuild what is damaged from what else the folder holds; nothing is destroyed. Without it, nothing is written
    #[arg(long)]
    repair: bool,
}

impl Verify {
    /// Returns whether the library is sound.
    pub fn run(self) -> Result<bool> {
        let report = local::verify(&self.place.data, self.repair, self.collection.name.as_deref())?;
        report.notes.iter().for_each(|note| println!("note: {note}"));
        report.problems.iter().for_each(|problem| println!("problem: {problem}"));
        println!("{} images, {} problems", report.images, report.problems.len());
        Ok(report.problems.is_empty())
    }
}
