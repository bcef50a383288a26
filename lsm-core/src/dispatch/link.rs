//! One module's place on one hook.

#![allow(unsafe_code)]

use core::ptr::NonNull;
use core::sync::atomic::{AtomicBool, Ordering};

use super::instance::{Instance, Position};
use crate::set::hook::Declared;
use crate::set::shim::Shim;

/// Whether a module relies on not being called while it is off. The greater prevails.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Force {
    Advisory,
    Binding,
}

/// Stands for shared references to a module and its flag, in each form that a dispatcher needs.
pub(crate) struct Link<S: Declared> {
    hooks: NonNull<S::Hooks>,
    awaited: NonNull<S::Awaited>,
    shim: Shim,
    module: *const (),
    switch: Option<(NonNull<AtomicBool>, Force)>,
    pub(crate) position: Position,
}

// SAFETY: modules and flags are `Sync`.
unsafe impl<S: Declared> Send for Link<S> {}
// SAFETY: as for `Send`.
unsafe impl<S: Declared> Sync for Link<S> {}

impl<S: Declared> Link<S> {
    /// # Safety
    ///
    /// The link must not be used once the instance's module or the flag has been dropped.
    pub(super) unsafe fn new(
        instance: &Instance<S>,
        position: Position,
        shim: Shim,
        switch: Option<(&AtomicBool, Force)>,
    ) -> Self {
        let (hooks, awaited) = instance.as_objects();
        Self {
            hooks: hooks.into(),
            awaited: awaited.into(),
            shim,
            module: instance.address(),
            switch: switch.map(|(flag, force)| (flag.into(), force)),
            position,
        }
    }

    #[inline(always)]
    pub(crate) fn hooks(&self) -> &S::Hooks {
        // SAFETY: the promise made to `new`.
        unsafe { self.hooks.as_ref() }
    }

    #[inline(always)]
    pub(crate) fn awaited(&self) -> &S::Awaited {
        // SAFETY: the promise made to `new`.
        unsafe { self.awaited.as_ref() }
    }

    /// The module's address, which is what its shim takes.
    #[inline(always)]
    pub(super) fn module(&self) -> *const () {
        self.module
    }

    #[inline(always)]
    pub(super) fn shim(&self) -> Shim {
        self.shim
    }

    #[inline]
    pub(crate) fn flag(&self) -> Option<&AtomicBool> {
        // SAFETY: the promise made to `new`.
        self.switch.map(|(flag, _)| unsafe { flag.as_ref() })
    }

    #[inline]
    pub(crate) fn is_on(&self) -> bool {
        self.flag().is_none_or(|on| on.load(Ordering::Acquire))
    }

    /// Whether the module may be called while it is off.
    #[allow(dead_code, reason = "only where code is patched")]
    pub(super) fn is_advisory(&self) -> bool {
        matches!(self.switch, Some((_, Force::Advisory)))
    }
}
