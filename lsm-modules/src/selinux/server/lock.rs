//! The lock on a server's state. With `std` its waiters sleep, and without they spin.

#[cfg(not(feature = "std"))]
use spin as sync;
#[cfg(feature = "std")]
use std::sync;

pub(super) use sync::{RwLockReadGuard as ReadGuard, RwLockWriteGuard as WriteGuard};

pub(super) struct Lock<T>(sync::RwLock<T>);

impl<T> Lock<T> {
    pub fn new(value: T) -> Self {
        Self(sync::RwLock::new(value))
    }
}

// No code of the host's runs under the lock, and changes are prepared before they are stored, so a
// poisoned lock still guards a whole state.
#[cfg(feature = "std")]
impl<T> Lock<T> {
    pub fn read(&self) -> ReadGuard<'_, T> {
        self.0.read().unwrap_or_else(sync::PoisonError::into_inner)
    }

    pub fn write(&self) -> WriteGuard<'_, T> {
        self.0.write().unwrap_or_else(sync::PoisonError::into_inner)
    }
}

#[cfg(not(feature = "std"))]
impl<T> Lock<T> {
    pub fn read(&self) -> ReadGuard<'_, T> {
        self.0.read()
    }

    pub fn write(&self) -> WriteGuard<'_, T> {
        // Unlike `write`, this keeps new readers out while it waits, so they cannot starve it.
        self.0.upgradeable_read().upgrade()
    }
}
