//! The examples in the contract, from which the reference builds a command for every route.

use serde_json::{Value, json};

const ID: &str = "cats/1.jpg";
const SEARCH_ID: &str = "5f0c2a9e41d7483bb6e19a0d7c3f8e24";

pub fn add_to(operation: &mut Value, path: &str) {
    let name = operation["operationId"].as_str().unwrap_or_default().to_owned();
    if let Some(json) = operation.pointer_mut("/requestBody/content/application~1json") {
        json["example"] = body(&name);
    }
    let parameters = operation.get_mut("parameters").and_then(Value::as_array_mut).into_iter().flatten();
    for parameter in parameters.filter(|parameter| parameter["required"] == true) {
        parameter["example"] = json!(required_value(parameter["name"].as_str().unwrap_or_default(), path));
    }
}

fn body(operation: &str) -> Value {
    match operation {
        "query" | "match" => json!({"id": ID}),
        "query_batch" => json!({"queries": [{"id": ID}, {"label": "cat"}]}),
        "feedback" => json!({"search_id": SEARCH_ID, "relevant": ["cats/2.jpg"], "irrelevant": ["dogs/1.jpg"]}),
        "annotate" => json!({"ids": [ID], "add": ["cat"]}),
        "rename_label" => json!({"name": "kitten"}),
        "accept_predictions" => json!({"min_confidence": 0.9}),
        "patch_image" => json!({"metadata": {"price": 5}}),
        "import" => json!({"entries": [{"id": ID, "labels": ["cat"]}]}),
        "merge_duplicates" => json!({"keep": ID, "ids": ["cats/1-small.jpg"]}),
        "dismiss_duplicates" => json!({"ids": [ID, "cats/2.jpg"]}),
        "restore" => json!({"as": "cats/1-again.jpg"}),
        "declare_descriptor" => json!({"dimensions": 512, "metric": "cosine"}),
        "create_key" => json!({"collection": "default", "access": "read", "name": "shop front"}),
        _ => json!({}),
    }
}

fn required_value(name: &str, path: &str) -> &'static str {
    match name {
        "id" if path.starts_with("/history") || path.starts_with("/keys") => "42",
        "search_id" => SEARCH_ID,
        "label" => "cat",
        "collection" => "shop",
        "name" => "clip",
        "queue" => "ask",
        "filter" => r#"{"labels": ["blurred"]}"#,
        _ => ID,
    }
}
