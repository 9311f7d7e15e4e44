//! Clients that write at random and remember what they were told, to hold a library to it later.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};

use fastrand::Rng;
use serde_json::{Value, json};

use crate::support::pictures::png;
use crate::support::server::{Server, path_of, wait_until};

const CLIENTS: u64 = 4;
const IDS_EACH: usize = 12;

#[derive(Clone, Debug, PartialEq)]
struct Entry {
    picture: blake3::Hash,
    labels: Value,
    metadata: Value,
}

/// By id. An image in the trash has this before its id.
const TRASHED: &str = "trash:";
type Entries = BTreeMap<String, Entry>;

struct Client {
    prefix: String,
    random: Rng,
    /// Each state that the library may be in: the last answered one is last, or last but one after a lost answer.
    states: Vec<Entries>,
    /// The last change, if it can be undone, and the state before it.
    last_change: Option<(String, Entries)>,
}

pub struct Ledger {
    clients: Vec<Client>,
    pub answered: usize,
}

impl Ledger {
    pub fn new() -> Self {
        let client = |number| Client {
            prefix: format!("client {number}/"),
            random: Rng::with_seed(number),
            states: vec![Entries::new()],
            last_change: None,
        };
        Self { clients: (0..CLIENTS).map(client).collect(), answered: 0 }
    }

    /// Writes from all clients, and runs `event` after `writes` answers. An answered write must survive the event,
    /// unless that is a `snapshot`, which may show any moment while it ran.
    pub fn write_until(&mut self, server: &Server, writes: usize, snapshot: bool, event: impl FnOnce()) {
        let (answered, remember, done) = (AtomicUsize::new(0), AtomicBool::new(false), AtomicBool::new(false));
        std::thread::scope(|scope| {
            let write = |client: &mut Client| {
                while !done.load(SeqCst) && client.write(server) {
                    if !remember.load(SeqCst) {
                        client.states.drain(..client.states.len() - 1);
                    }
                    answered.fetch_add(1, SeqCst);
                }
            };
            let threads: Vec<_> = self.clients.iter_mut().map(|client| scope.spawn(move || write(client))).collect();
            let has_ended = || threads.iter().any(|thread| thread.is_finished());
            wait_until("writes are answered", || (answered.load(SeqCst) >= writes || has_ended()).then_some(()));
            remember.store(snapshot, SeqCst);
            let outcome = std::panic::catch_unwind(std::panic::AssertUnwindSafe(event));
            done.store(true, SeqCst);
            outcome.unwrap();
        });
        self.answered += answered.into_inner();
    }

    /// Asserts that each client's images are in one whole state that it expects.
    pub fn check(&mut self, server: &Server) {
        let export = server.get("/export").text();
        let rows: Vec<Value> = export.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
        let trash = server.joined(server.get("/trash?limit=1000").ok(), "images");
        for client in &mut self.clients {
            let own = rows.iter().filter_map(|row| Some((row["id"].as_str()?, row)));
            let found = own.filter(|(id, _)| id.starts_with(&client.prefix)).map(|(id, row)| {
                let picture = blake3::hash(&server.get(&format!("{}/file", path_of(id))).body);
                (id.to_owned(), Entry { picture, labels: row["labels"].clone(), metadata: row["metadata"].clone() })
            });
            let mut found: Entries = found.collect();
            for image in &trash {
                let id = image["id"].as_str().unwrap();
                let picture = image["hash"].as_str().unwrap().parse().unwrap();
                let entry = Entry { picture, labels: image["labels"].clone(), metadata: image["metadata"].clone() };
                if id.starts_with(&client.prefix) {
                    assert_eq!(server.get(image["thumbnail"].as_str().unwrap()).status, 200);
                    assert!(found.insert(format!("{TRASHED}{id}"), entry).is_none());
                }
            }
            assert!(client.states.contains(&found), "found {found:?}\nexpected one of {:?}", client.states);
            client.states = vec![found];
        }
    }
}

fn live(entries: &mut Entries) -> impl Iterator<Item = (&String, &mut Entry)> {
    entries.iter_mut().filter(|(id, _)| !id.starts_with(TRASHED))
}

impl Client {
    /// Returns whether the server answered.
    fn write(&mut self, server: &Server) -> bool {
        let before = self.states.last().unwrap().clone();
        let mut next = before.clone();
        let (method, path, body) = self.change(&mut next);
        self.states.push(next);
        let Ok(answer) = server.try_call(method, &path, &[], &body) else { return false };
        answer.ok();
        // An undone upload would add to the trash.
        let change = answer.header("lookalike-change");
        self.last_change = (!change.is_empty() && method != "PUT").then(|| (change.to_owned(), before));
        true
    }

    /// A random request, and its effect on `entries`.
    fn change(&mut self, entries: &mut Entries) -> (&'static str, String, Vec<u8>) {
        if let Some((change, before)) = self.last_change.take().filter(|_| self.random.u8(..5) == 0) {
            *entries = before;
            return ("POST", format!("/history/{change}/undo"), Vec::new());
        }
        let id = format!("{}{}", self.prefix, self.random.usize(..IDS_EACH));
        let path = path_of(&id);
        let word = format!("word{}", self.random.u32(..));
        let trashed = format!("{TRASHED}{id}");
        if let Some(entry) = entries.remove(&trashed) {
            let path = path.replace("/images/", "/trash/");
            if self.random.bool() {
                return ("DELETE", path, Vec::new());
            }
            entries.insert(id, entry);
            return ("POST", format!("{path}/restore"), Vec::new());
        }
        match (entries.get_mut(&id), self.random.u8(..12)) {
            (Some(_), 0) => {
                entries.remove(&id);
                ("DELETE", path, Vec::new())
            }
            (Some(_), 7) => {
                let entry = entries.remove(&id).unwrap();
                entries.insert(trashed, entry);
                ("DELETE", format!("{path}?trash=true"), Vec::new())
            }
            (Some(entry), 8) if entry.labels[0].is_string() => {
                let old = entry.labels[0].clone();
                let labels = live(entries).flat_map(|(_, entry)| entry.labels.as_array_mut().unwrap());
                labels.filter(|label| **label == old).for_each(|label| *label = json!(word));
                ("PATCH", format!("/labels/{}", old.as_str().unwrap()), json!({"name": word}).to_string().into())
            }
            (Some(entry), 1..=4) => {
                // Up to several of the pieces that sled's values are cut into.
                entry.metadata = json!({"note": word.repeat(1 << self.random.u8(..11))});
                entry.labels = json!([word]);
                ("PATCH", path, json!({"metadata": entry.metadata, "labels": entry.labels}).to_string().into())
            }
            (Some(_), 5..=6) => {
                live(entries).for_each(|(_, entry)| entry.labels.as_array_mut().unwrap().push(json!(word)));
                let ids: Vec<&String> = live(entries).map(|(id, _)| id).collect();
                ("POST", "/annotate".into(), json!({"ids": ids, "add": [word]}).to_string().into())
            }
            _ => {
                // So few pictures that ids share files, and files come and go.
                let bytes = png(99, self.random.u64(..40));
                let picture = blake3::hash(&bytes);
                entries.entry(id).or_insert(Entry { picture, labels: json!([]), metadata: json!({}) }).picture =
                    picture;
                ("PUT", path, bytes)
            }
        }
    }
}
