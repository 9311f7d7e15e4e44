//! The OpenAPI document: the routes' own entries, with the errors and keys that they share.

use axum::http::Method;
use serde_json::{Value, json};
use utoipa::OpenApi;

use crate::http::access::Right;
use crate::http::filter_shape::FilterShape;
use crate::http::problem::{self, Problem};
use crate::http::scope::PREFIX;

#[derive(OpenApi)]
#[openapi(
    info(
        title = "Lookalike",
        description = "Image search with relevance feedback and labels. Ids and labels are percent-encoded in paths. \
                       A server that was started with a key needs `Authorization: Bearer KEY`. \
                       Every route of a library is also below `/collections/{collection}`; \
                       at the root, it is that of the collection `default`."
    ),
    components(schemas(
        Problem,
        FilterShape,
        crate::http::vectors::VectorShape,
        crate::index::Algorithm,
        crate::library::ExportFormat,
        super::search::DescriptorChoice
    ))
)]
struct Base;

pub fn openapi() -> Value {
    let super::RouteTable { router, rights } = super::all();
    let mut document = json!(Base::openapi().merge_from(router.into_openapi()));
    let problem = json!({problem::MEDIA_TYPE: {"schema": {"$ref": "#/components/schemas/Problem"}}});
    document["components"]["securitySchemes"] = json!({"key": {"type": "http", "scheme": "bearer"}});
    document["components"]["responses"] = json!({
        "Refused": {
            "description": "400 malformed or unknown field, 401 and 403 key, 404 not found, 408 too slow, 409 conflict, \
                            410 expired search, 412 If-Match or If-None-Match, 413 too large, \
                            415 not a picture, 422 damaged picture or impossible value",
            "content": problem,
        },
        "Failed": {"description": "500 fault, 503 busy (with Retry-After), 507 disk full", "content": problem},
    });
    for (path, methods) in document["paths"].as_object_mut().into_iter().flatten() {
        for (method, operation) in methods.as_object_mut().into_iter().flatten() {
            operation["responses"]["4XX"] = json!({"$ref": "#/components/responses/Refused"});
            operation["responses"]["5XX"] = json!({"$ref": "#/components/responses/Failed"});
            super::examples::add_to(operation, path);
            let method = Method::from_bytes(method.to_uppercase().as_bytes()).unwrap_or_default();
            let right = rights.needed(&method, Some(path));
            if right != Right::Public {
                operation["security"] = json!([{"key": []}, {}]);
                operation["x-key"] = json!(match right {
                    Right::Admin => "server",
                    Right::Write => "full",
                    _ => "read",
                });
            }
        }
    }
    super::generators::suit(&mut document);
    let paths = document["paths"].as_object_mut().expect("there are routes");
    for (path, methods) in paths.clone() {
        let below = format!("{PREFIX}{path}");
        if rights.has(&below) {
            paths.insert(below, in_collection(methods));
        }
    }
    document
}

fn in_collection(mut methods: Value) -> Value {
    let name = json!({"name": "collection", "in": "path", "required": true, "schema": {"type": "string"}});
    for operation in methods.as_object_mut().into_iter().flat_map(|methods| methods.values_mut()) {
        let own = operation["parameters"].as_array().into_iter().flatten();
        operation["parameters"] = [&name].into_iter().chain(own).cloned().collect();
        operation["operationId"] =
            json!(format!("{}_in_collection", operation["operationId"].as_str().unwrap_or_default()));
    }
    methods
}

pub fn openapi_yaml() -> String {
    yaml_serde::to_string(&openapi()).expect("JSON can be written as YAML")
}
