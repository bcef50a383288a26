//! What a site calls in place of its slots while it is not patched: the same shims, from a list.

#![allow(unsafe_code)]

use alloc::boxed::Box;
use core::mem::MaybeUninit;
use core::ptr;

use super::link::Link;
use crate::set::hook::Declared;
use crate::set::shim::{self, Next, Shim};

pub(super) struct Hop {
    shim: Shim,
    module: *const (),
    next: Option<&'static Hop>,
}

// SAFETY: the pointer stands for a shared reference to a module or a link, and both are `Sync`.
unsafe impl Sync for Hop {}

impl Hop {
    /// Hands the call back to its site.
    pub(super) const UNROUTED: &'static Self = &Self {
        shim: shim::unrouted,
        module: ptr::null(),
        next: None,
    };

    /// The list for `links`, to be followed only while one of them is on. None if there is no link.
    pub(super) fn list<S: Declared>(links: &'static [Link<S>]) -> Option<&'static Self> {
        links.iter().rfold(None, |next, link| {
            let (shim, module): (Shim, _) = match link.flag() {
                Some(_) if links.len() > 1 => (if_on::<S>, ptr::from_ref(link).cast()),
                _ => (link.shim(), link.module()),
            };
            Some(Box::leak(Box::new(Self { shim, module, next })))
        })
    }

    /// Calls each shim in turn. True if none stopped the chain.
    ///
    /// # Safety
    ///
    /// `frame` must suit the shims, and be the caller's alone.
    #[inline(always)]
    pub(super) unsafe fn all_pass(&'static self, mut frame: *mut ()) -> bool {
        // In memory, or every site would save a register for a loop that it seldom has to run.
        let mut next = MaybeUninit::<Option<&Self>>::uninit();
        let mut hop = self;
        // For the same reason, a copy that the compiler cannot trace to one made before the gate.
        #[cfg(all(any(target_arch = "x86_64", target_arch = "aarch64"), not(miri)))]
        // SAFETY: this emits nothing.
        unsafe {
            core::arch::asm!("/* {} */", inout(reg) frame, options(nostack, preserves_flags));
        }
        // SAFETY: the caller's promise. `next` is written before it is read.
        unsafe {
            loop {
                next.as_mut_ptr().write_volatile(hop.next);
                frame = (hop.shim)(hop.module, MaybeUninit::uninit(), frame).frame;
                if frame.is_null() {
                    return false;
                }
                match next.as_ptr().read_volatile() {
                    Some(next) => hop = next,
                    None => return true,
                }
            }
        }
    }
}

/// Passes the call to a switchable module, if it is on.
///
/// # Safety
///
/// `link` must be a live `Link<S>`, and `frame` must suit its shim.
unsafe extern "C" fn if_on<S: Declared>(
    link: *const (),
    _: MaybeUninit<usize>,
    frame: *mut (),
) -> Next {
    // SAFETY: the caller's promise.
    unsafe {
        let link = &*link.cast::<Link<S>>();
        match link.is_on() {
            true => link.shim()(link.module(), MaybeUninit::uninit(), frame),
            false => Next::with(frame),
        }
    }
}
