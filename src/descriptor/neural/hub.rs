//! Fetches models from the Hugging Face hub, into the cache that its other clients use.
//!
//! A repository's folder there holds `blobs/ETAG` (the content) and `snapshots/COMMIT/FILE` (links to it).
//! The `hf-hub` crate does not fit: 0.5 ignores the system's certificates, and 1.0 starts an interrupted
//! download again from its first byte, where docs/models.md promises that it resumes.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use itertools::Itertools;
use reqwest::blocking::{Client, RequestBuilder, Response};
use reqwest::redirect::Policy;
use reqwest::{Method, StatusCode};
use ring::digest;

use super::error::{Cause, ModelError};

/// How long the hub may stay silent. A download that has advanced by then goes on in another request.
const PATIENCE: Duration = Duration::from_secs(60);
const MAX_WAITS: usize = 5;
const DEFAULT_WAIT: Duration = Duration::from_secs(5);
const MAX_REDIRECTS: usize = 5;

/// Where models come from and where they are kept.
#[derive(Clone)]
pub struct Hub {
    pub endpoint: String,
    pub cache: PathBuf,
    pub token: Option<String>,
    pub offline: bool,
}

impl Hub {
    /// Reads the variables that the Python client reads.
    pub fn from_env() -> Self {
        let variable = |name| std::env::var(name).ok().filter(|value: &String| !value.is_empty());
        let path = |name| variable(name).map(PathBuf::from);
        let caches = path("XDG_CACHE_HOME").unwrap_or_else(|| std::env::home_dir().unwrap_or_default().join(".cache"));
        let home = path("HF_HOME").unwrap_or_else(|| caches.join("huggingface"));
        Self {
            endpoint: variable("HF_ENDPOINT").unwrap_or_else(|| "https://huggingface.co".into()),
            cache: path("HF_HUB_CACHE").unwrap_or_else(|| home.join("hub")),
            token: variable("HF_TOKEN"),
            offline: variable("HF_HUB_OFFLINE")
                .is_some_and(|value| ["1", "on", "yes", "true"].contains(&value.to_lowercase().as_str())),
        }
    }

    /// The folder that holds `files` of `repository` at `commit`, after downloading those that the cache lacks.
    pub(super) fn fetch(&self, repository: &str, commit: &str, files: &[&str]) -> Result<PathBuf, ModelError> {
        let root = self.cache.join(format!("models--{}", repository.replace('/', "--")));
        let snapshot = root.join("snapshots").join(commit);
        for file in files.iter().filter(|file| !snapshot.join(file).is_file()) {
            if self.offline {
                return Err(ModelError::Offline { repository: repository.into(), cache: self.cache.clone() });
            }
            let url = format!("{}/{repository}/resolve/{commit}/{file}", self.endpoint.trim_end_matches('/'));
            let remote = self.describe(&url).map_err(|cause| ModelError::Download { url: url.clone(), cause })?;
            let blob = root.join("blobs").join(&remote.etag);
            let pointer = snapshot.join(file);
            let _lock = self.lock(&root, &remote.etag)?;
            if !blob.is_file() {
                tracing::info!(repository, file, bytes = remote.size, "downloading");
                self.download(&url, &remote, &blob, file)?;
            }
            writing(&pointer, || link(&blob, &pointer))?;
        }
        Ok(snapshot)
    }

    /// Keeps other processes from downloading the same blob meanwhile.
    fn lock(&self, root: &Path, etag: &str) -> Result<File, ModelError> {
        let path = self.cache.join(".locks").join(root.file_name().unwrap_or_default()).join(format!("{etag}.lock"));
        writing(&path, || File::create(&path).and_then(|file| file.lock().map(|()| file)))
    }

    fn describe(&self, url: &str) -> Result<RemoteFile, Cause> {
        let mut url = url.to_owned();
        for _ in 0..MAX_REDIRECTS {
            let response = send(self.request(Method::HEAD, &url, Policy::none())?)?;
            // A redirect within the hub leads to the facts; one to a storage host carries them itself.
            match header(&response, &["location"]) {
                Some(path) if path.starts_with('/') => url = response.url().join(path)?.into(),
                _ => return RemoteFile::from_headers(&response).ok_or("the answer is not that of a model hub".into()),
            }
        }
        Err("it redirects too often".into())
    }

    /// Continues whatever an earlier attempt left, and gives the blob its name only when it has its hash.
    fn download(&self, url: &str, remote: &RemoteFile, blob: &Path, label: &str) -> Result<(), ModelError> {
        let size = remote.size;
        let failed = |cause: Cause| ModelError::Download { url: url.into(), cause };
        let path = blob.with_extension("incomplete");
        let unwritable = |cause| ModelError::Cache { path: path.clone(), cause };
        let mut part = writing(&path, || File::options().create(true).append(true).open(&path))?;
        let mut done = part.metadata().map_err(unwritable)?.len();
        let progress = progress_bar(label, size);
        let mut buffer = vec![0; 1 << 16];
        while done != size {
            let before = done;
            let offset = if done < size { done } else { 0 };
            let request = self.request(Method::GET, url, Policy::limited(MAX_REDIRECTS)).map_err(failed)?;
            let response = send(request.header("range", format!("bytes={offset}-"))).map_err(failed)?;
            done = if response.status() == StatusCode::PARTIAL_CONTENT { offset } else { 0 };
            part.set_len(done).map_err(unwritable)?;
            let mut body = response.take(size - done);
            let cause: Cause = loop {
                match body.read(&mut buffer) {
                    Ok(0) => break format!("received {done} of {size} bytes").into(),
                    Ok(count) => {
                        part.write_all(&buffer[..count]).map_err(unwritable)?;
                        done += count as u64;
                        progress.set_position(done);
                    }
                    Err(error) => break error.into(),
                }
            };
            if done != size && done <= before {
                return Err(failed(cause));
            }
        }
        if !remote.is_hash_of(&path).map_err(unwritable)? {
            fs::remove_file(&path).map_err(unwritable)?;
            return Err(failed("what arrived does not have the hash that the hub names, and was discarded".into()));
        }
        part.sync_all().and_then(|()| fs::rename(&path, blob)).map_err(unwritable)
    }

    /// reqwest drops the token on a redirect to another host, so storage hosts never see it.
    fn request(&self, method: Method, url: &str, redirects: Policy) -> Result<RequestBuilder, Cause> {
        crate::tls::install_provider();
        let user_agent = concat!("lookalike/", env!("CARGO_PKG_VERSION"));
        let client = Client::builder().user_agent(user_agent).timeout(PATIENCE).redirect(redirects).build()?;
        let request = client.request(method, url).header("accept-encoding", "identity");
        Ok(match &self.token {
            Some(token) => request.bearer_auth(token),
            None => request,
        })
    }
}

struct RemoteFile {
    etag: String,
    size: u64,
}

impl RemoteFile {
    fn from_headers(response: &Response) -> Option<Self> {
        // These become file names, so nothing but a hash will do.
        let hash = |names| {
            let value = header(response, names)?.trim_start_matches("W/").trim_matches('"');
            (!value.is_empty() && value.bytes().all(|byte| byte.is_ascii_alphanumeric())).then(|| value.to_owned())
        };
        Some(Self {
            etag: hash(&["x-linked-etag", "etag"])?,
            size: header(response, &["x-linked-size", "content-length"])?.parse().ok()?,
        })
    }

    /// The tag of a large file is its SHA-256, and that of a small one is Git's name for it.
    fn is_hash_of(&self, path: &Path) -> io::Result<bool> {
        let is_git = self.etag.len() == 2 * digest::SHA1_OUTPUT_LEN;
        let mut hasher = digest::Context::new(if is_git { &digest::SHA1_FOR_LEGACY_USE_ONLY } else { &digest::SHA256 });
        if is_git {
            hasher.update(format!("blob {}\0", self.size).as_bytes());
        }
        let mut file = File::open(path)?;
        let mut buffer = vec![0; 1 << 16];
        while let count @ 1.. = file.read(&mut buffer)? {
            hasher.update(&buffer[..count]);
        }
        Ok(format!("{:02x}", hasher.finish().as_ref().iter().format("")) == self.etag)
    }
}

fn header<'a>(response: &'a Response, names: &[&str]) -> Option<&'a str> {
    names.iter().find_map(|name| response.headers().get(*name))?.to_str().ok()
}

/// Waits out a hub that is asked too often.
fn send(request: RequestBuilder) -> Result<Response, Cause> {
    for _ in 0..MAX_WAITS {
        let Some(again) = request.try_clone() else { break };
        match again.send() {
            Ok(busy) if busy.status() == StatusCode::TOO_MANY_REQUESTS => {
                let asked = header(&busy, &["retry-after"]).and_then(|seconds| seconds.parse().ok());
                tracing::warn!("the hub asks for a pause");
                std::thread::sleep(asked.map_or(DEFAULT_WAIT, Duration::from_secs).min(PATIENCE));
            }
            answer => return checked(answer),
        }
    }
    checked(request.send())
}

/// The error names the root cause, such as a refused connection, which reqwest's own message leaves out.
fn checked(answer: reqwest::Result<Response>) -> Result<Response, Cause> {
    let response = answer.and_then(Response::error_for_status);
    response.map_err(|error| format!("{:#}", anyhow::Error::from(error.without_url())).into())
}

fn progress_bar(label: &str, size: u64) -> ProgressBar {
    let style = ProgressStyle::with_template("{msg} {wide_bar} {bytes}/{total_bytes} {bytes_per_sec} {eta}");
    ProgressBar::new(size)
        .with_style(style.expect("the template is valid"))
        .with_message(label.to_owned())
        .with_finish(ProgressFinish::AndClear)
}

/// Runs `write` once the folder of `path` exists.
fn writing<T>(path: &Path, write: impl FnOnce() -> io::Result<T>) -> Result<T, ModelError> {
    let folder = path.parent().map_or(Ok(()), fs::create_dir_all);
    folder.and_then(|()| write()).map_err(|cause| ModelError::Cache { path: path.into(), cause })
}

fn link(blob: &Path, pointer: &Path) -> io::Result<()> {
    if pointer.is_file() {
        return Ok(());
    }
    if pointer.is_symlink() {
        fs::remove_file(pointer)?;
    }
    #[cfg(unix)]
    return std::os::unix::fs::symlink(Path::new("../../blobs").join(blob.file_name().unwrap_or_default()), pointer);
    #[cfg(not(unix))]
    fs::hard_link(blob, pointer)
}
