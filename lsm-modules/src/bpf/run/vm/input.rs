//! The memory of bare bytecode, with a layout that compiled code can rely on, which a slice lacks.

#![allow(unsafe_code)]
#![cfg_attr(not(feature = "bpf-jit"), allow(dead_code))]

use std::marker::PhantomData;
use std::mem::offset_of;
use std::slice;

/// A `&mut [u8]`.
pub struct Input<'a> {
    start: *mut u8,
    len: usize,
    borrow: PhantomData<&'a mut [u8]>,
}

impl Input<'_> {
    pub const START: usize = offset_of!(Self, start);
    pub const LEN: usize = offset_of!(Self, len);

    #[inline(always)]
    pub fn get(&mut self) -> &mut [u8] {
        // SAFETY: these are the parts of a `&mut [u8]` that `self` holds alone.
        unsafe { slice::from_raw_parts_mut(self.start, self.len) }
    }
}

impl<'a> From<&'a mut [u8]> for Input<'a> {
    #[inline(always)]
    fn from(bytes: &'a mut [u8]) -> Self {
        Self {
            start: bytes.as_mut_ptr(),
            len: bytes.len(),
            borrow: PhantomData,
        }
    }
}
