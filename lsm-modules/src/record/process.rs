//! State that a forked child must not share with its parent.

use std::process;
use std::sync::{Mutex, MutexGuard, OnceLock, TryLockError};

/// A value for each process. A lock that another thread held at a `fork` stays held in the child,
/// so the child makes a value of its own.
pub(super) struct PerProcess<T> {
    pid: u32,
    value: T,
    child: OnceLock<Box<Self>>,
}

impl<T> PerProcess<T> {
    pub(super) fn new(value: T) -> Self {
        Self {
            pid: process::id(),
            value,
            child: OnceLock::new(),
        }
    }

    /// This process's value. `inherit` makes it from an ancestor's, and must wait for no lock.
    pub(super) fn get(&self, inherit: impl FnOnce(&T) -> T) -> &T {
        let mut latest = self;
        while let Some(child) = latest.child.get() {
            latest = child;
        }
        if latest.pid != process::id() {
            latest = (latest.child).get_or_init(|| Box::new(Self::new(inherit(&latest.value))));
        }
        &latest.value
    }
}

/// The guard, unless another thread has it, or had it when this process was forked.
pub(super) fn if_free<T>(mutex: &Mutex<T>) -> Option<MutexGuard<'_, T>> {
    match mutex.try_lock() {
        Ok(guard) => Some(guard),
        Err(TryLockError::Poisoned(poisoned)) => Some(poisoned.into_inner()),
        Err(TryLockError::WouldBlock) => None,
    }
}
