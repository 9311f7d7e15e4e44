//! `lookalike eval`, on drawn pictures.

use std::path::Path;
use std::process::Output;

use serde_json::Value;
use tempfile::TempDir;

use crate::support::pictures::{png, write_classes};
use crate::support::server::{Server, hit_ids, lookalike};

fn eval(folder: &Path, options: &[&str]) -> Output {
    lookalike().arg("eval").arg(folder).args(options).output().unwrap()
}

fn report(folder: &Path, options: &[&str]) -> Value {
    let output = eval(folder, &[&["--json"], options].concat());
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    serde_json::from_slice(&output.stdout).unwrap()
}

#[test]
fn reports_the_precision_that_the_server_gives() {
    let server = Server::with_classes(3, 20);
    let report = report(&server.pictures(), &[]);
    assert_eq!([&report["images"], &report["classes"], &report["queries"]], [60, 3, 60]);
    let descriptors = report["descriptors"].as_array().unwrap();
    assert_eq!(descriptors.len(), 5);
    for scores in descriptors {
        let right = |(class, seed)| {
            let query = serde_json::json!({"id": format!("c{class}/{seed}.png"), "descriptor": scores["descriptor"]});
            hit_ids(&server.query(query)).iter().filter(|id| id.starts_with(&format!("c{class}/"))).count()
        };
        let right = itertools::iproduct!(0..3, 0..20).map(right).sum::<usize>() as f64;
        assert!((scores["precision_at_16"].as_f64().unwrap() - right / (60.0 * 16.0)).abs() < 1e-9, "{scores}");
        assert!((scores["recall_at_16"].as_f64().unwrap() - right / (60.0 * 19.0)).abs() < 1e-9, "{scores}");
    }
    // The classes differ in colour and in nothing else.
    let [colour, _, shape] = [0, 1, 2].map(|part| report["classic_parts"][part]["precision_at_16"].as_f64().unwrap());
    assert!(colour > 0.9 && shape < 0.6, "{colour} {shape}");
    assert!(report["orientation"][0]["mirrored"].as_f64().unwrap() > 0.9);
}

#[test]
fn repeats_its_figures_and_draws_them() {
    let folder = TempDir::new().unwrap();
    write_classes(folder.path(), 6, 30);
    let plot = folder.path().join("plot.svg");
    let options = ["--queries", "6", "--plot", plot.to_str().unwrap()];
    let [mut first, mut second] = [(); 2].map(|()| report(folder.path(), &options));
    assert_eq!(first["timing"].take()[2]["milliseconds"].as_array().unwrap().len(), 10);
    second["timing"].take();
    assert_eq!(first, second);
    assert!(first["labels"]["suggestions"].as_f64().unwrap() > 0.9, "{}", first["labels"]);
    assert!(first["answers"]["asked"][2]["right"].as_f64().unwrap() > 0.9, "{}", first["answers"]);
    let svg = std::fs::read_to_string(plot).unwrap();
    assert!(
        ["combined", "texture", "at random", "efvqcs"].iter().all(|name| svg.contains(name)) && !svg.contains("NaN"),
        "{svg}"
    );
}

#[test]
fn prints_tables_for_the_smallest_set_and_names_a_damaged_file() {
    let folder = TempDir::new().unwrap();
    write_classes(folder.path(), 2, 2);
    std::fs::write(folder.path().join("loose.png"), png(5, 0)).unwrap();
    std::fs::write(folder.path().join("c0/cut.png"), &png(0, 9)[..100]).unwrap();
    let output = eval(folder.path(), &[]);
    let [tables, errors] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    assert!(tables.starts_with("4 images in 2 classes") && !tables.contains("NaN"), "{tables}{errors}");
    assert!(errors.contains("c0/cut.png"), "{errors}");
}

#[test]
fn says_what_is_wrong_with_a_folder() {
    let folder = TempDir::new().unwrap();
    write_classes(folder.path(), 1, 3);
    let cases: [(&str, &[&str], &str); 4] = [
        ("absent", &[], "cannot read the folder"),
        ("c0", &[], "has no classes"),
        (".", &[], "at least two classes"),
        (".", &["--plot", "plot.png"], "ends in .svg"),
    ];
    for (path, options, words) in cases {
        let output = eval(&folder.path().join(path), options);
        let errors = String::from_utf8_lossy(&output.stderr);
        assert!(!output.status.success() && errors.contains(words), "{words:?} is not in {errors}");
    }
}
