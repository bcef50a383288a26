//! Open files.

use std::fmt;
use std::sync::Arc;

use lsm_core::Blobs;

use crate::{Dentry, Inode, OpenFlags};

/// An open file, directory or end of a pipe.
///
/// A labelling module denies every use of one that has not passed
/// [`file_open`](crate::Hooks::file_open).
#[non_exhaustive]
pub struct File {
    /// The path that it was opened by, in the form of [`Dentry::path`].
    pub path: Vec<u8>,
    /// What is open.
    pub inode: Arc<Inode>,
    /// How it was opened.
    pub flags: OpenFlags,
    /// The modules' state.
    pub blobs: Blobs<File>,
}

impl File {
    /// `inode`, about to be opened by `path`.
    pub fn new(
        path: impl Into<Vec<u8>>,
        inode: Arc<Inode>,
        flags: OpenFlags,
        blobs: Blobs<File>,
    ) -> Self {
        Self {
            path: path.into(),
            inode,
            flags,
            blobs,
        }
    }

    /// The path and the inode.
    #[inline]
    pub fn dentry(&self) -> Dentry<'_> {
        Dentry::new(&self.path, &self.inode)
    }
}

impl fmt::Debug for File {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("File")
            .field(&self.dentry())
            .field(&self.flags)
            .finish()
    }
}
