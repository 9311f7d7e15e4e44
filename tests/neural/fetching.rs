//! Downloads, against a stand-in for the hub on loopback.

use std::io::{BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::path::Path;
use std::sync::{Arc, Mutex};
use std::{fs, thread};

use itertools::Itertools;
use lookalike::descriptor::neural::{Hub, Model, ModelError, ModelOptions};
use ring::digest::{SHA1_FOR_LEGACY_USE_ONLY, SHA256, digest};
use tempfile::TempDir;

use crate::tiny_model::write_siglip;
use crate::{folder_with, load};

#[derive(Default)]
struct State {
    /// No answer carries more bytes of its file than this.
    bytes_per_answer: Option<usize>,
    /// No answer carries a file's bytes past this offset.
    stall_at: Option<usize>,
    busy_answers: usize,
    requests: Vec<String>,
}

struct MockHub {
    state: Arc<Mutex<State>>,
    options: ModelOptions,
    identity: u32,
    _cache: TempDir,
}

impl MockHub {
    fn start(state: State) -> Self {
        let (files, cache) = (folder_with(write_siglip, 1), TempDir::new().unwrap());
        let identity = load(&files).unwrap().identity();
        let listeners = [(); 2].map(|()| TcpListener::bind("127.0.0.1:0").unwrap());
        let [endpoint, storage] = listeners.each_ref().map(|one| format!("http://{}", one.local_addr().unwrap()));
        let hub = Hub { endpoint, cache: cache.path().into(), token: Some("secret".into()), offline: false };
        let state = Arc::new(Mutex::new(state));
        let contents: Vec<_> = fs::read_dir(files.path()).unwrap().map(|file| named(&file.unwrap().path())).collect();
        for listener in listeners {
            let (state, contents, storage) = (state.clone(), contents.clone(), storage.clone());
            thread::spawn(move || {
                for stream in listener.incoming() {
                    answer(&stream.unwrap(), &contents, &storage, &mut state.lock().unwrap());
                }
            });
        }
        Self { state, options: ModelOptions { hub, ..ModelOptions::default() }, identity, _cache: cache }
    }

    fn load(&self) -> Result<u32, ModelError> {
        Model::load_with("siglip", &self.options).map(|model| model.identity())
    }

    fn take_requests(&self) -> Vec<String> {
        std::mem::take(&mut self.state.lock().unwrap().requests)
    }
}

fn named(path: &Path) -> (String, Vec<u8>) {
    (path.file_name().unwrap().to_str().unwrap().into(), fs::read(path).unwrap())
}

/// Like the hub, redirects small files within itself and the weights to storage.
fn answer(mut stream: &TcpStream, files: &[(String, Vec<u8>)], storage: &str, state: &mut State) {
    let lines = BufReader::new(stream).lines().map(Result::unwrap).take_while(|line| !line.is_empty());
    let request = lines.collect::<Vec<_>>().join("\n");
    let (name, content) = files.iter().find(|(name, _)| request.contains(&format!("/{name} "))).unwrap();
    let size = content.len();
    let hash = match name.ends_with(".json") {
        true => digest(&SHA1_FOR_LEGACY_USE_ONLY, &[format!("blob {size}\0").as_bytes(), content].concat()),
        false => digest(&SHA256, content),
    };
    let etag = format!("{:02x}", hash.as_ref().iter().format(""));
    let facts = format!("x-repo-commit: abc123\r\nx-linked-etag: \"{etag}\"\r\nx-linked-size: {size}");
    let (head, mut body) = if state.busy_answers > 0 {
        state.busy_answers -= 1;
        ("429 Too Many Requests\r\nretry-after: 0\r\ncontent-length: 0".to_owned(), &[][..])
    } else if !request.contains("/resolve/") {
        let range = request.lines().find_map(|line| line.strip_prefix("range: bytes=")?.strip_suffix('-'));
        let start: usize = range.map_or(0, |start| start.parse().unwrap());
        let end = state.bytes_per_answer.map(|count| start + count).or(state.stall_at).unwrap_or(size).min(size);
        (format!("206 Partial Content\r\n{facts}\r\ncontent-length: {}", size - start), &content[start..end])
    } else if name.ends_with(".json") {
        (format!("307 Temporary Redirect\r\nlocation: /small/{name}\r\ncontent-length: 0"), &[][..])
    } else {
        (format!("302 Found\r\n{facts}\r\nlocation: {storage}/storage/{name}\r\ncontent-length: 0"), &[][..])
    };
    if request.starts_with("HEAD") {
        body = &[];
    }
    state.requests.push(request);
    write!(stream, "HTTP/1.1 {head}\r\nconnection: close\r\n\r\n").and_then(|()| stream.write_all(body)).unwrap();
}

#[test]
fn a_model_is_downloaded_once_into_the_usual_layout() {
    let hub = MockHub::start(State::default());
    assert_eq!(hub.load().unwrap(), hub.identity);
    let repository = hub.options.hub.cache.join("models--google--siglip-base-patch16-224");
    assert!(repository.join("snapshots/7fd15f0689c79d79e38b1c2e2e2370a7bf2761ed/model.safetensors").is_file());

    // Another tool moves on to newer weights.
    fs::create_dir(repository.join("refs")).unwrap();
    fs::write(repository.join("refs/main"), "abc123").unwrap();
    hub.take_requests();
    assert_eq!(hub.load().unwrap(), hub.identity);
    assert!(hub.take_requests().is_empty());
}

#[test]
fn the_token_goes_to_the_hub_and_not_to_storage() {
    let hub = MockHub::start(State::default());
    hub.load().unwrap();
    let requests = hub.take_requests();
    let has_token = |part| requests.iter().any(|request| request.contains(part) && request.contains("Bearer secret"));
    assert!(has_token("/resolve/") && !has_token("/storage/"));
}

#[test]
fn dropped_connections_do_not_stop_a_download() {
    let hub = MockHub::start(State { bytes_per_answer: Some(100_000), ..State::default() });
    assert_eq!(hub.load().unwrap(), hub.identity);
}

#[test]
fn a_failed_download_says_what_to_do_and_is_resumed() {
    let hub = MockHub::start(State { stall_at: Some(100_000), ..State::default() });
    let message = hub.load().unwrap_err().to_string();
    assert!(message.contains("model.safetensors") && message.contains("HF_ENDPOINT"), "{message}");

    *hub.state.lock().unwrap() = State::default();
    assert_eq!(hub.load().unwrap(), hub.identity);
    assert!(hub.take_requests().last().unwrap().contains("bytes=100000-"));
}

#[test]
fn a_partial_file_with_a_hole_never_becomes_the_model() {
    let hub = MockHub::start(State { stall_at: Some(100_000), ..State::default() });
    hub.load().unwrap_err();
    let files = walkdir::WalkDir::new(&hub.options.hub.cache).into_iter().flatten().map(|file| file.into_path());
    let partial = files.filter(|file| file.extension().is_some_and(|ending| ending == "incomplete")).exactly_one();
    fs::File::options().write(true).open(partial.ok().unwrap()).unwrap().set_len(110_000).unwrap();
    *hub.state.lock().unwrap() = State::default();
    assert!(hub.load().unwrap_err().to_string().contains("hash"));
    assert_eq!(hub.load().unwrap(), hub.identity);
}

#[test]
fn a_busy_hub_is_waited_out() {
    let hub = MockHub::start(State { busy_answers: 3, ..State::default() });
    assert_eq!(hub.load().unwrap(), hub.identity);
}

#[test]
fn offline_mode_asks_nothing() {
    let mut hub = MockHub::start(State::default());
    hub.options.hub.offline = true;
    assert!(matches!(hub.load(), Err(ModelError::Offline { .. })));
    assert!(hub.take_requests().is_empty());
}
