//! Writes code in place through `/proc/self/mem`, which needs no writable page.

#![allow(unsafe_code)]

use core::ffi::CStr;
use core::sync::atomic::{AtomicU64, Ordering};
use std::io;
use std::os::unix::fs::FileExt;

use super::exclusion::Exclusive;
use super::lineage::{self, Uninherited};
use super::processor;
use crate::dispatch::patch::address::Address;
use crate::dispatch::patch::edit::{Edit, Span, SpanWriter};
use crate::dispatch::patch::refusal::Refusal;

const OPENING: &str = "opening /proc/self/mem";
const WRITING: &str = "writing /proc/self/mem";

/// Edits in one block share a write, which costs about the same however long it is.
const BLOCK_BYTES: usize = 4096;

/// This process's memory, opened for one batch of edits and locked with `flock`. That lock is the
/// only one that version 0.1.0 of this crate takes, so the other writer holds it too.
pub(super) struct ProcMem {
    file: Uninherited,
    has_written: bool,
}

impl ProcMem {
    pub(super) fn open(_: &Exclusive) -> Result<Self, Refusal> {
        Self::open_at(c"/proc/self/mem").or_else(|refusal| {
            if refusal.is_shortage() {
                return Err(refusal);
            }
            // `self` is the main thread, which has no memory once it has exited.
            Self::open_at(c"/proc/thread-self/mem").map_err(|_| refusal)
        })
    }

    fn open_at(path: &CStr) -> Result<Self, Refusal> {
        let file = Uninherited::open(path).map_err(|error| Refusal::of(OPENING, &error))?;
        while let Err(error) = file.lock() {
            if error.kind() != io::ErrorKind::Interrupted {
                return Err(Refusal::of("locking /proc/self/mem", &error));
            }
        }
        let memory = Self {
            file,
            has_written: false,
        };
        memory.prove_own()?;
        Ok(memory)
    }

    /// Where `/proc/self` is bind-mounted, a forked child opens its parent's memory, which looks
    /// just like its own. So this changes a word twice and watches the file follow. Kin count from
    /// other numbers, and while the file is locked its owner is not counting through it at all.
    fn prove_own(&self) -> Result<(), Refusal> {
        static COUNT: AtomicU64 = AtomicU64::new(0);
        static WITNESS: AtomicU64 = AtomicU64::new(0);
        for _ in 0..2 {
            let expected = lineage::current() ^ COUNT.fetch_add(1, Ordering::SeqCst);
            WITNESS.store(expected, Ordering::SeqCst);
            let mut found = [0; size_of::<u64>()];
            self.read(Address::of(&WITNESS), &mut found)?;
            if u64::from_ne_bytes(found) != expected {
                return Err(Refusal::Explained {
                    operation: OPENING,
                    reason: "it is not this process's memory",
                });
            }
        }
        Ok(())
    }

    fn read(&self, at: Address, into: &mut [u8]) -> Result<(), Refusal> {
        let read = self.file.read_exact_at(into, at.0 as u64);
        read.map_err(|error| Refusal::of("reading /proc/self/mem", &error))
    }
}

impl SpanWriter for ProcMem {
    fn joins(&self, edit: &Edit, next: &Edit) -> bool {
        (processor::JOINS_FLIPS || !edit.flips && !next.flips)
            && edit.at.0 / BLOCK_BYTES == (next.end().0 - 1) / BLOCK_BYTES
    }

    unsafe fn write(&mut self, span: Span<'_>) -> Result<(), Refusal> {
        let unsound = |reason| Refusal::Explained {
            operation: WRITING,
            reason,
        };
        if !processor::kernel_writes_flips_whole() {
            return Err(unsound("on this processor it may tear an instruction"));
        }
        let mut block = [0; BLOCK_BYTES];
        let code = block
            .get_mut(..span.len())
            .ok_or(unsound("an edit is too long"))?;
        self.read(span.start(), code)?;
        span.check(code)?;
        span.change(code);
        // A flip cannot be seen half made: see `Arch::jump_and_no_op` and `Arch::JOINS_FLIPS`.
        let written = self.file.write_at(code, span.start().0 as u64);
        let written = written.map_err(|error| Refusal::of(WRITING, &error))?;
        self.has_written = true;
        if written < code.len() {
            return Err(Refusal::of(WRITING, &io::ErrorKind::WriteZero.into()));
        }
        // SAFETY: the write succeeded, so the range is mapped.
        unsafe { processor::flush(span.start(), span.len()) };
        Ok(())
    }

    fn has_written(&self) -> bool {
        self.has_written
    }
}

impl Drop for ProcMem {
    fn drop(&mut self) {
        // Closing is not enough while a child of `posix_spawn` shares the lock.
        _ = self.file.unlock();
    }
}
