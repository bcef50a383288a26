//! Linux's security hooks, and the modules that use them.
//!
//! A host keeps a [`Task`], [`Inode`], [`File`] or [`Socket`] for each of its objects, and calls
//! [`Hooks`] through [`Security`] before it acts on them. Each module is a Cargo feature:
//!
//! | Module | Decides by |
//! |---|---|
//! | `capability` | The task's capability sets. |
//! | `selinux` | Labels, under a binary SELinux policy. |
//! | `bpf` | BPF programs, attached at run time. |
//! | `audit` | Nothing: it records the operations that its rules name. |

#[cfg(feature = "audit")]
pub mod audit;
#[cfg(feature = "bpf")]
pub mod bpf;
#[cfg(feature = "capability")]
pub mod capability;
mod hooks;
mod objects;
mod rcu;
pub mod record;
#[cfg(feature = "selinux")]
pub mod selinux;
mod types;

pub use hooks::{Hooks, Security};
pub use objects::*;
pub use types::*;
