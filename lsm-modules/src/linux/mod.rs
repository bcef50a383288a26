//! Linux's own hooks, and everything that names them or their objects.
//!
//! Here are the standard hooks, the objects and values that they take, and the two modules that
//! mean nothing without them, `capability` and `audit`. `record`, `selinux` and `bpf` each fit the
//! engine of that name to the hooks. This folder is compiled only for Linux.

#[cfg(feature = "audit")]
pub mod audit;
#[cfg(feature = "bpf")]
pub(crate) mod bpf;
#[cfg(feature = "capability")]
pub mod capability;
mod hooks;
mod objects;
mod record;
#[cfg(feature = "selinux")]
pub(crate) mod selinux;
mod types;

pub use hooks::{Hooks, Security};
pub use objects::*;
pub use types::*;
