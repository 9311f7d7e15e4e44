//! The OpenAPI document: the routes' own entries, with the errors and keys that they share.

use axum::http::Method;
use serde_json::{Value, json};
use utoipa::OpenApi;

use crate::http::access::Right;
use crate::http::problem::{self, Problem};
use crate::http::shapes::FilterShape;

#[derive(OpenApi)]
#[openapi(
    info(
        title = "Lookalike",
        description = "Image search with relevance feedback and labels. Ids and labels are percent-encoded in paths. \
                       A server that was started with a key needs `Authorization: Bearer KEY`."
    ),
    components(schemas(
        Problem,
        FilterShape,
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
            let method = Method::from_bytes(method.to_uppercase().as_bytes()).unwrap_or_default();
            let right = rights.needed(&method, Some(path));
            if right != Right::Public {
                operation["security"] = json!([{"key": []}, {}]);
                operation["x-key"] = json!(if right == Right::Read { "read" } else { "full" });
            }
        }
    }
    document
}

pub fn openapi_yaml() -> String {
    yaml_serde::to_string(&openapi()).expect("JSON can be written as YAML")
}
