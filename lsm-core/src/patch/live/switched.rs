//! Removes a hook's calls while all its modules are switched off, and puts them back.

#![allow(unsafe_code)]

use alloc::collections::BTreeMap;
use alloc::vec::Vec;
use core::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError};

use super::edit::{self, Edit, OpenWriter};
use super::exclusion::Exclusive;
use crate::Fallback;
use crate::module::Position;

/// The sites of each hook that has only switchable modules. Empty until boot, and if gated.
pub(crate) struct SwitchedSites(Mutex<BTreeMap<usize, Sites>>);

pub(super) struct Sites {
    open: OpenWriter,
    removals: Vec<Edit>,
    /// True from before any jump is removed until all are known to be back. No flag is set meanwhile.
    maybe_removed: bool,
}

impl Sites {
    pub(super) fn new(open: OpenWriter, removals: Vec<Edit>, maybe_removed: bool) -> Self {
        Self {
            open,
            removals,
            maybe_removed,
        }
    }

    fn restore(&mut self) -> Result<(), Fallback> {
        if self.maybe_removed {
            let restorations = self.removals.iter().cloned().map(Edit::reversed).collect();
            // SAFETY: a site is sound with its jump or without.
            unsafe { edit::apply(&mut *(self.open)()?, restorations) }?;
            self.maybe_removed = false;
        }
        Ok(())
    }

    fn remove(&mut self) -> Result<(), Fallback> {
        let mut writer = (self.open)()?;
        self.maybe_removed = true;
        // SAFETY: a site is sound with its jump or without.
        unsafe { edit::apply(&mut *writer, self.removals.clone()) }
    }
}

pub(super) fn all_off(flags: &[AtomicBool]) -> bool {
    !flags.iter().any(|flag| flag.load(Ordering::SeqCst))
}

impl SwitchedSites {
    pub(crate) fn new() -> Self {
        Self(Mutex::default())
    }

    pub(super) fn lock<'a>(&'a self, _: &'a Exclusive) -> MutexGuard<'a, BTreeMap<usize, Sites>> {
        // `maybe_removed` errs on the safe side at every step, so a panic leaves nothing to repair.
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(crate) fn set(
        &self,
        hook: usize,
        flags: &[AtomicBool],
        module: Position,
        on: bool,
    ) -> Result<(), Fallback> {
        let exclusive = Exclusive::take();
        let mut hooks = self.lock(&exclusive);
        let mut sites = hooks.get_mut(&hook);
        if on && let Some(sites) = &mut sites {
            sites.restore()?;
        }
        let was_on = flags[module.0].swap(on, Ordering::SeqCst);
        if was_on
            && all_off(flags)
            && let Some(sites) = sites
        {
            // The flag has already switched the module off. This only makes the hook cheaper.
            _ = sites.remove();
        }
        Ok(())
    }
}
