//! Holds the table, through random writes, to a naive version of filters, groups and search.

use std::collections::BTreeMap;
use std::sync::Arc;

use fastrand::Rng;
use hashbrown::HashSet;
use itertools::Itertools;
use serde_json::{Value, json};

use super::snapshot::Snapshot;
use crate::catalog::{Catalog, Fit, Lineup, Request};
use crate::descriptor::{Describer, Kind};
use crate::index::{Algorithm, Term};
use crate::picture::{Format, Picture};
use crate::record::{Filter, Label, Metadata, Record};
use crate::store::{self, Change, Image, Vector};

type Model = BTreeMap<Box<str>, Image>;

fn value(random: &mut Rng) -> Value {
    match random.u8(..8) {
        0 => json!([random.i8(-3..9), random.i8(-3..9)]),
        1 => json!(random.i8(-3..9).to_string()),
        2 => json!(f32::from(random.i8(-6..18)) / 2.0),
        3 => json!(random.choice([json!(true), json!(null)])),
        _ => json!(random.i8(-3..9)),
    }
}

fn image(random: &mut Rng, lineup: &Lineup, template: &Record) -> Image {
    // Few distinct pictures, so that ties and shared files are common.
    let picture = random.u64(..400);
    let mut pixels = Rng::with_seed(picture);
    let vectors = lineup.columns().iter().filter(|_| random.u8(..40) > 0).map(|column| {
        let values: Vec<f32> = (0..column.dimensions).map(|index| if index < 9 { pixels.f32() } else { 0.5 }).collect();
        Vector::new(column.kind, column.version, &values)
    });
    let vectors = vectors.collect();
    let keys = ["price", "product"].into_iter().filter(|_| random.u8(..5) > 0).collect_vec();
    let metadata = keys.into_iter().map(|key| (key.into(), value(random)));
    let record = Record {
        metadata: Metadata::new(metadata.collect()).unwrap(),
        id: random.u32(..900).to_string().into(),
        hash: blake3::hash(&picture.to_le_bytes()),
        labels: ["a", "b"].into_iter().filter(|_| random.bool()).map(|label| Label::new(label).unwrap()).collect(),
        ..template.clone()
    };
    Image { record: Arc::new(record), vectors }
}

fn filter(random: &mut Rng) -> Value {
    let condition = match random.u8(..6) {
        0 => json!(random.i8(0..5)),
        1 => json!({"in": [1, "2", 3.5, true]}),
        2 => json!({"gte": random.i8(-2..5), "lt": random.i8(0..9)}),
        3 => json!({"gt": "3"}),
        4 => json!({"lte": 2, "in": [1, 2, 3]}),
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
    let has = |label: &Value| record.labels.iter().any(|held| label == held.as_str());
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
            _ => compare(value, operand).is_some_and(|order| order.is_le()),
        }),
    };
    let metadata = record.metadata.to_map();
    let holds = |(key, condition): (&String, &Value)| match metadata.get(key) {
        Some(Value::Array(items)) => items.iter().any(|item| meets(item, condition)),
        held => held.is_some_and(|held| meets(held, condition)),
    };
    list("labels").all(has)
        && !list("not_labels").any(has)
        && filter["metadata"].as_object().into_iter().flatten().all(holds)
}

fn check(snapshot: &Snapshot, model: &Model, random: &mut Rng, probe: &Image) {
    let (typed, fit) = (filter(random), snapshot.fit());
    let filter: Filter = serde_json::from_value(typed.clone()).unwrap();
    let matching = model.values().filter(|image| passes(&image.record, &typed)).collect_vec();
    let listed = snapshot.list(&filter, "", usize::MAX).unwrap();
    assert!(listed.iter().eq(matching.iter().map(|image| &image.record)), "{typed}");
    assert_eq!(snapshot.count(&filter).unwrap(), matching.len());
    let labels =
        model.values().flat_map(|image| image.record.labels.clone()).counts().into_iter().sorted().collect_vec();
    assert_eq!(snapshot.labels().unwrap(), labels);
    assert_eq!(
        snapshot.holds_picture(&probe.record.hash).unwrap(),
        model.values().any(|image| image.record.hash == probe.record.hash)
    );

    let count = random.usize(1..=4);
    let kinds = random.choose_multiple(Kind::BUILT_IN, count);
    let term =
        |&kind: &Kind| Some(Term { column: kind as usize, weight: 0.5, vector: fit.normalize(kind, &probe.vectors)? });
    let Some(query) = kinds.iter().map(term).collect::<Option<Vec<_>>>() else { return };
    let scored = matching.iter().filter_map(|image| {
        let part = |(&kind, term): (&Kind, &Term)| {
            Some(0.5 * fit.metric(kind).distance(&term.vector, &fit.normalize(kind, &image.vectors)?))
        };
        Some((kinds.iter().zip(&query).map(part).sum::<Option<f32>>()?, &image.record))
    });
    let (is_grouped, count) = (random.bool(), random.choice([1, 5, 16, 2000]).unwrap());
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
        let (excluded, taken) = (&HashSet::from([&*probe.record.id]), &HashSet::new());
        let group_by = is_grouped.then_some(("product", taken));
        let request = Request {
            query: &query,
            algorithm,
            filter: &filter,
            count,
            max_distance: f32::INFINITY,
            excluded,
            group_by,
        };
        let found = snapshot.nearest(&request).unwrap();
        assert!(
            found.hits.iter().map(|hit| (hit.distance, &hit.key.0)).eq(expected.iter().copied()),
            "{algorithm:?}, {typed}"
        );
    }
}

#[test]
fn every_version_of_the_table_equals_the_naive_one() {
    let lineup = Lineup::new(None);
    let template = Record {
        id: "".into(),
        hash: blake3::hash(b""),
        filename: None,
        format: Format::Png,
        width: 1,
        height: 1,
        bytes: 1,
        fingerprint: Describer::new(&Picture::new(image::RgbImage::new(1, 1))).fingerprint(),
        labels: Vec::new(),
        rejected: Vec::new(),
        metadata: Metadata::default(),
    };
    for (seed, size) in [0, 1, 30, 500, 1500].into_iter().enumerate() {
        let random = &mut Rng::with_seed(seed as u64);
        let mut model: Model = (0..size)
            .map(|_| image(random, &lineup, &template))
            .map(|image| (image.record.id.clone(), image))
            .collect();
        let folder = tempfile::tempdir().unwrap();
        let records = store::local::open(folder.path()).unwrap().records;
        records.begin().unwrap().commit(&model.values().cloned().map(Change::Put).collect_vec()).unwrap();
        let fit = Arc::new(Fit::learn(&*records, &lineup).unwrap());
        let mut versions = vec![(Snapshot::load(fit, store::pages(&*records), 0).unwrap(), model.clone())];
        for _ in 0..40 {
            let mut changes = Vec::new();
            for _ in 0..random.choice([1, 1, 3, 60]).unwrap() {
                let image = image(random, &lineup, &template);
                let (id, hash) = (image.record.id.clone(), image.record.hash);
                if random.u8(..3) == 0 {
                    model.remove(&id);
                    changes.push(Change::Delete { id, hash });
                } else {
                    model.insert(id, image.clone());
                    changes.push(Change::Put(image));
                }
            }
            versions.push((versions.last().unwrap().0.after(&changes).0, model.clone()));
        }
        // Earlier versions are checked after all writes, as an open search would read them.
        for (snapshot, model) in versions.iter().cycle().take(2 * versions.len()) {
            let probe = image(random, &lineup, &template);
            check(snapshot, model, random, &probe);
        }
    }
}
