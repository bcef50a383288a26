//! Which entry a full LRU map gives up: the next, in a circle, that has not been used since the
//! hand last passed it. Linux's order is approximate too.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};

use super::hash::Writer;

pub struct Recency {
    /// By slot.
    used: Box<[AtomicBool]>,
    /// Only the index's writer moves it.
    hand: AtomicUsize,
}

impl Recency {
    pub fn new(slots: usize) -> Self {
        Self {
            used: (0..slots).map(|_| AtomicBool::new(false)).collect(),
            hand: AtomicUsize::new(0),
        }
    }

    #[inline]
    pub fn touch(&self, slot: u32) {
        // Threads that look up the same key then share its cache line.
        let used = &self.used[slot as usize];
        if !used.load(Relaxed) {
            used.store(true, Relaxed);
        }
    }

    pub fn mark(&self, slot: u32, used: bool) {
        self.used[slot as usize].store(used, Relaxed);
    }

    /// Removes one key. There must be one.
    pub fn evict(&self, writer: &mut Writer<'_>, key_size: usize) {
        let (start, slots) = (self.hand.load(Relaxed), self.used.len());
        for step in 0.. {
            let slot = (start + step) % slots;
            // Look-ups could keep every mark set for ever, so marks count for one round.
            let spared = self.used[slot].swap(false, Relaxed) && step < slots;
            if !spared && writer.vacate(slot as u32, key_size) {
                return self.hand.store(slot + 1, Relaxed);
            }
        }
    }
}
