//! A hook's argument as the views see it: borrowed, with nothing copied until a program reads it.

use crate::{Binprm, Cred, Dentry, Exe, File, FileId, Iattr, Inode, Pid, SockAddr, Socket, Task};

#[derive(Clone, Copy)]
pub enum Object<'a> {
    /// NULL, unless the [`Arg`] holds something else.
    None,
    Int(u64),

    /// A task of which only the number is known.
    Parent(Pid),
    Exe(&'a Exe),

    Binprm(&'a Binprm),
    Socket(&'a Socket),
    Address(&'a SockAddr),
    Message(Option<&'a SockAddr>),
    Attributes(&'a Iattr),
    Text(&'a [u8]),
}

/// What programs read most has a field of its own, which compiled code follows with no dispatch.
#[derive(Clone, Copy)]
pub struct Arg<'a> {
    pub object: Object<'a>,
    pub path: Option<&'a [u8]>,
    pub inode: Option<&'a Inode>,
    pub file: Option<&'a File>,
    pub task: Option<&'a Task>,
    pub cred: Option<&'a Cred>,
}

impl<'a> Arg<'a> {
    pub const NULL: Self = Self::of(Object::None);

    #[inline(always)]
    pub const fn of(object: Object<'a>) -> Self {
        Self {
            object,
            path: None,
            inode: None,
            file: None,
            task: None,
            cred: None,
        }
    }

    #[inline(always)]
    pub fn int(value: impl Into<u64>) -> Self {
        Self::of(Object::Int(value.into()))
    }

    #[inline(always)]
    pub fn task(task: &'a Task) -> Self {
        Self {
            task: Some(task),
            cred: Some(&task.cred),
            ..Self::NULL
        }
    }

    #[inline(always)]
    pub fn text(text: &'a [u8]) -> Self {
        Self::of(Object::Text(text))
    }

    #[inline(always)]
    pub fn inode(inode: &'a Inode) -> Self {
        Self {
            inode: Some(inode),
            ..Self::NULL
        }
    }

    /// A name that may have no inode yet.
    #[inline(always)]
    pub fn entry(path: &'a [u8], inode: Option<&'a Inode>) -> Self {
        Self {
            path: Some(path),
            inode,
            ..Self::NULL
        }
    }

    #[inline(always)]
    pub fn dentry(dentry: &Dentry<'a>) -> Self {
        Self::entry(dentry.path, Some(dentry.inode))
    }

    #[inline(always)]
    pub fn file(file: &'a File) -> Self {
        Self {
            file: Some(file),
            ..Self::dentry(&file.dentry())
        }
    }

    #[inline(always)]
    pub fn binprm(bprm: &'a Binprm) -> Self {
        Self {
            object: Object::Binprm(bprm),
            cred: Some(&bprm.cred),
            ..Self::file(&bprm.file)
        }
    }

    /// The thread's number and the process's.
    #[inline]
    pub fn pids(&self) -> Option<(Pid, Pid)> {
        match self.object {
            Object::Parent(pid) => Some((pid, pid)),
            _ => self.task.map(|task| (task.pid, task.tgid)),
        }
    }

    #[inline]
    pub fn file_id(&self) -> Option<FileId> {
        match self.object {
            Object::Exe(exe) => exe.id,
            _ => self.inode?.id(),
        }
    }

    #[inline]
    pub fn as_binprm(&self) -> Option<&'a Binprm> {
        match self.object {
            Object::Binprm(bprm) => Some(bprm),
            _ => None,
        }
    }

    #[inline]
    pub fn as_socket(&self) -> Option<&'a Socket> {
        match self.object {
            Object::Socket(socket) => Some(socket),
            _ => None,
        }
    }

    #[inline]
    pub fn address(&self) -> Option<&'a SockAddr> {
        match self.object {
            Object::Address(address) => Some(address),
            Object::Message(address) => address,
            _ => None,
        }
    }

    #[inline]
    pub fn attributes(&self) -> Option<&'a Iattr> {
        match self.object {
            Object::Attributes(attributes) => Some(attributes),
            _ => None,
        }
    }

    /// The last component of the path; `/` for the root.
    pub fn name(&self) -> Option<&'a [u8]> {
        let path = self.path?;
        let mut components = path.rsplit(|&byte| byte == b'/');
        Some(components.find(|name| !name.is_empty()).unwrap_or(path))
    }
}
