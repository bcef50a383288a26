//! One module's place on one hook.

#![allow(unsafe_code)]

use alloc::vec::Vec;
use core::mem::MaybeUninit;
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
#[repr(C)] // What a site loads comes first, where its offset takes no room.
pub(crate) struct Link<S: Declared> {
    hooks: NonNull<S::Hooks>,
    awaited: NonNull<S::Awaited>,
    shim: Shim,
    module: *const (),
    switch: Option<(NonNull<AtomicBool>, Force)>,
    pub(crate) position: Position,
    /// Whether the module's stop needs more than returning: it is observed, named, or not enforced.
    pub(super) watched: bool,
    /// False only if the next in memory is the next on the hook. A loop then needs no second register.
    is_last: bool,
}

// SAFETY: modules and flags are `Sync`.
unsafe impl<S: Declared> Send for Link<S> {}
// SAFETY: as for `Send`.
unsafe impl<S: Declared> Sync for Link<S> {}

impl<S: Declared> Link<S> {
    /// Puts a module at the end of `chain`.
    ///
    /// # Safety
    ///
    /// The link must not be used once the instance's module or the flag has been dropped, and links
    /// must not be taken out of `chain`.
    pub(super) unsafe fn push(
        chain: &mut Vec<Self>,
        (instance, position): (&Instance<S>, Position),
        shim: Shim,
        switch: Option<(&AtomicBool, Force)>,
        observed: bool,
    ) {
        let (hooks, awaited) = instance.as_objects();
        chain.push(Self {
            hooks: hooks.into(),
            awaited: awaited.into(),
            shim,
            module: instance.address(),
            switch: switch.map(|(flag, force)| (flag.into(), force)),
            position,
            watched: observed || instance.permissive,
            is_last: true,
        });
        if let [.., before, _] = &mut chain[..] {
            before.is_last = false;
        }
    }

    /// The link after `link` in its chain.
    ///
    /// # Safety
    ///
    /// `link` must be live, and derived from a pointer to its whole chain.
    #[inline(always)]
    pub(super) unsafe fn next(link: *const Self) -> Option<*const Self> {
        // SAFETY: the caller's promise. A link that is not the last has another after it.
        unsafe { (!(*link).is_last).then(|| link.add(1)) }
    }

    #[inline(always)]
    pub(crate) fn hooks(&self) -> &S::Hooks {
        // SAFETY: the promise made to `push`.
        unsafe { self.hooks.as_ref() }
    }

    #[inline(always)]
    pub(crate) fn awaited(&self) -> &S::Awaited {
        // SAFETY: the promise made to `push`.
        unsafe { self.awaited.as_ref() }
    }

    /// The module's address, which is what its shim takes.
    #[inline(always)]
    pub(super) fn module(&self) -> *const () {
        self.module
    }

    #[allow(dead_code, reason = "only where code is patched")]
    pub(super) fn shim(&self) -> Shim {
        self.shim
    }

    /// Calls the module through its shim. True if the call goes on.
    ///
    /// # Safety
    ///
    /// `frame` must be a frame for this hook's call, which nothing else is using.
    #[inline(always)]
    pub(super) unsafe fn shim_passes(&self, frame: *mut ()) -> bool {
        // SAFETY: the caller's promise, and the shim was made for this module's type.
        let next = unsafe { (self.shim)(self.module, MaybeUninit::uninit(), frame) };
        !next.frame.is_null()
    }

    #[inline]
    pub(crate) fn flag(&self) -> Option<&AtomicBool> {
        // SAFETY: the promise made to `push`.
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
