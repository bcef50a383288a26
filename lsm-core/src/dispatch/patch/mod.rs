//! Patches direct calls into the running program.
//!
//! [`plan`] works out the edits and [`install`] makes them: through the [host's writer](host), or
//! in a Linux process through one of the two in `linux`.
//!
//! A site is compiled as:
//!
//! ```text
//!         no-op            ; the skip: a jump to `done` when the hook has no module to call
//!         pack the arguments into a frame
//!         jump not_patched ; the gate: a no-op once the blank below has been filled
//!         (blank)          ; load a module's address; call its shim, or the hook's slots
//!         jump out of line if a module stopped the chain
//!   done: ...
//! ```
//!
//! An `unlikely` hook keeps all but the first line out of line, and has a jump to them in its place,
//! which is a no-op when there is no module to call.
//!
//! Unpatched, it calls the same modules indirectly, so it is already correct. Code is only ever
//! changed in two ways: filling a blank that nothing can reach yet, and flipping a jump, which
//! threads may be running at that moment. Every mix of flipped and unflipped jumps gives the same
//! verdicts, which is why a patch can fail at any point.

#![allow(unsafe_code)]

mod address;
mod arch;
mod edit;
mod host;
mod install;
#[cfg(not(all(feature = "std", target_os = "linux")))]
mod no_flips;
mod plan;
mod probe;
mod records;
mod refusal;
mod slots;
#[cfg_attr(all(feature = "std", target_os = "linux"), path = "linux/mod.rs")]
#[cfg_attr(not(all(feature = "std", target_os = "linux")), path = "bare.rs")]
mod system;

pub(super) use self::arch::Path;
use self::arch::{Arch, Native};
pub(crate) use self::install::{Staged, stage};
pub(crate) use self::system::{SwitchedSites, lineage};
use crate::set::call::Call;
use crate::set::hook::Declared;

pub(crate) const PATCHES: bool = true;

/// Emits a site's first instruction. True if boot or a switch has made it bypass the call.
#[inline(always)]
pub(super) fn is_bypassed<C: Call>() -> bool {
    if const { C::UNLIKELY } {
        !Native::jump::<C>()
    } else {
        Native::skip::<C>()
    }
}

/// Emits a site's gate and blank.
///
/// # Safety
///
/// `frame` must point to a `Frame<C>` that nothing else is using.
#[inline(always)]
pub(super) unsafe fn call_slots<C: Call>(frame: *mut ()) -> Path {
    // SAFETY: the caller's promise.
    unsafe { Native::call::<C>(frame) }
}

/// Whether the shims on the hook at `C::INDEX` are for `C`. Only a hand-written call can differ, and
/// both sides are constants.
#[inline(always)]
pub(super) fn owns_its_index<C: Call>() -> bool {
    typeid::of::<C>() == const { C::Set::HOOKS[C::INDEX].identity }
}
