//! An axum server with hook sets from two crates, under one list.
