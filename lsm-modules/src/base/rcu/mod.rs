//! A cell whose value is replaced while other threads read it.
//!
//! A reader counts itself in and out of a record that belongs to its thread, with plain stores.
//! The writer pays for the ordering: it publishes the new value, has the kernel run a memory
//! barrier on every thread, and lends the old value to each thread that is still reading. The last
//! of those to leave drops it. A writer never waits for a reader, so it may run inside a read.
//!
//! Where `membarrier` is refused, readers run the barrier themselves: see [`barrier`].

#![allow(unsafe_code)]

mod barrier;
mod readers;
#[cfg(test)]
mod tests;

use std::convert::Infallible;
use std::fmt;
use std::marker::PhantomData;
use std::ops::Deref;
use std::ptr::NonNull;
use std::sync::atomic::{AtomicPtr, Ordering};
use std::sync::{Arc, Mutex, PoisonError};

use readers::Reader;

/// A value that is read often and replaced rarely.
pub(crate) struct Rcu<T> {
    /// Points into `owner`'s value.
    current: AtomicPtr<T>,
    owner: Mutex<Published<T>>,
}

struct Published<T> {
    value: Arc<T>,
    /// Every reader that can see this value runs its own barriers.
    fenced: bool,
}

impl<T> Published<T> {
    fn new(value: T) -> Self {
        Self {
            value: Arc::new(value),
            fenced: barrier::all_readers_fence(),
        }
    }

    fn pointer(&self) -> *mut T {
        Arc::as_ptr(&self.value).cast_mut()
    }
}

impl<T: Send + Sync + 'static> Rcu<T> {
    pub(crate) fn new(value: T) -> Self {
        barrier::prepare();
        let published = Published::new(value);
        Self {
            current: AtomicPtr::new(published.pointer()),
            owner: Mutex::new(published),
        }
    }

    /// Borrows the current value. Reads nest freely, on one cell or several.
    ///
    /// Until the guard drops, values that any cell retires stay allocated. Dropping it may run
    /// their destructors, so hold no lock that one of those takes.
    #[inline(always)]
    pub(crate) fn read(&self) -> Guard<'_, T> {
        let mut reader = Reader::enter();
        let mut value = self.current.load(Ordering::Acquire);
        // Checked after the load: a value published after readers were told to fence brings that
        // news with it.
        if reader.needs_attention() {
            (reader, value) = self.enter_slowly(reader);
        }
        Guard {
            // SAFETY: `current` only ever holds pointers from `Arc::as_ptr`.
            value: unsafe { NonNull::new_unchecked(value) },
            reader,
            cell: PhantomData,
        }
    }

    // The load is in here, so that callers need not keep the cell's address in a saved register.
    #[cold]
    #[inline(never)]
    fn enter_slowly(&self, reader: &'static Reader) -> (&'static Reader, *mut T) {
        (reader.enter_slowly(), self.current.load(Ordering::Acquire))
    }

    /// Publishes `value`. Every read that starts after this returns sees it, or a later one.
    pub(crate) fn replace(&self, value: T) {
        let Ok(()) = self.update(|_| Ok::<_, Infallible>(value));
    }

    /// Publishes what `change` makes of the current value, or nothing if it fails or panics.
    ///
    /// Writers take turns, so `change` must not write to this cell.
    pub(crate) fn update<E>(&self, change: impl FnOnce(&T) -> Result<T, E>) -> Result<(), E> {
        let old = {
            let mut owner = self.owner.lock().unwrap_or_else(PoisonError::into_inner);
            let new = Published::new(change(&owner.value)?);
            let old = std::mem::replace(&mut *owner, new);
            self.current.store(owner.pointer(), Ordering::Release);
            old
        };
        readers::retire(old.value, old.fenced);
        Ok(())
    }
}

impl<T: Default + Send + Sync + 'static> Default for Rcu<T> {
    fn default() -> Self {
        Self::new(T::default())
    }
}

impl<T: fmt::Debug + Send + Sync + 'static> fmt::Debug for Rcu<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.read().fmt(f)
    }
}

/// One read of an [`Rcu`]. The pointer keeps it on the thread whose record counts it.
pub(crate) struct Guard<'a, T> {
    value: NonNull<T>,
    reader: &'static Reader,
    cell: PhantomData<&'a Rcu<T>>,
}

impl<T> Deref for Guard<'_, T> {
    type Target = T;

    #[inline(always)]
    fn deref(&self) -> &T {
        // SAFETY: the borrowed cell owns the value until it is replaced. This thread was counted as
        // reading before it loaded the pointer, so `retire` then lends the value to its record,
        // which keeps it until the thread's last guard has dropped.
        unsafe { self.value.as_ref() }
    }
}

impl<T> Drop for Guard<'_, T> {
    #[inline(always)]
    fn drop(&mut self) {
        self.reader.leave();
    }
}
