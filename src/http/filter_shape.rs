//! A filter as the contract describes it. `record::Filter` reads it.
#![expect(dead_code, reason = "these types exist for their schemas")]

use std::collections::BTreeMap;

use serde::Deserialize;
use utoipa::ToSchema;

/// All parts must hold.
#[derive(Deserialize, ToSchema)]
#[schema(as = Filter, example = json!({"labels": ["shoe"], "metadata": {"price": {"gte": 5, "lt": 20}}}))]
#[serde(deny_unknown_fields)]
pub struct FilterShape {
    /// It has all of these.
    #[serde(default)]
    labels: Vec<String>,
    /// It has none of these.
    #[serde(default)]
    not_labels: Vec<String>,
    /// Whether it has any label.
    labelled: Option<bool>,
    /// Whether it has a label that is only predicted.
    predicted: Option<bool>,
    /// A test for each key. An array passes if one of its elements does.
    #[serde(default)]
    metadata: BTreeMap<String, Condition>,
    /// The same for `taken`, `camera`, `lens`, `rating` and `keywords`. Not for read keys.
    #[serde(default)]
    exif: BTreeMap<String, Condition>,
    id: Option<IdTest>,
    /// At least one of these holds.
    #[schema(no_recursion)]
    any: Option<Vec<FilterShape>>,
    #[schema(no_recursion)]
    not: Option<Box<FilterShape>>,
}

/// The value itself, or operators that must all hold.
#[derive(Deserialize, ToSchema)]
#[serde(untagged)]
enum Condition {
    Operators(Operators),
    Value(Scalar),
}

#[derive(Deserialize, ToSchema)]
#[serde(untagged)]
enum Scalar {
    Text(String),
    Number(f64),
    Truth(bool),
    Null,
}

#[derive(Deserialize, ToSchema)]
#[serde(untagged)]
enum Bound {
    Text(String),
    Number(f64),
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct Operators {
    #[schema(nullable = false, max_items = 10000)]
    r#in: Option<Vec<Scalar>>,
    #[schema(nullable = false)]
    gt: Option<Bound>,
    #[schema(nullable = false)]
    gte: Option<Bound>,
    #[schema(nullable = false)]
    lt: Option<Bound>,
    #[schema(nullable = false)]
    lte: Option<Bound>,
    #[schema(nullable = false)]
    prefix: Option<String>,
    #[schema(nullable = false)]
    exists: Option<bool>,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct IdTest {
    #[schema(max_items = 10000)]
    r#in: Option<Vec<String>>,
    prefix: Option<String>,
    /// Anywhere in the id, in any letter case.
    contains: Option<String>,
}
