//! Stacks that are in force on one thread, in a process that has not booted.

use alloc::vec::Vec;
use core::any::{Any, TypeId};
use core::cell::RefCell;
use core::fmt;
use core::marker::PhantomData;
use core::mem::ManuallyDrop;
use core::sync::atomic::{AtomicBool, Ordering};

use super::rights::Lease;
use crate::{Error, HookSet, Stack};

#[derive(Clone, Copy)]
struct Entered {
    id: ScopeId,
    stack: &'static dyn Any,
}

/// Tells a thread's scopes apart, which may be dropped in any order.
#[derive(Clone, Copy, PartialEq, Eq)]
struct ScopeId(u64);

std::thread_local! {
    /// The thread's scopes for every hook set, the innermost last. It has no destructor, so that a
    /// hook called from another thread-local's still finds its scope.
    static ENTERED: ManuallyDrop<RefCell<Vec<Entered>>> =
        const { ManuallyDrop::new(RefCell::new(Vec::new())) };
}

/// Spares a program with no scopes the thread-local. A thread that has a scope sees its own store.
static EVER_OPENED: AtomicBool = AtomicBool::new(false);

#[cold]
pub(super) fn innermost<S: HookSet>() -> Option<&'static Stack<S>> {
    if !EVER_OPENED.load(Ordering::Relaxed) {
        return None;
    }
    ENTERED.with(|entered| {
        let entered = entered.borrow();
        entered
            .iter()
            .rev()
            .find_map(|scope| scope.stack.downcast_ref())
    })
}

/// Changes a copy of the list, since an allocator that calls hooks must not find it borrowed.
fn edit<T>(change: impl FnOnce(&mut Vec<Entered>) -> T) -> T {
    ENTERED.with(|entered| {
        let mut edited = entered.borrow().clone();
        let result = change(&mut edited);
        edited.shrink_to_fit();
        entered.replace(edited);
        result
    })
}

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

impl<S: HookSet> Scope<S> {
    pub(crate) fn open(
        stack: impl FnOnce() -> Result<&'static Stack<S>, Error>,
    ) -> Result<Self, Error> {
        let lease = Lease::take(TypeId::of::<S>())?;
        EVER_OPENED.store(true, Ordering::Relaxed);
        let stack = stack()?;
        let id = edit(|entered| {
            let id = ScopeId(entered.last().map_or(0, |last| last.id.0 + 1));
            entered.push(Entered { id, stack });
            id
        });
        Ok(Self {
            id,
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
        edit(|entered| entered.retain(|scope| scope.id != self.id));
    }
}

impl<S: HookSet> fmt::Debug for Scope<S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Scope").field(self.stack).finish()
    }
}
