//! Stacks that are in force on one thread, in a process that has not booted.

use core::any::TypeId;
use core::fmt;
use core::marker::PhantomData;

use super::rights::Lease;
use crate::dispatch::entered::{self, ScopeId};
use crate::dispatch::stack::{HookSet, Stack};
use crate::error::Error;

/// Keeps a stack in force on this thread: the hook set's functions call it, and
/// [`Stack::booted`] returns it. Made by [`Builder::boot_scoped`](crate::Builder::boot_scoped) and
/// [`Stack::enter`].
///
/// Scopes nest, and the latest that lives is in force. Other threads are not affected.
#[must_use = "the stack is in force only until the scope is dropped"]
pub struct Scope<S: HookSet> {
    id: ScopeId,
    stack: &'static Stack<S>,
    _lease: Lease,
    stays_on_its_thread: PhantomData<*const ()>,
}

impl<S: HookSet> Stack<S> {
    /// Puts this stack in force on the calling thread until the scope is dropped. This is how a test
    /// carries its [`Scope::stack`] to the threads that it starts.
    ///
    /// # Errors
    ///
    /// Once the hook set is booted.
    pub fn enter(&'static self) -> Result<Scope<S>, Error> {
        Scope::open(|| Ok(self))
    }
}

impl<S: HookSet> Scope<S> {
    pub(crate) fn open(
        stack: impl FnOnce() -> Result<&'static Stack<S>, Error>,
    ) -> Result<Self, Error> {
        let lease = Lease::take(TypeId::of::<S>())?;
        let stack = stack()?;
        Ok(Self {
            id: entered::enter(stack),
            stack,
            _lease: lease,
            stays_on_its_thread: PhantomData,
        })
    }

    /// The stack, which another thread can [`enter`](Stack::enter).
    pub fn stack(&self) -> &'static Stack<S> {
        self.stack
    }
}

impl<S: HookSet> Drop for Scope<S> {
    fn drop(&mut self) {
        entered::leave(self.id);
    }
}

impl<S: HookSet> fmt::Debug for Scope<S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Scope").field(self.stack).finish()
    }
}
