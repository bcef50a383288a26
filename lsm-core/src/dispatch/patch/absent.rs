//! Stands in for this folder where code cannot be patched.

#![allow(unsafe_code, reason = "only to match the real signatures")]

mod no_flips;

use core::sync::atomic::AtomicBool;

pub(crate) use self::no_flips::{SwitchedSites, lineage};
use super::link::Link;
use super::options::Options;
use crate::report::{Fallback, Report};
use crate::set::call::Call;
use crate::set::hook::Declared;

pub(crate) const PATCHES: bool = false;

#[expect(dead_code, reason = "no site here has slots")]
pub(super) enum Path {
    NotPatched,
    Passed,
    Stopped,
}

pub(super) fn is_bypassed<C: Call>() -> bool {
    unreachable!("hook {} has no slots", C::INDEX)
}

pub(super) fn owns_its_index<C: Call>() -> bool {
    is_bypassed::<C>()
}

pub(super) unsafe fn call_slots<C: Call>(_: *mut ()) -> Path {
    unreachable!("hook {} has no slots", C::INDEX)
}

pub(crate) enum Staged {}

pub(crate) unsafe fn stage<S: Declared>(
    _: &[&[Link<S>]],
    _: Options,
    _: Option<&Staged>,
) -> Result<Staged, Fallback> {
    Err(Fallback::Unsupported)
}

impl Staged {
    pub(crate) fn describe(&self, _: &mut Report) {
        match *self {}
    }

    pub(crate) fn withdraw(self) {
        match self {}
    }

    pub(crate) unsafe fn commit<'a>(
        self,
        _: &SwitchedSites,
        _: impl Fn(usize) -> &'a [AtomicBool],
    ) -> Result<(), Fallback> {
        match self {}
    }
}
