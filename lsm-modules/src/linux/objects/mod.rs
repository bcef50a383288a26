//! The objects that a host keeps and hooks receive: tasks, inodes, files and sockets. Each holds
//! what the host knows of it, and room for the modules' own state.

mod binprm;
mod change;
mod described;
mod details;
mod file;
mod identity;
mod inode;
mod peer;
mod socket;
mod syscall;
mod task;

pub use binprm::{Binprm, Interpreter};
pub use change::Change;
pub use details::{Namespace, TaskDetails, UtsName};
pub use file::File;
pub use identity::Identity;
#[cfg(feature = "bpf")]
pub(crate) use inode::last_component;
pub use inode::{Dentry, Inode, XattrName};
pub use socket::Socket;
pub use syscall::{PathRole, Snapshot, Syscall, TouchedPath};
pub use task::{Exe, Task};
