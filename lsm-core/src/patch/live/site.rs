//! The Rust at both ends of a patched call: the site, and the shim that enters a module.

#![allow(unsafe_code)]

use alloc::boxed::Box;
use core::any::Any;
use core::mem::MaybeUninit;
use core::panic::AssertUnwindSafe;
use core::ptr;
use std::panic::{catch_unwind, resume_unwind};

use super::Address;
use super::arch::{Arch, Native};
use crate::boot::call_portable;
use crate::hook::{Call, hook_id};
use crate::module::{Held, Position};
use crate::outcome::Outcome;
use crate::{Module, Stack};

/// What a site shares with the shims.
struct Frame<C, T> {
    call: C,
    /// Written by the shim that ends the chain early, and only then.
    end: MaybeUninit<End<T>>,
}

enum End<T> {
    Stopped(Position, T),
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
pub fn call<'m, C: Call<'m>>(call: C) -> C::Output {
    if !Native::jump::<C>() {
        return C::Output::proceed();
    }
    let mut frame = Frame::<C, C::Output> {
        call,
        end: MaybeUninit::uninit(),
    };
    // SAFETY: this is the frame for `C`, and it is ours alone.
    match unsafe { Native::call::<C>((&raw mut frame).cast()) } {
        Path::Passed => C::Output::proceed(),
        Path::Portable => portable(&mut frame.call),
        // SAFETY: a shim wrote `end` before it stopped the chain, and this is the only read.
        Path::Stopped => unsafe { finish(&mut frame) },
    }
}

#[cold]
#[inline(never)]
fn portable<'m, C: Call<'m>>(call: &mut C) -> C::Output {
    call_portable(call)
}

/// # Safety
///
/// `frame.end` must be initialised, and must not be read again.
#[cold]
#[inline(never)]
unsafe fn finish<'m, C: Call<'m>>(frame: &mut Frame<C, C::Output>) -> C::Output {
    // SAFETY: the caller's promise.
    match unsafe { frame.end.assume_init_read() } {
        End::Stopped(module, outcome) => {
            if let Some(stack) = Stack::<C::Set>::booted() {
                stack.observe_stop(hook_id(C::INDEX), module);
            }
            outcome
        }
        End::Panicked(payload) => resume_unwind(payload),
    }
}

/// The function through which patched code calls one hook of one module type.
#[derive(Clone, Copy)]
pub(crate) struct Shim(pub(super) Address);

impl Shim {
    pub(crate) fn of<C: Call<'static>, M: Module<C::Set>>() -> Self {
        Self(Address::of(shim::<C, M> as *const ()))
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
unsafe extern "C" fn shim<C: Call<'static>, M: Module<C::Set>>(
    held: &'static Held<M>,
    _unused: MaybeUninit<usize>,
    frame: *mut Frame<C, C::Output>,
) -> Next {
    Native::align_function();
    let next = |frame| Next {
        unused: MaybeUninit::uninit(),
        frame,
    };
    // SAFETY: the site lends its frame to one shim at a time.
    let Frame { call, end } = unsafe { &mut *frame };
    // The site resumes the panic, so no broken state is hidden from anyone.
    let stopped = catch_unwind(AssertUnwindSafe(|| {
        let outcome = call.invoke(held.module.__as_hooks());
        let stops = outcome.stops();
        if stops {
            unlikely();
            end.write(End::Stopped(held.position, outcome));
        }
        stops
    }));
    match stopped {
        Ok(false) => return next(frame.cast()),
        Ok(true) => {}
        Err(payload) => _ = end.write(End::Panicked(payload)),
    }
    next(ptr::null_mut())
}

#[cold]
#[inline]
fn unlikely() {}
