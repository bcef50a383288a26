//! The lock on a server's state. With `std` its waiters sleep, and without they spin.

#[cfg(not(feature = "std"))]
use core::sync::atomic::{AtomicUsize, Ordering};

#[cfg(not(feature = "std"))]
use spin as sync;
#[cfg(feature = "std")]
use std::sync;

pub(super) use sync::{RwLockReadGuard as ReadGuard, RwLockWriteGuard as WriteGuard};

pub(super) struct Lock<T> {
    state: sync::RwLock<T>,
    /// Readers stay out while any is waiting, so that they cannot starve it.
    #[cfg(not(feature = "std"))]
    writers: AtomicUsize,
}

impl<T> Lock<T> {
    pub fn new(value: T) -> Self {
        Self {
            state: sync::RwLock::new(value),
            #[cfg(not(feature = "std"))]
            writers: AtomicUsize::new(0),
        }
    }
}

// No code of the host's runs under the lock, and changes are prepared before they are stored, so a
// poisoned lock still guards a whole state.
#[cfg(feature = "std")]
impl<T> Lock<T> {
    pub fn read(&self) -> ReadGuard<'_, T> {
        self.state
            .read()
            .unwrap_or_else(sync::PoisonError::into_inner)
    }

    pub fn write(&self) -> WriteGuard<'_, T> {
        self.state
            .write()
            .unwrap_or_else(sync::PoisonError::into_inner)
    }
}

#[cfg(not(feature = "std"))]
impl<T> Lock<T> {
    pub fn read(&self) -> ReadGuard<'_, T> {
        // Only a load: a reader that tries the lock marks it for a moment, which defeats a writer.
        while self.writers.load(Ordering::Relaxed) != 0 {
            core::hint::spin_loop();
        }
        self.state.read()
    }

    pub fn write(&self) -> WriteGuard<'_, T> {
        self.writers.fetch_add(1, Ordering::Relaxed);
        let guard = self.state.write();
        self.writers.fetch_sub(1, Ordering::Relaxed);
        guard
    }
}
