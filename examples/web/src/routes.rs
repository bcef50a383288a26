//! The application: the store, over HTTP.

use std::sync::Arc;

use axum::extract::{Path, State};
use axum::http::StatusCode;
use axum::{Extension, Router, routing};
use web_store::{Refusal, Store};

use crate::glue::Connection;

/// `GET` and `PUT` on `/{key}`, for an empty store.
pub fn routes() -> Router {
    let routes = Router::new().route("/{key}", routing::get(get).put(put));
    routes.with_state(Arc::default())
}

async fn get(
    State(store): State<Arc<Store>>,
    Path(key): Path<String>,
) -> Result<String, StatusCode> {
    store.get(&key).ok_or(StatusCode::NOT_FOUND)
}

async fn put(
    State(store): State<Arc<Store>>,
    Extension(connection): Extension<Connection>,
    Path(key): Path<String>,
    value: String,
) -> StatusCode {
    match store.set(&connection, key, value) {
        Ok(()) => StatusCode::OK,
        Err(Refusal::Forbidden) => StatusCode::FORBIDDEN,
        Err(Refusal::Exhausted) => StatusCode::TOO_MANY_REQUESTS,
    }
}
