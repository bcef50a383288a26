//! One standard hook, as the engine asks about it.

#![allow(unsafe_code)]

use super::arg::Arg;
use super::helpers;
use super::signature::Signature;
use super::view::{self, View};
use crate::bpf::engine::error::Fault;
use crate::bpf::engine::schema::{Args, Caller, Contents, Field, Found, HostHelper, Size, Views};

/// The hook's block is an array of [`Signature::arg_count`] [`Arg`]s.
pub struct HookViews(pub &'static Signature);

impl HookViews {
    /// # Safety
    ///
    /// `args` must be a block for this hook.
    unsafe fn args<'a>(&self, args: Args<'a>) -> &'a [Arg<'a>] {
        // SAFETY: the caller's promise.
        unsafe { args.slice(self.0.arg_count()) }
    }
}

// SAFETY: a field is only given for an argument below `arg_count`. It is a getter of an `Arg`, or
// a `Stored`, whose maker vouches for its offsets.
unsafe impl Views for HookViews {
    fn field(&self, view: u32, offset: usize, size: Size) -> Option<Field> {
        view::field(self.0, view, offset, size)
    }

    unsafe fn open<'a>(&self, args: Args<'a>, view: u32) -> Option<Contents<'a>> {
        // SAFETY: the caller's promise.
        let args = unsafe { self.args(args) };
        Some(View::new(self.0, args, view)?.contents())
    }

    unsafe fn read(
        &self,
        args: Args<'_>,
        view: u32,
        offset: usize,
        out: &mut [u8],
    ) -> Result<Found, Fault> {
        // SAFETY: the caller's promise.
        let args = unsafe { self.args(args) };
        (View::new(self.0, args, view).ok_or(Fault::OutOfBounds)?).read(offset, out)
    }

    fn helper(&self, number: u32) -> Option<HostHelper> {
        helpers::describe(self.0, number)
    }

    unsafe fn call(
        &self,
        args: Args<'_>,
        number: u32,
        caller: &mut dyn Caller,
        arguments: &[u64; 5],
    ) -> Result<u64, Fault> {
        // SAFETY: the caller's promise.
        let args = unsafe { self.args(args) };
        helpers::call(self.0, args, number, caller, arguments)
    }
}
