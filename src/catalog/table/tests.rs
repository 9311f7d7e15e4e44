//! Holds the table, through random writes, to a naive version of filters, groups and search.

use std::collections::BTreeMap;
use std::sync::Arc;

use fastrand::Rng;
use hashbrown::HashSet;
use itertools::Itertools;
use serde_json::{Value, json};

use super::base::{self, Build};
use super::snapshot::Snapshot;
use crate::catalog::testing::{TestStore, record, vector};
use crate::catalog::{Catalog, Column, Fit, Grouping, NearestRequest};
use crate::index::{Algorithm, Term};
use crate::record::{Filter, Label, Marks, Metadata, Record, Source};
use crate::store::images::{self, Described};
use crate::store::{Change, schema};

type Model = BTreeMap<Box<str>, Described>;

/// About as long as the part of a term that the posting lists keep.
fn long_text(random: &mut Rng) -> String {
    "x".repeat(random.usize(246..252)) + random.choice(["", "a", "b"]).unwrap()
}

fn value(random: &mut Rng) -> Value {
    match random.u8(..8) {
        0 => json!([random.i8(-3..9), random.i8(-3..9)]),
        1 => json!(random.i8(-3..9).to_string()),
        2 => json!(f32::from(random.i8(-6..18)) / 2.0),
        3 => json!(random.choice([json!(true), json!(null), json!([]), json!({"a": 1})])),
        4 => json!(long_text(random)),
        _ => json!(random.i8(-3..9)),
    }
}

fn metadata(random: &mut Rng) -> Metadata {
    let keys = ["price", "product"].into_iter().filter(|_| random.u8(..5) > 0).collect_vec();
    Metadata::new(keys.into_iter().map(|key| (key.into(), value(random))).collect()).unwrap()
}

fn marks(random: &mut Rng) -> Marks {
    let labels = ["a", "b"].into_iter().filter(|_| random.bool()).map(Label::stored).collect_vec();
    Marks::default().giving(&labels, Source::Person).unwrap()
}

fn image(random: &mut Rng, columns: &[Column], number: u64) -> Described {
    // Few distinct pictures, so that ties and shared files are common.
    let bare = record(number, &random.u32(..900).to_string(), random.u64(..400));
    let vectors = columns.iter().map(|column| (random.u8(..40) > 0).then(|| vector(&bare, column))).collect();
    Described { record: Record { marks: marks(random), metadata: metadata(random), ..bare }, vectors }
}

fn insertion(image: &Described, columns: &[Column]) -> Vec<Change> {
    let vectors = columns.iter().zip(&image.vectors);
    let vectors =
        vectors.filter_map(|(column, raw)| Some(schema::vector(column.id, image.record.number).set(raw.as_ref()?)));
    images::insert(&image.record).chain(vectors).collect()
}

/// Adds an image, or changes one of its parts, or removes it.
fn write(random: &mut Rng, model: &mut Model, columns: &[Column], next_number: &mut u64) -> Vec<Change> {
    *next_number += 1;
    let new = image(random, columns, *next_number);
    let Some(held) = model.get_mut(&new.record.id) else {
        let changes = insertion(&new, columns);
        model.insert(new.record.id.clone(), new);
        return changes;
    };
    let number = held.record.number;
    vec![match random.u8(..6) {
        0 | 1 => {
            held.record.marks = new.record.marks;
            images::set_marks(number, &held.record.marks)
        }
        2 | 3 => {
            held.record.metadata = new.record.metadata;
            images::set_metadata(number, &held.record.metadata)
        }
        4 => {
            let column = random.usize(..columns.len());
            held.vectors[column].clone_from(&new.vectors[column]);
            schema::vector(columns[column].id, number).set_or_remove(held.vectors[column].as_ref())
        }
        _ => {
            model.remove(&new.record.id);
            schema::image(number).remove()
        }
    }]
}

fn filter(random: &mut Rng) -> Value {
    let condition = match random.u8(..19) {
        9 => json!({"exists": random.bool()}),
        10 => json!({"prefix": random.choice(["", "-", "x"])}),
        11 => json!({"prefix": long_text(random)}),
        12 => json!({"prefix": "-", "lt": "-2", "exists": true}),
        13 => return json!({"id": {"prefix": random.u8(..20).to_string()}}),
        14 => return json!({"id": {"in": (0..50).map(|_| random.u32(..900).to_string()).collect_vec()}}),
        15 => return json!({"labelled": random.bool()}),
        16 => return json!({"not": filter(random)}),
        17 | 18 => return json!({"any": (0..random.u8(..4)).map(|_| filter(random)).collect_vec()}),
        0 => json!(random.i8(0..5)),
        1 => json!({"in": [1, "2", 3.5, true]}),
        2 => json!({"gte": random.i8(-2..5), "lt": random.i8(0..9)}),
        3 => json!({"gt": "3"}),
        4 => json!({"lte": 2, "in": [1, 2, 3]}),
        5 => json!(long_text(random)),
        6 => json!({"gte": long_text(random), "lt": long_text(random)}),
        7 => json!({"gt": long_text(random), "lte": long_text(random)}),
        _ => return json!({"labels": (["a"].repeat(random.usize(..2)))}),
    };
    json!({"metadata": {"price": condition}, "not_labels": (["b"].repeat(random.usize(..2)))})
}

fn compare(a: &Value, b: &Value) -> Option<std::cmp::Ordering> {
    match (a, b) {
        (Value::Number(a), Value::Number(b)) => a.as_f64().partial_cmp(&b.as_f64()),
        (Value::String(a), Value::String(b)) => Some(a.cmp(b)),
        _ => (a == b).then_some(std::cmp::Ordering::Equal),
    }
}

fn passes(record: &Record, filter: &Value) -> bool {
    let has = |label: &Value| record.marks.labels().any(|held| label == held.as_str());
    let list = |name: &str| filter[name].as_array().into_iter().flatten();
    let meets = |value: &Value, condition: &Value| match condition.as_object() {
        None => compare(value, condition).is_some_and(|order| order.is_eq()),
        Some(operators) => operators.iter().all(|(operator, operand)| match operator.as_str() {
            "in" => operand
                .as_array()
                .unwrap()
                .iter()
                .any(|choice| compare(value, choice).is_some_and(|order| order.is_eq())),
            "gt" => compare(value, operand).is_some_and(|order| order.is_gt()),
            "gte" => compare(value, operand).is_some_and(|order| order.is_ge()),
            "lt" => compare(value, operand).is_some_and(|order| order.is_lt()),
            "prefix" => value.as_str().is_some_and(|text| text.starts_with(operand.as_str().unwrap())),
            "exists" => true,
            _ => compare(value, operand).is_some_and(|order| order.is_le()),
        }),
    };
    let metadata = record.metadata.to_map();
    let holds = |(key, condition): (&String, &Value)| match metadata.get(key) {
        held if *condition == json!({"exists": true}) => held.is_some(),
        held if *condition == json!({"exists": false}) => held.is_none(),
        Some(Value::Array(items)) => items.iter().any(|item| meets(item, condition)),
        held => held.is_some_and(|held| meets(held, condition)),
    };
    list("labels").all(has)
        && filter["id"]["prefix"].as_str().is_none_or(|prefix| record.id.starts_with(prefix))
        && filter["id"]["in"].as_array().is_none_or(|ids| ids.contains(&json!(record.id)))
        && filter["labelled"].as_bool().is_none_or(|wanted| wanted == record.marks.labels().next().is_some())
        && filter.get("not").is_none_or(|not| !passes(record, not))
        && filter["any"].as_array().is_none_or(|any| any.iter().any(|one| passes(record, one)))
        && !list("not_labels").any(has)
        && filter["metadata"].as_object().into_iter().flatten().all(holds)
}

fn check(snapshot: &Snapshot, model: &Model, random: &mut Rng, probe: &Described) {
    let typed = filter(random);
    let filter: Filter = serde_json::from_value(typed.clone()).unwrap();
    let matching = model.values().filter(|image| passes(&image.record, &typed)).collect_vec();
    let listed = snapshot.list(&filter, "", usize::MAX).unwrap();
    assert!(listed.iter().eq(matching.iter().map(|image| &image.record)), "{typed}");
    assert!(model.values().take(50).all(|image| filter.passes(&image.record) == passes(&image.record, &typed)));
    assert_eq!(snapshot.count(&filter).unwrap(), matching.len());
    let labels = model.values().flat_map(|image| image.record.marks.labels().cloned()).counts();
    assert_eq!(snapshot.labels().unwrap(), labels.into_iter().sorted().collect_vec());
    let hash = probe.record.original.hash;
    assert_eq!(
        snapshot.holds_picture(&hash, crate::record::Holding::Any).unwrap(),
        model.values().any(|image| image.record.original.hash == hash)
    );
    let missing =
        (0..probe.vectors.len()).map(|column| model.values().filter(|image| image.vectors[column].is_none()).count());
    assert_eq!(snapshot.summary().missing, missing.collect_vec());

    let fit = snapshot.fit();
    let count = random.usize(1..=4);
    let term = |column: usize| {
        Some(Term { column, weight: 0.5, vector: fit.normalize(column, probe.vectors[column].as_ref()?) })
    };
    let Some(query) = random.choose_multiple(0..4, count).into_iter().map(term).collect::<Option<Vec<_>>>() else {
        return;
    };
    let scored = matching.iter().filter_map(|image| {
        let part = |term: &Term| {
            let vector = fit.normalize(term.column, image.vectors[term.column].as_ref()?);
            Some(0.5 * fit.metric(term.column).distance(&term.vector, &vector))
        };
        Some((query.iter().map(part).sum::<Option<f32>>()?, &image.record))
    });
    let is_grouped = random.bool();
    let count = random.choice([1, 5, 16, 2000]).unwrap();
    let group = |record: &Record| match record
        .metadata
        .to_map()
        .remove("product")
        .filter(|value| is_grouped && !value.is_null())
    {
        Some(value) => value.as_f64().map_or(value.to_string(), |number| number.to_string()),
        None => format!("alone {}", record.id),
    };
    let ranked = scored.sorted_by(|a, b| a.0.total_cmp(&b.0)).filter(|(_, record)| record.id != probe.record.id);
    let expected = ranked.unique_by(|(_, record)| group(record)).take(count).collect_vec();
    for algorithm in [Algorithm::Efvqcs, Algorithm::Mean, Algorithm::Full] {
        let taken = &HashSet::new();
        let request = NearestRequest {
            query: &query,
            algorithm,
            filter: &filter,
            count,
            max_distance: f32::INFINITY,
            excluded: &HashSet::from([&*probe.record.id]),
            group_by: is_grouped.then_some(Grouping { key: "product", taken }),
        };
        let hits = snapshot.nearest(&request).unwrap().hits;
        assert!(
            hits.iter().map(|hit| (hit.distance, &hit.record)).eq(expected.iter().copied()),
            "{algorithm:?}, {typed}"
        );
    }
}

#[test]
fn every_version_of_the_table_equals_the_naive_one() {
    for (seed, size) in [0, 1, 30, 500, 1500].into_iter().enumerate() {
        let random = &mut Rng::with_seed(seed as u64);
        let store = TestStore::new();
        let columns = store.built_in_columns();
        let images = (0..size).map(|number| image(random, &columns, number));
        let mut model: Model = images.map(|image| (image.record.id.clone(), image)).collect();
        store.commit(&model.values().flat_map(|image| insertion(image, &columns)).collect_vec());
        let fit = Arc::new(Fit::learn(&*store.entries, &columns).unwrap());
        let files = store.entries.table_files().unwrap();
        let build = Build { entries: &*store.entries, fit: fit.clone(), earlier: None };
        let first = if seed % 2 == 0 { build.in_file(files) } else { build.run() }.unwrap();
        let mut versions = vec![(first, model.clone())];
        let mut next_number = size;
        for _ in 0..60 {
            let writes = 0..random.choice([1, 1, 3, 60]).unwrap();
            let changes = writes.flat_map(|_| write(random, &mut model, &columns, &mut next_number)).collect_vec();
            versions.push((versions.last().unwrap().0.after(&changes).unwrap(), model.clone()));
        }
        // Earlier versions are checked after all writes, as an open search would read them.
        for (snapshot, model) in versions.iter().cycle().take(3 * versions.len()) {
            let probe = image(random, &columns, 0);
            check(snapshot, model, random, &probe);
        }
    }
}

/// A store with a saved table.
fn saved_library(random: &mut Rng) -> (TestStore, Vec<Column>, Arc<Fit>, Model) {
    let store = TestStore::new();
    let columns = store.built_in_columns();
    let images = (0..700).map(|number| image(random, &columns, number));
    let model: Model = images.map(|image| (image.record.id.clone(), image)).collect();
    store.commit(&model.values().flat_map(|image| insertion(image, &columns)).collect_vec());
    let fit = Arc::new(Fit::learn(&*store.entries, &columns).unwrap());
    let build = Build { entries: &*store.entries, fit: fit.clone(), earlier: None };
    build.in_file(store.entries.table_files().unwrap()).unwrap();
    (store, columns, fit, model)
}

fn saved(store: &TestStore, fit: &Arc<Fit>) -> Option<Snapshot> {
    base::saved(store.entries.table_files().unwrap(), fit)
}

#[test]
fn a_saved_table_takes_in_what_was_written_since() {
    let random = &mut Rng::with_seed(1);
    let (mut store, columns, fit, mut model) = saved_library(random);
    let mut next_number = 700;
    for _ in 0..4 {
        store = store.reopened();
        let snapshot = saved(&store, &fit).unwrap();
        for _ in 0..20 {
            let probe = image(random, &columns, 0);
            check(&snapshot, &model, random, &probe);
        }
        for _ in 0..20 {
            store.commit(&write(random, &mut model, &columns, &mut next_number));
        }
    }
    let refitted = Arc::new(Fit::learn(&*store.entries, &columns).unwrap());
    assert!(saved(&store, &refitted).is_none());
}

#[test]
fn a_damaged_table_file_is_not_used() {
    let random = &mut Rng::with_seed(2);
    let (store, columns, fit, model) = saved_library(random);
    let path = store.path().join("table");
    let sound = std::fs::read(&path).unwrap();
    let mut refused = 0;
    for round in 0..200 {
        let mut damaged = sound.clone();
        let place = random.usize(if round % 4 == 0 { sound.len() - 400 } else { 0 }..sound.len());
        if round % 10 == 1 {
            damaged.truncate(place);
        } else {
            damaged[place] ^= 1 << random.u8(..8);
        }
        std::fs::write(&path, damaged).unwrap();
        let probe = image(random, &columns, 0);
        // The padding between arrays is never read.
        saved(&store, &fit).map_or_else(|| refused += 1, |snapshot| check(&snapshot, &model, random, &probe));
    }
    assert!(refused > 190);
}

#[test]
fn a_table_file_is_not_used_with_a_journal_that_went_another_way() {
    let (store, _, fit, _) = saved_library(&mut Rng::with_seed(3));
    let (other, ..) = saved_library(&mut Rng::with_seed(3));
    std::fs::rename(other.path().join("table"), store.path().join("table")).unwrap();
    assert!(saved(&store, &fit).is_none());
}

#[test]
fn a_compaction_leaves_no_table_file_even_one_that_was_being_written() {
    let (store, ..) = saved_library(&mut Rng::with_seed(4));
    let mut draft = store.entries.table_files().unwrap().draft(0).unwrap();
    draft.put(b"erased").unwrap();
    store.entries.compact(true).unwrap();
    draft.save().unwrap();
    let names = store.path().read_dir().unwrap().map(|entry| entry.unwrap().file_name());
    assert!(!names.into_iter().any(|name| name.to_string_lossy().starts_with("table")));
}

#[test]
fn damage_behind_a_saved_table_is_found_before_anything_is_written() {
    let (store, _, fit, model) = saved_library(&mut Rng::with_seed(5));
    let journal = store.path().join("journal");
    let mut bytes = std::fs::read(&journal).unwrap();
    bytes[20_000] ^= 1;
    std::fs::write(&journal, &bytes).unwrap();
    let store = store.reopened();
    assert_eq!(saved(&store, &fit).unwrap().summary.images, model.len());
    assert!(store.entries.begin().err().unwrap().to_string().contains("damaged"));
    assert!(store.entries.table_files().unwrap().is_store_damaged());
    assert!(!store.path().join("table").exists());
    assert!(std::fs::read(&journal).unwrap() == bytes);
}
