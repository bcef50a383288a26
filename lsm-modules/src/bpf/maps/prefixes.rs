//! Longest-prefix match: a hash look-up for each length of prefix in use, the longest first.
//!
//! A key is a number of bits, as a `u32`, and then the data.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU32, AtomicU64};

use super::hash::Moment;

pub const LENGTH_BYTES: usize = size_of::<u32>();
/// As in Linux.
pub const MOST_KEY_BYTES: usize = LENGTH_BYTES + 256;

/// Only the index's writer changes it.
pub struct Prefixes {
    /// How many keys have each length.
    counts: Box<[AtomicU32]>,
    /// A bit for each count that is not zero.
    in_use: Box<[AtomicU64]>,
}

/// `None` if the key claims more bits than it has.
fn length(key: &[u8]) -> Option<usize> {
    let (&length, data) = key.split_first_chunk()?;
    Some(u32::from_le_bytes(length) as usize).filter(|&length| length <= 8 * data.len())
}

fn shorten(key: &mut [u8], length: usize) {
    key[..LENGTH_BYTES].copy_from_slice(&(length as u32).to_le_bytes());
    if let Some((last, rest)) = key[LENGTH_BYTES + length / 8..].split_first_mut() {
        *last &= !(0xff >> (length % 8));
        rest.fill(0);
    }
}

/// The key as it is stored, with zeros after its prefix.
pub fn canonical(key: &[u8]) -> Option<Vec<u8>> {
    let mut stored = key.to_vec();
    shorten(&mut stored, length(key)?);
    Some(stored)
}

impl Prefixes {
    pub fn new(key_size: usize) -> Self {
        let lengths = 8 * (key_size - LENGTH_BYTES) + 1;
        Self {
            counts: (0..lengths).map(|_| AtomicU32::new(0)).collect(),
            in_use: (0..lengths.div_ceil(64)).map(|_| 0.into()).collect(),
        }
    }

    /// The most look-ups that a search takes.
    pub fn lengths(&self) -> u32 {
        let counts = (self.in_use.iter()).map(|bits| bits.load(Relaxed).count_ones());
        counts.sum()
    }

    pub fn longest(&self, index: Moment<'_>, key: &[u8]) -> Option<u32> {
        let most = length(key)?;
        let prefix = &mut [0; MOST_KEY_BYTES][..key.len()];
        prefix.copy_from_slice(key);
        for (word, bits) in self.in_use[..=most / 64].iter().enumerate().rev() {
            let mut bits = bits.load(Relaxed);
            while let Some(bit) = bits.checked_ilog2() {
                bits ^= 1 << bit;
                let length = 64 * word + bit as usize;
                if length <= most {
                    shorten(prefix, length);
                    if let Some(slot) = index.find(prefix) {
                        return Some(slot);
                    }
                }
            }
        }
        None
    }

    /// Comes before the index gets the key.
    pub fn add(&self, key: &[u8]) {
        if let Some(length) = length(key) {
            self.counts[length].fetch_add(1, Relaxed);
            self.in_use[length / 64].fetch_or(1 << (length % 64), Relaxed);
        }
    }

    /// Comes after the index has lost the key.
    pub fn remove(&self, key: &[u8]) {
        if let Some(length) = length(key)
            && self.counts[length].fetch_sub(1, Relaxed) == 1
        {
            self.in_use[length / 64].fetch_and(!(1 << (length % 64)), Relaxed);
        }
    }
}
