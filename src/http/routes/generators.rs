//! Says what the contract means in the ways that client generators understand.

use serde_json::{Map, Value, json};

const SCHEMAS: &str = "#/components/schemas/";
const BYTES: &str = "application/octet-stream";

pub fn suit(document: &mut Value) {
    let mut schemas = document["components"]["schemas"].take();
    let operations = values(&mut document["paths"]).flat_map(values);
    for operation in operations {
        if let Some(content) = operation.pointer_mut("/requestBody/content") {
            separate_form(content, &mut schemas);
        }
        // Its fields can all be in the URL. Python's generator also writes code that fails for a required choice.
        if operation.pointer("/requestBody/content/multipart~1form-data").is_some()
            && operation.pointer("/requestBody/content/application~1json").is_some()
        {
            operation["requestBody"]["required"] = json!(false);
        }
        values(&mut operation["responses"]).filter_map(|answer| answer.get_mut("content")).for_each(offer_as_bytes);
    }
    for schema in values(&mut schemas) {
        if let Some(properties) = schema.get_mut("properties") {
            values(properties).for_each(state_property);
        }
    }
    document["components"]["schemas"] = schemas;
}

fn values(object: &mut Value) -> impl Iterator<Item = &mut Value> {
    object.as_object_mut().into_iter().flat_map(Map::values_mut)
}

/// A client picks the encoding by the body's type, so multipart needs one of its own. Its parts are flat.
fn separate_form(content: &mut Value, schemas: &mut Value) {
    let has_json = content.get("application/json").is_some();
    let Some(reference) = content.pointer_mut("/multipart~1form-data/schema/$ref") else { return };
    let name = reference.as_str().unwrap_or_default().trim_start_matches(SCHEMAS).to_owned();
    let mut form = schemas[&name].clone();
    for (field, schema) in form["properties"].as_object_mut().into_iter().flatten() {
        *schema = as_part(field, schema, schemas);
    }
    if has_json {
        schemas[&name]["properties"].as_object_mut().map(|properties| properties.remove("image"));
    }
    let form_name = name.replace("Request", "Form");
    *reference = json!(format!("{SCHEMAS}{form_name}"));
    schemas[form_name] = form;
}

fn as_part(field: &str, schema: &Value, schemas: &Value) -> Value {
    let is_null = |choice: &Value| choice["type"] == "null" || choice == "null";
    let mut part =
        schema["oneOf"].as_array().into_iter().flatten().find(|choice| !is_null(choice)).unwrap_or(schema).clone();
    if let Some(kind) = part["type"].as_array().and_then(|kinds| kinds.iter().find(|kind| !is_null(kind))) {
        part["type"] = kind.clone();
    }
    let named = part["$ref"].as_str().map_or(&part, |name| &schemas[name.trim_start_matches(SCHEMAS)]);
    let is_flat = |schema: &Value| matches!(schema["type"].as_str(), Some("string" | "number" | "integer" | "boolean"));
    if field == "image" || is_flat(named) || named["items"]["type"] == "string" {
        return part;
    }
    let said = part["description"].as_str().map_or_else(String::new, |text| format!("{text} "));
    json!({"type": "string", "description": format!("{said}A list or an object is given as JSON.")})
}

/// Generators pass over a media type that they do not know, and then return nothing.
fn offer_as_bytes(content: &mut Value) {
    let binary = json!({"schema": {"$ref": format!("{SCHEMAS}Binary")}});
    if values(content).any(|media| *media == binary) {
        content[BYTES] = binary;
    }
}

fn state_property(schema: &mut Value) {
    let is_object = schema["type"] == "object" || schema["type"][0] == "object";
    let Some(fields) = schema.as_object_mut() else { return };
    // Without this, TypeScript takes it for an object that has no keys.
    if is_object && !fields.contains_key("properties") {
        fields.entry("additionalProperties").or_insert(json!(true));
    }
    // TypeScript makes a field with a default required, and Python sends it, which overrides an earlier search's value.
    if let Some(default) = fields.remove("default") {
        let said = fields.get("description").and_then(Value::as_str).unwrap_or_default();
        fields.insert("description".into(), json!(format!("{said} By default {default}.").trim()));
    }
}
