//! The index of a hash map: which slot holds each key's value.
//!
//! Writers take turns. A lookup writes nothing: it walks a chain, and takes the writers' lock only
//! if one of them was at work meanwhile.

use std::collections::VecDeque;
use std::hash::{BuildHasher, Hasher};
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicU64, fence};
use std::sync::{Mutex, MutexGuard, PoisonError};

use super::words::Words;
use crate::bpf::size::word;

/// Slots beyond `max_entries`, so that a full map can still replace a value, and does not hand a
/// slot straight to another key while a program may still point to it.
pub const SPARE_SLOTS: u32 = 256;

pub struct Index {
    /// Odd while a writer changes a chain.
    version: AtomicU64,
    hasher: foldhash::fast::RandomState,
    /// Links, which are a slot plus one, or zero at the end of a chain.
    buckets: Words,
    /// For each slot, a link and then the key.
    entries: Words,
    entry_words: usize,
    slots: Mutex<Slots>,
}

#[derive(Default)]
struct Slots {
    /// Slots from this one on have never been used.
    fresh: u32,
    /// The longest unused first.
    freed: VecDeque<u32>,
}

impl Index {
    pub fn bytes(key_size: u32, slots: u64) -> u64 {
        let entry = 8 + u64::from(key_size).next_multiple_of(8) + size_of::<u32>() as u64;
        slots * entry + 8 * slots.next_power_of_two()
    }

    pub fn new(key_size: usize, slots: usize) -> Self {
        let entry_words = 1 + key_size.div_ceil(8);
        Self {
            version: AtomicU64::new(0),
            hasher: Default::default(),
            buckets: Words::zeroed(slots.next_power_of_two()),
            entries: Words::zeroed(slots * entry_words),
            entry_words,
            slots: Mutex::default(),
        }
    }

    #[inline]
    pub fn find(&self, key: &[u8]) -> Option<u32> {
        self.search(|moment| moment.find(key))
    }

    /// The same, where keys have at most eight bytes.
    #[inline(always)]
    #[cfg_attr(not(feature = "bpf-jit"), expect(dead_code))]
    pub fn find_word(&self, key: u64) -> Option<u32> {
        self.search(move |Moment { index, version }| {
            let (entries, _) = index.entries.as_chunks();
            let mut link = index.bucket(&key.to_le_bytes());
            loop {
                // The end of a chain wraps round to no entry.
                let slot = link.load(Relaxed).wrapping_sub(1);
                let [next, stored] = entries.get(slot as usize)?;
                if stored.load(Relaxed) == key {
                    return Some(slot as u32);
                }
                if index.version.load(Relaxed) != version {
                    return None;
                }
                link = next;
            }
        })
    }

    /// Gives what `search` finds while nothing changes. It may be called twice.
    #[inline(always)]
    pub fn search(&self, search: impl Fn(Moment<'_>) -> Option<u32>) -> Option<u32> {
        let (index, version) = (self, self.version.load(Acquire));
        let found = search(Moment { index, version });
        fence(Acquire);
        if version.is_multiple_of(2) && self.version.load(Relaxed) == version {
            return found;
        }
        self.search_in_turn(search)
    }

    #[cold]
    #[inline(never)]
    fn search_in_turn(&self, search: impl Fn(Moment<'_>) -> Option<u32>) -> Option<u32> {
        search(self.lock().moment())
    }

    pub fn lock(&self) -> Writer<'_> {
        Writer {
            index: self,
            slots: self.slots.lock().unwrap_or_else(PoisonError::into_inner),
        }
    }

    #[inline(always)]
    fn bucket(&self, key: &[u8]) -> &AtomicU64 {
        let mut hasher = self.hasher.build_hasher();
        match key.len() {
            ..=8 => hasher.write_u64(word(key)),
            _ => hasher.write(key),
        }
        &self.buckets[hasher.finish() as usize & (self.buckets.len() - 1)]
    }

    #[inline]
    fn entry(&self, slot: u32) -> &[AtomicU64] {
        &self.entries[slot as usize * self.entry_words..][..self.entry_words]
    }

    /// The key's slot, and the link that leads to it. It gives up once `version` is stale.
    #[inline(always)]
    fn walk(&self, key: &[u8], version: u64) -> Option<(&AtomicU64, u32)> {
        let (mut link, first) = (self.bucket(key), word(key));
        loop {
            let slot = link.load(Relaxed).checked_sub(1)? as u32;
            let ([next, start], rest) = self.entry(slot).split_first_chunk()?;
            let same = |(stored, bytes): (&AtomicU64, _)| stored.load(Relaxed) == word(bytes);
            let rest_is_same = || rest.is_empty() || rest.iter().zip(key[8..].chunks(8)).all(same);
            if start.load(Relaxed) == first && rest_is_same() {
                return Some((link, slot));
            }
            if self.version.load(Relaxed) != version {
                return None;
            }
            link = next;
        }
    }
}

/// An index at one version.
#[derive(Clone, Copy)]
pub struct Moment<'a> {
    index: &'a Index,
    version: u64,
}

impl Moment<'_> {
    #[inline(always)]
    pub fn find(self, key: &[u8]) -> Option<u32> {
        self.index.walk(key, self.version).map(|(_, slot)| slot)
    }
}

pub struct Writer<'a> {
    index: &'a Index,
    slots: MutexGuard<'a, Slots>,
}

impl<'a> Writer<'a> {
    pub fn len(&self) -> usize {
        self.slots.fresh as usize - self.slots.freed.len()
    }

    fn walk(&self, key: &[u8]) -> Option<(&'a AtomicU64, u32)> {
        self.index.walk(key, self.index.version.load(Relaxed))
    }

    pub fn moment(&self) -> Moment<'_> {
        let (index, version) = (self.index, self.index.version.load(Relaxed));
        Moment { index, version }
    }

    pub fn find(&self, key: &[u8]) -> Option<u32> {
        self.moment().find(key)
    }

    /// Removes the key that has `slot`, and says whether one did.
    pub fn vacate(&mut self, slot: u32, key_size: usize) -> bool {
        let key = self.key(slot, key_size);
        self.find(&key) == Some(slot) && self.remove(&key)
    }

    /// The last key that had `slot`.
    fn key(&self, slot: u32, key_size: usize) -> Vec<u8> {
        let mut key = vec![0; key_size];
        let at = (slot as usize * self.index.entry_words + 1) * 8;
        self.index.entries.read(at, &mut key);
        key
    }

    /// Moves `key` to a new slot, which `fill` prepares before any lookup can find it.
    pub fn insert(&mut self, key: &[u8], fill: impl FnOnce(u32)) {
        let index = self.index;
        let used_up = self.slots.fresh as usize * index.entry_words == index.entries.len();
        let slot = used_up.then(|| self.slots.freed.pop_front()).flatten();
        let slot = slot.unwrap_or_else(|| {
            self.slots.fresh += 1;
            self.slots.fresh - 1
        });
        fill(slot);
        self.change(|writer| {
            writer.unlink(key);
            let (entry, bucket) = (index.entry(slot), index.bucket(key));
            for (stored, bytes) in entry[1..].iter().zip(key.chunks(8)) {
                stored.store(word(bytes), Relaxed);
            }
            entry[0].store(bucket.load(Relaxed), Relaxed);
            bucket.store(u64::from(slot) + 1, Relaxed);
        });
    }

    pub fn remove(&mut self, key: &[u8]) -> bool {
        self.change(|writer| writer.unlink(key))
    }

    fn unlink(&mut self, key: &[u8]) -> bool {
        let Some((link, slot)) = self.walk(key) else {
            return false;
        };
        link.store(self.index.entry(slot)[0].load(Relaxed), Relaxed);
        self.slots.freed.push_back(slot);
        true
    }

    fn change<T>(&mut self, change: impl FnOnce(&mut Self) -> T) -> T {
        let version = self.index.version.load(Relaxed);
        self.index.version.store(version + 1, Relaxed);
        fence(Release);
        let result = change(self);
        self.index.version.store(version + 2, Release);
        result
    }

    pub fn keys(&self, key_size: usize) -> Vec<Vec<u8>> {
        let index = self.index;
        let mut keys = Vec::with_capacity(self.len());
        for mut link in index.buckets.iter() {
            while let Some(slot) = link.load(Relaxed).checked_sub(1) {
                keys.push(self.key(slot as u32, key_size));
                link = &index.entry(slot as u32)[0];
            }
        }
        keys
    }
}
