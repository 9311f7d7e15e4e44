//! `lookalike import`: a folder tree to a running server.

use std::io::Write;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use bytes::Bytes;
use clap::Args;
use clap::builder::BoolishValueParser;
use itertools::Itertools;
use serde::Serialize;
use serde_json::Value;

use super::client::{Client, Remote};
use super::place::CollectionFlag;
use crate::descriptor::Descriptor;
use crate::edit::upload::{Applied, Outcome, Upload};
use crate::http::{self, Code, ImportEntry, UploadAnswer, UploadResult};
use crate::import::{self, Destination, Refusal, Sent};

#[derive(Args)]
pub struct Import {
    /// Each picture's id is its path below this folder. Without one, --metadata is for images that the server has
    #[arg(required_unless_present = "metadata")]
    folder: Option<PathBuf>,
    #[command(flatten)]
    remote: Remote,
    #[command(flatten)]
    collection: CollectionFlag,
    /// A matrix for one of your own descriptors, with a row for each row of --metadata; a row of NaN has no vector
    #[arg(long, requires = "metadata", value_parser = parse_vectors, value_name = "NAME=FILE.npy", help_heading = "Importing")]
    vectors: Vec<(String, PathBuf)>,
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
    /// Replace the picture of an id that holds a different one, which goes to the trash
    #[arg(long, env = "LOOKALIKE_REPLACE", value_parser = BoolishValueParser::new())]
    replace: bool,
    /// Apply all that the folder and the sheet say, over what people have deleted, rejected or changed since
    #[arg(long, env = "LOOKALIKE_RESTORE", value_parser = BoolishValueParser::new())]
    restore: bool,
    /// Leave out the files and folders that match, such as '*.png', 'drafts' or '2020/raw/*'; give it as often as needed
    #[arg(long, env = "LOOKALIKE_EXCLUDE", value_name = "GLOB")]
    exclude: Vec<String>,
    /// Take in hidden and system files and folders too
    #[arg(long, env = "LOOKALIKE_HIDDEN", value_parser = BoolishValueParser::new())]
    hidden: bool,
}

impl From<ImportFlags> for import::Options {
    fn from(ImportFlags { label_from_folder, metadata, replace, restore, exclude, hidden }: ImportFlags) -> Self {
        Self { label_from_folder, metadata, vectors: Vec::new(), replace, restore, exclude, hidden }
    }
}

fn parse_vectors(text: &str) -> Result<(String, PathBuf)> {
    let (name, path) = text.split_once('=').context("write the descriptor's name, `=` and the file")?;
    Ok((name.into(), path.into()))
}

/// As the server's statistics describe it.
fn declared(stats: &Value, name: &str) -> Option<Descriptor> {
    let listed = stats["descriptors"].as_array()?.iter().find(|listed| listed["name"] == name)?;
    let metric = serde_json::from_value(listed["metric"].clone()).ok()?;
    Some(Descriptor::callers(name, 0, listed["dimensions"].as_u64()? as usize, metric))
}

impl Import {
    /// Returns whether no file failed.
    pub fn run(self) -> Result<bool> {
        let client = Client::new(self.remote)?.within(self.collection.name.as_deref());
        let stats: Value = client.get("/stats")?.json()?;
        ensure!(stats["read_only"] != true, "a read key cannot import; give a write key, or the server's --api-key");
        let max_bytes = stats["limits"]["max_bytes"].as_u64().context("that is not a Lookalike server")? as usize;
        let mut options = import::Options::from(self.flags);
        ensure!(self.vectors.iter().map(|(name, _)| name).all_unique(), "--vectors names a descriptor twice");
        for (name, path) in self.vectors {
            let undeclared =
                || format!("there is no descriptor {name:?} of your own; declare it with PUT /descriptors/{name}");
            options.vectors.push((declared(&stats, &name).with_context(undeclared)?, path));
        }
        let tally = import::import(self.folder.as_deref(), &options, &Server { client, max_bytes })?;
        println!("{tally}");
        if let Some(change) = &tally.change {
            eprintln!("to take it back: POST /history/{change}/undo");
        }
        Ok(tally.failed == 0)
    }
}

#[derive(Serialize)]
struct Announcement<'a> {
    entries: &'a [ImportEntry],
    run: &'a str,
}

struct Server {
    client: Client,
    max_bytes: usize,
}

impl Server {
    fn post(&self, content_type: &str, body: Vec<u8>) -> Result<Sent> {
        let response = self.client.post("/import", content_type, body)?;
        let change = response.headers().get(http::CHANGE).and_then(|id| Some(id.to_str().ok()?.to_owned()));
        let results = response.json::<UploadAnswer>()?.images.into_iter().map(read_result).collect();
        Ok(Sent { results, change })
    }

    fn post_pictures(&self, entries: &[&ImportEntry], pictures: &[&Bytes], run: &str) -> Result<Sent> {
        let boundary = format!("{:032x}", fastrand::u128(..));
        let entries = serde_json::to_vec(entries)?;
        let texts = [("entries", &entries[..]), ("run", run.as_bytes())];
        let mut body = Vec::new();
        for (name, bytes) in texts.into_iter().chain(pictures.iter().map(|picture| ("image", &picture[..]))) {
            write!(body, "--{boundary}\r\nContent-Disposition: form-data; name=\"{name}\"\r\n\r\n")?;
            body.extend_from_slice(bytes);
            body.extend_from_slice(b"\r\n");
        }
        write!(body, "--{boundary}--\r\n")?;
        self.post(&format!("multipart/form-data; boundary={boundary}"), body)
    }
}

fn read_result(result: UploadResult) -> Result<Applied, Refusal> {
    match result.error {
        None => Ok(Applied { outcome: result.status, updated: result.updated }),
        Some(problem) if problem.code == Code::Conflict => Err(Refusal::Conflict),
        Some(problem) if problem.code == Code::NotFound => Err(Refusal::NoImage),
        Some(problem) => Err(Refusal::Other(problem.detail)),
    }
}

impl Destination for Server {
    fn max_bytes(&self) -> usize {
        self.max_bytes
    }

    /// Asks by hash first, so that a second run sends no picture again.
    fn send(&self, uploads: Vec<Upload>, run: &str) -> Result<Sent> {
        let entries: Vec<ImportEntry> = uploads.iter().map(ImportEntry::announcing).collect();
        let mut sent = self.post("application/json", serde_json::to_vec(&Announcement { entries: &entries, run })?)?;
        let needed = itertools::izip!(&mut sent.results, &entries, &uploads).filter_map(|(result, entry, upload)| {
            let is_needed = matches!(result, Ok(Applied { outcome: Outcome::Needed, .. }));
            Some((result, entry, upload.content.bytes().filter(|_| is_needed)?))
        });
        let (results, entries, pictures): (Vec<_>, Vec<_>, Vec<_>) = itertools::multiunzip(needed);
        if !results.is_empty() {
            let with_pictures = self.post_pictures(&entries, &pictures, run)?;
            for (result, new) in results.into_iter().zip(with_pictures.results) {
                *result = new;
            }
            sent.change = sent.change.or(with_pictures.change);
        }
        Ok(sent)
    }

    fn images(&self) -> Result<usize> {
        let stats: Value = self.client.get("/stats")?.json()?;
        Ok(stats["images"].as_u64().unwrap_or(0) as usize)
    }

    fn refit(&self) -> Result<()> {
        self.client.post("/refit", "application/json", Vec::new()).map(drop)
    }
}
