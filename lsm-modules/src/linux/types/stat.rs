//! The attributes of an inode, and changes to them.

use std::os::unix::fs::MetadataExt;
use std::time::SystemTime;
use std::{fmt, fs};

use lsm_core::Inspect;

use crate::{FileType, Gid, Uid};

/// An inode's kind and permission bits: `st_mode`.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Inspect)]
#[repr(transparent)]
pub struct Mode(pub u32);

impl Mode {
    /// A mode from its two parts. Only the low 12 bits of `permissions` count.
    pub const fn new(file_type: FileType, permissions: u32) -> Self {
        let kind = match file_type {
            FileType::Regular => libc::S_IFREG,
            FileType::Directory => libc::S_IFDIR,
            FileType::Symlink => libc::S_IFLNK,
            FileType::CharDevice => libc::S_IFCHR,
            FileType::BlockDevice => libc::S_IFBLK,
            FileType::Fifo => libc::S_IFIFO,
            FileType::Socket => libc::S_IFSOCK,
        };
        Self(kind | (permissions & 0o7777))
    }

    /// The kind. A mode that names none is a regular file's, as for `mknod(2)`.
    #[inline]
    pub const fn file_type(self) -> FileType {
        match self.0 & libc::S_IFMT {
            libc::S_IFDIR => FileType::Directory,
            libc::S_IFLNK => FileType::Symlink,
            libc::S_IFCHR => FileType::CharDevice,
            libc::S_IFBLK => FileType::BlockDevice,
            libc::S_IFIFO => FileType::Fifo,
            libc::S_IFSOCK => FileType::Socket,
            _ => FileType::Regular,
        }
    }

    /// The permission bits, with the set-id and sticky bits.
    #[inline]
    pub const fn permissions(self) -> u32 {
        self.0 & 0o7777
    }
}

impl fmt::Debug for Mode {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Mode({:#o})", self.0)
    }
}

/// A device number, encoded as in `st_dev`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Inspect)]
#[repr(transparent)]
pub struct Dev(pub u64);

impl Dev {
    /// A device number from its two parts.
    pub const fn new(major: u32, minor: u32) -> Self {
        Self(libc::makedev(major, minor))
    }

    /// The major number.
    #[inline]
    pub const fn major(self) -> u32 {
        libc::major(self.0)
    }

    /// The minor number.
    #[inline]
    pub const fn minor(self) -> u32 {
        libc::minor(self.0)
    }
}

/// What tells one inode from every other, whatever its names.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Inspect)]
pub struct FileId {
    /// The file system's device.
    pub dev: Dev,
    /// The inode's number on it.
    pub ino: u64,
}

impl From<&fs::Metadata> for FileId {
    fn from(metadata: &fs::Metadata) -> Self {
        Self {
            dev: Dev(metadata.dev()),
            ino: metadata.ino(),
        }
    }
}

/// What a host knows of an inode.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Stat {
    /// Device and inode number, if the host has them.
    pub id: Option<FileId>,
    /// The kind and the permission bits.
    pub mode: Mode,
    /// The owner.
    pub uid: Uid,
    /// The group.
    pub gid: Gid,
    /// The number of hard links, or [`Stat::UNKNOWN_NLINK`].
    pub nlink: u32,
    /// The size in bytes, or [`Stat::UNKNOWN_SIZE`].
    pub size: u64,
    /// The device that a device node stands for, or [`Stat::UNKNOWN_RDEV`]; 0 for other kinds.
    pub rdev: Dev,
    /// The file system's type, as `statfs(2)` gives it in `f_type`; 0 if unknown.
    pub fs_magic: u32,
}

impl Stat {
    /// The host has not given the number of links.
    pub const UNKNOWN_NLINK: u32 = u32::MAX;
    /// The host has not given the size.
    pub const UNKNOWN_SIZE: u64 = u64::MAX;
    /// The host has not given a device node's device.
    pub const UNKNOWN_RDEV: Dev = Dev(u64::MAX);

    /// An inode of which nothing else is known. A BPF program that reads more of it faults, until
    /// the host sets that field.
    pub const fn new(mode: Mode, uid: Uid, gid: Gid) -> Self {
        Self {
            id: None,
            mode,
            uid,
            gid,
            nlink: Self::UNKNOWN_NLINK,
            size: Self::UNKNOWN_SIZE,
            rdev: match mode.file_type() {
                FileType::CharDevice | FileType::BlockDevice => Self::UNKNOWN_RDEV,
                _ => Dev(0),
            },
            fs_magic: 0,
        }
    }
}

impl From<&fs::Metadata> for Stat {
    fn from(metadata: &fs::Metadata) -> Self {
        Self {
            id: Some(metadata.into()),
            nlink: metadata.nlink().try_into().unwrap_or(Self::UNKNOWN_NLINK),
            size: metadata.size(),
            rdev: Dev(metadata.rdev()),
            ..Self::new(
                Mode(metadata.mode()),
                Uid(metadata.uid()),
                Gid(metadata.gid()),
            )
        }
    }
}

/// The attributes that a task wants to change. Start from [`Iattr::default`], which changes none.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Inspect)]
#[non_exhaustive]
pub struct Iattr {
    /// New permission bits.
    pub mode: Option<Mode>,
    /// A new owner.
    pub uid: Option<Uid>,
    /// A new group.
    pub gid: Option<Gid>,
    /// A new size.
    pub size: Option<u64>,
    /// A new access time.
    pub atime: Option<SetTime>,
    /// A new modification time.
    pub mtime: Option<SetTime>,
    /// Whether the change is made through an open file, as by `ftruncate(2)`.
    pub through_file: bool,
    /// Beside `through_file`: the change is that of `O_TRUNC`, as the file is opened.
    pub on_open: bool,
    /// The call is a `chown(2)`. Needed only for one that names neither an owner nor a group, and
    /// yet clears set-id bits.
    pub is_chown: bool,
    /// A write or a truncation takes away the set-user-id bit, as the task lacks `CAP_FSETID`.
    pub drops_setuid: bool,
    /// The same for the set-group-id bit. A `chown` needs it only for a file that its group may
    /// not run.
    pub drops_setgid: bool,
    /// A write, a truncation or a `chown` takes away the file's capabilities.
    pub drops_caps: bool,
}

impl Iattr {
    /// Whether the call is a `chown(2)`.
    pub const fn changes_owner(&self) -> bool {
        self.is_chown || self.uid.is_some() || self.gid.is_some()
    }

    /// The set-id bits that the change clears in an inode of this mode, whether or not they are set.
    pub const fn cleared_bits(&self, mode: Mode) -> u32 {
        const SET_GID: u32 = libc::S_ISGID | libc::S_IXGRP;
        if self.mode.is_some() || matches!(mode.file_type(), FileType::Directory) {
            return 0;
        }
        let user = self.drops_setuid || self.changes_owner();
        let group = self.drops_setgid || (self.changes_owner() && mode.0 & SET_GID == SET_GID);
        (if user { libc::S_ISUID } else { 0 }) | if group { libc::S_ISGID } else { 0 }
    }

    /// Whether a write or a truncation takes privileges away, which needs no right of its own.
    pub const fn is_forced(&self) -> bool {
        !self.changes_owner() && (self.drops_setuid || self.drops_setgid || self.drops_caps)
    }
}

/// A new timestamp. Choosing one takes more rights than asking for the present.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Inspect)]
pub enum SetTime {
    /// The present time.
    Now,
    /// A time of the task's choice.
    At(SystemTime),
}
