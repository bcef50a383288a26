//! The objects that a host keeps, and the hooks that Linux runs for the longer system calls.

use crate::dispatch::{Dispatch, StaticCalls};
use anyhow::Result;
use lsm_core::Stack;
use lsm_modules::{
    Access, Binprm, Dentry, File, FileType, Inode, MapFlags, Mode, OpenFlags, Pid, Prot, Security,
    Stat, Task,
};
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::Arc;

/// An inode and its path.
pub struct Entry {
    path: Vec<u8>,
    inode: Arc<Inode>,
}

impl Entry {
    fn dentry(&self) -> Dentry<'_> {
        Dentry::new(&self.path, &self.inode)
    }
}

/// An existing object, with the directories above it from the root down.
pub struct Lookup {
    directories: Vec<Entry>,
    target: Entry,
}

/// Makes objects and runs sequences of hooks on them.
pub struct Kernel {
    pub stack: &'static Stack<Security>,
    pub task: Task,
}

impl Kernel {
    /// Labels `path` and the directories above it, as a cache of directory entries would keep them.
    pub fn look_up(&self, path: impl AsRef<Path>) -> Result<Lookup> {
        let entry = |path: &Path| -> Result<Entry> {
            let entry = Entry {
                path: path.as_os_str().as_bytes().to_vec(),
                inode: Inode::from_metadata(&fs::metadata(path)?, self.stack.blobs()?).into(),
            };
            Security::d_instantiate(&entry.dentry(), None)?;
            Ok(entry)
        };
        let path = fs::canonicalize(path)?;
        let mut directories = path
            .ancestors()
            .skip(1)
            .map(entry)
            .collect::<Result<Vec<_>>>()?;
        directories.reverse();
        Ok(Lookup {
            directories,
            target: entry(&path)?,
        })
    }

    /// The reading and the writing end of a new pipe.
    pub fn pipe(&self, hooks: &impl Dispatch) -> Result<[File; 2]> {
        let entry = self.new_entry(
            hooks,
            &self.task,
            None,
            b"pipe:[1]".to_vec(),
            FileType::Fifo,
        )?;
        let end = |flags| self.open_entry(hooks, &self.task, &entry, flags);
        Ok([end(OpenFlags::RDONLY)?, end(OpenFlags::WRONLY)?])
    }

    /// Opens `path` for a workload's set-up.
    pub fn open_path(&self, path: impl AsRef<Path>, flags: OpenFlags) -> Result<File> {
        self.open(&StaticCalls, &self.task, &self.look_up(path)?, flags)
    }

    pub fn open(
        &self,
        hooks: &impl Dispatch,
        task: &Task,
        lookup: &Lookup,
        flags: OpenFlags,
    ) -> Result<File> {
        walk(hooks, task, &lookup.directories)?;
        hooks.inode_permission(task, &lookup.target.dentry(), flags.access())?;
        self.open_entry(hooks, task, &lookup.target, flags)
    }

    /// Creates `name` in `dir` and opens it for writing.
    pub fn create(
        &self,
        hooks: &impl Dispatch,
        task: &Task,
        dir: &Lookup,
        name: &str,
    ) -> Result<File> {
        enter_to_change(hooks, task, dir)?;
        let path = [&dir.target.path, &b"/"[..], name.as_bytes()].concat();
        let dir = &*dir.target.inode;
        hooks.inode_create(task, dir, &path, Mode::new(FileType::Regular, 0o644))?;
        let entry = self.new_entry(hooks, task, Some(dir), path, FileType::Regular)?;
        hooks.inode_permission(task, &entry.dentry(), Access::WRITE)?;
        self.open_entry(hooks, task, &entry, OpenFlags::WRONLY | OpenFlags::CREAT)
    }

    pub fn unlink(
        &self,
        hooks: &impl Dispatch,
        task: &Task,
        dir: &Lookup,
        file: &File,
    ) -> Result<()> {
        enter_to_change(hooks, task, dir)?;
        Ok(hooks.inode_unlink(task, &dir.target.inode, &file.dentry())?)
    }

    pub fn fork(&self, hooks: &impl Dispatch, parent: &Task) -> Result<Task> {
        let child = parent.fork(Pid(parent.pid.0 + 1), self.stack.blobs()?);
        hooks.task_alloc(parent, &child)?;
        Ok(child)
    }

    /// A fork, and an exec of `program` in the child.
    pub fn spawn(&self, hooks: &impl Dispatch, parent: &Task, program: &Lookup) -> Result<Task> {
        let mut task = self.fork(hooks, parent)?;
        let file = self.open(hooks, &task, program, OpenFlags::EXEC)?;
        let mut bprm = Binprm::new(&task, file, self.stack.blobs()?);
        hooks.bprm_creds_for_exec(&task, &mut bprm)?;
        hooks.bprm_check_security(&task, &bprm)?;
        hooks.bprm_committing_creds(&task, &bprm)?;
        task.exec(&bprm);
        hooks.mmap_file(
            &task,
            Some(&bprm.file),
            Prot::READ | Prot::EXEC,
            MapFlags::PRIVATE,
        )?;
        hooks.file_release(&task, &bprm.file)?;
        Ok(task)
    }

    fn new_entry(
        &self,
        hooks: &impl Dispatch,
        task: &Task,
        dir: Option<&Inode>,
        path: Vec<u8>,
        kind: FileType,
    ) -> Result<Entry> {
        let stat = Stat::new(Mode::new(kind, 0o644), task.cred.fsuid, task.cred.fsgid);
        let inode = Inode::new(&stat, self.stack.blobs()?).into();
        let entry = Entry { path, inode };
        hooks.inode_init_security(task, dir, &entry.dentry())?;
        Ok(entry)
    }

    fn open_entry(
        &self,
        hooks: &impl Dispatch,
        task: &Task,
        entry: &Entry,
        flags: OpenFlags,
    ) -> Result<File> {
        let file = File::new(
            &*entry.path,
            entry.inode.clone(),
            flags,
            self.stack.blobs()?,
        );
        hooks.file_open(task, &file)?;
        Ok(file)
    }
}

fn walk(hooks: &impl Dispatch, task: &Task, directories: &[Entry]) -> Result<()> {
    for directory in directories {
        hooks.inode_permission(task, &directory.dentry(), Access::EXEC)?;
    }
    Ok(())
}

/// The checks before an entry of `dir` is added or removed.
fn enter_to_change(hooks: &impl Dispatch, task: &Task, dir: &Lookup) -> Result<()> {
    walk(hooks, task, &dir.directories)?;
    hooks.inode_permission(task, &dir.target.dentry(), Access::EXEC)?;
    Ok(hooks.inode_permission(task, &dir.target.dentry(), Access::WRITE | Access::EXEC)?)
}
