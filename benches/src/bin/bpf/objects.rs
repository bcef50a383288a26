//! The arguments of the hooks, and the programs.

use std::sync::Arc;

use lsm_core::Blobs;
use lsm_modules::{Cred, File, Gid, Inode, Mode, OpenFlags, Pid, Stat, Task, Uid};

pub const POLICIES: &[u8] = include_bytes!("policies.bpf.o");
pub const USER: u32 = 1000;

pub fn task() -> Task {
    Task::new(Pid(1), Cred::new(Uid(USER), Gid(USER)), Blobs::empty())
}

pub fn file(owner: u32) -> File {
    let stat = Stat::new(Mode(0o100_600), Uid(owner), Gid(owner));
    let inode = Arc::new(Inode::new(&stat, Blobs::empty()));
    File::new("/home/user/notes", inode, OpenFlags::RDONLY, Blobs::empty())
}
