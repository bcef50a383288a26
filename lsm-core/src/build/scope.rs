//! Stacks that are in force on one thread, in a process that has not booted.

use alloc::vec::Vec;
use core::fmt;
use core::marker::PhantomData;

use super::rights::Lease;
use crate::dispatch::entered::{self, ScopeId};
use crate::dispatch::stack::{AnyStack, HookSet, Stack};
use crate::error::Error;
use crate::set::hook::SetId;

/// Keeps a stack, and those [joined](Stack::joined) to it, in force on this thread: the hook set's
/// functions call it, and [`Stack::booted`] returns it. Made by
/// [`Builder::boot_scoped`](crate::Builder::boot_scoped) and [`Stack::enter`].
///
/// Scopes nest, and the latest that lives is in force. Other threads are not affected.
#[must_use = "the stack is in force only until the scope is dropped"]
pub struct Scope<S: HookSet> {
    ids: Vec<ScopeId>,
    stack: &'static Stack<S>,
    _leases: Vec<Lease>,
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
        Scope::open(self.with_joined().map(AnyStack::set), || Ok(self))
    }
}

impl<S: HookSet> Scope<S> {
    pub(super) fn open(
        sets: impl Iterator<Item = SetId>,
        stack: impl FnOnce() -> Result<&'static Stack<S>, Error>,
    ) -> Result<Self, Error> {
        let leases = sets.map(Lease::take).collect::<Result<_, _>>()?;
        let stack = stack()?;
        Ok(Self {
            ids: stack
                .with_joined()
                .map(|stack| entered::enter(stack))
                .collect(),
            stack,
            _leases: leases,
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
        self.ids.drain(..).for_each(entered::leave);
    }
}

impl<S: HookSet> fmt::Debug for Scope<S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Scope").field(self.stack).finish()
    }
}
