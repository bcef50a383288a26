//! An exec in progress.

use std::fmt;
use std::sync::Arc;

use lsm_core::Blobs;

use crate::{Cred, File, FileCaps, Inode, Task};

/// The parameters of an exec: Linux's `linux_binprm`.
///
/// Modules keep here what the task is to become, so an exec that fails leaves the task as it was.
#[non_exhaustive]
pub struct Binprm {
    /// The program or script, opened with [`OpenFlags::EXEC`](crate::OpenFlags::EXEC).
    pub file: File,
    /// For a script, its interpreter; if that is a script too, the next one, and so on. Only the
    /// last one's set-id bits and capabilities count, and none of `file`'s.
    pub interpreters: Vec<Interpreter>,
    /// The path that the task gave, which may be relative or a symbolic link. Empty it if that is
    /// not known: a BPF program that reads it then faults.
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
    /// The program whose set-id bits or capabilities went into `cred`.
    #[cfg_attr(not(feature = "capability"), expect(dead_code))]
    pub(crate) privileged_by: Option<Arc<Inode>>,
    /// Whether `cred` began as that of a task that is [described](Task::described).
    pub(super) is_cred_known: bool,
}

impl Binprm {
    /// An exec of `file` by `task`, under the file's own path and with no arguments.
    pub fn new(task: &Task, file: File, blobs: Blobs<Binprm>) -> Self {
        Self {
            filename: file.path.clone(),
            file,
            interpreters: Vec::new(),
            argv: Vec::new(),
            file_caps: None,
            nosuid: false,
            cred: task.cred.clone(),
            secure_exec: false,
            blobs,
            privileged_by: None,
            is_cred_known: task.described,
        }
    }

    /// What will run: the last interpreter, or else the file itself.
    pub fn program(&self) -> &File {
        (self.interpreters.last()).map_or(&self.file, |interpreter| &interpreter.file)
    }
}

/// The program that runs a script.
#[derive(Debug)]
#[non_exhaustive]
pub struct Interpreter {
    /// The program, opened with [`OpenFlags::EXEC`](crate::OpenFlags::EXEC) like any other.
    pub file: File,
    /// The path in the script's `#!` line, which may be a symbolic link.
    pub filename: Vec<u8>,
    /// What follows the path in that line, if anything.
    pub argument: Option<Vec<u8>>,
    /// The capabilities that its file grants.
    pub file_caps: Option<FileCaps>,
    /// Whether its file lies where set-id bits and file capabilities do not count.
    pub nosuid: bool,
}

impl Interpreter {
    /// `file`, named by its own path and given no argument.
    pub fn new(file: File) -> Self {
        Self {
            filename: file.path.clone(),
            file,
            argument: None,
            file_caps: None,
            nosuid: false,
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
