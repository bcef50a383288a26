//! The back end for targets whose code cannot be patched.

use alloc::boxed::Box;
use core::sync::atomic::{AtomicBool, Ordering};

use super::Refused;
use crate::boot::{BootOptions, Claim, call_portable};
use crate::hook::Call;
use crate::module::Position;
use crate::{Fallback, HookSet, Stack};

/// Calls a hook on the booted stack.
#[inline]
pub fn call<'m, C: Call<'m>>(mut call: C) -> C::Output {
    call_portable(&mut call)
}

#[derive(Clone, Copy)]
pub(crate) struct Shim;

impl Shim {
    #[expect(clippy::extra_unused_type_parameters, reason = "the other back end uses them")]
    pub(crate) fn of<C, M>() -> Self {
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
        flags: &[AtomicBool],
        module: Position,
        on: bool,
    ) -> Result<(), Fallback> {
        flags[module.0].store(on, Ordering::SeqCst);
        Ok(())
    }
}
