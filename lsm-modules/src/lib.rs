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
//! | `cel` | Rules written as text, on a host's own hooks. |
//! | `audit` | Nothing: it records the operations that its rules name. |
//!
//! The standard hooks, and so these modules, exist only on Linux. [`record`] and the engines need
//! neither, and serve a host's own hooks on other systems too. With only the feature
//! `selinux-server`, the crate is `no_std` with `alloc`.
//!
//! ```
//! use lsm_core::{Stack, module};
//! use lsm_modules::{Cred, Errno, Gid, Hooks, Pid, Security, Signal, Task, Uid};
//!
//! struct SpareInit;
//!
//! #[module(name = "spare_init")]
//! impl Hooks for SpareInit {
//!     fn task_kill(&self, _: &Task, target: &Task, _: Signal) -> Result<(), Errno> {
//!         if target.tgid == Pid(1) { Err(Errno::EPERM) } else { Ok(()) }
//!     }
//! }
//!
//! fn main() -> Result<(), Box<dyn std::error::Error>> {
//!     let stack = Stack::<Security>::builder().module(SpareInit).boot_stack()?;
//!
//!     let init = Task::new(Pid(1), Cred::root(), stack.blobs()?);
//!     let shell = Task::new(Pid(7), Cred::new(Uid(1000), Gid(1000)), stack.blobs()?);
//!     assert_eq!(Security::task_kill(&shell, &init, Signal(9)), Err(Errno::EPERM));
//!     Ok(())
//! }
//! ```

#![cfg_attr(not(feature = "std"), no_std)]

#[cfg(feature = "selinux-server")]
extern crate alloc;

mod base;
#[cfg(feature = "bpf")]
pub mod bpf;
#[cfg(feature = "cel")]
pub mod cel;
#[cfg(all(feature = "std", target_os = "linux"))]
mod linux;
#[cfg(feature = "std")]
pub mod record;
#[cfg(feature = "selinux-server")]
pub mod selinux;

pub use base::*;
#[cfg(all(feature = "std", target_os = "linux"))]
pub use linux::*;
