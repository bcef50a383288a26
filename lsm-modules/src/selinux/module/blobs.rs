//! What the module keeps in each object. A blob starts empty, and an empty one is denied.

use crate::selinux::server::{ClassIndex, SidIndex};
use crate::{Access, Errno};
use lsm_core::{Blobs, Key};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU16, AtomicU32, AtomicU64};

/// The blob, unless `blobs` came from another stack.
#[inline(always)]
pub(super) fn blob<O, T: Send + Sync>(key: Key<O, T>, blobs: &Blobs<O>) -> Result<&T, Errno> {
    key.try_get(blobs).ok_or(Errno::EACCES)
}

#[derive(Default)]
pub(super) struct LabelBlob(AtomicU16);

impl LabelBlob {
    /// [`SidIndex::NONE`] if never set. A check denies that, so only other uses need `sid`.
    #[inline(always)]
    pub fn get(&self) -> SidIndex {
        SidIndex(self.0.load(Relaxed))
    }

    #[inline]
    pub fn sid(&self) -> Result<SidIndex, Errno> {
        Some(self.get())
            .filter(|&sid| sid != SidIndex::NONE)
            .ok_or(Errno::EACCES)
    }

    #[inline]
    pub fn set(&self, sid: SidIndex) {
        self.0.store(sid.0, Relaxed);
    }
}

#[derive(Default)]
pub(super) struct SocketBlob {
    pub label: LabelBlob,
    class: AtomicU16,
}

impl SocketBlob {
    #[inline]
    pub fn class(&self) -> ClassIndex {
        ClassIndex(self.class.load(Relaxed))
    }

    pub fn set(&self, sid: SidIndex, class: ClassIndex) {
        self.class.store(class.0, Relaxed);
        self.label.set(sid);
    }
}

/// The check that a file passed when it was opened. It is written once, before the file is shared.
#[derive(Default)]
pub(super) struct FileBlob {
    generation: AtomicU64,
    opener: LabelBlob,
    inode: LabelBlob,
    /// The complement of the [`Access`] that was granted.
    unchecked: AtomicU32,
}

impl FileBlob {
    #[inline]
    pub fn set(&self, generation: u64, opener: SidIndex, inode: SidIndex, access: Access) {
        self.opener.set(opener);
        self.inode.set(inode);
        self.unchecked.store(!access.bits(), Relaxed);
        self.generation.store(generation, Relaxed);
    }

    /// Whether that check answers this one too. No server has the empty blob's generation.
    #[inline(always)]
    pub fn covers(&self, generation: u64, task: SidIndex, inode: SidIndex, access: Access) -> bool {
        self.generation.load(Relaxed) == generation
            && self.opener.get() == task
            && self.inode.get() == inode
            && self.unchecked.load(Relaxed) & access.bits() == 0
    }

    #[inline]
    pub fn opener(&self) -> Result<SidIndex, Errno> {
        self.opener.sid()
    }
}
