//! The access vector cache.
//!
//! Each word holds 32 permission bits under a tag made of the two SIDs, and the set's position
//! fixes the class. A word is therefore true on its own, and readers need no lock or retry.
//!
//! The server fills the cache under its read lock and clears it under its write lock, so no
//! answer outlives the policy that gave it.

use super::classes::ClassIndex;
use super::sids::SidIndex;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU64, AtomicUsize};

/// Also the most classes, since each must have its own set for a pair of SIDs.
pub(super) const SETS: usize = 4096;
const WAYS: usize = 4;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Entry {
    /// What a check lets through, permissive mode included.
    pub granted: u32,
    /// The permissions that may call for a record.
    pub audited: u32,
}

#[derive(Clone, Copy)]
pub(super) struct Key {
    tag: u32,
    set: usize,
}

impl Key {
    #[inline(always)]
    pub fn new(source: SidIndex, target: SidIndex, class: ClassIndex) -> Self {
        let tag = u32::from(source.0) << 16 | u32::from(target.0);
        let hash = tag.wrapping_mul(0x9e37_79b1) >> (u32::BITS - SETS.ilog2());
        Self {
            tag,
            set: (hash ^ u32::from(class.0)) as usize % SETS,
        }
    }

    #[inline(always)]
    fn read(self, word: &AtomicU64) -> Option<u32> {
        let word = word.load(Relaxed);
        (word as u32 == self.tag).then_some((word >> 32) as u32)
    }

    fn write(self, word: &AtomicU64, bits: u32) {
        word.store(u64::from(bits) << 32 | u64::from(self.tag), Relaxed);
    }
}

/// Both words are zero when empty, which grants nothing.
#[derive(Default)]
struct Way {
    granted: AtomicU64,
    audited: AtomicU64,
}

#[derive(Default)]
#[repr(align(64))]
struct Set([Way; WAYS]);

pub(super) struct Cache {
    sets: Box<[Set; SETS]>,
    /// Boxed, to keep writes off the cache lines that every check reads.
    evictions: Box<AtomicUsize>,
}

impl Cache {
    pub fn new() -> Self {
        let sets: Box<[Set]> = (0..SETS).map(|_| Set::default()).collect();
        let sets = sets
            .try_into()
            .unwrap_or_else(|_| unreachable!("there are SETS sets"));
        Self {
            sets,
            evictions: Box::default(),
        }
    }

    #[inline(always)]
    pub fn get(&self, key: Key) -> Option<Entry> {
        for way in &self.sets[key.set].0 {
            if let Some(granted) = key.read(&way.granted) {
                return Some(Entry {
                    granted,
                    audited: key.read(&way.audited)?,
                });
            }
        }
        None
    }

    pub fn insert(&self, key: Key, entry: Entry) {
        let ways = &self.sets[key.set].0;
        let usable =
            |way: &&Way| key.read(&way.granted).is_some() || way.granted.load(Relaxed) == 0;
        let evict = || &ways[self.evictions.fetch_add(1, Relaxed) % WAYS];
        let way = ways.iter().find(usable).unwrap_or_else(evict);
        key.write(&way.audited, entry.audited);
        key.write(&way.granted, entry.granted);
    }

    pub fn clear(&self) {
        for way in self.sets.iter().flat_map(|set| &set.0) {
            way.granted.store(0, Relaxed);
            way.audited.store(0, Relaxed);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_overfull_cache_never_answers_for_another_key() {
        let cache = Cache::new();
        let keys =
            (1..=40).flat_map(|s| (1..=40).flat_map(move |t| (0..40).map(move |c| (s, t, c))));
        let keys = keys.map(|(s, t, c)| Key::new(SidIndex(s), SidIndex(t), ClassIndex(c * 100)));
        let entries = keys.zip((1..).map(|n| Entry {
            granted: n,
            audited: !n,
        }));
        for (key, entry) in entries.clone() {
            cache.insert(key, entry);
        }
        let mut held = 0;
        for (key, entry) in entries.clone() {
            if let Some(found) = cache.get(key) {
                assert_eq!(found, entry);
                held += 1;
            }
        }
        assert!(
            (SETS * WAYS * 9 / 10..=SETS * WAYS).contains(&held),
            "{held}"
        );
        cache.clear();
        assert_eq!(entries.filter_map(|(key, _)| cache.get(key)).count(), 0);
    }
}
