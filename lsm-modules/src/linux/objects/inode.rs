//! Inodes and their names.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU32, AtomicU64};
use std::{fmt, fs};

use lsm_core::{Blobs, Stack};

use super::identity::OwnIdentity;
use crate::{Dev, FileId, FileType, Gid, Mode, Security, Stat, Uid};

/// A file, directory, pipe or other object of a file system, whatever its names.
///
/// Keep one for each object and share it, so that open files see a new label or owner. A new
/// `Inode` has no label, and a labelling module denies every access to it until
/// [`d_instantiate`](crate::Hooks::d_instantiate) or
/// [`inode_init_security`](crate::Hooks::inode_init_security) has run.
pub struct Inode {
    pub(super) id: Option<FileId>,
    file_type: FileType,
    pub(super) rdev: Dev,
    pub(super) fs_magic: u32,
    pub(crate) mode: AtomicU32,
    pub(crate) uid: AtomicU32,
    pub(crate) gid: AtomicU32,
    pub(crate) nlink: AtomicU32,
    pub(crate) size: AtomicU64,
    #[cfg_attr(not(feature = "bpf"), expect(dead_code))]
    pub(crate) identity: OwnIdentity,
    /// The modules' state.
    pub blobs: Blobs<Inode>,
}

impl Inode {
    /// An inode with these attributes.
    pub fn new(stat: &Stat, blobs: Blobs<Inode>) -> Self {
        let file_type = stat.mode.file_type();
        Self {
            id: stat.id,
            file_type,
            rdev: stat.rdev,
            fs_magic: stat.fs_magic,
            mode: Mode::new(file_type, stat.mode.permissions()).0.into(),
            uid: stat.uid.0.into(),
            gid: stat.gid.0.into(),
            nlink: stat.nlink.into(),
            size: stat.size.into(),
            identity: OwnIdentity::default(),
            blobs,
        }
    }

    /// The inode that `metadata` describes.
    pub fn from_metadata(metadata: &fs::Metadata, blobs: Blobs<Inode>) -> Self {
        Self::new(&metadata.into(), blobs)
    }

    /// Takes the permission bits, owner, group, link count and size from `stat`. The rest never
    /// changes. A hook that runs meanwhile may see some old values and some new.
    pub fn update(&self, stat: &Stat) {
        self.mode.store(
            Mode::new(self.file_type, stat.mode.permissions()).0,
            Relaxed,
        );
        self.uid.store(stat.uid.0, Relaxed);
        self.gid.store(stat.gid.0, Relaxed);
        self.nlink.store(stat.nlink, Relaxed);
        self.size.store(stat.size, Relaxed);
    }

    /// All the attributes.
    #[inline]
    pub fn stat(&self) -> Stat {
        Stat {
            id: self.id,
            mode: self.mode(),
            uid: self.uid(),
            gid: self.gid(),
            nlink: self.nlink.load(Relaxed),
            size: self.size.load(Relaxed),
            rdev: self.rdev,
            fs_magic: self.fs_magic,
        }
    }

    /// Device and inode number, if the host gave them.
    #[inline]
    pub fn id(&self) -> Option<FileId> {
        self.id
    }

    /// The kind.
    #[inline]
    pub fn file_type(&self) -> FileType {
        self.file_type
    }

    /// The kind and the permission bits.
    #[inline]
    pub fn mode(&self) -> Mode {
        Mode(self.mode.load(Relaxed))
    }

    /// The owner.
    #[inline]
    pub fn uid(&self) -> Uid {
        Uid(self.uid.load(Relaxed))
    }

    /// The group.
    #[inline]
    pub fn gid(&self) -> Gid {
        Gid(self.gid.load(Relaxed))
    }
}

impl fmt::Debug for Inode {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Inode").field(&self.stat()).finish()
    }
}

/// An inode under one of its names.
#[derive(Clone, Copy)]
#[non_exhaustive]
pub struct Dentry<'a> {
    /// The absolute path, with no `.`, `..`, symbolic link or repeated slash on the way. An
    /// object without a path has a description that does not start with a slash: `pipe:[7]`.
    pub path: &'a [u8],
    /// What the path names.
    pub inode: &'a Inode,
}

impl<'a> Dentry<'a> {
    /// `inode`, reached by `path`.
    #[inline]
    pub fn new(path: &'a [u8], inode: &'a Inode) -> Self {
        Self { path, inode }
    }

    /// The path's last component; `/` for the root.
    pub fn name(&self) -> &'a [u8] {
        last_component(self.path)
    }
}

impl fmt::Debug for Dentry<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "\"{}\": {:?}", self.path.escape_ascii(), self.inode)
    }
}

pub(crate) fn last_component(path: &[u8]) -> &[u8] {
    path.rsplit(|&byte| byte == b'/')
        .find(|name| !name.is_empty())
        .unwrap_or(path)
}

/// The name of an extended attribute, with whether some module keeps its labels there.
#[derive(Clone, Copy)]
pub struct XattrName<'a> {
    name: &'a [u8],
    is_label: bool,
}

impl<'a> XattrName<'a> {
    /// A whole name, such as `user.mime_type`. It asks [`ismaclabel`](crate::Hooks::ismaclabel)
    /// of `stack`, which must be the one whose hooks get the name.
    pub fn new(stack: &Stack<Security>, name: &'a [u8]) -> Self {
        Self {
            name,
            is_label: stack.hooks().ismaclabel(name).is_some(),
        }
    }

    /// The name.
    #[inline]
    pub fn as_bytes(&self) -> &'a [u8] {
        self.name
    }

    /// Whether a module keeps its labels in this attribute, and so decides who may change it.
    #[inline]
    pub fn is_label(&self) -> bool {
        self.is_label
    }

    /// Whether it holds one of an inode's two access control lists.
    #[inline]
    pub fn is_acl(&self) -> bool {
        matches!(
            self.name,
            b"system.posix_acl_access" | b"system.posix_acl_default"
        )
    }
}

impl fmt::Debug for XattrName<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "\"{}\"", self.name.escape_ascii())
    }
}
