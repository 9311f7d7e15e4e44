//! `lookalike import`: a folder tree to a running server.

use std::io::Write;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use bytes::Bytes;
use clap::Args;
use clap::builder::BoolishValueParser;
use serde_json::{Value, json};

use super::client::{Client, Remote};
use crate::http::{ImportEntry, UploadAnswer, UploadResult};
use crate::import::{self, Batch, Destination};
use crate::library::Outcome;

#[derive(Args)]
pub struct Import {
    /// Each picture's id is its path below this folder
    folder: PathBuf,
    #[command(flatten)]
    remote: Remote,
    #[command(flatten)]
    flags: ImportFlags,
}

#[derive(Args)]
#[command(next_help_heading = "Importing")]
pub struct ImportFlags {
    /// Label each picture with the name of the folder that it is in
    #[arg(long, env = "LOOKALIKE_LABEL_FROM_FOLDER", value_parser = BoolishValueParser::new())]
    label_from_folder: bool,
    /// CSV or JSON Lines with an `id` column, labels and metadata
    #[arg(long, env = "LOOKALIKE_METADATA", value_name = "FILE")]
    metadata: Option<PathBuf>,
    /// Replace the picture of an id that holds a different one
    #[arg(long, env = "LOOKALIKE_REPLACE", value_parser = BoolishValueParser::new())]
    replace: bool,
    /// Bring back pictures that were deleted, and labels that were rejected
    #[arg(long, env = "LOOKALIKE_RESTORE", value_parser = BoolishValueParser::new())]
    restore: bool,
}

impl From<ImportFlags> for import::Options {
    fn from(ImportFlags { label_from_folder, metadata, replace, restore }: ImportFlags) -> Self {
        Self { label_from_folder, metadata, replace, restore }
    }
}

impl Import {
    /// Returns whether no file failed.
    pub fn run(self) -> Result<bool> {
        let client = Client::new(self.remote)?;
        let stats: Value = client.get("/stats")?.json()?;
        ensure!(stats["read_only"] != true, "the read key cannot import; give the server's --api-key");
        let max_bytes = stats["limits"]["max_bytes"].as_u64().context("that is not a Lookalike server")? as usize;
        let tally = import::import(&self.folder, &self.flags.into(), &Server { client, max_bytes })?;
        println!("{tally}");
        Ok(tally.failed == 0)
    }
}

struct Server {
    client: Client,
    max_bytes: usize,
}

impl Server {
    fn post(&self, content_type: &str, body: Vec<u8>) -> Result<Vec<UploadResult>> {
        Ok(self.client.post("/import", content_type, body)?.json::<UploadAnswer>()?.images)
    }

    fn post_pictures(&self, entries: &[&ImportEntry], pictures: &[&Bytes]) -> Result<Vec<UploadResult>> {
        let boundary = format!("{:032x}", fastrand::u128(..));
        let (entries, mut body) = (serde_json::to_vec(entries)?, Vec::new());
        for (name, bytes) in
            [("entries", &entries[..])].into_iter().chain(pictures.iter().map(|picture| ("image", &picture[..])))
        {
            write!(body, "--{boundary}\r\nContent-Disposition: form-data; name=\"{name}\"\r\n\r\n")?;
            body.extend_from_slice(bytes);
            body.extend_from_slice(b"\r\n");
        }
        write!(body, "--{boundary}--\r\n")?;
        self.post(&format!("multipart/form-data; boundary={boundary}"), body)
    }
}

impl Destination for Server {
    fn max_bytes(&self) -> usize {
        self.max_bytes
    }

    /// Asks by hash first, so that a second run sends no picture again.
    fn send(&self, mut batch: Batch) -> Result<Vec<UploadResult>> {
        for (entry, picture) in &mut batch {
            entry.hash = picture.as_ref().map(|picture| blake3::hash(picture).to_string());
        }
        let entries: Vec<_> = batch.iter().map(|(entry, _)| entry).collect();
        let mut results = self.post("application/json", json!({"entries": entries}).to_string().into())?;
        let needed = results.iter_mut().zip(&batch).filter(|(result, _)| result.status == Outcome::Needed);
        let needed = needed.filter_map(|(result, (entry, picture))| Some((result, entry, picture.as_ref()?)));
        let (slots, entries, pictures): (Vec<_>, Vec<_>, Vec<_>) = itertools::multiunzip(needed);
        if !slots.is_empty() {
            slots.into_iter().zip(self.post_pictures(&entries, &pictures)?).for_each(|(slot, result)| *slot = result);
        }
        Ok(results)
    }

    fn finish(&self) -> Result<()> {
        self.client.post("/refit", "application/json", Vec::new()).map(drop)
    }
}
