//! The back end for targets whose code cannot be patched.

use alloc::boxed::Box;
use core::sync::atomic::AtomicBool;

use super::Refused;
use crate::boot::{BootOptions, Claim};
pub(crate) use crate::portable::{call, call_rest};
use crate::{Fallback, HookSet, Stack};

pub(crate) const PATCHES: bool = false;

pub(crate) fn lineage() -> u64 {
    0
}

#[derive(Clone, Copy)]
pub(crate) struct Shim;

impl Shim {
    #[expect(clippy::extra_unused_type_parameters, reason = "the other back end uses them")]
    pub(crate) const fn of<C, M>() -> Self {
        Self
    }
}

pub(crate) enum Staged {}

impl Staged {
    pub(crate) fn commit<S: HookSet>(self, _: Claim<S>) -> &'static Stack<S> {
        match self {}
    }
}

pub(crate) fn stage<S: HookSet>(stack: Stack<S>, _: BootOptions) -> Result<Staged, Refused<S>> {
    Err(Box::new((stack, Fallback::Unsupported)))
}

pub(crate) struct SwitchedSites;

impl SwitchedSites {
    pub(crate) fn new() -> Self {
        Self
    }

    pub(crate) fn set(
        &self,
        _hook: usize,
        _flags: &[AtomicBool],
        _on: bool,
        store: impl FnOnce() -> bool,
    ) -> Result<(), Fallback> {
        store();
        Ok(())
    }
}
