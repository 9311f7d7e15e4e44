use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use super::LocalSite;
use super::files::collection_folder;
use crate::store::schema::directory::CollectionId;
use crate::store::{Change, Entries, Key, KeyRange, Part, Site, StoreError};

type Model = BTreeMap<Key, Vec<u8>>;

/// Values of no, one and many pieces, in blocks and not, set and removed.
fn write_at_random(entries: &dyn Entries, model: &mut Model, random: &mut fastrand::Rng) {
    let mut changes = BTreeMap::new();
    for _ in 0..random.usize(1..6) {
        let length = random.choice([0, 1, 946, 947, 3800, 3801, 20_000]).unwrap();
        let value = (random.u8(..4) > 0).then(|| vec![random.u8(..); length]);
        changes.insert(
            Key::new(random.choice([Part::Image, Part::Metadata]).unwrap(), &[&random.u64(250..270).to_be_bytes()]),
            value,
        );
    }
    let changes: Vec<Change> = changes.into_iter().map(|(key, value)| Change { key, value }).collect();
    entries.begin().unwrap().commit(&changes).unwrap();
    for Change { key, value } in changes {
        match value {
            Some(value) => model.insert(key, value),
            None => model.remove(&key),
        };
    }
}

fn check(entries: &dyn Entries, model: &Model) {
    let read = |read: &dyn Fn(crate::store::Visitor)| {
        let mut found = Model::new();
        read(&mut |key, value| {
            assert!(found.insert(Key::from_bytes(key), value.to_vec()).is_none());
            Ok(())
        });
        found
    };
    let all = KeyRange::everything();
    assert!(read(&|visit| entries.scan(&all, usize::MAX, visit).unwrap()) == *model);
    assert!(read(&|visit| entries.dump(visit).unwrap()) == *model);
    assert!(entries.last_keys(&all, 5).unwrap().iter().eq(model.keys().rev().take(5)));
    if let Some(first) = model.keys().next() {
        let rest = read(&|visit| entries.scan(&all.clone().after(first), 3, visit).unwrap());
        assert!(rest.iter().eq(model.iter().skip(1).take(3)));
    }
    if let Some(middle) = model.keys().nth(model.len() / 4) {
        let earlier = entries.last_keys(&all.clone().before(middle.clone()), 3).unwrap();
        assert!(earlier.iter().eq(model.range(..middle).map(|(key, _)| key).rev().take(3)));
    }
    let values = entries.get_bytes(&Vec::from_iter(model.keys())).unwrap();
    assert!(values.iter().flatten().eq(model.values()));
}

#[test]
fn entries_equal_a_map_through_rewrites_and_restarts() {
    let folder = tempfile::tempdir().unwrap();
    let mut random = fastrand::Rng::with_seed(1);
    let mut model = Model::new();
    for _ in 0..4 {
        let entries = super::open(folder.path()).unwrap().entries;
        for _ in 0..60 {
            check(&*entries, &model);
            write_at_random(&*entries, &mut model, &mut random);
        }
        let live: usize = model.values().map(Vec::len).sum();
        assert!(folder.path().join("journal").metadata().unwrap().len() < 2 * live as u64 + 300_000);
    }
}

#[test]
fn writes_go_on_during_a_compaction_and_none_is_lost() {
    let folder = tempfile::tempdir().unwrap();
    let entries = super::open(folder.path()).unwrap().entries;
    let mut random = fastrand::Rng::with_seed(2);
    let mut model = Model::new();
    let is_done = AtomicBool::new(false);
    std::thread::scope(|scope| {
        scope.spawn(|| {
            let compacted = (0..10).try_for_each(|_| entries.compact(true));
            is_done.store(true, SeqCst);
            compacted.unwrap();
        });
        while !is_done.load(SeqCst) {
            write_at_random(&*entries, &mut model, &mut random);
            check(&*entries, &model);
        }
    });
    drop(entries);
    check(&*super::open(folder.path()).unwrap().entries, &model);
}

#[test]
fn small_collections_are_read_without_sled_until_a_write_or_a_nap() {
    let root = tempfile::tempdir().unwrap();
    let mut random = fastrand::Rng::with_seed(3);
    let mut models = Vec::from_iter((1..=34).map(|id| (CollectionId(id), Model::new())));
    for round in 0..3 {
        let site = LocalSite::new(root.path());
        let mut stores = Vec::new();
        for (id, model) in &models {
            let sled = collection_folder(root.path(), *id).join("sled");
            match round {
                0 => site.create(*id).unwrap(),
                1 => std::fs::remove_dir_all(&sled).unwrap(),
                _ => {}
            }
            stores.push(site.open(*id).unwrap().entries);
            check(&**stores.last().unwrap(), model);
            assert_eq!(sled.exists(), round == 2);
        }
        for (entries, (_, model)) in stores.iter().zip(&mut models).rev() {
            check(&**entries, model);
            write_at_random(&**entries, model, &mut random);
            check(&**entries, model);
        }
    }
}

#[test]
fn a_small_collection_whose_journal_has_lost_a_commit_is_found_damaged_and_takes_no_write() {
    let root = tempfile::tempdir().unwrap();
    let site = LocalSite::new(root.path());
    let id = CollectionId(1);
    site.create(id).unwrap();
    let journal = collection_folder(root.path(), id).join("journal");
    let earlier = std::fs::read(&journal).unwrap();
    write_at_random(&*site.open(id).unwrap().entries, &mut Model::new(), &mut fastrand::Rng::with_seed(4));
    std::fs::write(&journal, &earlier).unwrap();

    let entries = site.open(id).unwrap().entries;
    assert!(matches!(entries.begin().err(), Some(StoreError::Damaged { .. })));
    assert!(entries.table_files().unwrap().is_store_damaged());
    assert!(entries.last_keys(&KeyRange::everything(), 1).is_err());
    assert_eq!(std::fs::read(&journal).unwrap(), earlier);
}
