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
//!     Stack::<Security>::builder().module(SpareInit).boot()?;
//!     let stack = Stack::<Security>::booted().ok_or("not booted")?;
//!
//!     let init = Task::new(Pid(1), Cred::root(), stack.blobs()?);
//!     let shell = Task::new(Pid(7), Cred::new(Uid(1000), Gid(1000)), stack.blobs()?);
//!     assert_eq!(Security::task_kill(&shell, &init, Signal(9)), Err(Errno::EPERM));
//!     Ok(())
//! }
//! ```

mod base;
#[cfg(feature = "bpf")]
pub mod bpf;
#[cfg(target_os = "linux")]
mod linux;
pub mod record;
#[cfg(feature = "selinux")]
pub mod selinux;

pub use base::*;
#[cfg(target_os = "linux")]
pub use linux::*;
