//! Chooses a writer for each batch of edits, within what the administrator and the host allow.
//!
//! Hosts' seccomp filters were written for `prctl`, `membarrier`, `openat`, `flock`, `pread64`,
//! `pwrite64` and `close`. Nothing but [`Remap`] may make another system call.

#![allow(unsafe_code)]

use alloc::boxed::Box;
use core::ffi::c_int;

use super::exclusion::Exclusive;
use super::image::Image;
use super::lineage;
use super::lock::Lock;
use super::proc_mem::ProcMem;
use super::remap::Remap;
use super::restrictions::{may_be_filtered, memory_deny_write_execute};
#[cfg(test)]
use super::tests::apply_within_budget as apply;
use crate::dispatch::patch::address::Address;
#[cfg(not(test))]
use crate::dispatch::patch::edit::apply;
use crate::dispatch::patch::edit::{Direction, Edit, SpanWriter};
use crate::dispatch::patch::refusal::Refusal;
use crate::report::{Fallback, Writer};

/// The ways to write one executable's or library's code.
pub(super) struct Writers {
    image: Image,
    allow_remap: bool,
    /// Why boot could not write in place. Switches then do not try, since boot has not shown that
    /// an emulator would notice such a write.
    refused_at_boot: Option<Refusal>,
}

pub(super) struct Failure {
    cause: Cause,
    /// Whether some thread may see some of the edits.
    pub(super) wrote: bool,
}

enum Cause {
    Refused(Refusal),
    RemapNotAllowed(Refusal),
}

impl From<Refusal> for Cause {
    fn from(refusal: Refusal) -> Self {
        Self::Refused(refusal)
    }
}

impl From<Failure> for Fallback {
    fn from(failure: Failure) -> Self {
        match failure.cause {
            Cause::Refused(refusal) => refusal.into(),
            Cause::RemapNotAllowed(refusal) => Self::RemapNotAllowed {
                refusal: Box::new(refusal.into()),
            },
        }
    }
}

impl Writers {
    pub(super) fn new(image: Image, allow_remap: bool) -> Self {
        Self {
            image,
            allow_remap,
            refused_at_boot: None,
        }
    }

    pub(super) fn chosen_at_boot(&self) -> Writer {
        self.refused_at_boot
            .map_or(Writer::ProcMem, |_| Writer::Remap)
    }

    /// Whether a seccomp filter that allows all that boot's first choice needs would stop a switch.
    pub(super) fn a_filter_would_stop_switches(&self) -> bool {
        self.refused_at_boot.is_some() && !self.allow_remap
    }

    /// [`write`](Self::write), with its promise, and remembers which writer it took.
    pub(super) unsafe fn write_at_boot(
        &mut self,
        exclusive: &Exclusive,
        edits: &[Edit],
        direction: Direction,
    ) -> Result<(), Failure> {
        // SAFETY: the caller's promise.
        self.refused_at_boot = unsafe { self.write(exclusive, edits, direction) }?;
        Ok(())
    }

    /// Makes or unmakes [sorted](crate::dispatch::patch::edit::sorted) edits, and waits until every thread sees that.
    /// If they were not written in place, it says why. An error may leave any subset of them made.
    ///
    /// # Safety
    ///
    /// The edits must not overlap, and the program must be sound with any subset of them made.
    pub(super) unsafe fn write(
        &self,
        exclusive: &Exclusive,
        edits: &[Edit],
        direction: Direction,
    ) -> Result<Option<Refusal>, Failure> {
        let mut wrote = false;
        loop {
            let process = lineage::current();
            let written = self.with_a_writer(exclusive, |writer| {
                // SAFETY: the caller's promise.
                let applied = unsafe { apply(writer, edits, direction) };
                wrote |= writer.has_written();
                applied
            });
            // Otherwise a signal handler forked, and this is the child, whose descriptor was spoilt.
            if lineage::current() == process {
                return written.map_err(|cause| Failure { cause, wrote });
            }
        }
    }

    fn with_a_writer(
        &self,
        exclusive: &Exclusive,
        mut apply: impl FnMut(&mut dyn SpanWriter) -> Result<(), Refusal>,
    ) -> Result<Option<Refusal>, Cause> {
        // The kernel would let a write in place through, but the administrator asked for no new code.
        if memory_deny_write_execute() {
            return Err(Refusal::Forbidden.into());
        }
        membarrier(libc::MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED_SYNC_CORE)?;

        // Open until the end whichever writer is used, for the sake of its lock.
        let mut memory = ProcMem::open(exclusive);
        let refusal = match &mut memory {
            Ok(memory) => self.refused_at_boot.or_else(|| apply(memory).err()),
            Err(refusal) if self.needs_file_lock(*refusal) => return Err((*refusal).into()),
            Err(refusal) => Some(*refusal),
        };
        match refusal {
            None => {}
            Some(refusal @ (Refusal::UnexpectedCode | Refusal::Forbidden)) => {
                return Err(refusal.into());
            }
            Some(refusal) if !self.allow_remap && may_be_filtered() => {
                return Err(Cause::RemapNotAllowed(refusal));
            }
            Some(_) => apply(&mut Remap::open(&self.image)?)?,
        }
        membarrier(libc::MEMBARRIER_CMD_PRIVATE_EXPEDITED_SYNC_CORE)?;
        Ok(refusal)
    }

    /// Whether another version of this crate could be writing, now that `/proc/self/mem` cannot be
    /// locked. It may have taken the last descriptor; or this one is in a Rust `dylib`, and does not
    /// have the lock of the image that it writes.
    fn needs_file_lock(&self, refusal: Refusal) -> bool {
        refusal.is_shortage() || !self.image.contains(Address::of(Lock::get()))
    }
}

fn membarrier(command: c_int) -> Result<(), Refusal> {
    // SAFETY: `membarrier` takes no pointer.
    match unsafe { libc::syscall(libc::SYS_membarrier, command, 0, 0) } {
        0 => Ok(()),
        _ => Err(Refusal::last("membarrier")),
    }
}
