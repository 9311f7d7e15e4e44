//! Alone in its process, since it counts the process's threads.
#![cfg(target_os = "linux")]

use lookalike::catalog::Searched;
use lookalike::engine::{Engine, Settings};
use lookalike::library::Library;
use lookalike::store;

/// Leaves out sled's pool, which all of its databases share and which grows and shrinks with the load.
fn threads() -> usize {
    let tasks = std::fs::read_dir("/proc/self/task").unwrap().flatten();
    let names = tasks.filter_map(|task| std::fs::read_to_string(task.path().join("comm")).ok());
    names.filter(|name| !name.starts_with("sled-io")).count()
}

#[test]
fn an_idle_library_costs_no_thread() {
    let scratch = tempfile::tempdir().unwrap();
    let engine = Engine::start(Settings::default(), None).unwrap();
    let open = |number: usize| {
        let storage = store::local::open(&scratch.path().join(number.to_string())).unwrap();
        Library::open(&engine, storage, Searched::InMemory).unwrap()
    };
    let _first = open(0);
    let with_one = threads();
    let _others: Vec<_> = (1..20).map(open).collect();
    assert!(threads() <= with_one, "{} threads, and {with_one} with one library", threads());
}
