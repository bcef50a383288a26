//! Writes code by editing a copy of its pages, and moving the copy over them.
//!
//! The kernel makes the move under the lock that page faults take, so a thread that runs the pages
//! meanwhile waits, and sees all of the old ones or all of the new.

#![allow(unsafe_code)]

use core::ffi::{c_int, c_void};
use core::{mem, ptr, slice};
use std::os::fd::AsRawFd;

use super::image::Image;
use super::image_file::ImageFile;
use super::processor;
use crate::dispatch::patch::address::Address;
use crate::dispatch::patch::edit::{Edit, Span, SpanWriter};
use crate::dispatch::patch::refusal::Refusal;

pub(super) struct Remap<'a> {
    image: &'a Image,
    /// Without it the copies are anonymous, and profilers cannot name their code.
    file: Option<ImageFile>,
    page_bytes: usize,
    has_written: bool,
}

impl<'a> Remap<'a> {
    pub(super) fn open(image: &'a Image) -> Result<Self, Refusal> {
        // SAFETY: `getauxval` has no precondition.
        let page_bytes = unsafe { libc::getauxval(libc::AT_PAGESZ) } as usize;
        // SELinux asks for `execmem` only when anonymous memory is made executable. A copy mapped
        // from the file would get round an administrator who has denied that.
        Pages::anonymous(page_bytes)?.protect(libc::PROT_READ | libc::PROT_EXEC)?;
        Ok(Self {
            image,
            file: image.header().and_then(ImageFile::open),
            page_bytes,
            has_written: false,
        })
    }

    fn named_pages(&mut self, offset: u64, len: usize) -> Option<Pages> {
        // A page wholly past the end of a file cannot be touched.
        let last_page = offset + (len - self.page_bytes) as u64;
        let file = self.file.as_mut().filter(|file| last_page < file.len)?;
        let pages = Pages::map(len, 0, file.file.as_raw_fd(), offset).ok()?;
        file.confirm(Address::of(pages.start)).then_some(pages)
    }
}

impl SpanWriter for Remap<'_> {
    fn joins(&self, edit: &Edit, next: &Edit) -> bool {
        next.at.0 / self.page_bytes <= (edit.end().0 - 1) / self.page_bytes + 1
    }

    unsafe fn write(&mut self, span: Span<'_>) -> Result<(), Refusal> {
        let code = span.start()..span.start().add(span.len());
        let offset = self.image.offset_of_code(code).ok_or(Refusal::Explained {
            operation: "copying code",
            reason: "it is not in a readable, read-only segment",
        })?;
        let lead = span.start().0 % self.page_bytes;
        let start = Address(span.start().0 - lead);
        let len = (lead + span.len()).next_multiple_of(self.page_bytes);
        // SAFETY: these are the pages of a readable segment, and no other writer is running.
        let original = unsafe { slice::from_raw_parts(ptr::with_exposed_provenance(start.0), len) };
        span.check(&original[lead..])?;

        let protection = self.image.code_protection();
        let edited = |pages: Pages| {
            // SAFETY: the new pages are writable, as long as `original`, and known to nothing else.
            let copy = unsafe { slice::from_raw_parts_mut(pages.start.cast::<u8>(), len) };
            copy.copy_from_slice(original);
            span.change(&mut copy[lead..]);
            pages.protect(protection).map(|()| pages)
        };
        let named = offset
            .checked_sub(lead as u64)
            .and_then(|at| self.named_pages(at, len));
        let copy = match named.map(edited) {
            Some(Ok(copy)) => copy,
            // SELinux may allow `execmem` and not `execmod`.
            _ => {
                self.file = None;
                edited(Pages::anonymous(len)?)?
            }
        };
        // SAFETY: the copy differs only by the edits, which the caller vouches for.
        unsafe { copy.replace(start) }?;
        self.has_written = true;
        Ok(())
    }

    fn has_written(&self) -> bool {
        self.has_written
    }
}

/// A private mapping, unmapped when dropped.
struct Pages {
    start: *mut c_void,
    len: usize,
}

impl Pages {
    fn anonymous(len: usize) -> Result<Self, Refusal> {
        Self::map(len, libc::MAP_ANONYMOUS, -1, 0)
    }

    /// Without `PROT_READ`, which makes pages executable under the `READ_IMPLIES_EXEC` personality.
    fn map(len: usize, flags: c_int, file: c_int, offset: u64) -> Result<Self, Refusal> {
        let (flags, offset) = (
            flags | libc::MAP_PRIVATE | libc::MAP_POPULATE,
            offset.cast_signed(),
        );
        // SAFETY: the kernel chooses an unused address.
        match unsafe { libc::mmap(ptr::null_mut(), len, libc::PROT_WRITE, flags, file, offset) } {
            libc::MAP_FAILED => Err(Refusal::last("mapping a copy of the code")),
            start => Ok(Self { start, len }),
        }
    }

    fn protect(&self, protection: c_int) -> Result<(), Refusal> {
        // SAFETY: the mapping is this value's own, and nothing borrows it.
        match unsafe { libc::mprotect(self.start, self.len, protection) } {
            0 => Ok(()),
            _ => Err(Refusal::last("making a copy of the code executable")),
        }
    }

    /// # Safety
    ///
    /// These pages must be readable, and the program must be sound with them in place of those at
    /// `target`.
    unsafe fn replace(self, target: Address) -> Result<(), Refusal> {
        let (len, flags) = (self.len, libc::MREMAP_MAYMOVE | libc::MREMAP_FIXED);
        let to = ptr::with_exposed_provenance_mut::<c_void>(target.0);
        // SAFETY: the caller's promise. Each range is mapped when it is flushed.
        unsafe {
            // Threads may fetch from the pages as soon as they arrive.
            processor::flush(Address::of(self.start), len);
            if libc::mremap(self.start, len, len, flags, to) != to {
                return Err(Refusal::last("moving a copy of the code into place"));
            }
            mem::forget(self);
            processor::flush(target, len);
        }
        Ok(())
    }
}

impl Drop for Pages {
    fn drop(&mut self) {
        // SAFETY: the mapping is this value's own.
        unsafe { libc::munmap(self.start, self.len) };
    }
}
