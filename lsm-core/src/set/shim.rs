//! How machine code enters a module: a function with one fixed shape, for any hook.
//!
//! A site packs its arguments into a [`Frame`]. A *shim* is one module's hook, inlined into a
//! function that takes the module and the frame. It returns the frame if the call goes on, and null
//! once it has written in the frame why the call ends.

#![allow(unsafe_code)]

use core::mem::{self, MaybeUninit};
use core::ptr;

use super::call::{Call, PlainCall};
use super::hook::Declared;
use super::outcome::{Outcome, unlikely};

/// Whether this build can patch code. Only then does anything call a shim.
pub(crate) const WANTED: bool = cfg!(all(
    any(
        feature = "code-writer",
        all(feature = "std", target_os = "linux")
    ),
    any(target_os = "linux", target_os = "none"),
    any(target_arch = "x86_64", target_arch = "aarch64"),
    target_pointer_width = "64",
    target_endian = "little",
    not(miri)
));

/// What a site shares with the shims.
pub(crate) struct Frame<C: Call> {
    pub(crate) call: C,
    /// Written by the shim that ends the chain early, and only then.
    pub(crate) end: MaybeUninit<End<C::Output>>,
}

pub(crate) enum End<T> {
    /// By the module at this address.
    Stopped(*const (), T),
    /// Unwinding through `asm!` is undefined, so a panic is carried across as a value.
    #[cfg(feature = "std")]
    Panicked(alloc::boxed::Box<dyn core::any::Any + Send>),
}

/// A module, as the trait object that a site's call was type-checked against.
pub(crate) trait Enter<S: Declared>: 'static {
    fn as_hooks(&self) -> &S::Hooks;
}

/// A shim's result. The unused word, like the unused argument, puts the frame in the register where
/// the next shim expects it.
#[repr(C)]
pub(crate) struct Next {
    unused: MaybeUninit<usize>,
    /// Null if the chain must stop.
    frame: *mut (),
}

impl Next {
    #[inline(always)]
    fn with(frame: *mut ()) -> Self {
        Self {
            unused: MaybeUninit::uninit(),
            frame,
        }
    }
}

type Erased = unsafe extern "C" fn(*const (), MaybeUninit<usize>, *mut ()) -> Next;

/// The shim for one hook of one module type.
#[derive(Clone, Copy)]
pub(crate) struct Shim(Erased);

impl Shim {
    /// For an async hook, and wherever code cannot be patched.
    pub(crate) const ABSENT: Self = {
        extern "C" fn absent(_: *const (), _: MaybeUninit<usize>, _: *mut ()) -> Next {
            unreachable!("this hook has no shim")
        }
        Self(absent)
    };

    /// Calls no module, and returns the frame as it came.
    #[allow(dead_code, reason = "only where code is patched")]
    pub(crate) const PASS: Self = {
        extern "C" fn pass(_: *const (), _: MaybeUninit<usize>, frame: *mut ()) -> Next {
            Next::with(frame)
        }
        Self(pass)
    };

    pub(crate) const fn of<C: PlainCall<'static>, M: Enter<C::Set>>() -> Self {
        if !WANTED {
            return Self::ABSENT;
        }
        // SAFETY: the two function types differ only in what their thin pointers point to.
        Self(unsafe { mem::transmute::<*const (), Erased>(shim::<C, M> as *const ()) })
    }

    #[allow(dead_code, reason = "only where code is patched")]
    pub(crate) fn address(self) -> *const () {
        self.0 as *const ()
    }

    /// True if the call goes on. Otherwise the frame's `end` has been written.
    ///
    /// # Safety
    ///
    /// The shim must have been made for `C`, lifetimes aside, and for the type of the live `module`.
    #[inline(always)]
    pub(crate) unsafe fn passes<C: Call>(self, module: *const (), frame: &mut Frame<C>) -> bool {
        // SAFETY: the caller's promise.
        let next = unsafe { self.0(module, MaybeUninit::uninit(), ptr::from_mut(frame).cast()) };
        !next.frame.is_null()
    }
}

/// # Safety
///
/// `frame` must be a site's frame for `C` with any lifetimes in place of `'static`.
///
/// Lifetimes do not reach machine code, and an impl cannot be chosen by them. So this runs the very
/// `invoke` that the site was type-checked against, on a module that outlives any `'m`.
unsafe extern "C" fn shim<C: PlainCall<'static>, M: Enter<C::Set>>(
    module: &'static M,
    _unused: MaybeUninit<usize>,
    frame: *mut Frame<C>,
) -> Next {
    start_a_cache_line();
    // SAFETY: the site lends its frame to one shim at a time.
    let Frame { call, end } = unsafe { &mut *frame };
    // The closure gives the result itself, so that the verdict is not tested again outside it.
    #[cfg_attr(feature = "std", expect(unused_mut))]
    let mut run = || {
        let outcome = call.invoke(module.as_hooks());
        if !outcome.stops() {
            return frame.cast();
        }
        unlikely();
        end.write(End::Stopped(ptr::from_ref(module).cast(), outcome));
        ptr::null_mut()
    };
    // The site resumes the panic, so no broken state is hidden from anyone.
    #[cfg(feature = "std")]
    let next =
        std::panic::catch_unwind(core::panic::AssertUnwindSafe(run)).unwrap_or_else(|panic| {
            end.write(End::Panicked(panic));
            ptr::null_mut()
        });
    // Nothing can catch a panic here, and `extern "C"` aborts one that tries to unwind.
    #[cfg(not(feature = "std"))]
    let next = run();
    Next::with(next)
}

/// A short shim that straddles a cache line takes a cycle or two longer. The directive raises the
/// alignment of the function's section; its limit keeps it from padding the code.
#[inline(always)]
fn start_a_cache_line() {
    #[cfg(all(target_arch = "x86_64", not(miri)))]
    // SAFETY: this emits at most a one-byte no-op.
    unsafe {
        core::arch::asm!(".p2align 6, , 1", options(nomem, nostack, preserves_flags));
    }
}
