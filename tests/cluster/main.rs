//! Several servers on real PostgreSQL and S3: `.ci/services cargo test --release --test cluster -- --ignored`.

mod backups;
mod collections;
mod connecting;
mod outages;
mod pgvector;
mod providers;
mod relay;
mod rollback;
mod servers;
#[path = "../support/mod.rs"]
mod support;
#[path = "../neural/tiny_model.rs"]
mod tiny_model;
mod upgrade;

use parking_lot::RwLock;
use serde_json::{Value, json};

use support::pictures::write_classes;
use support::server::{Server, wait_until};
use support::services::Database;

/// The test that restarts PostgreSQL has it to itself.
static POSTGRES: RwLock<()> = RwLock::new(());

const MEMORY: &[&str] = &["--index", "memory"];
const PGVECTOR: &[&str] = &["--index", "postgres"];

fn serve(database: &Database, options: &[&str]) -> Server {
    let mut server = Server::at(database.options());
    server.run(options);
    server
}

fn fill(server: &Server, classes: u64, each: u64) {
    write_classes(&server.pictures(), classes, each);
    assert!(server.import(&server.pictures(), &[]).status.success());
    server.settle();
}

fn listing(server: &Server) -> Vec<Value> {
    server.joined(server.get("/images?limit=1000").ok(), "images")
}

/// Waits until two servers list and rank alike.
fn agree(one: &Server, other: &Server) {
    wait_until("the servers agree", || {
        one.settle();
        other.settle();
        let images = listing(one);
        let subject = images.first()?["id"].as_str()?;
        let ranks_alike = |descriptor| one.ranking(subject, descriptor) == other.ranking(subject, descriptor);
        (images == listing(other) && ["classic", "mth", "combined"].into_iter().all(ranks_alike)).then_some(())
    });
}

fn annotate(server: &Server, id: &str, label: &str) {
    server.post("/annotate", json!({"ids": [id], "add": [label]})).ok();
}
