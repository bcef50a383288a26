//! The stacks that scopes have put in force on this thread.

use alloc::vec::Vec;
use core::any::Any;
use core::cell::RefCell;
use core::mem::ManuallyDrop;
use core::sync::atomic::{AtomicBool, Ordering};

/// Tells a thread's scopes apart, which may be dropped in any order.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct ScopeId(u64);

type Entered = Vec<(ScopeId, &'static dyn Any)>;

std::thread_local! {
    /// The thread's scopes for every hook set, the innermost last. It has no destructor, so that a
    /// hook called from another thread-local's still finds its scope.
    static ENTERED: ManuallyDrop<RefCell<Entered>> =
        const { ManuallyDrop::new(RefCell::new(Vec::new())) };
}

/// Spares a program with no scopes the thread-local. A thread that has a scope sees its own store.
static EVER_ENTERED: AtomicBool = AtomicBool::new(false);

/// The latest stack of type `T` that this thread has entered and not left.
#[cold]
pub(super) fn innermost<T: Any>() -> Option<&'static T> {
    if !EVER_ENTERED.load(Ordering::Relaxed) {
        return None;
    }
    ENTERED.with(|entered| {
        let entered = entered.borrow();
        let mut stacks = entered.iter().rev();
        stacks.find_map(|&(_, stack)| stack.downcast_ref())
    })
}

pub(crate) fn enter(stack: &'static dyn Any) -> ScopeId {
    EVER_ENTERED.store(true, Ordering::Relaxed);
    edit(|entered| {
        let id = ScopeId(entered.last().map_or(0, |(last, _)| last.0 + 1));
        entered.push((id, stack));
        id
    })
}

pub(crate) fn leave(scope: ScopeId) {
    edit(|entered| entered.retain(|(id, _)| *id != scope));
}

/// Changes a copy of the list, since an allocator that calls hooks must not find it borrowed.
fn edit<T>(change: impl FnOnce(&mut Entered) -> T) -> T {
    ENTERED.with(|entered| {
        let mut edited = entered.borrow().clone();
        let result = change(&mut edited);
        edited.shrink_to_fit();
        entered.replace(edited);
        result
    })
}
