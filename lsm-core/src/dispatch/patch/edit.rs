//! Checked changes to code, and the interface to whatever can write it.
//!
//! Nothing here or in one of Linux's writers allocates: a signal handler may interrupt a switch and call `fork`,
//! which takes the allocator's locks.

#![allow(unsafe_code)]

use alloc::vec::Vec;
use core::mem;

use super::address::Address;
use super::arch::{Arch, Native, Op};
use super::records::Jump;
use super::refusal::Refusal;
use crate::report::Fallback;

/// Writes the running program's code without making a page writable and executable at once.
///
/// No other writer may run meanwhile, since each rewrites the bytes around its edits.
pub(super) trait SpanWriter {
    /// Whether `next` can be made by the same write as `edit`, which comes just before it.
    fn joins(&self, edit: &Edit, next: &Edit) -> bool;

    /// [Checks](Span::check) the code and changes it. No thread sees half a flip.
    ///
    /// # Safety
    ///
    /// Every thread must be able to run the program after any part of this write.
    unsafe fn write(&mut self, span: Span<'_>) -> Result<(), Refusal>;

    /// Whether any write so far may have reached the code, even in part.
    #[cfg(all(feature = "std", target_os = "linux"))]
    fn has_written(&self) -> bool {
        true
    }
}

/// Turns `old` into `new`, of the same length.
#[derive(Clone, Debug)]
pub(super) struct Edit {
    pub(super) at: Address,
    pub(super) old: Vec<u8>,
    pub(super) new: Vec<u8>,
    /// Whether threads may be running the bytes that change.
    #[allow(dead_code, reason = "only Linux's writers join edits")]
    pub(super) flips: bool,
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

    /// Fills the blank behind `gate`, so that the site loads `pointer` and calls `target`.
    pub(super) fn fill_site(
        gate: &Jump,
        pointer: Address,
        target: Address,
    ) -> Result<Self, Fallback> {
        let blank = gate.at.add(Native::JUMP_BYTES);
        let mut code = Vec::with_capacity(Native::BLANK_BYTES);
        for op in [Op::Load(pointer), Op::Call(target)] {
            Native::encode(op, blank.add(code.len()), &mut code)?;
        }
        assert_eq!(code.len(), Native::BLANK_BYTES);
        Ok(Self::fill(blank, code))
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

    /// Whether this fills blank space.
    pub(super) fn is_fill(&self) -> bool {
        self.old.iter().all(|&byte| byte == Native::BLANK)
    }

    pub(super) fn reversed(mut self) -> Self {
        mem::swap(&mut self.old, &mut self.new);
        self
    }

    pub(super) fn end(&self) -> Address {
        self.at.add(self.new.len())
    }
}

/// Puts edits in the order that [`apply`] needs.
pub(super) fn sorted(mut edits: Vec<Edit>) -> Vec<Edit> {
    edits.sort_unstable_by_key(|edit| edit.at);
    edits
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Direction {
    Make,
    Unmake,
}

/// Neighbouring edits, with the code between them.
#[derive(Clone, Copy)]
pub(super) struct Span<'a> {
    /// At least one.
    pub(super) edits: &'a [Edit],
    pub(super) direction: Direction,
}

impl Span<'_> {
    pub(super) fn start(self) -> Address {
        self.edits[0].at
    }

    pub(super) fn len(self) -> usize {
        self.edits[self.edits.len() - 1].end().0 - self.start().0
    }

    /// Accepts the span's present `code` if each edit is unmade, made, or was cut short.
    pub(super) fn check(self, code: &[u8]) -> Result<(), Refusal> {
        let expected = self.edits.iter().all(|edit| {
            let found = &code[edit.at.0 - self.start().0..];
            let mut bytes = found.iter().zip(edit.old.iter().zip(&edit.new));
            bytes.all(|(found, (old, new))| found == old || found == new)
        });
        expected.then_some(()).ok_or(Refusal::UnexpectedCode)
    }

    /// Changes a copy of the span's code.
    pub(super) fn change(self, code: &mut [u8]) {
        for edit in self.edits {
            let bytes = match self.direction {
                Direction::Make => &edit.new,
                Direction::Unmake => &edit.old,
            };
            code[edit.at.0 - self.start().0..][..bytes.len()].copy_from_slice(bytes);
        }
    }
}

/// Makes or unmakes [sorted] edits. On an error it tries to go back, which can fail too.
///
/// # Safety
///
/// The edits must not overlap, and the program must be sound with any subset of them made.
pub(super) unsafe fn apply(
    writer: &mut dyn SpanWriter,
    edits: &[Edit],
    direction: Direction,
) -> Result<(), Refusal> {
    // SAFETY: only the edits change anything, and the caller vouches for those.
    let mut write = |edits, direction| unsafe { write_spans(writer, edits, direction) };
    write(edits, direction).map_err(|(tried, refusal)| {
        let back = match direction {
            Direction::Make => Direction::Unmake,
            Direction::Unmake => Direction::Make,
        };
        _ = write(&edits[..tried], back);
        refusal
    })
}

/// [`apply`], but an error only says how many edits were tried.
unsafe fn write_spans(
    writer: &mut dyn SpanWriter,
    edits: &[Edit],
    direction: Direction,
) -> Result<(), (usize, Refusal)> {
    let mut tried = 0;
    loop {
        let mut groups = edits[tried..].chunk_by(|edit, next| writer.joins(edit, next));
        let Some(edits) = groups.next() else {
            return Ok(());
        };
        tried += edits.len();
        // SAFETY: the caller's promise.
        unsafe { writer.write(Span { edits, direction }) }.map_err(|refusal| (tried, refusal))?;
    }
}
