//! The operations, each a method of [`Op`](super::request::Op).

pub mod create;
mod entries;
mod files;
mod moves;
mod permissions;
mod stat;
mod xattrs;
