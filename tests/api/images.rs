use serde_json::json;

use crate::support::pictures::{flat, png};
use crate::support::server::{Server, hit_ids, ids, path_of};

#[test]
fn an_upload_is_searchable_at_once_and_after_a_kill() {
    let mut server = Server::start(&[]);
    assert_eq!(server.call("POST", "/query", &[], &png(0, 0)).ok()["hits"], json!([]));
    let parts: &[(&str, &[u8])] = &[
        ("image", &png(0, 0)),
        ("image", &png(1, 0)),
        ("labels", b"a"),
        ("labels", b"b"),
        ("metadata", br#"{"n": 1}"#),
    ];
    let uploaded = ids(server.multipart("/upload", parts).ok()["images"].as_array().unwrap());
    for _ in 0..2 {
        let page = server.multipart("/query", &[("image", &png(1, 0))]).ok();
        assert_eq!(hit_ids(&page), [uploaded[1].clone(), uploaded[0].clone()]);
        let hit = &page["hits"][0];
        assert_eq!(
            (&hit["distance"], &hit["labels"], &hit["metadata"]),
            (&json!(0.0), &json!(["a", "b"]), &json!({"n": 1}))
        );
        assert_eq!(page["stats"]["images"], 2, "a query's picture is not stored");
        server.run(&[]);
    }
}

#[test]
fn an_id_keeps_its_picture_unless_told_to_replace_it() {
    let server = Server::start(&[]);
    let upload = |seed, more: &[(&str, &[u8])]| {
        server.multipart("/upload", &[&[("id", &b"a"[..]), ("image", &png(0, seed))], more].concat())
    };
    assert_eq!(upload(0, &[("labels", b"kept")]).ok()["images"][0]["status"], "created");
    assert_eq!(upload(0, &[]).ok()["images"][0]["status"], "unchanged");
    upload(1, &[]).refused(409, "different picture");
    assert_eq!(server.get("/images/a/file").body, png(0, 0));
    assert_eq!(upload(1, &[("replace", b"true")]).ok()["images"][0]["status"], "replaced");
    assert_eq!(server.put("a", &png(0, 2)).ok()["status"], "replaced");
    assert_eq!(server.get("/images/a/file").body, png(0, 2));
    assert_eq!(server.get("/images/a").ok()["labels"], json!(["kept"]));
}

#[test]
fn one_bad_picture_does_not_stop_the_others() {
    let server = Server::start(&[]);
    let answer = server.multipart("/upload", &[("image", b"plain words"), ("image", &png(0, 0))]).ok();
    assert_eq!(answer["images"][0]["error"]["status"], 415);
    assert_eq!([&answer["images"][0]["status"], &answer["images"][1]["status"]], ["failed", "created"]);
    assert_eq!(server.get("/stats").ok()["images"], 1);
}

#[test]
fn odd_ids_are_ordinary() {
    let server = Server::start(&[]);
    let mut odd = ["SKU-12/front.jpg", "größe 1.png", "../../etc/passwd", "a+b&c=%41?#", "<img src=x>", "a\"; b"];
    for (id, seed) in odd.iter().zip(0..) {
        assert_eq!(server.put(id, &png(0, seed)).status, 201);
        let record = server.get(&path_of(id)).ok();
        assert_eq!((&record["id"], &record["format"], &record["width"]), (&json!(id), &json!("png"), &json!(96)));
        assert_eq!(record["hash"], blake3::hash(&png(0, seed)).to_string());
        assert_eq!(server.get(record["thumbnail"].as_str().unwrap()).header("content-type"), "image/jpeg");
        assert_eq!(server.get(&format!("{}/file", path_of(id))).header("content-type"), "image/png");
    }
    odd.sort_unstable();
    let first = server.get("/images?limit=1").ok();
    assert_eq!(first["total"], odd.len());
    assert_eq!(ids(&server.joined(first, "images")), odd);
    server.get("/images/SKU-12/front.jpg/thumbnail").refused(404, "/images/SKU-12%2Ffront.jpg/thumbnail");
}

#[test]
fn pictures_are_cached_by_a_tag_that_changes_with_them() {
    let server = Server::start(&[]);
    for ending in ["thumbnail", "thumbnail?size=32", "file", "regions"] {
        server.put("a", &png(0, 0)).ok();
        let path = format!("/images/a/{ending}");
        let first = server.get(&path);
        assert_eq!(
            (first.header("cache-control"), first.header("x-content-type-options")),
            ("private, no-cache", "nosniff")
        );
        let again = || server.call("GET", &path, &[("if-none-match", first.header("etag"))], &[]);
        assert_eq!(again().status, 304);
        server.put("a", &png(1, 0)).ok();
        assert!(again().status == 200 && again().body != first.body);
    }
}

#[test]
fn a_shared_file_stays_until_its_last_id_goes() {
    let server = Server::start(&[]);
    for id in ["a", "b"] {
        server.put(id, &png(0, 0)).ok();
    }
    assert_eq!(server.get("/images/a/thumbnail").status, 200);
    assert_eq!(server.delete("a").status, 204);
    server.get("/images/a/thumbnail").refused(404, "no image");
    server.delete("a").refused(404, "no image");
    assert_eq!(server.get("/images/b/file").body, png(0, 0));
    server.delete("b").ok();
    let name = blake3::hash(&png(0, 0)).to_string();
    assert!(
        walkdir::WalkDir::new(server.scratch.path())
            .into_iter()
            .all(|entry| entry.unwrap().file_name() != name.as_str())
    );
    assert_eq!(server.put("a", &png(0, 0)).status, 201);
    assert_eq!(server.get("/images/a/file").body, png(0, 0));
}

#[test]
fn tiny_thin_and_flat_pictures_have_finite_distances() {
    let server = Server::start(&[]);
    let pictures =
        [flat(1, 1, [9, 9, 9]), flat(1, 5000, [200, 0, 0]), flat(5000, 1, [255; 3]), flat(64, 64, [0; 3]), png(0, 0)];
    for (picture, id) in pictures.iter().zip(0..) {
        server.put(&id.to_string(), picture).ok();
        assert_eq!(server.get(&format!("/images/{id}/regions")).header("content-type"), "image/png");
    }
    for (id, descriptor) in itertools::iproduct!(0..5, ["classic", "regions", "mth", "layout", "combined"]) {
        let ranking = server.ranking(&id.to_string(), descriptor);
        assert!(
            ranking.len() == 4 && ranking.iter().all(|(_, distance)| distance.is_f64()),
            "{descriptor}: {ranking:?}"
        );
    }
}

#[test]
fn a_guarded_write_happens_only_to_the_picture_that_it_names() {
    let server = Server::start(&[]);
    let guarded = |method, header, tag: &str, body: &[u8]| server.call(method, "/images/a", &[(header, tag)], body);
    guarded("PUT", "if-match", "*", &png(0, 0)).refused(412, "If-Match");
    guarded("PUT", "if-none-match", "*", &png(0, 0)).ok();
    guarded("PUT", "if-none-match", "*", &png(0, 1)).refused(412, "If-None-Match");
    let first = server.get("/images/a/file").header("etag").to_owned();
    let statuses = std::thread::scope(|scope| {
        let (guarded, first) = (&guarded, &first);
        [1, 2]
            .map(|seed| scope.spawn(move || guarded("PUT", "if-match", first, &png(0, seed)).status))
            .map(|one| one.join().unwrap())
    });
    assert!(statuses == [200, 412] || statuses == [412, 200], "{statuses:?}");
    guarded("PATCH", "if-match", &first, br#"{"labels": ["x"]}"#).refused(412, "If-Match");
    guarded("DELETE", "if-match", &first, &[]).refused(412, "If-Match");
    guarded("DELETE", "if-match", "nonsense", &[]).refused(412, "If-Match");
    guarded("DELETE", "if-match", &format!("{first}, {}", server.get("/images/a/file").header("etag")), &[]).ok();
}

#[test]
fn an_encoded_file_name_wins_over_a_plain_one() {
    let server = Server::start(&[]);
    let head = "--x\r\nContent-Disposition: form-data; name=\"image\"; filename=\"na_ve.png\"; filename*=utf-8''na%C3%AFve.png\r\n\r\n";
    let body = [head.as_bytes(), &png(0, 0), b"\r\n--x--\r\n"].concat();
    server.call("POST", "/upload?id=a", &[("content-type", "multipart/form-data; boundary=x")], &body).ok();
    assert_eq!(server.record("a")["filename"], "naïve.png");
    server.get("/labels?lable=x").refused(400, "lable");
}

#[test]
fn a_preview_is_the_thumbnail_of_a_picture_that_is_not_stored() {
    let server = Server::start(&[]);
    let preview = server.call("POST", "/preview?size=20", &[], &png(0, 0));
    assert_eq!(server.get("/stats").ok()["images"], 0);
    server.put("a", &png(0, 0)).ok();
    assert_eq!(preview.body, server.get("/images/a/thumbnail?size=20").body);
    server.call("POST", "/preview", &[], b"hello").refused(415, "seems to be");
    server.call("POST", "/preview?size=0", &[], &png(0, 0)).refused(422, "size");
}
