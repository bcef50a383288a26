//! All that joins the two hook sets to each other and to the server.

use std::convert::Infallible;
use std::net::TcpStream;
use std::sync::Arc;

use axum::response::{IntoResponse, Response};
use axum::{Router, extract::Request, http::StatusCode, serve::IncomingStream};
use lsm_core::{Blobs, Stack};
use tokio::net::TcpListener;
use tower::{ServiceExt, service_fn};
use web_gate::{Cors, Http};
use web_store::{Kv, Reserved};

use crate::quota::Quota;

/// Every module's state for one connection. A handler gets it as an `Extension`.
pub type Connection = Arc<Blobs<TcpStream>>;

/// Boots both sets with the modules that `list` names.
pub fn boot(list: &str) -> Result<&'static Stack<Http>, lsm_core::Error> {
    let http = Stack::<Http>::builder()
        .module(Cors("https://example.org"))
        .module_from(|cx| Ok(Quota::new(100, cx.blob())))
        .on_stop(|stop| eprintln!("{stop}"));
    let kv = Stack::<Kv>::builder()
        .module(Reserved("system-"))
        .module_joined::<Quota>()
        .on_stop(|stop| eprintln!("{stop}"));
    http.and(kv).order(list).boot_stack()
}

/// Serves `routes`, with a tower service and a state for each connection.
pub async fn serve(
    listener: TcpListener,
    routes: Router,
    stack: &'static Stack<Http>,
) -> std::io::Result<()> {
    let accept = move |_: IncomingStream<'_, TcpListener>| {
        let (state, routes) = (stack.blobs().ok().map(Arc::new), routes.clone());
        let service = service_fn(move |request| check(state.clone(), routes.clone(), request));
        async { Ok::<_, Infallible>(service) }
    };
    axum::serve(listener, service_fn(accept)).await
}

async fn check(
    connection: Option<Connection>,
    routes: Router,
    request: Request,
) -> Result<Response, Infallible> {
    // A connection whose state could not be made gets nothing.
    let Some(connection) = connection else {
        return Ok(StatusCode::SERVICE_UNAVAILABLE.into_response());
    };
    let (mut head, body) = request.into_parts();
    if let Err(status) = Http::request(&connection, &head).await {
        return Ok(status.into_response());
    }
    head.extensions.insert(connection);
    routes.oneshot(Request::from_parts(head, body)).await
}
