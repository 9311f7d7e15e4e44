//! Callers' own vectors, held to a plain scan.

use base64::Engine as _;
use base64::prelude::BASE64_STANDARD;
use half::f16;
use itertools::Itertools;
use npyz::Order;
use serde_json::{Value, json};

use crate::filters::parameter;
use crate::support::npy;
use crate::support::pictures::png;
use crate::support::server::{Answer, Server, hit_ids, ids, lookalike};

fn declare(server: &Server, name: &str, dimensions: usize, metric: &str) -> Answer {
    let declaration = json!({"dimensions": dimensions, "metric": metric}).to_string();
    server.call("PUT", &format!("/descriptors/{name}"), &[], declaration.as_bytes())
}

fn all_ids(server: &Server) -> Vec<String> {
    ids(&server.joined(server.get("/images?limit=1000").ok(), "images"))
}

fn exported(server: &Server, name: &str) -> Vec<Vec<f32>> {
    npy::rows(&server.get(&format!("/export?format=npy&descriptor={name}")).body)
}

fn bits(rows: &[Vec<f32>]) -> Vec<u32> {
    rows.iter().flatten().map(|number| number.to_bits()).collect()
}

fn plain_distance(metric: &str, one: &[f32], other: &[f32]) -> f64 {
    let sum = |term: fn(f64, f64) -> f64| one.iter().zip(other).map(|(&x, &y)| term(x.into(), y.into())).sum::<f64>();
    match metric {
        "cosine" => 2.0 - 2.0 * sum(|x, y| x * y) / (sum(|x, _| x * x).sqrt() * sum(|_, y| y * y).sqrt()),
        _ => sum(|x, y| (x - y).powi(2)),
    }
}

struct Case {
    name: String,
    metric: &'static str,
    rows: Vec<Vec<f32>>,
    query: Vec<f32>,
}

impl Case {
    /// Every page, against the scan. Hits may swap only where rounding could swap them.
    fn check(&self, server: &Server, ids: &[String], prefix: &str) {
        let Self { name, metric, .. } = self;
        let distance =
            |id: &str| plain_distance(metric, &self.query, &self.rows[ids.iter().position(|one| one == id).unwrap()]);
        let held = all_ids(server);
        let expected = held.iter().filter(|id| id.starts_with(prefix)).map(|id| distance(id)).sorted_by(f64::total_cmp);
        let query = json!({"vector": self.query, "descriptor": name, "filter": {"id": {"prefix": prefix}}});
        let hits = server.joined(server.query(query), "hits");
        assert!(hits.iter().map(|hit| &hit["id"]).all_unique());
        for (hit, expected) in hits.iter().zip_eq(expected) {
            let slack = 1e-4 * expected + if *metric == "cosine" { 1e-6 } else { 0.0 };
            for found in [hit["distance"].as_f64().unwrap(), distance(hit["id"].as_str().unwrap())] {
                assert!((found - expected).abs() <= slack, "{name}: {found} in place of {expected}");
            }
        }
    }
}

#[test]
fn results_equal_a_plain_scan_and_the_export_is_what_was_sent() {
    let mut server = Server::with_classes(4, 25);
    let ids = all_ids(&server);
    let mut random = fastrand::Rng::with_seed(1);
    let shapes = [
        (1, "euclidean", 0.0, 1.0),
        (3, "cosine", 0.0, 1e30),
        (7, "cosine", 0.0, 1e-30),
        (33, "euclidean", 1e6, 10.0),
        (64, "euclidean", 0.0, 1e15),
        (65, "euclidean", 0.0, 1e-15),
        (384, "cosine", 0.3, 1.0),
        (4096, "euclidean", 0.0, 1.0),
    ];
    let cases = shapes.map(|(dimensions, metric, centre, spread)| {
        let mut draw = || (0..dimensions).map(|_| centre + spread * (random.f32() - 0.5)).collect_vec();
        let case =
            Case { name: format!("v{dimensions}"), metric, rows: ids.iter().map(|_| draw()).collect(), query: draw() };
        assert_eq!(declare(&server, &case.name, dimensions, metric).status, 201);
        let entries = ids.iter().zip(&case.rows).map(|(id, row)| json!({"id": id, "vectors": {&case.name: row}}));
        server.post("/import", json!({"entries": entries.collect_vec()})).ok();
        case.check(&server, &ids, "");
        case
    });
    server.settle();
    server.run(&[]);
    for case in &cases {
        assert_eq!(bits(&exported(&server, &case.name)), bits(&case.rows));
    }
    server.delete(&ids[0]).ok();
    for case in &cases {
        case.check(&server, &ids, "");
        case.check(&server, &ids, "c2/");
    }
}

#[test]
fn a_wrong_vector_is_refused_before_anything_is_stored() {
    let server = Server::start(&[]);
    declare(&server, "own", 2, "cosine").ok();
    server.put("a", &png(0, 0)).ok();
    let not_a_number = BASE64_STANDARD.encode([1.0, f32::NAN].map(f32::to_le_bytes).concat());
    for (vector, status, words) in [
        (json!([1]), 422, "takes 2"),
        (json!([0, 0]), 422, "zeros"),
        (json!(not_a_number), 422, "NaN"),
        (json!([1, 1e39]), 400, "out of range"),
        (json!([1, null]), 400, "null"),
        (json!("AAA="), 400, "four bytes"),
    ] {
        let vectors = json!({"own": vector});
        server.patch("a", json!({"labels": ["x"], "vectors": vectors})).refused(status, words);
        let text = vectors.to_string();
        server.multipart("/upload", &[("image", &png(1, 1)), ("vectors", text.as_bytes())]).refused(status, words);
        server.post("/query", json!({"vector": vector, "descriptor": "own"})).refused(status, words);
    }
    server.patch("a", json!({"vectors": {"classic": [1, 2]}})).refused(422, "PUT /descriptors");
    server.post("/query", json!({"vector": [1, 2]})).refused(422, "descriptor");
    server.post("/query", json!({"id": "a", "descriptor": "own"})).refused(422, "own");
    server.call("POST", "/query?descriptor=own", &[], &png(0, 0)).refused(422, "own");
    assert_eq!(all_ids(&server), ["a"]);
    assert_eq!(server.record("a")["labels"], json!([]));

    assert_eq!(declare(&server, "own", 2, "cosine").status, 200);
    declare(&server, "own", 2, "euclidean").refused(409, "own");
    declare(&server, "classic", 2, "cosine").refused(422, "service's own");
    declare(&server, "wide", 4097, "cosine").refused(422, "4096");
    server.call("DELETE", "/descriptors/classic", &[], &[]).refused(404, "classic");
    server.get("/export?format=npy").refused(400, "descriptor");
    server.get("/export?format=npy&descriptor=other").refused(400, "other");
}

#[test]
fn it_is_a_descriptor_like_the_others() {
    let server = Server::with_classes(2, 10);
    declare(&server, "own", 2, "euclidean").ok();
    // Odd and even lie apart, across the classes that the pictures show. The last two have no vector.
    for (class, number) in (0..2).cartesian_product(0..9) {
        let vector = [f64::from(number % 2) * 10.0, f64::from(class * 9 + number) / 10.0];
        server.patch(&format!("c{class}/{number}.png"), json!({"vectors": {"own": vector}})).ok();
    }
    server.settle();
    let are_odd = |page: Value| hit_ids(&page).iter().map(|id| "1357".contains(&id[3..4])).collect_vec();
    assert_eq!(are_odd(server.query(json!({"id": "c0/1.png", "descriptor": "own", "limit": 7}))), [true; 7]);
    assert_eq!(hit_ids(&server.query(json!({"id": "c0/1.png", "descriptor": "own", "limit": 99}))).len(), 17);
    let weighted = server.query(json!({"id": "c0/1.png", "descriptor": {"own": 10, "classic": 1}, "limit": 7}));
    assert!(weighted["hits"][0]["contributions"]["own"].is_number());
    assert_eq!(are_odd(weighted), [true; 7]);
    for method in ["compose", "learn"] {
        let first = server.query(json!({"vector": [4.9, 0], "descriptor": "own", "limit": 4}));
        let feedback = json!({"search_id": first["search_id"], "method": method,
            "relevant": ["c0/1.png", "c1/3.png"], "irrelevant": ["c0/0.png", "c0/2.png"]});
        assert_eq!(are_odd(first), [false; 4]);
        assert_eq!(are_odd(server.post("/feedback", feedback).ok()), [true; 4], "{method}");
    }
    server.annotate(json!({"ids": ["c0/1.png", "c1/3.png"], "add": ["odd"]}));
    assert_eq!(are_odd(server.get("/labels/odd/suggestions?descriptor=own&limit=6").ok()), [true; 6]);
}

#[test]
fn a_vector_follows_its_picture_and_its_changes_can_be_undone() {
    let server = Server::start(&[]);
    declare(&server, "own", 1, "euclidean").ok();
    let held = || exported(&server, "own").concat().into_iter().map(|number| json!(number)).collect::<Value>();
    server.multipart("/upload", &[("image", &png(0, 0)), ("id", b"a"), ("vectors", br#"{"own": [1]}"#)]).ok();
    for (vector, expected) in [(json!([2]), json!([2.0])), (Value::Null, json!([null]))] {
        let change = server.patch("a", json!({"vectors": {"own": vector}})).change();
        assert_eq!(held(), expected);
        server.undo(&change).ok();
        assert_eq!(held(), json!([1.0]));
    }
    for (method, body, meanwhile) in [("DELETE", Vec::new(), json!([])), ("PUT", png(1, 1), json!([null]))] {
        let change = server.call(method, "/images/a?trash=true", &[], &body).change();
        assert_eq!(held(), meanwhile);
        server.undo(&change).ok();
        assert_eq!(held(), json!([1.0]));
    }
    server.call("DELETE", "/descriptors/own", &[], &[]).ok();
    server.post("/query", json!({"id": "a", "descriptor": "own"})).refused(400, "own");
    declare(&server, "own", 2, "cosine").ok();
    assert_eq!(held(), json!([null, null]));
}

#[test]
fn exported_vectors_are_those_that_are_searched() {
    let server = Server::with_classes(2, 10);
    let filter = parameter(&json!({"id": {"prefix": "c1/"}}));
    let lines = server.get(&format!("/export?{filter}")).text();
    let listed = ids(&lines.lines().map(|line| serde_json::from_str(line).unwrap()).collect_vec());
    for name in ["classic", "regions", "layout", "mth"] {
        let rows = npy::rows(&server.get(&format!("/export?format=npy&descriptor={name}&{filter}")).body);
        assert_eq!([rows.len(), listed.len()], [10; 2]);
        let page = server.query(json!({"vector": rows[3], "descriptor": name, "filter": {"id": {"prefix": "c1/"}}}));
        assert_eq!(page["hits"][0]["distance"], 0.0);
        for hit in page["hits"].as_array().unwrap().iter().filter(|_| name != "mth") {
            let row = &rows[listed.iter().position(|id| hit["id"] == **id).unwrap()];
            assert!((plain_distance("euclidean", &rows[3], row) - hit["distance"].as_f64().unwrap()).abs() < 1e-3);
        }
    }
}

#[test]
fn an_import_takes_a_matrix_as_numpy_saves_it() {
    let server = Server::with_classes(1, 3);
    let sheet = server.scratch.path().join("rows.csv");
    let matrix = server.scratch.path().join("rows.npy");
    std::fs::write(&sheet, "id\nc0/2.png\nc0/0.png\nc0/1.png\n").unwrap();
    let import = |name: &str, bytes: &[u8]| {
        std::fs::write(&matrix, bytes).unwrap();
        let mut command = lookalike();
        command.args(["import", "--url", &server.url, "--metadata"]).arg(&sheet);
        let output = command.arg(format!("--vectors={name}={}", matrix.display())).output().unwrap();
        if output.status.success() { Ok(()) } else { Err(String::from_utf8(output.stderr).unwrap()) }
    };
    let numbers = [1.0, 2.0, 3.0, 4.5, f32::NAN, f32::NAN];
    let plain = npy::write([3, 2], Order::C, numbers);
    for (name, bytes) in [
        ("plain", plain.clone()),
        ("half", npy::write([3, 2], Order::C, numbers.map(f16::from_f32))),
        ("double", npy::write([3, 2], Order::C, numbers.map(f64::from))),
        ("fortran", npy::write([3, 2], Order::Fortran, [0, 2, 4, 1, 3, 5].map(|place| numbers[place]))),
    ] {
        declare(&server, name, 2, "cosine").ok();
        import(name, &bytes).unwrap();
        assert_eq!(json!(exported(&server, name)), json!([[3.0, 4.5], [null, null], [1.0, 2.0]]), "{name}");
    }
    assert!(import("own", &plain).unwrap_err().contains("PUT /descriptors/own"));
    declare(&server, "own", 2, "cosine").ok();
    for (bytes, words) in [
        (npy::write([2, 2], Order::C, [1f32; 4]), "has 2 rows, and the metadata file has 3"),
        (npy::write([3, 1], Order::C, [1f32; 3]), "takes 2"),
        (npy::write([3, 2], Order::C, [1i32; 6]), "float32"),
        (npy::write([3, 2], Order::C, [1.0, 1.0, 1.0, 1.0, 1.0, f32::NAN]), "row 2, for \"c0/1.png\", has NaN"),
        (plain[..plain.len() - 1].to_vec(), "cut short"),
        (b"PK".to_vec(), "numpy.save"),
    ] {
        let refusal = import("own", &bytes).unwrap_err();
        assert!(refusal.contains(words), "{refusal}");
    }
    assert!(exported(&server, "own").concat().iter().all(|number| number.is_nan()));
}
