//! The first test of every call: could any rule record it?

use std::sync::atomic::{AtomicU8, Ordering::Relaxed};

use crate::linux::audit::calls::CALLS;
use crate::{Arch, Syscall};

pub(super) const CELLS: usize = Arch::ALL.len() * CALLS;

/// How many paths a call must have touched before a rule could record it.
pub(super) const ALWAYS_OPEN: u8 = 0;
pub(super) const WITH_PATHS: u8 = 1;
pub(super) const SHUT: u8 = u8::MAX;

/// A number past the index shares a cell with a lower one. Only a rule for every call can match
/// it, and such a rule opens every cell.
#[inline]
pub(super) fn cell(arch: Arch, number: u32) -> usize {
    arch as usize * CALLS + number as usize % CALLS
}

/// A byte for each call. It lives in the module and is changed in place, so that most calls end
/// without entering a read section.
pub(in crate::linux::audit) struct Gate([AtomicU8; CELLS]);

/// The state of the gate that a filter needs.
pub(in crate::linux::audit) struct GatePlan(pub(super) [u8; CELLS]);

impl Gate {
    pub(in crate::linux::audit) fn new(plan: &GatePlan) -> Self {
        Self(plan.0.map(AtomicU8::new))
    }

    #[inline(always)]
    pub(in crate::linux::audit) fn admits(&self, call: &Syscall<'_>) -> bool {
        call.paths.len() >= self.0[cell(call.arch, call.number)].load(Relaxed).into()
    }

    /// Stays open for both filters while `publish` swaps them, so no call falls between the two.
    pub(in crate::linux::audit) fn change(&self, plan: &GatePlan, publish: impl FnOnce()) {
        for (cell, &planned) in self.0.iter().zip(&plan.0) {
            cell.store(planned.min(cell.load(Relaxed)), Relaxed);
        }
        publish();
        for (cell, &planned) in self.0.iter().zip(&plan.0) {
            cell.store(planned, Relaxed);
        }
    }
}
