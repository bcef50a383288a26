//! One module for both hook sets.

use std::net::TcpStream;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use axum::http::StatusCode;
use axum::http::request::Parts;
use lsm_core::{Blobs, Key, module};
use web_gate::HttpHooks;
use web_store::{KvHooks, Refusal};

/// Gives each connection a budget, of which a request takes one unit, and so does a stored byte.
pub struct Quota {
    budget: usize,
    spent: Key<TcpStream, AtomicUsize>,
}

impl Quota {
    /// `spent` is where each connection keeps its count.
    pub fn new(budget: usize, spent: Key<TcpStream, AtomicUsize>) -> Self {
        Self { budget, spent }
    }

    fn spend<E>(&self, connection: &Blobs<TcpStream>, units: usize, refusal: E) -> Result<(), E> {
        let add = |spent: usize| spent.checked_add(units).filter(|&sum| sum <= self.budget);
        match self
            .spent
            .get(connection)
            .fetch_update(Relaxed, Relaxed, add)
        {
            Ok(_) => Ok(()),
            Err(_) => Err(refusal),
        }
    }
}

#[module(name = "quota")]
impl HttpHooks for Quota {
    async fn request(&self, connection: &Blobs<TcpStream>, _: &Parts) -> Result<(), StatusCode> {
        self.spend(connection, 1, StatusCode::TOO_MANY_REQUESTS)
    }
}

#[module(name = "quota")]
impl KvHooks for Quota {
    fn set(&self, connection: &Blobs<TcpStream>, _: &str, bytes: usize) -> Result<(), Refusal> {
        self.spend(connection, bytes, Refusal::Exhausted)
    }
}
