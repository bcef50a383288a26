//! What the patcher asks of an architecture.

#![allow(unsafe_code)]

use alloc::vec::Vec;

use crate::dispatch::patch::address::Address;
use crate::report::Fallback;
use crate::set::hook::Declared;

/// How control left a site's gate.
pub(in crate::dispatch) enum Path {
    /// The gate is closed, and no module has run.
    NotPatched,
    Passed,
    Stopped,
}

/// The room for the probe's slots, which only return.
pub(super) const PROBE_BYTES: usize = 8;

/// A direct branch cannot span the distance.
#[derive(Debug, PartialEq, Eq)]
pub(in crate::dispatch::patch) struct OutOfReach;

impl From<OutOfReach> for Fallback {
    fn from(_: OutOfReach) -> Self {
        Self::OutOfReach
    }
}

/// One step of patched code. There are two registers: the *pointer* holds a module's address or a
/// flag's, and the *frame* holds the site's frame until a module stops the chain.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(in crate::dispatch::patch) enum Op {
    /// Sets the pointer.
    Load(Address),
    /// Branches if the flag at `offset` (below 128) from the pointer is `set`.
    BranchOnFlag {
        offset: u8,
        set: bool,
        to: Address,
    },
    /// Prepares the slots to make calls.
    Enter,
    /// Undoes `Enter`.
    Leave,
    Call(Address),
    /// After a `Call`, branches if the module stopped the chain.
    BranchIfStopped(Address),
    /// Jumps to a shim, which returns to the site.
    TailCall(Address),
    /// Returns to the site: where that can matter, by jumping to a compiled function that does.
    Return {
        through: Option<Address>,
    },
}

pub(in crate::dispatch::patch) trait Arch {
    /// The room that each hook has for its slots.
    const BYTES_PER_HOOK: usize;
    /// The size of a jump that can be flipped.
    const JUMP_BYTES: usize;
    /// The size of a site's blank: one `Load` and one `Call`.
    const BLANK_BYTES: usize;
    /// What blanks and empty slots are made of: an instruction that traps.
    const BLANK: u8;
    /// How many of a jump's first bytes a flip changes.
    const FLIP_BYTES: usize;

    /// Emits a site's jump, recorded under the type `K`. True if it was taken.
    fn jump<K>() -> bool;

    /// As [`jump`](Self::jump), but emitted as the no-op.
    fn skip<K>() -> bool;

    /// Emits a site's gate and blank, recorded under the type `K`.
    ///
    /// # Safety
    ///
    /// `frame` must point to a `Frame<K>` that nothing else is using.
    unsafe fn call<K>(frame: *mut ()) -> Path;

    /// The start of the blank space for the slots of `S`: `BYTES_PER_HOOK` for each hook, then
    /// [`PROBE_BYTES`].
    fn slot_space<S: Declared>() -> Address;

    /// The start and end of this executable's or library's site records.
    fn records() -> (Address, Address);

    /// The jump at `at`, and the no-op that a running thread can safely see it turn into and back.
    fn jump_and_no_op(at: Address, to: Address) -> Result<[Vec<u8>; 2], OutOfReach>;

    /// Appends `op`, which will stand at `at`. Its length does not depend on its operands.
    fn encode(op: Op, at: Address, code: &mut Vec<u8>) -> Result<(), OutOfReach>;
}
