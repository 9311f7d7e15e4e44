use std::fs;
use std::process::Output;

use serde_json::json;

use crate::support::pictures::{png, write_classes};
use crate::support::server::{Server, ids};

fn said(output: &Output) -> String {
    String::from_utf8_lossy_owned([&output.stdout[..], &output.stderr].concat())
}

#[test]
fn an_import_names_what_fails_skips_the_rest_and_resumes() {
    let server = Server::start(&[]);
    let folder = server.pictures();
    write_classes(&folder, 2, 3);
    fs::write(folder.join("notes.txt"), "words").unwrap();
    fs::write(folder.join("._0.png"), "macOS").unwrap();
    fs::write(folder.join("half.png"), &png(0, 0)[..300]).unwrap();
    fs::write(folder.join("empty.jpg"), "").unwrap();
    let first = server.import(&folder, &["--label-from-folder"]);
    for words in
        ["6 added", "2 failed", "1 skipped", "1 hidden", "\"half.png\": the picture is damaged", "\"empty.jpg\""]
    {
        assert!(said(&first).contains(words) && !first.status.success(), "{words}: {}", said(&first));
    }
    assert_eq!(server.get("/labels").ok()["labels"], json!([{"label": "c0", "count": 3}, {"label": "c1", "count": 3}]));

    ["half.png", "empty.jpg"].iter().for_each(|name| fs::remove_file(folder.join(name)).unwrap());
    fs::write(folder.join("c0/0.png"), png(5, 5)).unwrap();
    server.delete("c1/0.png").ok();
    let second = said(&server.import(&folder, &[]));
    assert!(
        ["0 added, 4 unchanged", "different picture", "1 left out"].iter().all(|words| second.contains(words)),
        "{second}"
    );
    assert_eq!(server.get("/images/c0%2F0.png/file").body, png(0, 0));

    let third = server.import(&folder, &["--replace", "--restore"]);
    assert!(
        third.status.success() && said(&third).contains("1 added, 4 unchanged, 0 failed, 1 replaced"),
        "{}",
        said(&third)
    );
}

#[test]
fn serving_a_folder_skips_its_own_data_and_what_was_deleted() {
    let mut server = Server::with_classes(1, 3);
    server.delete("c0/1.png").ok();
    let folder = server.pictures();
    let other_library = folder.join("lookalike-data");
    drop(lookalike::store::local::open(&other_library).unwrap());
    fs::write(other_library.join("originals/a.png"), png(3, 3)).unwrap();
    server.run(&[folder.to_str().unwrap()]);
    server.settle();
    assert_eq!(ids(server.get("/images").ok()["images"].as_array().unwrap()), ["c0/0.png", "c0/2.png"]);
}

#[test]
fn a_spreadsheet_gives_labels_and_metadata_and_strays_are_reported() {
    let server = Server::start(&[]);
    write_classes(&server.pictures(), 1, 2);
    server.put("uploaded", &png(4, 4)).ok();
    let sheet = server.scratch.path().join("facts.csv");
    fs::write(&sheet, "\u{feff}Stock list;;;\r\nID;Price;SKU;Labels\r\nc0/0.png;19,90;00123;shoe\r\n;;;\r\nuploaded;5;7;\r\nstray.png;1;2;\r\n").unwrap();
    let output = said(&server.import(&server.pictures(), &["--metadata", sheet.to_str().unwrap()]));
    assert!(output.contains("line 6 of the metadata file matches no picture: \"stray.png\""), "{output}");
    let record = server.get("/images/c0%2F0.png").ok();
    assert_eq!((&record["metadata"], &record["labels"]), (&json!({"price": 19.9, "sku": "00123"}), &json!(["shoe"])));
    assert_eq!(server.get("/images/uploaded").ok()["metadata"]["price"], 5);
}

#[test]
fn an_export_reads_back_unchanged() {
    let source = Server::with_classes(1, 3);
    let metadata =
        json!({"formula": "=1+1", "text": "5", "number": 5, "EAN": "00123", "nested": {"a": [1, null]}, "flag": true});
    source.patch("c0/0.png", json!({"metadata": metadata, "labels": ["a, b", "=c"]})).ok();
    for format in ["jsonl", "csv"] {
        let (target, export) = (Server::start(&[]), source.get(&format!("/export?format={format}")));
        let file = target.scratch.path().join("export");
        fs::write(&file, &export.body).unwrap();
        assert!(target.import(&source.pictures(), &["--metadata", file.to_str().unwrap()]).status.success());
        assert_eq!(target.get("/images").ok(), source.get("/images").ok());
        assert!(format != "csv" || export.text().contains("'=1+1"));
    }
}

#[test]
fn what_people_mend_outlasts_restarts_and_imports_until_the_source_changes_it() {
    let mut server = Server::stopped();
    let folder = server.pictures();
    write_classes(&folder, 4, 2);
    let sheet = server.scratch.path().join("sheet.csv");
    fs::write(&sheet, "id,labels,price,size\nc0/0.png,sale|new,10,S\nc0/1.png,sale,20,M\n").unwrap();
    let options = ["--label-from-folder", "--replace", "--metadata", sheet.to_str().unwrap()];
    let serve = |server: &mut Server| {
        server.run(&[&[folder.to_str().unwrap()], &options[..]].concat());
        server.settle();
    };
    serve(&mut server);
    let imported = server.get("/export").text();
    server.annotate(json!({"ids": ["c0/0.png"], "remove": ["c0", "sale"]}));
    server.rename("c1", "boots").ok();
    server.rename("c2", "c3").ok();
    server.patch("c0/0.png", json!({"metadata": {"price": 11, "size": null}})).ok();
    server.patch("c0/1.png", json!({"metadata": {"price": 21}})).ok();
    server.put("c3/0.png", &png(9, 9)).ok();
    let mended = server.get("/images").ok();
    serve(&mut server);
    assert_eq!(server.get("/images").ok(), mended);
    for options in [&options[..], &[], &options[..]] {
        assert_eq!(said(&server.import(&folder, options)), "0 added, 8 unchanged, 0 failed\n");
        assert_eq!(server.get("/images").ok(), mended);
    }

    fs::write(&sheet, "id,labels,price,size\nc0/0.png,sale|new,10,S\nc0/1.png,last,22,\n").unwrap();
    assert!(said(&server.import(&folder, &options)).contains("1 with new labels or metadata"));
    assert_eq!(server.record("c0/0.png")["metadata"], json!({"price": 11}));
    let changed = server.record("c0/1.png");
    assert_eq!((&changed["labels"], &changed["metadata"]), (&json!(["c0", "last"]), &json!({"price": 22})));

    server.import(&folder, &[&options[..], &["--restore"]].concat());
    assert_eq!(server.record("c0/0.png")["metadata"], json!({"price": 10, "size": "S"}));
    assert_eq!(server.record("c1/0.png")["labels"], json!(["boots", "c1"]));
    assert!(server.get("/images/c3%2F0.png/file").body == png(3, 0));
    assert_ne!(server.get("/export").text(), imported, "what people added stays");
}

#[test]
fn a_sheet_says_nothing_about_rows_and_columns_that_it_lacks() {
    let server = Server::with_classes(1, 2);
    let sheet = server.scratch.path().join("updates.csv");
    for text in ["id,labels,price\nc0/0.png,sale,1\nc0/1.png,sale,2\n", "id,stock\nc0/0.png,5\n"] {
        fs::write(&sheet, text).unwrap();
        assert!(server.import(&server.pictures(), &["--metadata", sheet.to_str().unwrap()]).status.success());
    }
    assert_eq!(server.get("/labels").ok()["labels"], json!([{"label": "sale", "count": 2}]));
    assert_eq!(server.record("c0/0.png")["metadata"], json!({"price": 1, "stock": 5}));
    assert_eq!(server.record("c0/1.png")["metadata"], json!({"price": 2}));
}

#[test]
fn a_program_s_own_import_is_a_plain_write_and_says_what_it_updated() {
    let server = Server::with_classes(1, 1);
    let import = || server.post("/import", json!({"entries": [{"id": "c0/0.png", "metadata": {"price": 5}}]})).ok();
    let answer = |updated| json!({"images": [{"id": "c0/0.png", "status": "unchanged", "updated": updated}]});
    assert_eq!(import(), answer(true));
    assert_eq!(import(), answer(false));
    server.patch("c0/0.png", json!({"metadata": {"price": 6}})).ok();
    assert_eq!(import(), answer(true));
    assert_eq!(server.record("c0/0.png")["metadata"]["price"], 5);
}

fn write_all(folder: &std::path::Path, paths: &[&str]) {
    for (seed, path) in (0..).zip(paths) {
        fs::create_dir_all(folder.join(path).parent().unwrap()).unwrap();
        fs::write(folder.join(path), png(7, seed)).unwrap();
    }
}

fn listed(server: &Server) -> Vec<String> {
    ids(&server.joined(server.get("/images").ok(), "images"))
}

#[test]
fn hidden_system_and_excluded_files_are_left_out_and_counted() {
    let server = Server::start(&[]);
    let folder = server.pictures();
    let hidden =
        ["@eaDir/a.png/t.png", ".thumbnails/a.png", "#recycle/a.png", "x/$Recycle.Bin/a.png", "x/.trashed-1-a.png"];
    let excluded = ["x/drafts/a.png", "x/a.webp", "raw/a.png", "private/a.png"];
    write_all(&folder, &[&hidden[..], &excluded, &["a.png", "scans_original/a.png", "x/raw/a.png"]].concat());
    std::os::unix::fs::symlink("private", folder.join("shortcut")).unwrap();
    let private = folder.join("private");
    let patterns =
        ["drafts/", "*.webp", "raw/*", private.to_str().unwrap()].map(|pattern| ["--exclude", pattern]).concat();
    let output = said(&server.import(&folder, &patterns));
    assert!(output.contains("3 added") && output.contains("9 hidden, system or excluded"), "{output}");
    assert_eq!(listed(&server), ["a.png", "scans_original/a.png", "x/raw/a.png"]);
    assert!(said(&server.import(&folder, &["--hidden"])).contains("9 added"));
    assert!(said(&server.import(&folder, &["--exclude", "a["])).contains("is no pattern"));
}

#[test]
fn a_folder_that_a_link_reaches_again_is_imported_once() {
    let server = Server::start(&[]);
    let folder = server.pictures();
    write_all(server.scratch.path(), &["pictures/z/2020/a.png", "elsewhere/b.png"]);
    for (target, link) in [("z/2020", "latest"), (".", "loop"), ("../elsewhere", "one"), ("../../elsewhere", "z/two")] {
        std::os::unix::fs::symlink(target, folder.join(link)).unwrap();
    }
    assert!(server.import(&folder, &[]).status.success());
    assert_eq!(listed(&server), ["one/b.png", "z/2020/a.png"]);
}

#[test]
fn accents_name_one_image_however_a_disk_spells_them() {
    let server = Server::start(&[]);
    let (typed, of_mac) = ("caf\u{e9}.png", "cafe\u{301}.png");
    let disks = ["mac", "linux", "both"].map(|name| server.scratch.path().join(name));
    write_all(&disks[0], &[of_mac]);
    write_all(&disks[1], &[typed]);
    assert!(said(&server.import(&disks[0], &[])).contains("1 added"));
    assert!(said(&server.import(&disks[1], &[])).contains("0 added, 1 unchanged"));
    assert_eq!(listed(&server), [typed]);
    server.annotate(json!({"ids": [of_mac], "add": ["coffee"]}));
    server.patch(of_mac, json!({"metadata": {"cups": 2}})).ok();
    assert_eq!(server.query(json!({"id": of_mac}))["hits"], json!([]));
    assert_eq!(server.record(of_mac), server.record(typed));
    server.delete(of_mac).ok();
    assert!(said(&server.import(&disks[0], &[])).contains("1 left out as deleted"));

    let older = server.create("older");
    older.put(of_mac, &png(7, 0)).ok();
    assert_eq!(older.record(typed)["id"], of_mac);
    assert!(said(&server.import(&disks[1], &["--collection", "older"])).contains("0 added, 1 unchanged"));
    write_all(&disks[2], &[of_mac, typed]);
    assert!(said(&server.import(&disks[2], &["--collection", "older"])).contains("1 added, 1 unchanged, 0 failed"));
    assert_ne!(older.record(typed)["hash"], older.record(of_mac)["hash"]);
}
