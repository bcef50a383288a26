//! One of a host's hooks, as the engine asks about it.

#![allow(unsafe_code)]

use super::layout::{Layout, Part, Source, View};
use crate::bpf::error::Fault;
use crate::bpf::schema::{
    Args, Bytes, Contents, Field, Known, Nul, Size, Stored, Views, Within, address,
};

impl Layout {
    /// The parts of a record that end after `offset`.
    fn parts_from(&self, view: u32, offset: usize) -> Option<&[Part]> {
        let View::Record { parts, .. } = self.view(view)? else {
            return None;
        };
        Some(&parts[parts.partition_point(|part| part.end() <= offset)..])
    }
}

/// `size` bytes, from `within` a word. The loader refuses a big-endian host.
fn stored(word: usize, within: usize, size: Size) -> Stored {
    Stored {
        within: Within::Block,
        offset: (8 * word + within) as u32,
        size,
        known: Known::Always,
    }
}

// SAFETY: the hook's blocks have the layout's extent. Each field is an aligned part of one word
// within that, and a layout never changes.
unsafe impl Views for Layout {
    fn field(&self, view: u32, offset: usize, size: Size) -> Option<Field> {
        let part = self.parts_from(view, offset)?.first()?;
        let within = offset.checked_sub(part.offset)?;
        if within + size.bytes() > part.size || !within.is_multiple_of(size.bytes()) {
            return None;
        }
        Some(match part.source {
            Source::Zero => Field::Const(0),
            Source::Word(word) => Field::Stored(stored(word, within, size)),
            Source::Pointer { .. } if size != Size::Double => return None,
            Source::Pointer { view, present } => match present {
                None => Field::Const(address(view)),
                Some(word) => Field::Pointer {
                    to: address(view),
                    present: stored(word, 0, size),
                },
            },
        })
    }

    unsafe fn open<'a>(&self, args: Args<'a>, view: u32) -> Option<Contents<'a>> {
        let (text, zeros, nul) = match *self.view(view)? {
            View::Record { size, .. } => return Some(Contents::Record { size }),
            View::Str { text } => (text, 1, Nul::Faults),
            View::Bytes { text } => (text, 0, Nul::Data),
        };
        // SAFETY: the caller's promise.
        let (_, texts) = unsafe { self.extent().rows(args) };
        let bytes = texts[text];
        Some(Contents::Bytes(Bytes { bytes, zeros, nul }))
    }

    unsafe fn read(
        &self,
        args: Args<'_>,
        view: u32,
        offset: usize,
        out: &mut [u8],
    ) -> Result<(), Fault> {
        // SAFETY: the caller's promise.
        let (words, _) = unsafe { self.extent().rows(args) };
        let end = offset + out.len();
        let parts = self.parts_from(view, offset).ok_or(Fault::OutOfBounds)?;
        for part in parts.iter().take_while(|part| part.offset < end) {
            let value = match part.source {
                Source::Word(word) => words[word],
                Source::Pointer { view, present } if present.is_none_or(|at| words[at] != 0) => {
                    address(view)
                }
                Source::Pointer { .. } | Source::Zero => 0,
            };
            let (from, to) = (part.offset.max(offset), part.end().min(end));
            let bytes = &value.to_le_bytes()[from - part.offset..to - part.offset];
            out[from - offset..to - offset].copy_from_slice(bytes);
        }
        Ok(())
    }
}
