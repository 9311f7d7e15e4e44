use std::path::Path;
use std::process::Command;

use serde_json::Value;

use crate::support::npy;
use crate::support::pictures::{drawn, png};
use crate::support::server::Server;

#[test]
#[ignore = "needs bash, curl and jq"]
fn the_catalogue_page_does_what_it_says() {
    let server = Server::start(&[]);
    let folder = server.scratch.path();
    std::fs::create_dir(folder.join("photos")).unwrap();
    for (name, class, seed) in [
        ("boot-front", 0, 0),
        ("boot-side", 0, 1),
        ("clog-front", 0, 2),
        ("clog-side", 0, 3),
        ("mule", 1, 0),
        ("pump", 2, 0),
    ] {
        std::fs::write(folder.join(format!("photos/{name}.jpg")), drawn(class, seed).to_jpeg()).unwrap();
    }
    std::fs::write(folder.join("snapshot.jpg"), png(1, 0)).unwrap();
    std::fs::write(folder.join("mule-small.png"), drawn(1, 0).resized(72, 48).to_png()).unwrap();

    follow("catalogue.md", folder, server.url.trim_start_matches("http://"));
}

#[test]
#[ignore = "needs bash, curl and jq"]
fn the_collections_page_does_what_it_says() {
    let folder = tempfile::tempdir().unwrap();
    std::fs::create_dir(folder.path().join("shoes")).unwrap();
    for (class, name) in (0..).zip(["shoes/boot", "shoes/clog", "shoes/pump", "lamp"]) {
        std::fs::write(folder.path().join(format!("{name}.jpg")), drawn(class, 0).to_jpeg()).unwrap();
    }
    let embeddings = npy::write([3, 3], npyz::Order::C, [1f32, 0.0, 0.0, 0.8, 0.6, 0.0, 0.0, 0.0, 1.0]);
    std::fs::write(folder.path().join("shoes.npy"), embeddings).unwrap();
    let free = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    follow("collections.md", folder.path(), &free.to_string());
}

/// Runs the page's `sh` blocks, and expects its `text` blocks.
fn follow(page: &str, folder: &Path, address: &str) {
    const STOP_ITS_SERVER: &str = "trap 'jobs -p | xargs -r kill' EXIT\n";
    let page = std::fs::read_to_string(Path::new(env!("CARGO_MANIFEST_DIR")).join("docs").join(page)).unwrap();
    let blocks = |language: &str| -> String {
        page.split(&format!("```{language}\n")).skip(1).map(|rest| rest.split("```").next().unwrap()).collect()
    };
    let script = STOP_ITS_SERVER.to_owned() + &blocks("sh").replace("localhost:8080", address);
    let binary = Path::new(env!("CARGO_BIN_EXE_lookalike")).parent().unwrap();
    let output = Command::new("bash")
        .args(["-euo", "pipefail", "-c", &script])
        .current_dir(folder)
        .env("PATH", format!("{}:{}", binary.display(), std::env::var("PATH").unwrap()))
        .envs([("LOOKALIKE_URL", address), ("LOOKALIKE_LISTEN", address)])
        .output()
        .unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    let lines = |text: &str| {
        text.lines().map(|line| serde_json::from_str(line).unwrap_or(Value::from(line))).collect::<Vec<Value>>()
    };
    assert_eq!(lines(&String::from_utf8_lossy(&output.stdout)), lines(&blocks("text")));
}
