//! Switches where no code is written after boot. They take no lock, so an interrupt may set one.

use core::sync::atomic::AtomicBool;

use crate::report::Fallback;

/// Forks cannot be told apart here.
pub(crate) fn lineage() -> u64 {
    0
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
