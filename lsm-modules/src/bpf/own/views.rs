//! One of a host's hooks, and the items of its collections, as the engine asks about them.

#![allow(unsafe_code)]

use lsm_core::inspect::{self, Kept, Visitor};

use super::block;
use super::extent::Extent;
use super::layout::{ItemLayout, Layout, Part, Source, View, When};
use super::writer::Writer;
use crate::bpf::error::Fault;
use crate::bpf::schema::{
    Args, Bytes, Collection, Contents, Field, Filling, ItemViews, Items, Known, Nul, OwnedRows,
    Rows, Size, Slot, Stored, Views, Within, address,
};

impl Layout {
    /// The parts of a record that end after `offset`.
    fn parts_from(&self, view: u32, offset: usize) -> Option<&[Part]> {
        let View::Record { parts, .. } = self.view(view)? else {
            return None;
        };
        Some(&parts[parts.partition_point(|part| part.end() <= offset)..])
    }

    #[inline]
    fn open_in<'a>(&self, rows: Rows<'_, 'a>, view: u32) -> Option<Contents<'a>> {
        let (slot, zeros, nul) = match *self.view(view)? {
            View::Record { size, .. } => return Some(Contents::Record { size }),
            // Only helpers look into it.
            View::Collection { .. } => return Some(Contents::Record { size: 0 }),
            View::Str { slot } => (slot, 1, Nul::Faults),
            View::Bytes { slot } => (slot, 0, Nul::Data),
        };
        match rows.slots[slot].get() {
            Filling::Text(bytes) => Some(Contents::Bytes(Bytes { bytes, zeros, nul })),
            Filling::Hidden => Some(Contents::Hidden),
            Filling::Collection(_) => None,
        }
    }

    #[inline]
    fn read_in(
        &self,
        Rows { origin, words, .. }: Rows<'_, '_>,
        view: u32,
        offset: usize,
        out: &mut [u8],
    ) -> Result<(), Fault> {
        let end = offset + out.len();
        let parts = self.parts_from(view, offset).ok_or(Fault::OutOfBounds)?;
        for part in parts.iter().take_while(|part| part.offset < end) {
            let value = match part.source {
                Source::Word(word) => words[word],
                Source::Pointer { view, when } if when.holds(words) => {
                    origin + (address(view) - address(0))
                }
                Source::Pointer { .. } | Source::Zero => 0,
            };
            let (from, to) = (part.offset.max(offset), part.end().min(end));
            let bytes = &value.to_le_bytes()[from - part.offset..to - part.offset];
            out[from - offset..to - offset].copy_from_slice(bytes);
        }
        Ok(())
    }

    #[inline]
    fn collection_in<'a>(&'a self, rows: Rows<'_, 'a>, view: u32) -> Result<Collection<'a>, Fault> {
        let Some(View::Collection { slot, shape }) = self.view(view) else {
            return Err(Fault::BadArgument);
        };
        let handle = match rows.slots[*slot].get() {
            Filling::Collection(index) => rows.handles[index],
            Filling::Hidden => return Err(Fault::Hidden),
            Filling::Text(_) => None,
        };
        let handle = handle.ok_or(Fault::Unknown)?;
        Ok(Collection { handle, shape })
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
// within that, each slot is within it too, and a layout never changes.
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
            Source::Pointer { view, when } => match when {
                When::Always => Field::Const(address(view)),
                When::Set(word) => Field::Pointer {
                    to: address(view),
                    present: stored(word, 0, size),
                },
                When::Case { word, index } => Field::Case {
                    to: address(view),
                    tag: stored(word, 0, size),
                    index,
                },
            },
        })
    }

    fn texts(&self) -> &[u32] {
        &self.texts
    }

    unsafe fn open<'a>(&self, args: Args<'a>, view: u32) -> Option<Contents<'a>> {
        // SAFETY: the caller's promise.
        self.open_in(unsafe { block::rows(self.extent(), args) }, view)
    }

    unsafe fn read(
        &self,
        args: Args<'_>,
        view: u32,
        offset: usize,
        out: &mut [u8],
    ) -> Result<(), Fault> {
        // SAFETY: the caller's promise.
        let rows = unsafe { block::rows(self.extent(), args) };
        self.read_in(rows, view, offset, out)
    }

    unsafe fn collection<'a>(&'a self, args: Args<'a>, view: u32) -> Result<Collection<'a>, Fault> {
        // SAFETY: the caller's promise.
        self.collection_in(unsafe { block::rows(self.extent(), args) }, view)
    }

    unsafe fn items<'a>(&self, args: Args<'a>, view: u32) -> Option<&'a Items<'a>> {
        let &View::Collection { slot, .. } = self.view(view)? else {
            return None;
        };
        // SAFETY: the caller's promise.
        let rows = unsafe { block::rows(self.extent(), args) };
        let Filling::Collection(index) = rows.slots.get(slot)?.get() else {
            return None;
        };
        Some(&rows.handles.get(index)?.as_ref()?.items)
    }
}

impl ItemViews for ItemLayout {
    fn count(&self) -> usize {
        self.layout.count()
    }

    fn room(&self) -> usize {
        self.layout.extent().room()
    }

    fn append<'a>(
        &self,
        mut parts: &[inspect::Part<'a>],
        kept: &'a Kept,
        to: &mut OwnedRows<'a>,
    ) -> Result<(), Fault> {
        fn more<T: Copy>(row: &mut Vec<T>, len: usize, blank: T) -> &mut [T] {
            let start = row.len();
            row.resize(start + len, blank);
            &mut row[start..]
        }
        let extent = self.layout.extent();
        let mut writer = Writer {
            words: more(&mut to.words, extent.words, 0),
            slots: more(&mut to.slots, extent.slots, Slot::EMPTY),
            handles: more(&mut to.handles, extent.handles, None),
            kept,
            next: Extent::default(),
        };
        if self.is_some {
            writer.integer(1);
        }
        let written = writer.replay(self.ty, &mut parts);
        (written.filter(|()| writer.is_complete())).ok_or(Fault::Unknown)
    }

    fn open<'a>(&self, rows: Rows<'_, 'a>, view: u32) -> Option<Contents<'a>> {
        self.layout.open_in(rows, view)
    }

    fn read(
        &self,
        rows: Rows<'_, '_>,
        view: u32,
        offset: usize,
        out: &mut [u8],
    ) -> Result<(), Fault> {
        self.layout.read_in(rows, view, offset, out)
    }

    fn collection<'a>(&'a self, rows: Rows<'_, 'a>, view: u32) -> Result<Collection<'a>, Fault> {
        self.layout.collection_in(rows, view)
    }
}
