//! The lock held while code is written or a switch is set. `fork` waits for it, so a child inherits
//! neither a lock that nobody will release nor a descriptor for its parent's memory.

#![allow(unsafe_code)]

use core::cell::Cell;
use core::mem::ManuallyDrop;
use core::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError};

static LOCK: Mutex<()> = Mutex::new(());

std::thread_local! {
    /// With no destructor, so that it works at any point in a thread's life.
    static HELD_FOR_FORK: Cell<Option<ManuallyDrop<Exclusive>>> = const { Cell::new(None) };
}

/// Keeps out other boots, switches and forks.
pub(super) struct Exclusive(#[expect(dead_code, reason = "a guard")] MutexGuard<'static, ()>);

impl Exclusive {
    pub(super) fn take() -> Self {
        // Not a `Once`, which a fork could leave unfinished for ever. Threads that race here
        // register twice, which the handlers allow for.
        static REGISTERED: AtomicBool = AtomicBool::new(false);
        if !REGISTERED.load(Ordering::Acquire) {
            // SAFETY: the handlers do not unwind, and the C library forgets them at `dlclose`.
            let status = unsafe { libc::pthread_atfork(Some(hold), Some(release), Some(release)) };
            REGISTERED.fetch_or(status == 0, Ordering::Release);
        }
        Self::lock()
    }

    fn lock() -> Self {
        Self(LOCK.lock().unwrap_or_else(PoisonError::into_inner))
    }
}

extern "C" fn hold() {
    let held = HELD_FOR_FORK.take();
    HELD_FOR_FORK.set(held.or_else(|| Some(ManuallyDrop::new(Exclusive::lock()))));
}

extern "C" fn release() {
    drop(HELD_FOR_FORK.take().map(ManuallyDrop::into_inner));
}
