//! A library with a hook for HTTP requests, and one module for it. It knows nothing of the store.

use std::net::TcpStream;

use http::StatusCode;
use http::header::ORIGIN;
use http::request::Parts;
use lsm_core::{Blobs, hooks, module};

/// What a server asks.
#[hooks(Http, inspect)]
pub trait HttpHooks {
    /// Whether to serve a request. Its body has not been read.
    async fn request(
        &self,
        #[inspect(skip)] connection: &Blobs<TcpStream>,
        request: &Parts,
    ) -> Result<(), StatusCode>;
}

/// Refuses what a browser sends for a page of any origin but this.
pub struct Cors(pub &'static str);

#[module(name = "cors")]
impl HttpHooks for Cors {
    async fn request(&self, _: &Blobs<TcpStream>, request: &Parts) -> Result<(), StatusCode> {
        let mut origins = request.headers.get_all(ORIGIN).iter();
        match origins.all(|origin| origin == self.0) {
            true => Ok(()),
            false => Err(StatusCode::FORBIDDEN),
        }
    }
}
