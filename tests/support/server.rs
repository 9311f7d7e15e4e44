//! Runs the real binary on a free loopback port, and calls it.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Output};
use std::time::{Duration, Instant};

use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use reqwest::blocking::Client;
use reqwest::header::HeaderMap;
use serde_json::{Value, json};
use tempfile::TempDir;

use super::services::Database;

/// The binary, deaf to the `LOOKALIKE_*` variables of whoever runs the tests.
pub fn lookalike() -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_lookalike"));
    for (name, _) in std::env::vars().filter(|(name, _)| name.starts_with("LOOKALIKE_")) {
        command.env_remove(name);
    }
    command
}

pub fn path_of(id: &str) -> String {
    format!("/images/{}", utf8_percent_encode(id, NON_ALPHANUMERIC))
}

#[track_caller]
pub fn wait_until<T>(what: &str, mut ready: impl FnMut() -> Option<T>) -> T {
    let started = Instant::now();
    loop {
        if let Some(value) = ready() {
            return value;
        }
        assert!(started.elapsed() < Duration::from_mins(5), "gave up waiting until {what}");
        std::thread::sleep(Duration::from_millis(10));
    }
}

pub struct Server {
    pub url: String,
    /// Goes before each path that names no collection.
    base: String,
    /// Sent as the bearer token.
    pub key: Option<String>,
    /// Holds the data folder and the log; tests may put their own files in it.
    pub scratch: TempDir,
    /// The options that say where the library lives.
    pub storage: Vec<String>,
    pub child: Option<Child>,
    /// Further environment variables.
    pub variables: Vec<(&'static str, String)>,
    /// Present when the library has a database of its own.
    pub database: Option<Database>,
    pub client: Client,
}

impl Server {
    /// An empty library, served with these further options.
    pub fn start(options: &[&str]) -> Self {
        let mut server = Self::stopped();
        server.run(options);
        server
    }

    /// A library of drawn pictures with the ids `c0/0.png` and so on, once it has settled.
    pub fn with_classes(classes: u64, each: u64) -> Self {
        let mut server = Self::stopped();
        let folder = server.pictures();
        super::pictures::write_classes(&folder, classes, each);
        server.run(&[folder.to_str().unwrap()]);
        server.settle();
        server
    }

    /// On sled, or on PostgreSQL and S3 under `.ci/services`, where `LOOKALIKE_TEST_INDEX` chooses the `--index`.
    pub fn stopped() -> Self {
        if std::env::var_os("LOOKALIKE_TEST_DATABASE_URL").is_none() {
            return Self::on_sled();
        }
        let database = Database::create();
        let mut server = Self::at(database.options());
        server.variables.extend(std::env::var("LOOKALIKE_TEST_INDEX").map(|index| ("LOOKALIKE_INDEX", index)));
        server.database = Some(database);
        server
    }

    pub fn on_sled() -> Self {
        let mut server = Self::at(Vec::new());
        server.storage = vec!["--data".into(), server.data().to_str().unwrap().into()];
        server
    }

    pub fn at(storage: Vec<String>) -> Self {
        lookalike::tls::install_provider();
        let client = Client::builder().no_proxy().timeout(None).tls_certs_only([]).build().unwrap();
        let scratch = TempDir::new().unwrap();
        Self {
            url: String::new(),
            base: String::new(),
            key: None,
            scratch,
            storage,
            child: None,
            variables: Vec::new(),
            database: None,
            client,
        }
    }

    /// Calls one collection of this server until its next start.
    pub fn within(&self, collection: &str) -> Self {
        let mut view = Self::at(Vec::new());
        view.url = self.url.clone();
        view.key = self.key.clone();
        view.base = format!("/collections/{}", utf8_percent_encode(collection, NON_ALPHANUMERIC));
        view
    }

    #[track_caller]
    pub fn create(&self, collection: &str) -> Self {
        let view = self.within(collection);
        view.call("PUT", "", &[], &[]).ok();
        view
    }

    /// The answer, with `id` and `key`.
    #[track_caller]
    pub fn add_key(&self, collection: &str, access: &str) -> Value {
        self.post("/keys", json!({"collection": collection, "access": access, "name": "a test"})).ok()
    }

    pub fn data(&self) -> PathBuf {
        self.scratch.path().join("data")
    }

    pub fn pictures(&self) -> PathBuf {
        self.scratch.path().join("pictures")
    }

    pub fn log(&self) -> String {
        String::from_utf8_lossy_owned(std::fs::read(self.scratch.path().join("log")).unwrap())
    }

    /// Starts the server, after killing it if it is running.
    #[track_caller]
    pub fn run(&mut self, options: &[&str]) {
        if let Err(log) = self.try_run(options) {
            panic!("the server did not start:\n{log}");
        }
    }

    /// The error is the log of a server that refused to start.
    pub fn try_run(&mut self, options: &[&str]) -> Result<(), String> {
        self.kill();
        let mut command = lookalike();
        command
            .args(["serve", "--listen", "127.0.0.1:0"])
            .args(&self.storage)
            .args(options)
            .envs(self.variables.clone());
        let mut child = command.stderr(File::create(self.scratch.path().join("log")).unwrap()).spawn().unwrap();
        let url = wait_until("the server listens", || {
            let port = self
                .log()
                .split_once("listening on http://127.0.0.1:")
                .and_then(|(_, rest)| rest.find(|next: char| !next.is_ascii_digit()).map(|end| rest[..end].to_owned()));
            port.map(|port| Ok(format!("http://127.0.0.1:{port}")))
                .or_else(|| child.try_wait().unwrap().map(|_| Err(self.log())))
        });
        self.child = Some(child);
        url.map(|url| self.url = url)
    }

    /// As `kill -9` does.
    pub fn kill(&mut self) {
        if let Some(mut child) = self.child.take() {
            let _ = child.kill();
            child.wait().unwrap();
        }
    }

    /// Waits until rankings have settled.
    pub fn settle(&self) {
        wait_until("nothing is pending", || (self.get("/stats").ok()["pending"] == 0).then_some(()));
    }

    pub fn import(&self, folder: &Path, options: &[&str]) -> Output {
        let key = self.key.iter().flat_map(|key| ["--api-key", key]);
        lookalike().arg("import").arg(folder).args(["--url", &self.url]).args(key).args(options).output().unwrap()
    }

    pub fn try_call(&self, method: &str, path: &str, headers: &[(&str, &str)], body: &[u8]) -> reqwest::Result<Answer> {
        let base = if path.starts_with("/collections") { "" } else { &self.base };
        let mut request = self.client.request(method.parse().unwrap(), format!("{}{base}{path}", self.url));
        if let Some(key) = &self.key {
            request = request.bearer_auth(key);
        }
        for &(name, value) in headers {
            request = request.header(name, value);
        }
        if matches!(method, "POST" | "PUT" | "PATCH") {
            request = request.body(body.to_vec());
        }
        let response = request.send()?;
        let status = response.status().as_u16();
        Ok(Answer { status, headers: response.headers().clone(), body: response.bytes()?.into() })
    }

    #[track_caller]
    pub fn call(&self, method: &str, path: &str, headers: &[(&str, &str)], body: &[u8]) -> Answer {
        self.try_call(method, path, headers, body).unwrap()
    }

    pub fn get(&self, path: &str) -> Answer {
        self.call("GET", path, &[], &[])
    }

    pub fn post(&self, path: &str, body: Value) -> Answer {
        self.call("POST", path, &[], body.to_string().as_bytes())
    }

    pub fn put(&self, id: &str, picture: &[u8]) -> Answer {
        self.call("PUT", &path_of(id), &[], picture)
    }

    pub fn patch(&self, id: &str, patch: Value) -> Answer {
        self.call("PATCH", &path_of(id), &[], patch.to_string().as_bytes())
    }

    pub fn delete(&self, id: &str) -> Answer {
        self.call("DELETE", &path_of(id), &[], &[])
    }

    #[track_caller]
    pub fn record(&self, id: &str) -> Value {
        self.get(&path_of(id)).ok()
    }

    #[track_caller]
    pub fn annotate(&self, body: Value) -> Answer {
        let answer = self.post("/annotate", body);
        answer.ok();
        answer
    }

    pub fn rename(&self, from: &str, to: &str) -> Answer {
        let path = format!("/labels/{}", utf8_percent_encode(from, NON_ALPHANUMERIC));
        self.call("PATCH", &path, &[], json!({"name": to}).to_string().as_bytes())
    }

    pub fn undo(&self, change: &str) -> Answer {
        self.call("POST", &format!("/history/{change}/undo"), &[], &[])
    }

    /// Each file of the data folder or, with a database, the rows of each table.
    pub fn stored_bytes(&self) -> Vec<(String, Vec<u8>)> {
        if let Some(database) = &self.database {
            return database.tables();
        }
        let files = walkdir::WalkDir::new(self.data()).into_iter().flatten().filter(|entry| entry.path().is_file());
        files.map(|file| (file.path().display().to_string(), std::fs::read(file.path()).unwrap())).collect()
    }

    pub fn multipart(&self, path: &str, parts: &[(&str, &[u8])]) -> Answer {
        let mut body = Vec::new();
        for (name, bytes) in parts {
            let filename = if *name == "image" { "; filename=\"photo.jpg\"" } else { "" };
            body.extend(
                format!("--cut-here\r\nContent-Disposition: form-data; name=\"{name}\"{filename}\r\n\r\n").bytes(),
            );
            body.extend([bytes, &b"\r\n"[..]].concat());
        }
        body.extend(b"--cut-here--\r\n");
        self.call("POST", path, &[("content-type", "multipart/form-data; boundary=cut-here")], &body)
    }

    #[track_caller]
    pub fn query(&self, body: Value) -> Value {
        self.post("/query", body).ok()
    }

    /// The entries under `key` on this page and all that follow it.
    pub fn joined(&self, mut page: Value, key: &str) -> Vec<Value> {
        let mut entries = Vec::new();
        loop {
            entries.extend(page[key].as_array().unwrap().iter().cloned());
            let Some(next) = page["next"].as_str() else { return entries };
            page = self.get(next).ok();
        }
    }

    /// The ids and distances of a query's first thousand hits.
    pub fn ranking(&self, id: &str, descriptor: &str) -> Vec<(Value, Value)> {
        let page = self.query(json!({"id": id, "descriptor": descriptor, "limit": 1000}));
        page["hits"].as_array().unwrap().iter().map(|hit| (hit["id"].clone(), hit["distance"].clone())).collect()
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.kill();
    }
}

pub struct Answer {
    pub status: u16,
    pub headers: HeaderMap,
    pub body: Vec<u8>,
}

impl Answer {
    pub fn text(&self) -> String {
        String::from_utf8_lossy(&self.body).into_owned()
    }

    pub fn header(&self, name: &str) -> &str {
        self.headers.get(name).map_or("", |value| value.to_str().unwrap())
    }

    /// The JSON of a successful answer; null if it has no body.
    #[track_caller]
    pub fn ok(&self) -> Value {
        assert!((200..300).contains(&self.status), "{}: {}", self.status, self.text());
        if self.body.is_empty() { Value::Null } else { serde_json::from_slice(&self.body).unwrap() }
    }

    /// The id of the change that a successful write made.
    #[track_caller]
    pub fn change(&self) -> String {
        self.ok();
        assert_ne!(self.header("lookalike-change"), "", "the write cannot be undone");
        self.header("lookalike-change").to_owned()
    }

    /// Checks that this is a problem of the given status whose detail holds `words`.
    #[track_caller]
    pub fn refused(&self, status: u16, words: &str) {
        assert_eq!((self.status, self.header("content-type")), (status, "application/problem+json"), "{}", self.text());
        let problem: Value = serde_json::from_slice(&self.body).unwrap();
        assert!(problem["code"].is_string() && problem["status"] == status, "{problem}");
        assert!(problem["detail"].as_str().unwrap().contains(words), "{words:?} is not in {problem}");
    }
}

/// The `id` of each entry of a JSON array or a slice.
pub fn ids<'a>(entries: impl IntoIterator<Item = &'a Value>) -> Vec<String> {
    entries.into_iter().map(|entry| entry["id"].as_str().unwrap().to_owned()).collect()
}

pub fn hit_ids(page: &Value) -> Vec<String> {
    ids(page["hits"].as_array().unwrap())
}
