//! Where a hook set's booted stack is kept.

use once_cell::race::OnceBox;

use crate::{HookSet, Stack};

/// A hook set's booted stack.
pub struct BootCell<S: HookSet>(pub(super) OnceBox<Stack<S>>);

impl<S: HookSet> BootCell<S> {
    /// A hook set that has not been booted.
    #[expect(clippy::new_without_default, reason = "only ever a static")]
    pub const fn new() -> Self {
        Self(OnceBox::new())
    }

    /// The booted stack, or that of this thread's scope.
    #[inline]
    pub(crate) fn in_force(&self) -> Option<&Stack<S>> {
        #[cfg(feature = "std")]
        return self.0.get().or_else(|| super::scope::innermost());
        #[cfg(not(feature = "std"))]
        self.0.get()
    }
}
