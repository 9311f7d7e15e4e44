//! Where a library lives: in a folder, or in a database and a bucket.

use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use clap::Args;

use crate::catalog::Searched;
use crate::store::archive::Totals;
use crate::store::local::{self, LocalSite};
use crate::store::postgres::{Database, DatabaseSite, Index};
use crate::store::{Blobs, Site, Storage, bucket};

#[derive(Args)]
pub struct DataFolder {
    /// The folder that holds the library
    #[arg(long, env = "LOOKALIKE_DATA", default_value = "lookalike-data", value_name = "DIR")]
    pub data: PathBuf,
}

#[derive(Args)]
pub struct Place {
    #[command(flatten)]
    folder: DataFolder,
    /// Keeps the library in PostgreSQL, where several servers can share it, and not in --data
    #[arg(long, env = "LOOKALIKE_DATABASE_URL", hide_env_values = true, requires = "blobs", value_name = "URL")]
    database_url: Option<String>,
    /// With --database-url, where the pictures go: s3://bucket/prefix or file:///folder
    #[arg(long, env = "LOOKALIKE_BLOBS", hide_env_values = true, requires = "database_url", value_name = "URL")]
    blobs: Option<String>,
}

#[derive(Args)]
pub struct CollectionFlag {
    /// One collection, in place of `default`, or of the whole server where a command takes that
    #[arg(id = "collection", long, env = "LOOKALIKE_COLLECTION", value_name = "NAME")]
    pub name: Option<String>,
}

/// The collection `default`, and where the others are.
pub struct Opened {
    pub storage: Storage,
    pub searched: Searched,
    pub site: Arc<dyn Site>,
}

type Shared = (Arc<Database>, Arc<dyn Blobs>);

impl Place {
    pub fn open(&self, index: Index) -> Result<Opened> {
        let Some((database, blobs)) = self.shared(index)? else {
            let data = &self.folder.data;
            let storage = local::open(data).with_context(|| format!("cannot open {}", data.display()))?;
            return Ok(Opened { storage, searched: Searched::InMemory, site: Arc::new(LocalSite::new(data)) });
        };
        let storage = Storage { entries: database.clone(), blobs: blobs.clone() };
        let searched = match index {
            Index::Memory => Searched::InMemory,
            Index::Postgres => Searched::InDatabase(database.clone()),
        };
        Ok(Opened { storage, searched, site: Arc::new(DatabaseSite { database, blobs }) })
    }

    /// Nothing may be written in a watched folder.
    pub fn check_outside(&self, watched: &Path) -> Result<()> {
        let (option, written) = match &self.blobs {
            Some(blobs) => ("--blobs", reqwest::Url::parse(blobs).ok().and_then(|url| url.to_file_path().ok())),
            None => ("--data", std::path::absolute(&self.folder.data).ok()),
        };
        let nearest = written.iter().flat_map(|path| path.ancestors()).find_map(|path| path.canonicalize().ok());
        let is_inside = nearest.zip(watched.canonicalize().ok()).is_some_and(|(path, folder)| path.starts_with(folder));
        ensure!(
            !is_inside,
            "the library would lie in {}, which is only read; give {option} a place outside it",
            watched.display()
        );
        Ok(())
    }

    pub fn restore(&self, archive: impl Read) -> Result<Totals> {
        Ok(match self.shared(Index::Memory)? {
            Some((database, blobs)) => database.restore(archive, &blobs)?,
            None => local::restore(archive, &self.folder.data)?,
        })
    }

    fn shared(&self, index: Index) -> Result<Option<Shared>> {
        let (Some(database), Some(blobs)) = (&self.database_url, &self.blobs) else { return Ok(None) };
        let database = Database::open(database, index).context("cannot open the library at --database-url")?;
        Ok(Some((database, bucket::open(blobs).context("cannot open the pictures at --blobs")?)))
    }
}
