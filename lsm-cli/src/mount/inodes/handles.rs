//! The files and directories that clients have open.

use std::io;
use std::os::fd::OwnedFd;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed, Ordering::SeqCst};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, RwLock};

use foldhash::{HashMap, HashSet};
use fuser::{FileHandle, INodeNo};
use lsm_modules::{Errno, File, OpenFlags, Task};
use rustix::fs::OFlags;

use super::known::Known;
use super::tree::Tree;
use crate::mount::disk::hidden::OwnChange;
use crate::mount::disk::source::Backing;
use crate::mount::shares::descriptors::Lease;

pub struct Handle {
    pub number: INodeNo,
    pub backing: Arc<Backing>,
    pub known: Arc<Known>,
    pub file: OpenFile,
    pub opener: Arc<Task>,
    pub _lease: Lease,
    /// Set once it is mappable, so that only a forced unmount ends the session before its close.
    pub session: OnceLock<Option<Arc<OwnedFd>>>,
}

impl Handle {
    /// The path that it was opened by or, if that was too long to keep, its present one.
    pub fn path(&self, tree: &Tree) -> Vec<u8> {
        match self.file.keeps_path {
            true => self.file.file.read().expect("a hook panicked").path.clone(),
            false => tree.nodes().last_path(self.number),
        }
    }

    /// Whether a shared mapping may change the file through it: it is open for both reading and
    /// writing, and the kernel has fetched pages through some handle.
    pub fn is_mappable(&self) -> bool {
        self.file.flags.bits() & OFlags::ACCMODE.bits() == OFlags::RDWR.bits()
            && self.known.has_pages.load(SeqCst)
    }

    /// As [`Tree::own_change`].
    pub fn own_change<'a>(&'a self, tree: &'a Tree) -> Option<OwnChange<'a>> {
        (tree.labels.hidden).own_change(self.known.key.id, &self.backing)
    }

    /// Runs `hook` on the file as the modules see it.
    pub fn show<T>(&self, tree: &Tree, hook: impl FnOnce(&File) -> T) -> T {
        self.show_with(tree, self.file.flags, hook)
    }

    /// The same, with the flags that `fcntl` has given it since it was opened.
    pub fn show_with<T>(&self, tree: &Tree, flags: OpenFlags, hook: impl FnOnce(&File) -> T) -> T {
        let OpenFile {
            keeps_path, file, ..
        } = &self.file;
        if *keeps_path && flags == self.file.flags {
            return hook(&file.read().expect("a hook panicked"));
        }
        let mut file = file.write().expect("a hook panicked");
        if !keeps_path {
            file.path = self.path(tree);
        }
        file.flags = flags;
        let outcome = hook(&file);
        file.flags = self.file.flags;
        if !keeps_path {
            file.path = Vec::new();
        }
        outcome
    }
}

/// What the modules know of an open file, in a size that its depth cannot raise past a bound.
pub struct OpenFile {
    pub flags: OpenFlags,
    keeps_path: bool,
    file: RwLock<File>,
}

impl From<File> for OpenFile {
    fn from(mut file: File) -> Self {
        let keeps_path = file.path.len() < libc::PATH_MAX as usize;
        if !keeps_path {
            file.path = Vec::new();
        }
        Self {
            flags: file.flags,
            keeps_path,
            file: file.into(),
        }
    }
}

#[derive(Default)]
pub struct Handles {
    open: Mutex<HashMap<FileHandle, Arc<Handle>>>,
    last: AtomicU64,
}

impl Handles {
    pub fn add(&self, handle: Handle) -> FileHandle {
        let key = FileHandle(self.last.fetch_add(1, Relaxed) + 1);
        self.open().insert(key, Arc::new(handle));
        key
    }

    pub fn get(&self, key: FileHandle) -> io::Result<Arc<Handle>> {
        Ok(self.open().get(&key).ok_or(Errno::EBADF)?.clone())
    }

    pub fn remove(&self, key: FileHandle) -> Option<Arc<Handle>> {
        self.open().remove(&key)
    }

    /// Those that are open on one file.
    pub fn on(&self, number: INodeNo) -> Vec<Arc<Handle>> {
        let open = self.open();
        open.values()
            .filter(|handle| handle.number == number)
            .cloned()
            .collect()
    }

    /// The files that a shared mapping may have changed.
    pub fn mappable(&self) -> Vec<INodeNo> {
        let open = self.open();
        let files = open.values().filter(|handle| handle.is_mappable());
        Vec::from_iter(HashSet::from_iter(files.map(|handle| handle.number)))
    }

    fn open(&self) -> MutexGuard<'_, HashMap<FileHandle, Arc<Handle>>> {
        self.open.lock().expect("a request panicked")
    }
}
