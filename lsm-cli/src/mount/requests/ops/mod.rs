//! The operations, each a method of [`Op`](super::request::Op).
//!
//! Each finds its inodes, applies Unix permissions, calls the hooks that Linux would, and only then
//! acts on SOURCE as the caller.

pub mod create;
mod entries;
mod exec;
mod files;
mod moves;
mod permissions;
mod setattr;
mod stat;
mod xattrs;
