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
    /// The number of hard links.
    pub nlink: u32,
    /// The size in bytes.
    pub size: u64,
    /// The device that a device node stands for.
    pub rdev: Dev,
    /// The file system's type, as `statfs(2)` gives it in `f_type`; 0 if unknown.
    pub fs_magic: u32,
}

impl Stat {
    /// An empty inode with one link and no number.
    pub const fn new(mode: Mode, uid: Uid, gid: Gid) -> Self {
        Self {
            id: None,
            mode,
            uid,
            gid,
            nlink: 1,
            size: 0,
            rdev: Dev(0),
            fs_magic: 0,
        }
    }
}

impl From<&fs::Metadata> for Stat {
    fn from(metadata: &fs::Metadata) -> Self {
        Self {
            id: Some(metadata.into()),
            nlink: metadata.nlink().try_into().unwrap_or(u32::MAX),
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
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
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
}

/// A new timestamp. Choosing one takes more rights than asking for the present.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SetTime {
    /// The present time.
    Now,
    /// A time of the task's choice.
    At(SystemTime),
}
