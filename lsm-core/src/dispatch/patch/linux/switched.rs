//! Removes a hook's calls while all its modules are switched off, and puts them back.

#![allow(unsafe_code)]

use alloc::collections::BTreeMap;
use alloc::sync::Arc;
use alloc::vec::Vec;
use core::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError};

use super::exclusion::{self, Exclusive};
use super::writers::{Failure, Writers};
use crate::dispatch::patch::edit::{self, Direction, Edit};
use crate::report::Fallback;

/// The sites of each hook that has only switchable modules. Empty until boot, and if gated.
pub(crate) struct SwitchedSites(Mutex<BTreeMap<usize, Sites>>);

pub(super) struct Sites {
    writers: Arc<Writers>,
    removals: Vec<Edit>,
    /// True from before any jump is removed until all are known to be back. No flag is set meanwhile.
    maybe_removed: bool,
}

impl Sites {
    pub(super) fn new(writers: Arc<Writers>, removals: Vec<Edit>, maybe_removed: bool) -> Self {
        Self {
            writers,
            removals: edit::sorted(removals),
            maybe_removed,
        }
    }

    fn restore(&mut self, exclusive: &Exclusive) -> Result<(), Failure> {
        if self.maybe_removed {
            // SAFETY: a site is sound with its jump or without.
            unsafe {
                self.writers
                    .write(exclusive, &self.removals, Direction::Unmake)
            }?;
            self.maybe_removed = false;
        }
        Ok(())
    }

    /// The module is off, or may be called though it is. This only makes the hook cheaper.
    fn try_to_remove(&mut self, exclusive: &Exclusive) {
        // SAFETY: a site is sound with its jump or without.
        let removed = unsafe {
            self.writers
                .write(exclusive, &self.removals, Direction::Make)
        };
        // A process that can no longer write code can still switch on, if the calls are all there.
        self.maybe_removed |= removed.err().is_none_or(|failure| failure.wrote);
    }
}

pub(super) fn all_off(flags: &[AtomicBool]) -> bool {
    !flags.iter().any(|flag| flag.load(Ordering::SeqCst))
}

impl SwitchedSites {
    pub(crate) fn new() -> Self {
        exclusion::watch_forks();
        Self(Mutex::default())
    }

    pub(super) fn lock<'a>(&'a self, _: &'a Exclusive) -> MutexGuard<'a, BTreeMap<usize, Sites>> {
        // `maybe_removed` errs on the safe side at every step, so a panic leaves nothing to repair.
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// `store` sets the switch's flag to `on`, and says whether it was on.
    pub(crate) fn set(
        &self,
        hook: usize,
        flags: &[AtomicBool],
        on: bool,
        store: impl FnOnce() -> bool,
    ) -> Result<(), Fallback> {
        let exclusive = match Exclusive::take() {
            Ok(exclusive) => exclusive,
            Err(refusal) if on => return Err(refusal.into()),
            Err(_) => {
                store();
                return Ok(());
            }
        };
        let mut hooks = self.lock(&exclusive);
        let mut sites = hooks.get_mut(&hook);
        if on && let Some(sites) = &mut sites {
            sites.restore(&exclusive)?;
        }
        let was_on = store();
        if was_on
            && all_off(flags)
            && let Some(sites) = sites
        {
            sites.try_to_remove(&exclusive);
        }
        Ok(())
    }
}
