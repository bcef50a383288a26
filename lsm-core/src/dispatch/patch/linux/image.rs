//! What the loader knows of the executable or library whose code is written.

#![allow(unsafe_code)]

use alloc::vec::Vec;
use core::ffi::{c_int, c_void};
use core::ops::Range;
use core::{ptr, slice};

use libc::{Elf64_Phdr, PF_R, PF_W, PF_X, PT_LOAD};

use crate::dispatch::patch::address::Address;

/// Read at boot, since asking the loader takes a lock that a forked child may find held.
#[derive(Default)]
pub(super) struct Image {
    segments: Vec<Segment>,
    /// Whether the code is marked for aarch64's branch target identification.
    marked_for_bti: bool,
}

struct Segment {
    memory: Range<Address>,
    file_offset: u64,
    flags: u32,
}

impl Image {
    /// Has no segment if the loader does not know `address`.
    pub(super) fn containing(address: Address) -> Self {
        type Search = (Address, Image);
        unsafe extern "C" fn visit(
            info: *mut libc::dl_phdr_info,
            _: usize,
            search: *mut c_void,
        ) -> c_int {
            // SAFETY: the loader describes an object that stays loaded during the call, and hands
            // back the `Search` below.
            let (image, (address, found)) =
                unsafe { (Image::of(&*info), &mut *search.cast::<Search>()) };
            let is_it = image.contains(*address);
            if is_it {
                *found = image;
            }
            is_it.into()
        }
        let mut search: Search = (address, Self::default());
        // SAFETY: `visit` takes a `Search`, and does not unwind.
        unsafe { libc::dl_iterate_phdr(Some(visit), (&raw mut search).cast()) };
        search.1
    }

    /// # Safety
    ///
    /// `info` must describe a loaded object.
    unsafe fn of(info: &libc::dl_phdr_info) -> Self {
        const PT_GNU_PROPERTY: u32 = 0x6474_e553;
        if info.dlpi_phdr.is_null() {
            return Self::default();
        }
        // SAFETY: the caller's promise.
        let headers = unsafe { slice::from_raw_parts(info.dlpi_phdr, info.dlpi_phnum.into()) };
        let of_type = |kind| headers.iter().filter(move |header| header.p_type == kind);
        let start =
            |header: &Elf64_Phdr| Address(info.dlpi_addr.wrapping_add(header.p_vaddr) as usize);
        let segments = of_type(PT_LOAD).map(|header| Segment {
            memory: start(header)..start(header).add(header.p_memsz as usize),
            file_offset: header.p_offset,
            flags: header.p_flags,
        });
        let mut notes = of_type(PT_GNU_PROPERTY).map(|header| {
            let note = ptr::with_exposed_provenance(start(header).0);
            // SAFETY: the note is loaded and constant; the loader reads it there too.
            unsafe { slice::from_raw_parts(note, header.p_memsz as usize) }
        });
        Self {
            segments: segments.collect(),
            marked_for_bti: cfg!(target_arch = "aarch64") && notes.any(marks_bti),
        }
    }

    pub(super) fn contains(&self, address: Address) -> bool {
        self.segments
            .iter()
            .any(|segment| segment.memory.contains(&address))
    }

    /// Whether a tool has added code since the link. `llvm-bolt` may move only the hot functions, and
    /// leaves their old copies intact, so neither the probe nor the sites' bytes need show it. Linkers
    /// put code before writable data, and such tools append theirs.
    pub(super) fn has_appended_code(&self) -> bool {
        let mut from_data = self
            .segments
            .iter()
            .skip_while(|segment| segment.flags & PF_W == 0);
        from_data.any(|segment| segment.flags & PF_X != 0)
    }

    /// Where the start of the file is mapped.
    pub(super) fn header(&self) -> Option<Address> {
        let first = self
            .segments
            .iter()
            .find(|segment| segment.file_offset == 0);
        first.map(|segment| segment.memory.start)
    }

    /// Where `range` starts in the file, if it is all code that can be read and not written.
    pub(super) fn offset_of_code(&self, range: Range<Address>) -> Option<u64> {
        let segment = self.segments.iter().find(|segment| {
            segment.memory.contains(&range.start)
                && range.end <= segment.memory.end
                && segment.flags & (PF_R | PF_W | PF_X) == PF_R | PF_X
        })?;
        Some(segment.file_offset + (range.start.0 - segment.memory.start.0) as u64)
    }

    /// The protection that the loader gives this image's code.
    pub(super) fn code_protection(&self) -> c_int {
        const HWCAP2_BTI: libc::c_ulong = 1 << 17;
        const PROT_BTI: c_int = 0x10;
        // SAFETY: `getauxval` has no precondition.
        let guarded =
            self.marked_for_bti && unsafe { libc::getauxval(libc::AT_HWCAP2) } & HWCAP2_BTI != 0;
        libc::PROT_READ | libc::PROT_EXEC | if guarded { PROT_BTI } else { 0 }
    }
}

/// Reads a `.note.gnu.property`: a header, then properties of a type, a size and padded data.
fn marks_bti(note: &[u8]) -> bool {
    const HEADER_BYTES: usize = 16;
    const AARCH64_FEATURE_1_AND: u32 = 0xc000_0000;
    const BTI: u32 = 1;
    let word = |at: usize| Some(u32::from_ne_bytes(*note.get(at..)?.first_chunk()?));
    let mut at = HEADER_BYTES;
    while let (Some(kind), Some(size)) = (word(at), word(at + 4)) {
        if kind == AARCH64_FEATURE_1_AND {
            return word(at + 8).is_some_and(|features| features & BTI != 0);
        }
        at += 8 + (size as usize).next_multiple_of(8);
    }
    false
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_bti_mark_is_found_behind_other_properties() {
        let marks = |properties: &[u32]| {
            let header = [
                4,
                4 * properties.len() as u32,
                5,
                u32::from_ne_bytes(*b"GNU\0"),
            ];
            let words = header.iter().chain(properties);
            marks_bti(
                &words
                    .flat_map(|word| word.to_ne_bytes())
                    .collect::<Vec<_>>(),
            )
        };
        assert!(marks(&[0xc000_0000, 4, 0b11, 0]));
        assert!(marks(&[0xb000_8000, 4, 0, 0, 0xc000_0000, 4, 0b01, 0]));
        assert!(!marks(&[0xb000_8000, 4, 1, 0, 0xc000_0000, 4, 0b10, 0]));
        assert!(!marks(&[0xc000_0000, 4]));
    }
}
