//! Floors for labelling a whole set, through HTTP, with one setting for all sets.
//!
//! Rounding can change one pick, and all later ones with it, so each floor lies a little below the usual figure.

use std::fs;

use itertools::Itertools;
use serde_json::json;

use crate::support::labeller::{class_of, confidence, share_right};
use crate::support::server::{Server, ids};
use crate::support::{npy, shared};

/// Too few for a share to mean much.
const FEW: usize = 30;

fn served(set: &str) -> Server {
    let server = Server::start(&[shared(set).to_str().unwrap(), "--matching", "off"]);
    server.settle();
    server
}

/// Answers up to each number in turn, and holds the other pictures' predictions to its floor.
fn answer_and_check(server: &Server, parameters: &str, floors: &[(usize, f64)]) {
    let mut given = 0;
    for &(answers, floor) in floors {
        server.answer(answers - std::mem::replace(&mut given, answers), parameters);
        let all = server.queue(&format!("sure{parameters}"));
        let sure = &all[..all.partition_point(|one| confidence(one) >= 0.9)];
        let [right, right_when_sure] = [&all[..], sure].map(share_right);
        println!(
            "{answers} answers: {right:.3} right; {} of {} sure, {right_when_sure:.3} rightly",
            sure.len(),
            all.len()
        );
        assert!(right >= floor && (sure.len() < FEW || right_when_sure >= 0.9));
    }
}

#[test]
#[ignore = "needs ../shared/data"]
fn without_a_model() {
    answer_and_check(&served("corel1k"), "", &[(16, 0.55), (48, 0.78), (200, 0.94), (400, 0.98)]);
    answer_and_check(&served("ultrasound"), "", &[(48, 0.5), (96, 0.62), (200, 0.73), (304, 0.79), (400, 0.85)]);
}

#[test]
#[ignore = "needs ../shared/data"]
fn caltech101_with_dinov2() {
    let server = served("photos20k/caltech101");
    let all = Vec::from_iter(server.records().into_keys());
    // The file has a row for each path of photos20k in byte order, so these come first.
    let file = npyz::NpyFile::new(fs::File::open(shared("photos20k-dinov2.npy")).map(std::io::BufReader::new).unwrap())
        .unwrap();
    let values = file.data::<half::f16>().unwrap().take(384 * all.len()).map(|value| value.unwrap().to_f32());
    let [sheet, matrix] = ["ids.jsonl", "dinov2.npy"].map(|name| server.scratch.path().join(name));
    fs::write(&matrix, npy::write([all.len(), 384], npyz::Order::C, values)).unwrap();
    fs::write(&sheet, all.iter().map(|id| json!({"id": id})).join("\n")).unwrap();
    server.call("PUT", "/descriptors/dinov2", &[], br#"{"dimensions": 384, "metric": "cosine"}"#).ok();
    let options = ["--metadata", sheet.to_str().unwrap(), "--vectors", &format!("dinov2={}", matrix.display())];
    assert!(server.import(&shared("photos20k/caltech101"), &options).status.success());
    server.settle();
    answer_and_check(&server, "&descriptor=dinov2", &[(48, 0.55), (200, 0.895), (400, 0.93)]);

    let mut random = fastrand::Rng::with_seed(0);
    let classes = all.iter().map(|id| class_of(id)).unique().collect_vec();
    let wrong = random.choose_multiple(all.iter().cloned(), all.len() / 20);
    server.label_by_class(&all);
    for id in &wrong {
        let others = classes.iter().filter(|&&class| class != class_of(id)).collect_vec();
        server.patch(id, json!({"labels": [random.choice(others)]})).ok();
    }
    let top = ids(&server.queue("suspect&descriptor=dinov2")[..wrong.len()]);
    let found = top.iter().filter(|id| wrong.contains(id)).count() as f64 / wrong.len() as f64;
    println!("{found:.3} of the first suspects are wrong");
    assert!(found >= 0.97);
}
