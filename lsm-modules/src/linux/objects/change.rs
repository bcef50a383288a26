//! A change to a file system, before anything has been checked.

use lsm_core::Inspect;

use crate::{Dentry, Dev, Iattr, Inode, Mode};

/// What [`path_change`](crate::Hooks::path_change) is told. Each variant has the arguments of the
/// `inode_` hook that follows it.
#[derive(Clone, Copy, Debug, Inspect)]
#[non_exhaustive]
#[expect(missing_docs)]
pub enum Change<'a> {
    /// A new regular file, device node, named pipe or socket name, as `mode` says.
    Mknod {
        dir: &'a Inode,
        path: &'a [u8],
        mode: Mode,
        dev: Dev,
    },
    /// A new directory.
    Mkdir {
        dir: &'a Inode,
        path: &'a [u8],
        mode: Mode,
    },
    /// A new symbolic link.
    Symlink {
        dir: &'a Inode,
        path: &'a [u8],
        target: &'a [u8],
    },
    /// A further name for `old`.
    Link {
        old: Dentry<'a>,
        dir: &'a Inode,
        path: &'a [u8],
    },
    /// The removal of an entry that is not a directory.
    Unlink { dir: &'a Inode, old: Dentry<'a> },
    /// The removal of a directory.
    Rmdir { dir: &'a Inode, old: Dentry<'a> },
    /// A move. An exchange is one change.
    Rename {
        old_dir: &'a Inode,
        old: Dentry<'a>,
        new_dir: &'a Inode,
        new_path: &'a [u8],
        replaced: Option<&'a Inode>,
    },
    /// A new mode, owner, size or time.
    Setattr { dentry: Dentry<'a>, attr: &'a Iattr },
}
