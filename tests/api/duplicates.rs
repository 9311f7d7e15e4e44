//! Which pictures are duplicates, and what can be done with them.

use image::codecs::gif::GifEncoder;
use image::codecs::png::PngEncoder;
use image::imageops::{self, FilterType};
use image::{DynamicImage, Frame, RgbImage, Rgba, RgbaImage};
use itertools::Itertools;
use serde_json::{Value, json};

use crate::support::families::*;
use crate::support::pictures::{flat, png};
use crate::support::server::{Server, ids};

type Draw = fn(u64) -> RgbImage;

fn groups(server: &Server) -> Value {
    let page = server.get("/duplicates?limit=2").ok();
    assert_eq!(page["pending"], 0);
    server.joined(page, "groups").into()
}

fn marked(server: &Server, page: Value) -> Vec<String> {
    ids(server.joined(page, "hits").iter().filter(|hit| hit["duplicate"] == true)).into_iter().sorted().collect()
}

fn marked_for(server: &Server, id: &str) -> Vec<String> {
    marked(server, server.query(json!({"id": id})))
}

/// `a`, and `b` and `c`, which are ever poorer copies of it.
fn with_three_copies() -> Server {
    let server = Server::start(&[]);
    server.put("c", &jpeg(&scaled(&photo(1), 0.5, FilterType::Triangle), 80)).ok();
    server.put("b", &jpeg(&photo(1), 50)).ok();
    server.put("a", &lossless(&photo(1))).ok();
    server.put("other", &lossless(&photo(2))).ok();
    server
}

#[test]
fn pictures_that_differ_in_a_detail_are_never_grouped_but_their_copies_are() {
    let families: [(&str, Draw); 6] = [
        ("invoice", invoice),
        ("page", page),
        ("sky", sky),
        ("print", |seed| shirt([26; 3], &words(seed, 1))),
        ("colour", |seed| shirt([26 + 12 * seed as u8; 3], "")),
        ("shot", |seed| cut(&photo(7), [2 * seed as u32, 0, 370, 250])),
    ];
    let server = Server::start(&[]);
    let mut expected = Vec::new();
    for ((name, draw), seed) in families.into_iter().cartesian_product(0..4) {
        let image = draw(seed);
        let copies = [
            lossless(&image),
            jpeg(&image, 70),
            lossless(&scaled(&image, 0.7, FilterType::Nearest)),
            jpeg(&scaled(&image, 0.5, FilterType::Lanczos3), 85),
        ];
        let group = (0..copies.len()).map(|copy| format!("{name} {seed} {copy}")).collect_vec();
        // The poorest come first, so that no picture can count on its original being there.
        for (id, bytes) in group.iter().zip(&copies).rev() {
            server.put(id, bytes).ok();
        }
        expected.push(group);
    }
    expected.sort();
    assert_eq!(groups(&server), json!(expected));
    for group in &expected {
        assert_eq!(marked_for(&server, &group[0]), group[1..]);
    }
    let by_picture = |image| marked(&server, server.call("POST", "/query?limit=3", &[], &jpeg(&image, 90)).ok());
    assert_eq!(by_picture(page(2)), ["page 2 0", "page 2 1", "page 2 2", "page 2 3"]);
    assert_eq!(by_picture(invoice(9)), [""; 0]);
}

#[test]
fn a_hit_is_marked_as_soon_as_it_is_uploaded() {
    let server = Server::start(&[]);
    for seed in 0..3 {
        server.put(&format!("{seed}"), &lossless(&invoice(seed))).ok();
        server.put(&format!("{seed} again"), &jpeg(&invoice(seed), 80)).ok();
        assert_eq!(marked_for(&server, &format!("{seed}")), [format!("{seed} again")]);
    }
}

#[test]
fn copies_are_found_in_a_crowd_of_lookalikes_and_of_identical_files() {
    let mut server = Server::stopped();
    let folder = server.pictures();
    std::fs::create_dir(&folder).unwrap();
    let small = |seed| cut(&invoice(seed), [0, 100, 620, 640]);
    for seed in 0..100 {
        std::fs::write(folder.join(format!("{seed}.png")), lossless(&small(seed))).unwrap();
        std::fs::write(folder.join(format!("blank {seed}.png")), flat(20, 20, WHITE)).unwrap();
    }
    std::fs::write(folder.join("copy.jpg"), jpeg(&scaled(&small(57), 0.6, FilterType::CatmullRom), 80)).unwrap();
    server.run(&[folder.to_str().unwrap()]);
    server.settle();
    let blanks = (0..100).map(|seed| format!("blank {seed}.png")).sorted().collect_vec();
    assert_eq!(groups(&server), json!([["57.png", "copy.jpg"], blanks]));
}

#[test]
fn files_that_share_only_their_first_frame_or_page_are_no_duplicates() {
    let animation = |last: u64| {
        let mut bytes = Vec::new();
        let frames = [0, last].map(|seed| Frame::new(DynamicImage::from(cut(&photo(seed), [0, 0, 48, 48])).into()));
        GifEncoder::new(&mut bytes).encode_frames(frames).unwrap();
        bytes
    };
    let document = |seeds: &[u64]| {
        let mut bytes = std::io::Cursor::new(Vec::new());
        let mut encoder = tiff::encoder::TiffEncoder::new(&mut bytes).unwrap();
        for page in seeds.iter().copied().map(photo) {
            encoder.write_image::<tiff::encoder::colortype::RGB8>(page.width(), page.height(), &page).unwrap();
        }
        bytes.into_inner()
    };
    let still = jpeg(&photo(6), 90);
    let server = Server::start(&[]);
    for (id, bytes) in [
        ("gif 1", animation(1)),
        ("gif 2", animation(2)),
        ("gif 2 again", animation(2)),
        ("tiff 1", document(&[5, 1])),
        ("tiff 2", document(&[5, 2])),
        ("first page", lossless(&photo(5))),
        ("first page again", document(&[5])),
        ("still", still.clone()),
        ("stereo", [&still[..], &jpeg(&photo(8), 90)].concat()),
        ("moving", [&still[..], b"\0\0\0\x18ftypmp42"].concat()),
    ] {
        server.put(id, &bytes).ok();
    }
    assert_eq!(groups(&server), json!([["first page again", "first page"], ["gif 2", "gif 2 again"]]));
    assert_eq!(marked_for(&server, "gif 1"), [""; 0]);
}

#[test]
fn what_white_or_faintness_hides_is_a_difference_and_so_is_a_stretch() {
    let logo = |word: &str, ground: u8| {
        let mut letters = RgbImage::new(200, 100);
        write(&mut letters, [70, 30], 4, word, WHITE);
        let pixel = |x, y| match (x, y) {
            (10..60, 20..70) => Rgba([200, 0, 0, 255]),
            _ => Rgba([255, 255, 255, letters[(x, y)][0].max(ground)]),
        };
        let mut bytes = Vec::new();
        RgbaImage::from_fn(200, 100, pixel).write_with_encoder(PngEncoder::new(&mut bytes)).unwrap();
        bytes
    };
    let mask = |left| {
        let mut image = RgbImage::new(128, 128);
        fill(&mut image, [left, 30, 40, 40], [1; 3]);
        lossless(&image)
    };
    let server = Server::start(&[]);
    for (id, bytes) in [
        ("logo", logo("acme", 0)),
        ("logo again", [logo("acme", 0), vec![0]].concat()),
        ("other logo", logo("other", 0)),
        ("flattened", logo("acme", 255)),
        ("mask", mask(10)),
        ("other mask", mask(70)),
        ("photo", lossless(&photo(1))),
        ("stretched", lossless(&imageops::resize(&photo(1), 394, 256, FilterType::CatmullRom))),
    ] {
        server.put(id, &bytes).ok();
    }
    assert_eq!(groups(&server), json!([["logo again", "logo"]]));
}

#[test]
fn a_thumbnail_joins_its_own_original_and_cannot_stand_for_two() {
    let stamped = |text| {
        let mut image = scaled(&photo(1), 3.0, FilterType::CatmullRom);
        write(&mut image, [900, 700], 1, text, WHITE);
        image
    };
    let server = Server::start(&[]);
    server.put("a", &lossless(&stamped(""))).ok();
    server.put("b", &lossless(&stamped("friday"))).ok();
    server.put("small", &jpeg(&scaled(&stamped("friday"), 0.125, FilterType::Lanczos3), 95)).ok();
    assert_eq!(groups(&server), json!([["b", "small"]]));
    server.post("/duplicates/merge", json!({"keep": "small", "ids": ["a", "b"]})).refused(409, "differ");
}

#[test]
fn flat_pictures_are_duplicates_only_in_one_colour_and_shape() {
    let server = Server::start(&[]);
    for (id, width, height, level) in [("a", 64, 64, 0), ("b", 32, 32, 0), ("grey", 64, 64, 9), ("wide", 64, 48, 0)] {
        server.put(id, &flat(width, height, [level; 3])).ok();
    }
    server.put("dot", &flat(1, 1, [200; 3])).ok();
    server.put("dots", &flat(2, 2, [200; 3])).ok();
    assert_eq!(groups(&server), json!([["a", "b"], ["dots", "dot"]]));
}

#[test]
fn the_best_copy_has_the_most_pixels_and_then_the_least_damage_whatever_its_file_weighs() {
    let server = Server::start(&[]);
    let poor = image::load_from_memory(&jpeg(&photo(1), 40)).unwrap().into_rgb8();
    server.put("a small", &lossless(&scaled(&photo(1), 0.9, FilterType::Lanczos3))).ok();
    server.put("b poor but heavy", &lossless(&poor)).ok();
    server.put("c good", &jpeg(&photo(1), 95)).ok();
    server.put("d brighter", &jpeg(&brighter(&scaled(&photo(1), 0.8, FilterType::Triangle), 1.05), 90)).ok();
    assert_eq!(groups(&server), json!([["c good", "b poor but heavy", "a small", "d brighter"]]));
}

#[test]
fn groups_follow_deletions_replacements_the_trash_and_restarts() {
    let mut server = with_three_copies();
    assert_eq!(groups(&server), json!([["a", "b", "c"]]));
    let trashed = server.call("DELETE", "/images/b?trash=true", &[], &[]).change();
    server.delete("c").ok();
    server.put("d", &jpeg(&photo(1), 90)).ok();
    assert_eq!(groups(&server), json!([["a", "d"]]));
    server.undo(&trashed).ok();
    let replaced = server.call("PUT", "/images/a?trash=true", &[], &jpeg(&photo(2), 90)).change();
    server.run(&[]);
    assert_eq!(groups(&server), json!([["d", "b"], ["other", "a"]]));
    assert_eq!(marked_for(&server, "a"), ["other"]);
    server.undo(&replaced).ok();
    assert_eq!(groups(&server), json!([["a", "d", "b"]]));
}

#[test]
fn a_filter_keeps_the_groups_that_have_a_matching_member() {
    let server = Server::start(&[]);
    for (seed, copy) in (0..4).cartesian_product(["a", "b"]) {
        server.put(&format!("{seed}{copy}"), &lossless(&photo(seed))).ok();
    }
    server.annotate(json!({"ids": ["0b", "2a", "3b"], "add": ["x"]}));
    server.patch("3b", json!({"metadata": {"price": 5}})).ok();
    let filtered =
        |filter: Value| server.joined(server.get(&format!("/duplicates?limit=1&filter={filter}")).ok(), "groups");
    assert_eq!(json!(filtered(json!({"labels": ["x"]}))), json!([["0a", "0b"], ["2a", "2b"], ["3a", "3b"]]));
    assert_eq!(json!(filtered(json!({"metadata": {"price": {"gt": 1}}}))), json!([["3a", "3b"]]));
}

#[test]
fn a_merge_passes_everything_on_names_conflicts_and_is_one_change() {
    let server = with_three_copies();
    server.patch("a", json!({"labels": ["cat"], "metadata": {"price": 1}})).ok();
    server.patch("b", json!({"labels": ["red", "dog"], "metadata": {"price": 2, "size": "S"}})).ok();
    server.patch("c", json!({"labels": ["cat"], "metadata": {"price": 1, "size": "M"}})).ok();
    server.annotate(json!({"ids": ["a"], "reject": ["dog"]}));
    server.annotate(json!({"ids": ["c"], "reject": ["blue"]}));
    let before = server.get("/images").ok();

    let merge = server.post("/duplicates/merge", json!({"keep": "a", "ids": ["a", "b", "c"]}));
    let conflicts = json!([
        {"id": "b", "label": "dog", "kept": "rejected", "dropped": "given"},
        {"id": "b", "key": "price", "kept": 1, "dropped": 2},
        {"id": "c", "key": "size", "kept": "S", "dropped": "M"},
    ]);
    assert_eq!([&merge.ok()["trashed"], &merge.ok()["conflicts"]], [&json!(["b", "c"]), &conflicts]);
    let kept = server.record("a");
    assert_eq!([&kept["labels"], &kept["rejected"]], [&json!(["cat", "red"]), &json!(["dog", "blue"])]);
    assert_eq!(kept["metadata"], json!({"price": 1, "size": "S"}));
    assert_eq!(groups(&server), json!([]));
    assert_eq!(server.get("/trash").ok()["images"].as_array().unwrap().len(), 2);

    assert_eq!(server.undo(&merge.change()).ok(), json!({"undone": 3, "skipped": 0}));
    assert_eq!(server.get("/images").ok(), before);
    assert_eq!(groups(&server), json!([["a", "b", "c"]]));
}

#[test]
fn a_merge_is_refused_whole_unless_all_are_still_duplicates() {
    let server = with_three_copies();
    server.patch("b", json!({"labels": ["red"]})).ok();
    assert_eq!(groups(&server), json!([["a", "b", "c"]]));
    server.put("c", &lossless(&photo(3))).ok();
    let before = server.get("/images").ok();
    let merge = |ids: Value| server.post("/duplicates/merge", json!({"keep": "a", "ids": ids}));
    merge(json!(["b", "c"])).refused(409, "\"c\" is no duplicate");
    merge(json!(["b", "gone"])).refused(404, "gone");
    merge(json!(["a"])).refused(422, "other than");
    server.post("/duplicates/dismiss", json!({"ids": ["a", "b"]})).ok();
    merge(json!(["b"])).refused(409, "dismissed");
    assert_eq!(server.get("/images").ok(), before);

    server.put("d", &jpeg(&photo(1), 90)).ok();
    let into_d = |ids: Value| server.post("/duplicates/merge", json!({"keep": "d", "ids": ids}));
    into_d(json!(["a", "b"])).refused(409, "dismissed");
    into_d(json!(["a"])).ok();
    into_d(json!(["b"])).refused(409, "dismissed");
}

#[test]
fn a_label_that_a_person_gave_to_a_copy_is_not_the_sheets_to_withdraw() {
    let server = Server::with_classes(1, 1);
    let sheet = server.scratch.path().join("sheet.csv");
    let import = |labels: &str| {
        std::fs::write(&sheet, format!("id,labels\nc0/0.png,{labels}\n")).unwrap();
        assert!(server.import(&server.pictures(), &["--metadata", sheet.to_str().unwrap()]).status.success());
    };
    import("boot|sale");
    server.call("PUT", "/images/copy?labels=boot", &[], &png(0, 0)).ok();
    server.post("/duplicates/merge", json!({"keep": "c0/0.png", "ids": ["copy"]})).ok();
    import("");
    assert_eq!(server.record("c0/0.png")["labels"], json!(["boot"]));
}

#[test]
fn merges_in_both_directions_at_once_leave_one_copy() {
    let server = with_three_copies();
    let merge = |keep, other| server.post("/duplicates/merge", json!({"keep": keep, "ids": [other]})).status;
    let statuses = std::thread::scope(|scope| {
        [scope.spawn(|| merge("a", "b")), scope.spawn(|| merge("b", "a"))].map(|thread| thread.join().unwrap())
    });
    assert_eq!(statuses.into_iter().sorted().collect_vec(), [200, 404]);
}

#[test]
fn a_dismissal_lasts_until_it_is_undone_or_a_picture_is_replaced() {
    let mut server = with_three_copies();
    let dismiss = |server: &Server, ids: Value| server.post("/duplicates/dismiss", json!({"ids": ids}));
    let dismissed = dismiss(&server, json!(["a", "b"])).change();
    assert_eq!(dismiss(&server, json!(["b", "a"])).header("lookalike-change"), "");
    dismiss(&server, json!(["a", "a"])).refused(422, "at least two");
    dismiss(&server, json!(["a", "c", "gone"])).refused(404, "gone");
    server.post("/compact", json!({})).ok();
    server.run(&[]);
    let apart = groups(&server);
    assert!(apart == json!([["a", "c"]]) || apart == json!([["b", "c"]]), "{apart}");
    assert_eq!(marked_for(&server, "a"), ["c"]);

    let undone = server.undo(&dismissed).change();
    assert_eq!(groups(&server), json!([["a", "b", "c"]]));
    server.undo(&undone).ok();
    assert_eq!(groups(&server), apart);
    server.put("b", &jpeg(&photo(1), 60)).ok();
    assert_eq!(groups(&server), json!([["a", "b", "c"]]));
}
