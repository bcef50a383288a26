//! What the module keeps in each object. A blob starts empty, and an empty one is denied.

use crate::selinux::server::{ClassIndex, Generation, SidIndex};
use crate::{Access, Errno, File, OpenFlags};
use lsm_core::{Blobs, Key};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU8, AtomicU32, AtomicU64};

/// The blob, unless `blobs` came from another stack.
#[inline(always)]
pub(super) fn blob<O, T: Send + Sync>(key: Key<O, T>, blobs: &Blobs<O>) -> Result<&T, Errno> {
    key.try_get(blobs).ok_or(Errno::EACCES)
}

#[inline]
fn labelled(sid: SidIndex) -> Result<SidIndex, Errno> {
    if sid == SidIndex::NONE {
        Err(Errno::EACCES)
    } else {
        Ok(sid)
    }
}

/// A [`SidIndex`], kept wide so that it goes into a [`Labels`] as it is loaded.
#[derive(Default)]
pub(super) struct LabelBlob(AtomicU32);

impl LabelBlob {
    #[inline]
    pub fn sid(&self) -> Result<SidIndex, Errno> {
        labelled(SidIndex(self.0.load(Relaxed) as u16))
    }

    #[inline]
    pub fn set(&self, sid: SidIndex) {
        self.0.store(sid.0.into(), Relaxed);
    }
}

/// A task's label in the low half, and an inode's in the high half.
#[derive(Clone, Copy)]
pub(super) struct Labels(u32);

impl Labels {
    #[inline(always)]
    pub fn load(task: &LabelBlob, inode: &LabelBlob) -> Self {
        Self(inode.0.load(Relaxed) << 16 | task.0.load(Relaxed))
    }

    #[inline]
    fn new(task: SidIndex, inode: SidIndex) -> Self {
        Self(u32::from(inode.0) << 16 | u32::from(task.0))
    }
}

#[derive(Default)]
pub(super) struct SocketBlob {
    pub label: LabelBlob,
    class: AtomicU8,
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
    stamp: AtomicU64,
    /// The complement of the [`Access`] that was granted.
    unchecked: AtomicU32,
    /// A host may change them later, and without `O_APPEND` a write needs another permission.
    flags: AtomicU32,
}

/// Everything that a check depends on, in one word. Never zero, as the empty blob's is.
#[inline(always)]
fn stamp(generation: Generation, labels: Labels) -> u64 {
    generation.high_bits() | u64::from(labels.0)
}

impl FileBlob {
    #[inline]
    pub fn set(
        &self,
        generation: Generation,
        [opener, inode]: [SidIndex; 2],
        flags: OpenFlags,
        access: Access,
    ) {
        let checked = if generation == Generation::LAST {
            Access::NONE
        } else {
            access
        };
        self.unchecked.store(!checked.bits(), Relaxed);
        self.flags.store(flags.bits(), Relaxed);
        self.stamp
            .store(stamp(generation, Labels::new(opener, inode)), Relaxed);
    }

    /// Whether that check answers this one too.
    #[inline(always)]
    pub fn covers(
        &self,
        generation: Generation,
        labels: Labels,
        file: &File,
        access: Access,
    ) -> bool {
        self.stamp.load(Relaxed) == stamp(generation, labels)
            && self.unchecked.load(Relaxed) & access.bits() == 0
            && self.flags.load(Relaxed) == file.flags.bits()
    }

    #[inline]
    pub fn opener(&self) -> Result<SidIndex, Errno> {
        labelled(SidIndex(self.stamp.load(Relaxed) as u16))
    }
}
