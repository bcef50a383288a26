//! What the server tells the kernel unasked.

use std::io;
use std::path::Path;

use fuser::{INodeNo, Notifier};
use lsm_modules::Dev;
use rustix::fs::{AtFlags, CWD, StatxFlags, statx};

/// The kernel's end of the mount. A notice fails only if its inode or the mount has gone, and then
/// nothing is left to drop.
pub struct Kernel {
    notifier: Notifier,
    /// The device that clients see.
    pub device: Dev,
}

impl Kernel {
    pub fn new(notifier: Notifier, mountpoint: &Path) -> io::Result<Self> {
        // This sends no request, and none is served yet.
        let root = statx(
            CWD,
            mountpoint,
            AtFlags::STATX_DONT_SYNC,
            StatxFlags::empty(),
        )?;
        let device = Dev::new(root.stx_dev_major, root.stx_dev_minor);
        Ok(Self { notifier, device })
    }

    /// Keeps the attributes in replies now under way out of the kernel's own copy. `stat` still
    /// gets them.
    pub fn keep_own_attributes(&self, number: INodeNo) {
        let _ = self.notifier.inval_inode(number, -1, 0);
    }

    /// Has mappings and `splice` read the file again, and so be checked again. It waits for reads
    /// and writes of those pages, so it must not run within a request.
    pub fn drop_pages(&self, number: INodeNo) {
        let _ = self.notifier.inval_inode(number, 0, 0);
    }
}
