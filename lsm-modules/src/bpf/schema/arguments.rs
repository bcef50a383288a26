//! A block of arguments with the hook that it is for, which makes its views safe to read.

#![allow(unsafe_code)]

use std::sync::Arc;

use super::collection::{Collection, Items};
use super::contents::Contents;
use super::field::Args;
use super::hook::Hook;
use super::views::{Caller, HostHelper, Owner};
use crate::bpf::error::Fault;

#[derive(Clone, Copy)]
pub struct Arguments<'a> {
    args: Args<'a>,
    hook: &'a Hook,
}

impl<'a> Arguments<'a> {
    /// Where compiled code finds the block.
    #[cfg(feature = "bpf-jit")]
    pub const BLOCK: usize = std::mem::offset_of!(Self, args);

    /// # Safety
    ///
    /// `args` must be a block for `hook`.
    #[inline(always)]
    pub unsafe fn new(hook: &'a Hook, args: Args<'a>) -> Self {
        Self { args, hook }
    }

    #[inline]
    pub fn open(self, view: u32) -> Option<Contents<'a>> {
        // SAFETY: the promise made to `new`.
        unsafe { self.hook.views.open(self.args, view) }
    }

    #[inline]
    pub fn read(self, view: u32, offset: usize, out: &mut [u8]) -> Result<(), Fault> {
        out.fill(0);
        // SAFETY: the promise made to `new`.
        unsafe { self.hook.views.read(self.args, view, offset, out) }
    }

    #[inline]
    pub fn collection(self, view: u32) -> Result<Collection<'a>, Fault> {
        // SAFETY: the promise made to `new`.
        unsafe { self.hook.views.collection(self.args, view) }
    }

    #[cfg_attr(not(feature = "bpf-jit"), allow(dead_code))]
    #[inline]
    pub fn items(self, view: u32) -> Option<&'a Items<'a>> {
        // SAFETY: the promise made to `new`.
        unsafe { self.hook.views.items(self.args, view) }
    }

    pub fn owner(self, view: u32, kind: Owner) -> Result<Arc<()>, Fault> {
        // SAFETY: the promise made to `new`.
        unsafe { self.hook.views.owner(self.args, view, kind) }
    }

    pub fn call(self, number: u32, run: &mut dyn Caller, with: &[u64; 5]) -> Result<u64, Fault> {
        let views = &self.hook.views;
        match views.helper(number).ok_or(Fault::UnknownHelper)? {
            // SAFETY: the promise made to `new`, and that of `Views` about its fields.
            HostHelper::Gives(field) => unsafe { field.get(self.args) },
            // SAFETY: the promise made to `new`.
            HostHelper::Runs { .. } => unsafe { views.call(self.args, number, run, with) },
        }
    }
}
