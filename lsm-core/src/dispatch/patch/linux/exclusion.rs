//! Keeps boots, switches and forks apart.
//!
//! `fork` waits for the lock, so a child inherits neither a lock that nobody will release nor a
//! descriptor for its parent's memory. It does not wait for its own thread, which a signal handler
//! has then interrupted: the child carries on with that switch, and [`lineage`] makes that safe.

#![allow(unsafe_code)]

use core::cell::Cell;
use core::sync::atomic::{AtomicBool, Ordering};

use super::lineage;
use super::lock::Lock;
use crate::dispatch::patch::refusal::Refusal;

std::thread_local! {
    /// A bit for each `fork` under way on this thread, the latest lowest: whether it took the lock.
    static TAKEN_FOR_FORK: Cell<u64> = const { Cell::new(0) };
}

/// Keeps out other boots, switches and forks.
pub(super) struct Exclusive {
    /// False in a `pthread_atfork` handler, which borrows the lock from `fork`.
    taken: bool,
}

impl Exclusive {
    /// Fails if this thread has one already, as when a signal handler forks in the middle of a
    /// switch and a `pthread_atfork` handler sets another.
    pub(super) fn take() -> Result<Self, Refusal> {
        let lock = Lock::get();
        let taken = lock.acquire();
        if lock.busy.swap(true, Ordering::SeqCst) {
            return Err(Refusal::Explained {
                operation: "writing code",
                reason: "this thread was interrupted in a boot or a switch",
            });
        }
        Ok(Self { taken })
    }
}

impl Drop for Exclusive {
    fn drop(&mut self) {
        let lock = Lock::get();
        lock.busy.store(false, Ordering::SeqCst);
        if self.taken {
            lock.release();
        }
    }
}

/// Must come before any [`Exclusive`]. It cannot be left to the first switch, which may be in a
/// `pthread_atfork` handler, where some C libraries deadlock on a new registration.
pub(super) fn watch_forks() {
    // Not a `Once`, which a fork could leave unfinished for ever. Threads that race here register
    // twice, which the handlers allow for.
    static REGISTERED: AtomicBool = AtomicBool::new(false);
    if !REGISTERED.load(Ordering::Acquire) {
        // SAFETY: the handlers do not unwind, and the C library forgets them at `dlclose`.
        let status = unsafe { libc::pthread_atfork(Some(hold), Some(release), Some(in_child)) };
        REGISTERED.fetch_or(status == 0, Ordering::Release);
    }
}

extern "C" fn hold() {
    let taken = Lock::get().acquire();
    TAKEN_FOR_FORK.set(TAKEN_FOR_FORK.get() << 1 | u64::from(taken));
    lineage::before_fork();
}

extern "C" fn release() {
    if TAKEN_FOR_FORK.replace(TAKEN_FOR_FORK.get() >> 1) & 1 == 1 {
        Lock::get().release();
    }
}

extern "C" fn in_child() {
    lineage::in_child();
    release();
}
