//! Memory that programs on several threads, and the host, use at once.
//!
//! Programs may race on it, so Rust code touches it only through whole atomic words. Bytes are in
//! little-endian order.

#![allow(unsafe_code)]

use std::ops::Deref;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};

use crate::bpf::size::word;

pub struct Words(Box<[AtomicU64]>);

impl Words {
    /// Pages that are never written cost no memory.
    pub fn zeroed(words: usize) -> Self {
        // SAFETY: zero is a valid `AtomicU64`.
        Self(unsafe { Box::new_zeroed_slice(words).assume_init() })
    }

    pub fn read(&self, at: usize, out: &mut [u8]) {
        for (done, len) in pieces(at, out.len()) {
            out[done..][..len].copy_from_slice(&self.piece(at + done, len).to_le_bytes()[..len]);
        }
    }

    /// Reads up to eight bytes.
    pub fn load(&self, at: usize, len: usize) -> u64 {
        let pieces = pieces(at, len).map(|(done, len)| self.piece(at + done, len) << (8 * done));
        pieces.sum()
    }

    /// Reads `len` bytes within one word.
    fn piece(&self, at: usize, len: usize) -> u64 {
        (self.0[at / 8].load(Relaxed) >> (at % 8 * 8)) & (u64::MAX >> (64 - 8 * len))
    }

    /// Writes `len` bytes: `data`, and then zeros.
    pub fn write(&self, at: usize, len: usize, data: &[u8]) {
        for (done, len) in pieces(at, len) {
            let value = word(data.get(done..).unwrap_or_default());
            if len == 8 {
                self.0[(at + done) / 8].store(value, Relaxed);
            } else {
                self.update(at + done, len, |_| value);
            }
        }
    }

    /// Atomically changes `len` bytes within one word, and returns what they were.
    pub fn update(&self, at: usize, len: usize, change: impl Fn(u64) -> u64) -> u64 {
        let shift = at % 8 * 8;
        let mask = u64::MAX >> (64 - 8 * len) << shift;
        let merge = |word: u64| Some(word & !mask | change((word & mask) >> shift) << shift & mask);
        let (Ok(old) | Err(old)) = self.0[at / 8].fetch_update(SeqCst, SeqCst, merge);
        (old & mask) >> shift
    }
}

impl Deref for Words {
    type Target = [AtomicU64];

    #[inline]
    fn deref(&self) -> &[AtomicU64] {
        &self.0
    }
}

/// Splits `len` bytes from `at` at word boundaries: how many came before each piece, and its length.
fn pieces(at: usize, len: usize) -> impl Iterator<Item = (usize, usize)> {
    let mut done = 0;
    std::iter::from_fn(move || {
        let piece = (done, (8 - (at + done) % 8).min(len - done));
        done += piece.1;
        (piece.1 != 0).then_some(piece)
    })
}
