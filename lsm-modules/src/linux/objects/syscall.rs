//! A finished operation.

use std::fmt;
use std::sync::Arc;

use lsm_core::Stack;

use crate::{Arch, Errno, Inode, OpenFlags, Security, SockAddr, Stat};

/// A finished system call, or an operation of the host's that stands for one.
///
/// It only borrows, so filling one allocates nothing.
#[derive(Clone, Copy)]
#[non_exhaustive]
pub struct Syscall<'a> {
    /// The stack that checked the call. A module that records the call asks it for labels.
    pub stack: &'a Stack<Security>,
    /// The convention that `number` belongs to.
    pub arch: Arch,
    /// The call's number.
    pub number: u32,
    /// The first four arguments. Give flags and modes their real places: audit rules test them.
    pub args: [u64; 4],
    /// For each of `args`, the bits that the host does not know. A test of one holds in an audit
    /// rule that records, and fails in one that silences.
    pub unknown_bits: [u32; 4],
    /// What the call returned.
    pub result: Result<u64, Errno>,
    /// The paths that it touched, parents before their entries.
    pub paths: &'a [TouchedPath<'a>],
    /// The task's working directory.
    pub cwd: Option<&'a [u8]>,
    /// The arguments of an exec.
    pub argv: &'a [Vec<u8>],
    /// The address that the call was given.
    pub sockaddr: Option<&'a SockAddr>,
    /// The flags of an `openat2(2)`, which are not among its arguments.
    pub open_how: Option<OpenFlags>,
}

impl<'a> Syscall<'a> {
    /// A call that touched no path and no address.
    #[inline]
    pub fn new(
        stack: &'a Stack<Security>,
        arch: Arch,
        number: u32,
        args: [u64; 4],
        result: Result<u64, Errno>,
    ) -> Self {
        Self {
            stack,
            arch,
            number,
            args,
            unknown_bits: [0; 4],
            result,
            paths: &[],
            cwd: None,
            argv: &[],
            sockaddr: None,
            open_how: None,
        }
    }

    /// The result as the kernel returns it: an error is its negated number.
    #[inline]
    pub fn exit(&self) -> i64 {
        self.result
            .map_or_else(|errno| -i64::from(errno.get()), u64::cast_signed)
    }
}

impl fmt::Debug for Syscall<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Syscall")
            .field("arch", &self.arch)
            .field("number", &self.number)
            .field("args", &self.args)
            .field("result", &self.result)
            .field("paths", &self.paths)
            .finish_non_exhaustive()
    }
}

/// A path that a call touched, or tried to.
#[derive(Clone, Copy)]
#[non_exhaustive]
pub struct TouchedPath<'a> {
    /// The path. Give it in the form of [`Dentry::path`](crate::Dentry::path) where possible, so
    /// that no other spelling slips past a rule. A relative one starts at [`Syscall::cwd`].
    pub path: &'a [u8],
    /// What it names, if that exists.
    pub inode: Option<&'a Inode>,
    /// Its part in the call.
    pub role: PathRole,
    /// What `inode` was when the call found it. Set it if the call may have changed its owner,
    /// mode or label: as in Linux, audit then judges and records this.
    pub before: Option<&'a Snapshot>,
}

/// An inode's attributes and label at one moment.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Snapshot {
    /// The attributes.
    pub stat: Stat,
    /// What [`inode_getsecctx`](crate::Hooks::inode_getsecctx) gave.
    pub label: Option<Arc<str>>,
}

impl Snapshot {
    /// `inode` as it is now, with the label that `stack` gives it.
    pub fn new(stack: &Stack<Security>, inode: &Inode) -> Self {
        Self {
            stat: inode.stat(),
            label: stack.hooks().inode_getsecctx(inode),
        }
    }
}

impl<'a> TouchedPath<'a> {
    /// `path`, which names `inode`.
    #[inline]
    pub fn new(path: &'a [u8], inode: Option<&'a Inode>, role: PathRole) -> Self {
        Self {
            path,
            inode,
            role,
            before: None,
        }
    }

    /// The attributes that the call found, if the path names anything.
    #[inline]
    pub fn stat(&self) -> Option<Stat> {
        let inode = self.inode?;
        Some(self.before.map_or_else(|| inode.stat(), |found| found.stat))
    }
}

impl fmt::Debug for TouchedPath<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{:?} \"{}\": {:?}",
            self.role,
            self.path.escape_ascii(),
            self.inode
        )
    }
}

/// A path's part in a call: the `nametype` of an audit record.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum PathRole {
    /// The object that the call used.
    Normal,
    /// The directory in which it made or removed an entry.
    Parent,
    /// The entry that it made.
    Create,
    /// The entry that it removed.
    Delete,
    /// A path that could not be resolved.
    Unknown,
}
