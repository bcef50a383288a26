//! The place of a string, a slice or a collection in a block, laid out for compiled code.

#![allow(unsafe_code)]
#![cfg_attr(not(feature = "bpf-jit"), allow(dead_code))]

use std::marker::PhantomData;
use std::mem::offset_of;
use std::ptr::NonNull;
use std::slice;

/// A [`Filling`]. If `start` is not NULL, it is the slice of `len` bytes there.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Slot<'a> {
    /// First, unlike a slice's. Otherwise one wide load copies both, and stalls on the two narrow
    /// stores with which the call site has just written them.
    len: usize,
    start: Option<NonNull<u8>>,
    borrow: PhantomData<&'a [u8]>,
}

#[derive(Clone, Copy)]
pub enum Filling<'a> {
    Text(&'a [u8]),
    /// By its place among the block's handles.
    Collection(usize),
    Hidden,
}

impl<'a> Slot<'a> {
    pub const START: u32 = offset_of!(Self, start) as u32;
    pub const LEN: u32 = offset_of!(Self, len) as u32;
    pub const EMPTY: Self = Self::new(Filling::Text(&[]));

    #[inline(always)]
    pub const fn new(filling: Filling<'a>) -> Self {
        let (start, len) = match filling {
            Filling::Text(text) => (Some(NonNull::from_ref(text).cast()), text.len()),
            Filling::Collection(index) => (None, index),
            Filling::Hidden => (None, usize::MAX),
        };
        let borrow = PhantomData;
        Self { len, start, borrow }
    }

    #[inline]
    pub fn get(self) -> Filling<'a> {
        match (self.start, self.len) {
            // SAFETY: these are the parts of a `&'a [u8]`.
            (Some(at), len) => Filling::Text(unsafe { slice::from_raw_parts(at.as_ptr(), len) }),
            (None, usize::MAX) => Filling::Hidden,
            (None, index) => Filling::Collection(index),
        }
    }
}
