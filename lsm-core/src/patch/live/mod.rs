//! The back end that patches direct calls into the running program.
//!
//! A site is compiled as:
//!
//! ```text
//!         no-op            ; the skip: a jump to `done` when the hook has no module to call
//!         pack the arguments into a frame
//!         jump portable    ; the gate: a no-op once the blank below has been filled
//!         (blank)          ; load a module's address; call its shim, or the hook's slots
//!         jump out of line if a module stopped the chain
//!   done: ...
//! ```
//!
//! An `unlikely` hook keeps all but the first line out of line, and has a jump to them in its place,
//! which is a no-op when there is no module to call.
//!
//! Unpatched, it reaches the portable dispatcher, so it is already correct. Code is only ever
//! changed in two ways: filling a blank that nothing can reach yet, and flipping a jump, which
//! threads may be running at that moment. Every mix of flipped and unflipped jumps gives the same
//! verdicts, which is why a patch can fail at any point.

mod arch;
mod edit;
mod exclusion;
mod image;
mod image_file;
mod install;
mod lineage;
mod lock;
mod plan;
mod probe;
mod proc_mem;
mod records;
mod refusal;
mod remap;
mod restrictions;
mod site;
mod slots;
mod switched;
#[cfg(test)]
mod tests;
mod writers;

pub(crate) use install::stage;
pub(crate) use site::{Shim, call, call_rest};
pub(crate) use switched::SwitchedSites;

pub(crate) const PATCHES: bool = true;

pub(crate) fn lineage() -> u64 {
    exclusion::watch_forks();
    lineage::current()
}

/// An address in this process, whose provenance has been exposed to the code that uses it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Address(usize);

impl Address {
    fn of<T>(pointer: *const T) -> Self {
        Self(pointer.expose_provenance())
    }

    fn add(self, bytes: usize) -> Self {
        Self(self.0 + bytes)
    }

    /// The signed distance from `origin` to here.
    fn relative_to(self, origin: Self) -> isize {
        self.0.wrapping_sub(origin.0).cast_signed()
    }
}
