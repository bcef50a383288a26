//! Checked changes to code, and the interface to whatever can write it.

#![allow(unsafe_code)]

use alloc::boxed::Box;
use alloc::vec::Vec;
use core::mem;

use super::Address;
use super::arch::{Arch, Native};
use super::records::Jump;
use crate::Fallback;

/// Writes the running program's code without making a page writable and executable at once.
///
/// While one exists, no other in the process can write: [`apply`] rewrites the bytes between edits.
pub(super) trait CodeWriter {
    fn read(&mut self, at: Address, into: &mut [u8]) -> Result<(), Fallback>;

    /// # Safety
    ///
    /// Every thread must be able to run the program after any part of this write.
    unsafe fn write(&mut self, at: Address, bytes: &[u8]) -> Result<(), Fallback>;

    /// Returns once no thread can still run code as it was before the writes so far.
    fn synchronize(&mut self) -> Result<(), Fallback>;
}

/// Makes a writer for one boot or one switch.
pub(super) type OpenWriter = fn() -> Result<Box<dyn CodeWriter>, Fallback>;

/// Turns `old` into `new`, of the same length.
#[derive(Clone, Debug)]
pub(super) struct Edit {
    at: Address,
    old: Vec<u8>,
    new: Vec<u8>,
    /// Whether threads may be running the bytes that change.
    flips: bool,
}

impl Edit {
    /// Fills blank space.
    pub(super) fn fill(at: Address, code: Vec<u8>) -> Self {
        Self {
            at,
            old: alloc::vec![Native::BLANK; code.len()],
            new: code,
            flips: false,
        }
    }

    /// Turns a jump into a no-op.
    pub(super) fn remove(jump: &Jump) -> Result<Self, Fallback> {
        let [old, new] = Native::jump_and_no_op(jump.at, jump.target)?;
        Ok(Self {
            at: jump.at,
            old,
            new,
            flips: true,
        })
    }

    /// Checks the old bytes and writes them back, to show that this edit will be possible.
    pub(super) fn rehearsal(&self) -> Self {
        Self {
            at: self.at,
            old: self.old.clone(),
            new: self.old.clone(),
            flips: false,
        }
    }

    pub(super) fn reversed(mut self) -> Self {
        mem::swap(&mut self.old, &mut self.new);
        self
    }
}

/// Edits in one page share a write, which costs about the same however long it is.
const PAGE_BYTES: usize = 4096;

/// Makes the edits and waits until every thread sees them. One that has been made already is
/// accepted; any other bytes are an error. On an error, some edits may have been made.
///
/// # Safety
///
/// The edits must not overlap, and the program must be sound with any subset of them made.
pub(super) unsafe fn apply(
    writer: &mut dyn CodeWriter,
    mut edits: Vec<Edit>,
) -> Result<(), Fallback> {
    edits.sort_unstable_by_key(|edit| edit.at);
    let joins = |edit: &Edit| Native::JOINS_FLIPS || !edit.flips;
    let together = |a: &Edit, b: &Edit| {
        joins(a) && joins(b) && a.at.0 / PAGE_BYTES == b.at.0 / PAGE_BYTES
    };
    let mut span = Vec::new();
    for group in edits.chunk_by(together) {
        let (start, last) = (group[0].at, &group[group.len() - 1]);
        span.resize(last.at.0 - start.0 + last.new.len(), 0);
        writer.read(start, &mut span)?;
        for edit in group {
            let bytes = &mut span[edit.at.0 - start.0..][..edit.new.len()];
            if *bytes != edit.old && *bytes != edit.new {
                return Err(Fallback::UnexpectedCode);
            }
            bytes.copy_from_slice(&edit.new);
        }
        // SAFETY: only the edits change anything, and the caller vouches for those. A flip cannot
        // be seen half made: see `Arch::jump_and_no_op` and `Arch::JOINS_FLIPS`.
        unsafe { writer.write(start, &span) }?;
    }
    writer.synchronize()
}
