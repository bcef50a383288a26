//! An exec in progress.

use std::fmt;

use lsm_core::Blobs;

use crate::{Cred, File, FileCaps, Task};

/// The parameters of an exec: Linux's `linux_binprm`.
///
/// Modules keep here what the task is to become, so an exec that fails leaves the task as it was.
#[non_exhaustive]
pub struct Binprm {
    /// The program, opened with [`OpenFlags::EXEC`](crate::OpenFlags::EXEC).
    pub file: File,
    /// The path that the task gave, which may be relative or a symbolic link.
    pub filename: Vec<u8>,
    /// The arguments, the program's own name first.
    pub argv: Vec<Vec<u8>>,
    /// The capabilities that the file grants.
    pub file_caps: Option<FileCaps>,
    /// Whether the file lies where set-id bits and file capabilities do not count.
    pub nosuid: bool,
    /// The credentials that the program will run with. Modules change them.
    pub cred: Cred,
    /// Set by a module when the program gains privileges, and so must not trust its
    /// environment: `AT_SECURE`.
    pub secure_exec: bool,
    /// The modules' state.
    pub blobs: Blobs<Binprm>,
}

impl Binprm {
    /// An exec of `file` by `task`, under the file's own path and with no arguments.
    pub fn new(task: &Task, file: File, blobs: Blobs<Binprm>) -> Self {
        Self {
            filename: file.path.clone(),
            file,
            argv: Vec::new(),
            file_caps: None,
            nosuid: false,
            cred: task.cred.clone(),
            secure_exec: false,
            blobs,
        }
    }
}

impl fmt::Debug for Binprm {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Binprm")
            .field("file", &self.file)
            .field("cred", &self.cred)
            .finish_non_exhaustive()
    }
}
