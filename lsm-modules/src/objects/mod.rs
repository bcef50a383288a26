//! The objects that a host keeps and hooks receive.

mod binprm;
mod file;
mod inode;
mod peer;
mod socket;
mod syscall;
mod task;

pub use binprm::Binprm;
pub use file::File;
pub use inode::{Dentry, Inode, XattrName};
pub use socket::Socket;
pub use syscall::{PathRole, Syscall, TouchedPath};
pub use task::{Exe, Task};
