//! Which process is the audit daemon.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use crate::{Errno, Pid, Task};

/// Equal to no process number, not even the 0 that a host gives to a task it cannot identify.
const NOBODY: u64 = u64::MAX;

/// The only record of the daemon's identity.
pub(super) struct Daemon(AtomicU64);

impl Daemon {
    pub(super) fn new() -> Self {
        Self(AtomicU64::new(NOBODY))
    }

    #[inline(always)]
    pub(super) fn is(&self, task: &Task) -> bool {
        self.0.load(Relaxed) == u64::from(task.tgid.0)
    }

    pub(super) fn pid(&self) -> Option<Pid> {
        self.0.load(Relaxed).try_into().ok().map(Pid)
    }

    pub(super) fn register(&self, task: &Task) -> Result<(), Errno> {
        if task.tgid == Pid(0) {
            return Err(Errno::EINVAL);
        }
        self.swap(NOBODY, task.tgid.0.into(), Errno::EEXIST)
    }

    pub(super) fn unregister(&self, task: &Task) -> Result<(), Errno> {
        self.swap(task.tgid.0.into(), NOBODY, Errno::EACCES)
    }

    fn swap(&self, old: u64, new: u64, refusal: Errno) -> Result<(), Errno> {
        let swapped = self.0.compare_exchange(old, new, Relaxed, Relaxed);
        swapped.map(drop).map_err(|_| refusal)
    }
}
