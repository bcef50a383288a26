//! A run's stack, zeroed only as far down as it is used.

#![allow(unsafe_code)]

use std::mem::MaybeUninit;

use crate::bpf::limits::{CALL_DEPTH, FRAME_BYTES};

pub const STACK_BYTES: usize = CALL_DEPTH * FRAME_BYTES;
const _: () = assert!(
    STACK_BYTES <= u16::MAX as usize,
    "a machine keeps its frame in a `u16`"
);

#[repr(C, align(16))]
pub struct Stack {
    /// Every byte from this offset up is initialised. Compiled code keeps that true as well.
    ready: u32,
    _align: MaybeUninit<[u32; 3]>,
    bytes: [MaybeUninit<u8>; STACK_BYTES],
}

impl Stack {
    #[cfg(feature = "bpf-jit")]
    pub const READY: usize = std::mem::offset_of!(Self, ready);
    #[cfg(feature = "bpf-jit")]
    pub const BYTES: usize = std::mem::offset_of!(Self, bytes);

    #[inline(always)]
    pub fn new() -> Self {
        Self {
            ready: STACK_BYTES as u32,
            _align: MaybeUninit::uninit(),
            bytes: [MaybeUninit::uninit(); _],
        }
    }

    /// The bytes from `offset` to the top.
    #[inline]
    pub fn above(&mut self, offset: usize) -> &mut [u8] {
        let ready = self.ready as usize;
        if offset < ready {
            self.bytes[offset..ready].fill(MaybeUninit::new(0));
            self.ready = offset as u32;
        }
        // SAFETY: `offset` is now at least `ready`.
        unsafe { self.bytes[offset..].assume_init_mut() }
    }
}
