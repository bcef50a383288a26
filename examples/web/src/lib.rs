//! An axum server with hook sets from two crates, under one list.
//!
//! `web-gate` has the hooks for requests, and `web-store` those for keys. [`glue`] joins them, and
//! [`quota`] is a module of both.

pub mod glue;
pub mod quota;
pub mod routes;

// This is the one library that sees tower.
#[cfg(doctest)]
#[doc = include_str!("../../../docs/tower.md")]
mod manual {}
