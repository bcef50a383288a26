//! One call's arguments, written down where compiled code can load them.
//!
//! A block is a row of 64-bit words, then one of slots, then one of handles of collections. It holds
//! only what `Inspect` gave, so a skipped field is not there to be read, and no word is ever taken
//! for an address.

#![allow(unsafe_code)]

use std::mem::MaybeUninit;
use std::slice;

use lsm_core::inspect::{Inspect, Kept};

use super::extent::{Extent, SLOT_WORDS};
use super::writer::Writer;
use crate::bpf::schema::{Args, CONTEXT, Rows, Slot};

/// The words that most hooks' blocks fit in, and the most that any may take.
pub const USUAL_WORDS: usize = 64;
pub const MOST_WORDS: usize = 2048;

/// Where a slot is in a block of `extent`, in bytes.
pub fn slot_offset(extent: Extent, slot: usize) -> usize {
    8 * extent.words + size_of::<Slot>() * slot
}

/// # Safety
///
/// `args` must be a block of this extent.
#[inline]
pub unsafe fn rows(extent: Extent, args: Args<'_>) -> Rows<'_, '_> {
    // SAFETY: `lend` has set the three rows, within `room` words.
    unsafe {
        let words = args.slice::<MaybeUninit<u64>>(extent.room()).as_ptr();
        let slots = words.add(extent.words);
        let handles = slots.add(SLOT_WORDS * extent.slots);
        Rows {
            origin: CONTEXT,
            words: slice::from_raw_parts(words.cast(), extent.words),
            slots: slice::from_raw_parts(slots.cast(), extent.slots),
            handles: slice::from_raw_parts(handles.cast(), extent.handles),
        }
    }
}

/// Atomic loads need this alignment, which `u64` lacks on some targets.
#[repr(C, align(8))]
struct Room<const WORDS: usize>([MaybeUninit<u64>; WORDS]);

/// Lends `arguments` as a block of `extent`. `None` if they have more parts than that, or fewer.
///
/// Once inlined, this is a store for each part.
#[inline(always)]
pub fn lend<const WORDS: usize, R>(
    extent: Extent,
    arguments: &impl Inspect,
    with: impl FnOnce(Args<'_>) -> R,
) -> Option<R> {
    let kept = Kept::new();
    let mut room = Room([const { MaybeUninit::uninit() }; WORDS]);
    let (words, rest) = room.0[..extent.room()].split_at_mut(extent.words);
    let (slots, handles) = rest.split_at_mut(SLOT_WORDS * extent.slots);
    let mut writer = Writer {
        words: row(words, extent.words, 0),
        slots: row(slots, extent.slots, Slot::EMPTY),
        handles: row(handles, extent.handles, None),
        kept: &kept,
        next: Extent::default(),
    };
    arguments.inspect(&mut writer);
    if !writer.is_complete() {
        return None;
    }
    Some(with(Args::new(&room)))
}

/// `len` copies of `blank`, at the start of `room`.
#[inline(always)]
fn row<T: Copy>(room: &mut [MaybeUninit<u64>], len: usize, blank: T) -> &mut [T] {
    assert!(len * size_of::<T>() <= size_of_val(room) && align_of::<T>() <= align_of::<u64>());
    // SAFETY: `room` is long enough and aligned, and may hold any bytes.
    let row = unsafe { slice::from_raw_parts_mut(room.as_mut_ptr().cast(), len) };
    row.fill(MaybeUninit::new(blank));
    // SAFETY: it has just been filled.
    unsafe { row.assume_init_mut() }
}
