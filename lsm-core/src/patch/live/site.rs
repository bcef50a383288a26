//! The Rust at both ends of a patched call: the site, and the shim that enters a module.

#![allow(unsafe_code)]

use alloc::boxed::Box;
use core::any::Any;
use core::mem::{self, MaybeUninit};
use core::panic::AssertUnwindSafe;
use core::ptr;
use std::panic::{catch_unwind, resume_unwind};

use super::Address;
use super::arch::{Arch, Native};
use crate::call::PlainCall;
use crate::outcome::{Outcome, unlikely};
use crate::{HookSet, Module, portable};

/// What a site shares with the shims.
struct Frame<C, T> {
    call: C,
    /// Written by the shim that ends the chain early, and only then.
    end: MaybeUninit<End<T>>,
}

enum End<T> {
    /// By the module at this address.
    Stopped(*const (), T),
    /// Unwinding through `asm!` is undefined, so a panic is carried across as a value.
    Panicked(Box<dyn Any + Send>),
}

/// How control left a site's gate.
pub(super) enum Path {
    /// The gate is closed, and no module has run.
    Portable,
    Passed,
    Stopped,
}

/// Calls a hook on the booted stack.
#[inline(always)]
pub(crate) fn call<'m, C: PlainCall<'m>>(call: C) -> C::Output {
    let bypassed = if const { C::UNLIKELY } { !Native::jump::<C>() } else { Native::skip::<C>() };
    if bypassed {
        return C::Output::proceed();
    }
    through_gate(call, unpatched)
}

/// A site that calls no module in line and was not patched. Most hooks are idle, and this lets them
/// return without the dispatcher's stack frame.
#[cold]
#[inline(never)]
fn unpatched<'m, C: PlainCall<'m>>(call: &mut C) -> C::Output {
    if C::Set::__routes().is_settled(C::INDEX) {
        return C::Output::proceed();
    }
    portable::out_of_line(call)
}

/// Calls the modules that follow those in line.
#[inline(always)]
pub(crate) fn call_rest<'m, C: PlainCall<'m>>(call: C) -> C::Output {
    through_gate(call, portable::rest_out_of_line)
}

/// `if_closed` is no closure: dropping one would split the ways out, and the host would then test a
/// verdict that is already known.
#[inline(always)]
fn through_gate<'m, C: PlainCall<'m>>(
    call: C,
    if_closed: fn(&mut C) -> C::Output,
) -> C::Output {
    let mut frame = Frame::<C, C::Output> {
        call,
        end: MaybeUninit::uninit(),
    };
    // SAFETY: this is the frame for `C`, and it is ours alone.
    match unsafe { Native::call::<C>((&raw mut frame).cast()) } {
        Path::Passed => C::Output::proceed(),
        Path::Portable => if_closed(&mut frame.call),
        // SAFETY: a shim wrote `end` before it stopped the chain, and this is the only read.
        Path::Stopped => unsafe { finish(&mut frame) },
    }
}

/// # Safety
///
/// `frame.end` must be initialised, and must not be read again.
#[cold]
#[inline(never)]
unsafe fn finish<'m, C: PlainCall<'m>>(frame: &mut Frame<C, C::Output>) -> C::Output {
    // SAFETY: the caller's promise.
    match unsafe { frame.end.assume_init_read() } {
        End::Stopped(module, outcome) => portable::stopped_at(&mut frame.call, module, outcome),
        End::Panicked(payload) => resume_unwind(payload),
    }
}

/// The function through which patched code calls one hook of one module type.
#[derive(Clone, Copy)]
pub(crate) struct Shim(unsafe extern "C" fn());

impl Shim {
    pub(crate) const fn of<C: PlainCall<'static>, M: Module<C::Set>>() -> Self {
        let shim = shim::<C, M> as *const ();
        // SAFETY: this is a function's address, and it is never called under the erased type.
        Self(unsafe { mem::transmute::<*const (), unsafe extern "C" fn()>(shim) })
    }

    pub(super) fn address(self) -> Address {
        Address::of(self.0 as *const ())
    }
}

/// A shim's result. The unused word, like the unused argument, puts the frame in the register where
/// the next shim expects it.
#[repr(C)]
struct Next {
    unused: MaybeUninit<usize>,
    /// Null if the chain must stop.
    frame: *mut (),
}

/// # Safety
///
/// `frame` must be a site's frame for `C` with any lifetimes in place of `'static`.
///
/// Lifetimes do not reach machine code, and an impl cannot be chosen by them. So this runs the very
/// `invoke` that the site was type-checked against, on a module that outlives any `'m`.
unsafe extern "C" fn shim<C: PlainCall<'static>, M: Module<C::Set>>(
    module: &'static M,
    _unused: MaybeUninit<usize>,
    frame: *mut Frame<C, C::Output>,
) -> Next {
    Native::align_function();
    // SAFETY: the site lends its frame to one shim at a time.
    let Frame { call, end } = unsafe { &mut *frame };
    // The site resumes the panic, so no broken state is hidden from anyone. The closure gives the
    // result itself, so that the verdict is not tested again outside it.
    let next = catch_unwind(AssertUnwindSafe(|| {
        let outcome = call.invoke(module.__as_hooks());
        if !outcome.stops() {
            return frame.cast();
        }
        unlikely();
        end.write(End::Stopped(ptr::from_ref(module).cast(), outcome));
        ptr::null_mut()
    }));
    Next {
        unused: MaybeUninit::uninit(),
        frame: next.unwrap_or_else(|payload| {
            end.write(End::Panicked(payload));
            ptr::null_mut()
        }),
    }
}
