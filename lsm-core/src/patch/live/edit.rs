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
/// accepted; any other bytes are an error.
///
/// On an error it tries to put the old bytes back. That can fail too, and leave some edits made.
///
/// # Safety
///
/// The edits must not overlap, and the program must be sound with any subset of them made.
pub(super) unsafe fn apply(writer: &mut dyn CodeWriter, edits: Vec<Edit>) -> Result<(), Fallback> {
    let mut journal = Vec::new();
    let applied = spans(writer, edits).and_then(|spans| {
        for Span { at, old, new } in spans {
            journal.push((at, old));
            // SAFETY: only the edits change anything, and the caller vouches for those. A flip
            // cannot be seen half made: see `Arch::jump_and_no_op` and `Arch::JOINS_FLIPS`.
            unsafe { writer.write(at, &new) }?;
        }
        writer.synchronize()
    });
    if applied.is_err() {
        for (at, old) in journal {
            // SAFETY: this unmakes some of the edits, which leaves a subset of them made.
            _ = unsafe { writer.write(at, &old) };
        }
    }
    applied
}

/// Neighbouring edits, with the code between them.
struct Span {
    at: Address,
    old: Vec<u8>,
    new: Vec<u8>,
}

/// Groups edits into writes, and checks the bytes that they replace.
fn spans(writer: &mut dyn CodeWriter, mut edits: Vec<Edit>) -> Result<Vec<Span>, Fallback> {
    edits.sort_unstable_by_key(|edit| edit.at);
    let joins = |edit: &Edit| Native::JOINS_FLIPS || !edit.flips;
    let page = |edit: &Edit| edit.at.0 / PAGE_BYTES;
    let groups = edits.chunk_by(|a, b| joins(a) && joins(b) && page(a) == page(b));
    let spans = groups.map(|group| {
        let (at, last) = (group[0].at, &group[group.len() - 1]);
        let mut old = alloc::vec![0; last.at.0 - at.0 + last.new.len()];
        writer.read(at, &mut old)?;
        let mut new = old.clone();
        for edit in group {
            let bytes = &mut new[edit.at.0 - at.0..][..edit.new.len()];
            if *bytes != edit.old && *bytes != edit.new {
                return Err(Fallback::UnexpectedCode);
            }
            bytes.copy_from_slice(&edit.new);
        }
        Ok(Span { at, old, new })
    });
    spans.collect()
}
