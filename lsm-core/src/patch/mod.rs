//! Chooses between the back end that patches code and the one that cannot. Both give:
//!
//! - `PATCHES`, which tells them apart;
//! - `call`, the body of a call site, and `call_rest`, for one that has run its built-in modules;
//! - `Shim`, how patched code enters a module;
//! - `stage` and `Staged::commit`, the two halves of patching at boot;
//! - `SwitchedSites`, which sets a switch's flag and keeps the sites in step with it;
//! - `lineage`, a number that changes in a forked child, where that can be known.

macro_rules! choose {
    ($can_patch:meta) => {
        #[cfg($can_patch)]
        mod live;
        #[cfg($can_patch)]
        use live as backend;

        #[cfg(not($can_patch))]
        mod absent;
        #[cfg(not($can_patch))]
        use absent as backend;
    };
}

choose!(all(
    feature = "std",
    target_os = "linux",
    any(target_arch = "x86_64", target_arch = "aarch64"),
    target_pointer_width = "64",
    target_endian = "little",
    not(miri)
));

pub(crate) use backend::{PATCHES, Shim, SwitchedSites, call, call_rest, lineage, stage};

/// A stack that could not be patched in, handed back with the reason.
pub(crate) type Refused<S> = alloc::boxed::Box<(crate::Stack<S>, crate::Fallback)>;
