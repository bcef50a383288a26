//! What the server tells the kernel unasked.

use std::os::fd::{AsFd, OwnedFd};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, RwLock, Weak};
use std::{io, mem};

use fuser::{INodeNo, Notifier};
use lsm_modules::Dev;
use rustix::fs::{AtFlags, CWD, Mode, OFlags, StatxFlags, open, statx};
use rustix::mount::{OpenTreeFlags, UnmountFlags, open_tree, unmount};

/// The kernel's end of the mount. A notice fails only if its inode or the mount has gone, and then
/// nothing is left to drop.
pub struct Kernel {
    notifier: Notifier,
    /// The device that clients see.
    pub device: Dev,
    pub mountpoint: PathBuf,
    /// Read by each thread that waits in the kernel for pages to be dropped.
    dropping: RwLock<()>,
    copy: Mutex<Weak<OwnedFd>>,
}

impl Kernel {
    pub fn new(notifier: Notifier, mountpoint: &Path) -> io::Result<Self> {
        Ok(Self {
            notifier,
            device: device_at(CWD, mountpoint)?,
            mountpoint: mountpoint.into(),
            dropping: RwLock::default(),
            copy: Mutex::default(),
        })
    }

    /// An orderly unmount discards the closes that the server has yet to read, unless this keeps the
    /// session going. It is a detached copy of the mount. A server that may not make one holds the
    /// mount itself, which is then busy until those closes are read.
    pub fn keep_session(&self) -> Option<Arc<OwnedFd>> {
        let mut shared = self.copy.lock().expect("a request panicked");
        shared.upgrade().or_else(|| {
            let flags = OpenTreeFlags::OPEN_TREE_CLONE | OpenTreeFlags::OPEN_TREE_CLOEXEC;
            let itself = |_| {
                open(
                    &self.mountpoint,
                    OFlags::PATH | OFlags::CLOEXEC,
                    Mode::empty(),
                )
            };
            let copy = Arc::new(
                open_tree(CWD, &self.mountpoint, flags)
                    .or_else(itself)
                    .ok()?,
            );
            (device_at(&copy, Path::new("")).ok()? == self.device).then(|| {
                *shared = Arc::downgrade(&copy);
                copy
            })
        })
    }

    /// False once the mount has been cut off, on a kernel that then refuses notices.
    pub fn is_listening(&self) -> bool {
        self.notifier.inval_inode(INodeNo::ROOT, -1, 0).is_ok()
    }

    fn is_mounted(&self) -> bool {
        device_at(CWD, &self.mountpoint).is_ok_and(|device| device == self.device)
    }

    /// Keeps the attributes in replies now under way out of the kernel's own copy. `stat` still
    /// gets them.
    pub fn keep_own_attributes(&self, number: INodeNo) {
        let _ = self.notifier.inval_inode(number, -1, 0);
    }

    /// Writes back what mappings have stored, and has them and `splice` read the file again, and
    /// so be checked again. It waits for those requests, so the caller must hold no claim.
    pub fn drop_pages(&self, number: INodeNo) {
        let _dropping = self.dropping.read();
        let _ = self.notifier.inval_inode(number, 0, 0);
    }

    /// Fails the requests that a [`drop_pages`](Self::drop_pages) still waits for, and all others,
    /// by forcing the unmount. Only root may; another user's server has to let them end.
    pub fn give_up_dropping(&self) {
        if self.dropping.try_write().is_err() && self.is_mounted() {
            let _ = unmount(&self.mountpoint, UnmountFlags::FORCE | UnmountFlags::DETACH);
        }
    }

    /// Call before the process ends. No signal interrupts [`drop_pages`](Self::drop_pages), so a
    /// thread left there would wait for the dead server, and keep it from ever being reaped.
    pub fn finish_dropping(&self) {
        mem::forget(self.dropping.write());
    }
}

/// This sends no request, so it works while none is served.
fn device_at(dir: impl AsFd, path: &Path) -> io::Result<Dev> {
    let found = statx(
        dir,
        path,
        AtFlags::STATX_DONT_SYNC | AtFlags::EMPTY_PATH,
        StatxFlags::empty(),
    )?;
    Ok(Dev::new(found.stx_dev_major, found.stx_dev_minor))
}
