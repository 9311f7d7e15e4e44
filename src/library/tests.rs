//! What needs a clock, or a look behind the API.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use serde_json::json;
use tempfile::TempDir;

use super::{Library, THUMBNAIL_SIDE, Targets};
use crate::catalog::{Searched, registry};
use crate::descriptor::{BUILT_IN, Descriptor, Producer};
use crate::edit::labels::{LabelEdit, Patch};
use crate::edit::trash::TrashedName;
use crate::edit::upload::{Content, Upload};
use crate::edit::watched::Loss;
use crate::engine::{Engine, Settings};
use crate::error::Error;
use crate::picture::Picture;
use crate::record::{Label, Stamp, Time, WatchedFile};
use crate::search::{Options, Subject};
use crate::store::schema::copies::Stage;
use crate::store::schema::history::{Action, ChangeId};
use crate::store::schema::{self, Counters, DescriptorId, Vector};
use crate::store::{self, Change};

const DAY: Duration = Duration::from_hours(24);

fn engine() -> Arc<Engine> {
    Engine::start(Settings::default(), None).unwrap()
}

fn open(engine: &Arc<Engine>, folder: &Path) -> Arc<Library> {
    // A chore may hold the last reference to an earlier library for a moment.
    let storage = wait_for(|| store::local::open(folder).ok());
    Library::open(engine, storage, Searched::InMemory).unwrap()
}

fn wait_for<T>(mut ready: impl FnMut() -> Option<T>) -> T {
    let started = Instant::now();
    loop {
        if let Some(value) = ready() {
            return value;
        }
        assert!(started.elapsed() < Duration::from_mins(2), "gave up waiting");
        std::thread::sleep(Duration::from_millis(10));
    }
}

fn settle(library: &Library) {
    wait_for(|| (library.status().pending() == 0).then_some(()));
}

fn png(seed: u64) -> Vec<u8> {
    let mut random = fastrand::Rng::with_seed(seed);
    Picture::new(image::RgbImage::from_fn(8, 8, |_, _| image::Rgb([(); 3].map(|()| random.u8(..))))).to_png()
}

fn put(library: &Library, id: &str, seed: u64) {
    let upload = Upload { replace: true, ..Upload::new(Some(id.into()), Content::Bytes(png(seed).into())) };
    library.upload(vec![upload], Action::Upload.into()).unwrap().value.remove(0).result.unwrap();
}

fn label(library: &Library, id: &str, label: &str) -> ChangeId {
    let annotation = LabelEdit { add: vec![Label::new(label).unwrap()], ..LabelEdit::default() };
    library.annotate(Targets::Ids(vec![id.into()]), annotation).unwrap().change.unwrap()
}

fn commit(library: &Library, changes: &[Change]) {
    library.storage.entries.begin().unwrap().commit(changes).unwrap();
}

fn original_path(folder: &Path, seed: u64) -> PathBuf {
    let name = blake3::hash(&png(seed)).to_hex();
    folder.join("originals").join(&name[..2]).join(name.as_str())
}

fn holds(folder: &Path, text: &str) -> bool {
    let files = walkdir::WalkDir::new(folder).into_iter().flatten().filter_map(|file| std::fs::read(file.path()).ok());
    files.into_iter().any(|bytes| memchr::memmem::find(&bytes, text.as_bytes()).is_some())
}

#[test]
fn libraries_of_one_engine_do_not_show_through_each_other() {
    let engine = engine();
    let folders = [(); 2].map(|()| TempDir::new().unwrap());
    let [one, other] = folders.each_ref().map(|folder| open(&engine, folder.path()));
    put(&one, "a", 1);
    put(&other, "b", 1);
    assert!(matches!(other.record("a"), Err(Error::NoImage { .. })));
    let search = one.query(Subject::Image("a".into()), Options::default(), None).unwrap().search_id;
    assert!(one.page(search, 1).is_ok());
    assert!(matches!(other.page(search, 1), Err(Error::ExpiredSearch)));
}

#[test]
fn an_image_keeps_its_number_and_no_number_is_used_twice() {
    let folder = TempDir::new().unwrap();
    let library = open(&engine(), folder.path());
    put(&library, "a", 1);
    let number = library.record("a").unwrap().number;
    put(&library, "a", 2);
    library.move_to_trash("a".into(), Default::default()).unwrap();
    let restored = library.restore(TrashedName { id: "a".into(), number: None }, Some("b".into())).unwrap();
    assert_eq!(restored.value.number, number);
    library.erase("b".into(), Default::default()).unwrap();
    put(&library, "b", 2);
    assert_ne!(library.record("b").unwrap().number, number);
}

#[test]
fn a_label_edit_writes_neither_metadata_nor_vectors() {
    let folder = TempDir::new().unwrap();
    let library = open(&engine(), folder.path());
    put(&library, "a", 1);
    let metadata = Some(json!({"note": "x".repeat(60_000)}));
    library.patch("a".into(), Patch { metadata, ..Patch::default() }, Default::default()).unwrap();
    let journal_bytes = || folder.path().join("journal").metadata().unwrap().len();
    let before = journal_bytes();
    label(&library, "a", "cat");
    assert!((1..200).contains(&(journal_bytes() - before)));
}

#[test]
fn a_large_descriptor_outside_the_table_follows_its_image() {
    let folder = TempDir::new().unwrap();
    let library = open(&engine(), folder.path());
    let outline =
        Descriptor { name: "outline".into(), version: 1, dimensions: 32, scaling: None, producer: Producer::BuiltIn };
    let id = registry::register(&*library.storage.entries, &[outline]).unwrap()[0].id;
    put(&library, "a", 1);
    let number = library.record("a").unwrap().number;
    let value = Vector(vec![7; 100_000]);
    commit(&library, &[schema::vector(id, number).set(&value)]);
    drop(library);

    let library = open(&engine(), folder.path());
    let stored = || schema::vector(id, number).read(&*library.storage.entries).unwrap();
    assert_eq!(library.catalog().fit().columns().len(), BUILT_IN.len());
    let upload = Upload { replace: true, trash: true, ..Upload::new(Some("a".into()), Content::Bytes(png(2).into())) };
    let replaced = library.upload(vec![upload], Action::Upload.into()).unwrap().change.unwrap();
    assert_eq!(stored(), None);
    library.undo(replaced).unwrap();
    assert_eq!(stored(), Some(value));
    library.erase("a".into(), Default::default()).unwrap();
    assert_eq!(stored(), None);
}

#[test]
fn recomputation_passes_an_unreadable_original_and_takes_it_up_when_it_is_uploaded_again() {
    let folder = TempDir::new().unwrap();
    let library = open(&engine(), folder.path());
    (0..5).for_each(|seed| put(&library, &seed.to_string(), seed));
    let mth = library.catalog().fit().columns()[2].clone();
    let older = registry::register(&*library.storage.entries, &[Descriptor { version: 0, ..mth.descriptor }]).unwrap();
    let numbers: Vec<_> = (0..5).map(|seed| library.record(&seed.to_string()).unwrap().number).collect();
    for &number in &numbers {
        let outdated = schema::vector(older[0].id, number).set(&Vector::new(&[0.5, 0.5]));
        commit(&library, &[schema::vector(mth.id, number).remove(), outdated]);
    }
    drop(library);
    std::fs::write(original_path(folder.path(), 0), "changed").unwrap();
    std::fs::remove_file(original_path(folder.path(), 1)).unwrap();
    std::fs::remove_file(original_path(folder.path(), 2)).unwrap();
    std::fs::create_dir(original_path(folder.path(), 2)).unwrap();

    let library = open(&engine(), folder.path());
    let missing_when_settled = || {
        settle(&library);
        library.catalog().summary().missing[2]
    };
    assert_eq!(missing_when_settled(), 3);
    for seed in 0..3 {
        put(&library, &seed.to_string(), seed);
        assert_eq!(missing_when_settled(), 2 - seed as usize);
    }
    let has = |id: DescriptorId, number| schema::vector(id, number).read(&*library.storage.entries).unwrap().is_some();
    assert!(numbers.iter().all(|&number| has(mth.id, number) && !has(older[0].id, number)));
}

#[test]
fn the_trash_and_the_history_last_thirty_days() {
    let folder = TempDir::new().unwrap();
    let library = open(&engine(), folder.path());
    put(&library, "kept", 1);
    put(&library, "trashed", 2);
    let change = label(&library, "kept", "cat");
    library.move_to_trash("trashed".into(), Default::default()).unwrap();
    let counts = || (library.history(None, 10).unwrap().changes.len(), library.trash(None, 10).unwrap().len());

    library.housekeeping.step(&library, Time::now().plus(29 * DAY));
    assert_eq!(counts(), (4, 1));
    library.housekeeping.step(&library, Time::now().plus(31 * DAY));
    assert_eq!(counts(), (0, 0));
    assert_eq!(library.history(None, 10).unwrap().bytes, 0);
    assert!(matches!(library.undo(change), Err(Error::NoChange { .. })));
    assert!(!original_path(folder.path(), 2).exists());
    assert_eq!(library.record("kept").unwrap().marks.labels().count(), 1);
}

#[test]
fn an_image_whose_file_is_gone_waits_for_ever() {
    let folder = TempDir::new().unwrap();
    let library = open(&engine(), folder.path());
    let file = Some(Box::new(WatchedFile { path: "gone".into(), stamp: Stamp::default(), sidecar: None }));
    let upload = Upload { file, ..Upload::new(Some("gone".into()), Content::Bytes(png(1).into())) };
    library.upload(vec![upload], Action::Upload.into()).unwrap();
    library.note_losses(vec![Loss { image: library.record("gone").unwrap().image, heir: None }]).unwrap();
    put(&library, "trashed", 2);
    library.move_to_trash("trashed".into(), Default::default()).unwrap();
    library.housekeeping.step(&library, Time::now().plus(3650 * DAY));
    let left = library.trash(None, 10).unwrap();
    assert_eq!(Vec::from_iter(left.iter().map(|entry| &*entry.record.id)), ["gone"]);
}

#[test]
fn a_stored_picture_gets_its_facts_in_the_background() {
    let folder = TempDir::new().unwrap();
    let library = open(&engine(), folder.path());
    let packet = r#"<x:xmpmeta xmlns:x="x"><r:RDF xmlns:r="http://www.w3.org/1999/02/22-rdf-syntax-ns#">
        <r:Description xmlns:a="http://ns.adobe.com/xap/1.0/" a:Rating="4"/></r:RDF></x:xmpmeta>"#;
    let upload = Upload::new(Some("a".into()), Content::Bytes([&png(1), packet.as_bytes()].concat().into()));
    library.upload(vec![upload], Action::Upload.into()).unwrap();
    settle(&library);
    let right = library.record("a").unwrap();
    assert_eq!(right.original.exif().as_str(), r#"{"rating":4}"#);
    let mut older = (*right.image).clone();
    older.original.embedded = Default::default();
    let revisit = schema::copies::revisit(Stage::Rereading, right.number).set(&0);
    commit(&library, &[schema::image(right.number).set(&older), revisit]);
    drop(library);

    let library = open(&engine(), folder.path());
    settle(&library);
    assert_eq!(library.record("a").unwrap(), right);
}

#[test]
fn an_erasure_is_wiped_out_by_itself_within_a_day_also_after_a_restart() {
    let folder = TempDir::new().unwrap();
    let library = open(&engine(), folder.path());
    put(&library, "patient-4711", 1);
    library.erase("patient-4711".into(), Default::default()).unwrap();
    drop(library);
    let library = open(&engine(), folder.path());
    assert!(holds(folder.path(), "patient-4711"));
    library.housekeeping.step(&library, Time::now().plus(DAY.mul_f32(0.9)));
    wait_for(|| Counters::read(&*library.storage.entries).unwrap().erased_since.is_none().then_some(()));
    assert!(!holds(folder.path(), "patient-4711"));
}

#[test]
fn a_picture_that_was_misread_gets_its_size_vectors_and_thumbnail_mended() {
    let folder = TempDir::new().unwrap();
    let library = open(&engine(), folder.path());
    put(&library, "a", 1);
    put(&library, "b", 2);
    label(&library, "a", "kept");
    settle(&library);
    let [right, other] = ["a", "b"].map(|id| library.record(id).unwrap());
    let classic = schema::vector(DescriptorId(0), right.number);
    let vector = classic.read(&*library.storage.entries).unwrap();
    let thumbnail = library.thumbnail(&right, THUMBNAIL_SIDE).unwrap();
    let mut wrong = (*right.image).clone();
    wrong.original.fingerprint = other.original.fingerprint.clone();
    wrong.original.width = 99;
    library.storage.blobs.put_thumbnail(&right.original.hash, library.thumbnail(&other, 4).unwrap()).unwrap();
    let wrong_vector = schema::vector(DescriptorId(0), other.number).read(&*library.storage.entries).unwrap();
    let revisit = schema::copies::revisit(Stage::Rereading, right.number).set(&0);
    commit(&library, &[schema::image(right.number).set(&wrong), classic.set_or_remove(wrong_vector.as_ref()), revisit]);
    drop(library);

    let library = open(&engine(), folder.path());
    settle(&library);
    assert_eq!(library.record("a").unwrap(), right);
    assert_eq!(schema::vector(DescriptorId(0), right.number).read(&*library.storage.entries).unwrap(), vector);
    assert_eq!(library.thumbnail(&right, THUMBNAIL_SIDE).unwrap(), thumbnail);
}
