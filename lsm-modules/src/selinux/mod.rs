//! SELinux: binary policies, a caching security server, and the `selinux` module.
//!
//! There are three layers, and each is usable without those above it.
//!
//! | Layer | Use it to |
//! |---|---|
//! | [`Policy`], [`FileContexts`] | Ask a policy about contexts: decisions, transitions, explanations, labels for paths. |
//! | [`Server`] | Enforce a policy on a host's own classes, with a cache, reloading and audit records. |
//! | [`Config`], [`Selinux`] | Enforce it on the [standard hooks](crate::Hooks). |
//!
//! Nothing here talks to the kernel's SELinux.

mod error;
mod file_contexts;
pub(crate) mod policy;
pub(crate) mod server;

#[cfg(target_os = "linux")]
pub use crate::linux::selinux::{Config, Selinux};
pub use error::Error;
pub use file_contexts::FileContexts;
pub use policy::{Class, Context, Decision, Explanation, Policy, Reason};
pub use server::{Client, Permissions, Server, Sid};

use std::path::Path;

/// Reads a file, or enough of it to show that it is longer than `limit`.
fn read_file(path: &Path, limit: usize) -> Result<Vec<u8>, Error> {
    crate::base::read_bounded(path, limit).map_err(|source| Error::Read {
        path: path.into(),
        source,
    })
}
