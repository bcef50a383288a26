//! The far end of a patched call: one module's hook, inlined into a [`Shim`].

#![allow(unsafe_code)]

use core::mem::{self, MaybeUninit};
use core::ptr;

use super::patch;
use super::stack::HookSet;
use crate::set::call::{Call, PlainCall};
use crate::set::module::{Implementation, Module};
use crate::set::outcome::{Outcome, unlikely};
use crate::set::shim::{self, Next, Shim};

/// What a site shares with the shims.
pub(super) struct Frame<C: Call> {
    /// Written when a call does not simply pass through the slots, and only then.
    pub(super) end: MaybeUninit<End<C::Output>>,
    pub(super) call: C,
}

pub(super) enum End<T> {
    /// The site was not patched, and has called no module.
    NotPatched,
    /// With a result that the site need only return.
    Stopped(T),
    /// By the module at this address, which may be observed or permissive. Or that module has let the
    /// call go on, and follows it.
    Watched(T, *const ()),
    /// Unwinding through `asm!` is undefined, so a panic is carried across as a value.
    #[cfg(feature = "std")]
    Panicked(alloc::boxed::Box<dyn core::any::Any + Send>),
}

impl<S: HookSet, M: Module<S>> Implementation<S, M> {
    /// `M` implements the plain hook that `C` calls.
    pub const fn plain<C: PlainCall<'static, Set = S> + 'static>() -> Self {
        if !patch::PATCHES {
            return Self::of::<C>(shim::absent);
        }
        // SAFETY: the two function types differ only in what their thin pointers point to.
        Self::of::<C>(unsafe { mem::transmute::<*const (), Shim>(shim::<C, M> as *const ()) })
    }
}

/// # Safety
///
/// `frame` must be a site's frame for `C` with any lifetimes in place of `'static`.
///
/// Lifetimes do not reach machine code, and an impl cannot be chosen by them. So this runs the very
/// `invoke` that the site was type-checked against, on a module that outlives any `'m`.
unsafe extern "C" fn shim<C: PlainCall<'static, Set: HookSet>, M: Module<C::Set>>(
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
        let outcome = call.invoke(module.__as_hooks());
        let route = || C::Set::__routes().0.route(C::INDEX);
        // Slots do not read the word, so a follower's own shim takes the call to the general loop.
        let is_followed = || M::__follows() && !route().word().is_connected();
        if !outcome.stops() && !is_followed() {
            return frame.cast();
        }
        unlikely();
        // Tested here, since a program has fewer shims than sites.
        if !outcome.stops() || route().is_watched() {
            unlikely();
            end.write(End::Watched(outcome, ptr::from_ref(module).cast()));
        } else {
            end.write(End::Stopped(outcome));
        }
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
