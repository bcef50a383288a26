//! One of Linux's hooks, as the engine asks about it.

#![allow(unsafe_code)]

use std::sync::Arc;

use super::signature::Signature;
use super::view::Call;
use super::{fields, helpers};
use crate::bpf::error::Fault;
use crate::bpf::schema::{Args, Caller, Contents, Field, HostHelper, Owner};
use crate::bpf::schema::{Size, Views};

/// The hook's block is the one that its signature's slots were made for.
pub struct HookViews(pub &'static Signature);

// SAFETY: every field but a constant comes from one of the signature's slots, whose maker vouches
// for its place in the block.
unsafe impl Views for HookViews {
    fn field(&self, view: u32, offset: usize, size: Size) -> Option<Field> {
        fields::field(self.0, view, offset, size)
    }

    unsafe fn open<'a>(&self, args: Args<'a>, view: u32) -> Option<Contents<'a>> {
        // SAFETY: the caller's promise.
        let call = unsafe { Call::new(self.0, args) };
        Some(call.view(view)?.contents())
    }

    unsafe fn read(
        &self,
        args: Args<'_>,
        view: u32,
        offset: usize,
        out: &mut [u8],
    ) -> Result<(), Fault> {
        // SAFETY: the caller's promise.
        let call = unsafe { Call::new(self.0, args) };
        call.view(view).ok_or(Fault::OutOfBounds)?.read(offset, out)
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
        let call = unsafe { Call::new(self.0, args) };
        helpers::call(call, number, caller, arguments)
    }

    fn second_switch(&self) -> Option<usize> {
        self.0.switch(1)
    }

    fn doubt(&self, view: u32, offset: usize, _: Size) -> Option<String> {
        fields::doubt(self.0, view, offset)
    }

    fn member_doubt(&self, record: &str, offset: usize) -> Option<String> {
        fields::member_doubt(record, offset)
    }

    fn helper_doubt(&self, number: u32) -> Option<String> {
        helpers::doubt(self.0, number)
    }

    unsafe fn owner(&self, args: Args<'_>, view: u32, kind: Owner) -> Result<Arc<()>, Fault> {
        // SAFETY: the caller's promise.
        let call = unsafe { Call::new(self.0, args) };
        call.view(view).ok_or(Fault::BadArgument)?.owner(kind)
    }
}
