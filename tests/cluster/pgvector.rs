//! `--index postgres` against the exact search of a server that shares its database.

use serde_json::{Value, json};

use crate::support::pictures::png;
use crate::support::server::{Server, hit_ids};
use crate::support::services::{Database, sql};
use crate::{MEMORY, PGVECTOR, POSTGRES, agree, annotate, fill, serve};

/// Moves the vector table to two other databases, as docs/scaling.md describes.
fn spread(database: &Database) -> [Database; 2] {
    let config: tokio_postgres::Config = database.url.parse().unwrap();
    let (user, password) = (config.get_user().unwrap(), str::from_utf8(config.get_password().unwrap()).unwrap());
    let shards = [(); 2].map(|()| Database::create());
    for Database { name, .. } in &shards {
        let statements = format!(
            "CREATE EXTENSION IF NOT EXISTS postgres_fdw;
             CREATE SERVER {name} FOREIGN DATA WRAPPER postgres_fdw OPTIONS (host '127.0.0.1', port '{}', dbname '{name}');
             CREATE USER MAPPING FOR CURRENT_USER SERVER {name} OPTIONS (user '{user}', password '{password}')",
            config.get_ports()[0]
        );
        sql(&database.url, &statements).unwrap();
    }
    let call = format!("CALL lookalike.partition_vectors(ARRAY['{}', '{}'])", shards[0].name, shards[1].name);
    sql(&database.url, &call).unwrap();
    shards
}

fn recall(exact: &Server, approximate: &Server, options: &Value) -> f32 {
    let (mut found, mut wanted) = (0, 0);
    for class in 0..12 {
        let mut query = options.clone();
        query["id"] = json!(format!("c{class}/0.png"));
        let [truth, hits] = [exact, approximate].map(|server| hit_ids(&server.query(query.clone())));
        assert_eq!(hits.len(), truth.len(), "the page is not full for {query}");
        found += hits.iter().filter(|id| truth.contains(id)).count();
        wanted += truth.len();
    }
    found as f32 / wanted as f32
}

#[test]
#[ignore = "needs .ci/services"]
fn over_two_shards_every_descriptor_finds_the_nearest_and_fills_its_pages() {
    let (_running, database) = (POSTGRES.read(), Database::create());
    let (exact, approximate) = (serve(&database, MEMORY), serve(&database, PGVECTOR));
    let shards = spread(&database);
    fill(&exact, 30, 110);
    for class in 0..30 {
        exact.patch(&format!("c{class}/7.png"), json!({"labels": ["rare"], "metadata": {"price": class}})).ok();
    }
    // A write waits for every earlier one, so this server now knows what is pending.
    annotate(&approximate, "c0/7.png", "rare");
    exact.settle();
    approximate.settle();
    for shard in &shards {
        let indexes = sql(&shard.url, "SELECT indexname FROM pg_indexes WHERE indexdef LIKE '%ivfflat%'").unwrap();
        assert_eq!(indexes.len(), 4);
    }
    assert_eq!(approximate.query(json!({"id": "c0/0.png"}))["exact"], false);
    let descriptors = json!(["classic", "regions", "mth", "layout", "combined", {"mth": 1, "regions": 2}]);
    let by_descriptor = descriptors.as_array().unwrap().iter().map(|descriptor| json!({"descriptor": descriptor}));
    let filters =
        [json!({"labels": ["rare"]}), json!({"metadata": {"price": {"gte": 20}}}), json!({"not_labels": ["rare"]})];
    for options in by_descriptor.chain(filters.map(|filter| json!({"filter": filter}))) {
        let recall = recall(&exact, &approximate, &options);
        assert!(recall >= 0.95, "recall is {recall} for {options}");
    }

    approximate.put("fresh", &png(99, 1)).ok();
    assert_eq!(hit_ids(&approximate.call("POST", "/query", &[], &png(99, 1)).ok())[0], "fresh");
    approximate.delete("fresh").ok();
    assert!(!hit_ids(&approximate.call("POST", "/query", &[], &png(99, 1)).ok()).contains(&"fresh".into()));
}

#[test]
#[ignore = "needs .ci/services"]
fn filters_and_groups_mean_the_same_in_sql() {
    let (_running, database) = (POSTGRES.read(), Database::create());
    let (exact, approximate) = (serve(&database, MEMORY), serve(&database, PGVECTOR));
    fill(&exact, 3, 100);
    let values = json!([
        null, true, false, -2.5, 0, 5, 5.0, 9007199254740992_u64, 9007199254740993_u64, "", "5", "B", "a", "a\0", "é",
        "' OR \"$1\\", "long".repeat(3000), [1, 30], ["a", 5], [[5]], {"x": 5}
    ]);
    let values = values.as_array().unwrap();
    for (index, value) in (0..300).zip(values.iter().cycle()) {
        let metadata = json!({"it's\0": value, "class": index / 100});
        exact.patch(&format!("c{}/{}.png", index / 100, index % 100), json!({"metadata": metadata})).ok();
    }
    agree(&exact, &approximate);
    let plain = values.iter().filter(|value| !value.is_array() && !value.is_object()).cloned();
    let edges = values.iter().filter(|value| value.is_number() || value.is_string());
    let conditions = plain.chain(edges.flat_map(|edge| [json!({"gt": edge}), json!({"lte": edge})])).chain([
        json!({"gte": 2, "lt": 20}),
        json!({"in": []}),
        json!({"in": [5, "a", true], "gt": 1}),
    ]);
    let filtered = conditions.map(|condition| json!({"filter": {"metadata": {"it's\0": condition}}, "limit": 300}));
    for mut query in filtered.chain([json!({"group_by": "class"}), json!({"group_by": "it's\0", "limit": 40})]) {
        query["id"] = json!("c0/1.png");
        assert_eq!(hit_ids(&approximate.query(query.clone())), hit_ids(&exact.query(query.clone())), "{query}");
    }
    assert_eq!(approximate.get("/images/a%00b").status, 404);
}

#[test]
#[ignore = "needs .ci/services"]
fn a_new_model_takes_the_place_of_the_old_one_in_the_vector_table() {
    let (_running, database) = (POSTGRES.read(), Database::create());
    let mut approximate = serve(&database, PGVECTOR);
    fill(&approximate, 21, 100);
    for seed in [1, 2] {
        let model = tempfile::tempdir().unwrap();
        crate::tiny_model::write_siglip(model.path(), seed);
        let options = ["--model", model.path().to_str().unwrap()];
        approximate.run(&[PGVECTOR, &options].concat());
        approximate.settle();
        let exact = serve(&database, &options);
        exact.settle();
        for descriptor in ["neural", "classic"] {
            let recall = recall(&exact, &approximate, &json!({"descriptor": descriptor}));
            assert!(recall >= 0.95, "recall is {recall} for {descriptor} with model {seed}");
        }
    }
}

#[test]
#[ignore = "needs .ci/services"]
fn a_library_that_was_only_searched_in_memory_is_whole_in_pgvector() {
    let (_running, database) = (POSTGRES.read(), Database::create());
    let exact = serve(&database, MEMORY);
    fill(&exact, 4, 20);
    exact.patch("c0/1.png", json!({"labels": ["early"], "metadata": {"price": 3}})).ok();
    exact.delete("c1/1.png").ok();
    let approximate = serve(&database, PGVECTOR);
    exact.patch("c0/2.png", json!({"labels": ["early"], "metadata": {"price": 4}})).ok();
    agree(&exact, &approximate);
    assert_eq!(approximate.get("/labels").ok(), exact.get("/labels").ok());
    assert_eq!(approximate.get("/stats").ok()["images"], 79);
    let query = json!({"id": "c0/0.png", "filter": {"labels": ["early"], "metadata": {"price": {"gte": 3}}}});
    assert_eq!(hit_ids(&approximate.query(query)).len(), 2);
}
