//! Making, listing and revoking the keys of collections.

use axum::Json;
use axum::http::StatusCode;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::collections::run;
use crate::error::Error;
use crate::http::State;
use crate::http::extract::{JsonBody, NoParams, Params, PathSegment};
use crate::http::problem::{Code, Problem};
use crate::store::schema::directory::{ApiKey, KeyAccess};

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct KeyRequest {
    collection: String,
    access: KeyAccess,
    /// For you to tell keys apart.
    #[serde(default)]
    name: String,
}

#[derive(Serialize, ToSchema)]
pub struct KeyRecord {
    id: String,
    collection: String,
    access: KeyAccess,
    name: String,
    #[schema(format = DateTime)]
    created: String,
}

impl KeyRecord {
    fn new(ApiKey { id, access, name, created, .. }: ApiKey, collection: String) -> Self {
        Self { id: format!("{id:016x}"), collection, access, name, created: created.to_iso_8601() }
    }
}

#[derive(Serialize, ToSchema)]
pub struct NewKey {
    #[serde(flatten)]
    record: KeyRecord,
    /// For `Authorization: Bearer KEY`. Only its hash is stored, so it is never shown again.
    key: String,
}

#[derive(Serialize, ToSchema)]
pub struct KeyList {
    keys: Vec<KeyRecord>,
    /// Always null: they come in one page.
    #[schema(required)]
    next: Option<String>,
}

/// Make a key for one collection
///
/// Every server honours it within a second.
#[utoipa::path(post, path = "/keys", tag = "Collections", operation_id = "create_key", request_body = KeyRequest,
    responses((status = 201, description = "The key", body = NewKey)))]
pub async fn create(
    app: State,
    JsonBody(request): JsonBody<KeyRequest>,
) -> Result<(StatusCode, Json<NewKey>), Problem> {
    if app.access.api_key.is_none() {
        let detail = "this server lets everyone in, so a key would guard nothing; start it with --api-key";
        return Err(Problem::new(Code::Forbidden, detail));
    }
    let collection = request.collection.clone();
    let new = run(&app, move |all| all.add_key(request.collection, request.access, request.name)).await?;
    Ok((StatusCode::CREATED, Json(NewKey { record: KeyRecord::new(new.stored, collection), key: new.secret })))
}

/// Every key, without its secret
#[utoipa::path(get, path = "/keys", tag = "Collections", operation_id = "list_keys",
    responses((status = 200, description = "The oldest first", body = KeyList)))]
pub async fn list(app: State, _: Params<NoParams>) -> Json<KeyList> {
    let keys = app.collections.keys().into_iter().map(|(key, collection)| KeyRecord::new(key, collection.to_string()));
    Json(KeyList { keys: keys.collect(), next: None })
}

/// Revoke a key
///
/// Every server refuses it within a second.
#[utoipa::path(delete, path = "/keys/{id}", tag = "Collections", operation_id = "revoke_key",
    params(("id" = String, Path)), responses((status = 204, description = "Revoked")))]
pub async fn revoke(app: State, PathSegment(id): PathSegment, _: Params<NoParams>) -> Result<StatusCode, Problem> {
    let id = u64::from_str_radix(&id, 16).map_err(|_| Error::NoKey)?;
    run(&app, move |all| all.revoke_key(id)).await.map(|()| StatusCode::NO_CONTENT)
}
