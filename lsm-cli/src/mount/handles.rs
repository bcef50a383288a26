//! The files and directories that clients have open.

use std::io;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard};

use foldhash::HashMap;
use fuser::{FileHandle, INodeNo};
use lsm_modules::{Errno, File, Task};

use super::descriptors::Lease;
use super::known::Known;
use super::source::Backing;

pub struct Handle {
    pub number: INodeNo,
    pub backing: Arc<Backing>,
    pub known: Arc<Known>,
    pub file: File,
    pub opener: Arc<Task>,
    pub _lease: Lease,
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

    fn open(&self) -> MutexGuard<'_, HashMap<FileHandle, Arc<Handle>>> {
        self.open.lock().expect("a request panicked")
    }
}
