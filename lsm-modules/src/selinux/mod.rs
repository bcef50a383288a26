//! SELinux: binary policies, a caching security server, and the `selinux` module.
//!
//! There are three layers, and each is usable without those above it.
//!
//! | Layer | Use it to | Needs |
//! |---|---|---|
//! | [`Policy`] | Ask a policy about contexts: decisions, transitions, explanations. | The feature `selinux-server`, and no `std` |
//! | [`Server`] | Enforce a policy on a host's own classes, with a cache and reloading. | The same |
//! | [`Config`], [`Selinux`] | Enforce it on the [standard hooks](crate::Hooks). | `selinux`, and Linux |
//!
//! [`FileContexts`], which gives labels for paths, needs `selinux` on any system. Nothing here talks
//! to the kernel's SELinux.

// Much that is crate-private serves only the module.
#![cfg_attr(
    not(all(feature = "selinux", target_os = "linux")),
    allow(dead_code, unused_imports)
)]

mod error;
#[cfg(feature = "selinux")]
mod file_contexts;
pub(crate) mod policy;
pub(crate) mod server;

#[cfg(all(feature = "selinux", target_os = "linux"))]
pub use crate::linux::selinux::{Config, Selinux};
pub use error::Error;
#[cfg(feature = "selinux")]
pub use file_contexts::FileContexts;
pub use policy::{Class, Context, Decision, Explanation, Policy, Reason};
pub use server::{Client, Denial, Permissions, Server, Sid};

type HashMap<K, V> = hashbrown::HashMap<K, V, foldhash::fast::RandomState>;
type HashSet<T> = hashbrown::HashSet<T, foldhash::fast::RandomState>;

/// Reads a file, or enough of it to show that it is longer than `limit`.
#[cfg(feature = "std")]
fn read_file(path: &std::path::Path, limit: usize) -> Result<Vec<u8>, Error> {
    crate::base::read_bounded(path, limit).map_err(|source| Error::Read {
        path: path.into(),
        source,
    })
}
