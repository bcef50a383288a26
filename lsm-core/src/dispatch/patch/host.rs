//! Writes code through the host's own [`CodeWriter`].

#![allow(unsafe_code)]

use alloc::vec::Vec;
use core::ptr;

use super::arch::{Arch, Native};
use super::edit::{self, Direction, Edit, Span, SpanWriter};
use super::refusal::Refusal;
use crate::dispatch::code_writer::CodeWriter;
use crate::report::Fallback;

/// Makes or unmakes [sorted](edit::sorted) edits, and waits until every processor sees that.
///
/// # Safety
///
/// As for [`edit::apply`].
pub(super) unsafe fn write(
    writer: &dyn CodeWriter,
    edits: &[Edit],
    direction: Direction,
) -> Result<(), Fallback> {
    // A processor that passes an opened gate must see the stack that was published before it.
    writer.sync();
    // SAFETY: the caller's promise.
    let applied = unsafe { edit::apply(&mut Host(writer), edits, direction) };
    writer.sync();
    Ok(applied?)
}

struct Host<'a>(&'a dyn CodeWriter);

impl SpanWriter for Host<'_> {
    fn joins(&self, _: &Edit, _: &Edit) -> bool {
        false
    }

    unsafe fn write(&mut self, span: Span<'_>) -> Result<(), Refusal> {
        let failed = |reason| Refusal::Explained {
            operation: "the host's code writer",
            reason,
        };
        let read = || {
            let start = ptr::with_exposed_provenance::<u8>(span.start().0);
            // SAFETY: the span is a site or a blank, in code that the writer promises is readable.
            let bytes = (0..span.len()).map(|offset| unsafe { start.add(offset).read_volatile() });
            bytes.collect::<Vec<_>>()
        };
        let mut code = read();
        span.check(&code)?;
        span.change(&mut code);
        // Of a jump that may be running, the writer gets only the part that a flip changes.
        let is_fill = span.edits.iter().all(Edit::is_fill);
        let part = if is_fill {
            &code
        } else {
            &code[..Native::FLIP_BYTES]
        };
        // SAFETY: the caller's promise.
        unsafe { self.0.write(span.start().0, part) }.map_err(failed)?;
        if read() != code {
            return Err(failed("it reported a write that it did not make"));
        }
        Ok(())
    }
}
