//! The access vector cache.
//!
//! Each word holds 32 permission bits under a tag made of the two SIDs, and the set's position
//! fixes the class. A word is therefore true on its own, and readers need no lock or retry.
//!
//! The server fills the cache under its read lock and clears it under its write lock, so no
//! answer outlives the policy that gave it.

use super::classes::ClassIndex;
use super::sids::SidIndex;
use alloc::boxed::Box;
use core::sync::atomic::Ordering::Relaxed;
use core::sync::atomic::{AtomicU64, AtomicUsize};

/// At least as many as there can be classes, since each needs its own set for a pair of SIDs.
const SETS: usize = 4096;
const WAYS: usize = 4;

/// Every bit set, under a tag that no pair of SIDs has.
const EMPTY: u64 = !0 << 32;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Entry {
    /// Every permission but those granted without a record.
    not_quietly_granted: u32,
    /// Every permission but those denied without a record.
    not_quietly_denied: u32,
}

impl Entry {
    /// `granted` includes what permissive mode lets through.
    pub fn new(granted: u32, audited: u32) -> Self {
        Self {
            not_quietly_granted: !granted | audited,
            not_quietly_denied: granted | audited,
        }
    }

    /// The permissions that may call for a record.
    pub fn audited(self) -> u32 {
        self.not_quietly_granted & self.not_quietly_denied
    }
}

/// A source and a target, in one register.
#[derive(Clone, Copy)]
pub(super) struct Pair(u32);

impl Pair {
    #[inline(always)]
    pub fn new(source: SidIndex, target: SidIndex) -> Self {
        Self(u32::from(source.0) << 16 | u32::from(target.0))
    }

    pub fn sids(self) -> [SidIndex; 2] {
        [SidIndex((self.0 >> 16) as u16), SidIndex(self.0 as u16)]
    }
}

#[derive(Clone, Copy)]
pub(super) struct Key {
    tag: u32,
    set: usize,
}

impl Key {
    #[inline(always)]
    pub fn new(Pair(tag): Pair, class: ClassIndex) -> Self {
        let hash = tag.wrapping_mul(0x9e37_79b1) >> (u32::BITS - SETS.ilog2());
        Self {
            tag,
            set: (hash ^ u32::from(class.0)) as usize,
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

struct Way {
    not_quietly_granted: AtomicU64,
    not_quietly_denied: AtomicU64,
}

impl Default for Way {
    fn default() -> Self {
        Self {
            not_quietly_granted: EMPTY.into(),
            not_quietly_denied: EMPTY.into(),
        }
    }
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

    /// Whether all of `bits` are granted, if that is cached and calls for no record.
    #[inline(always)]
    pub fn quiet_verdict(&self, key: Key, bits: u32) -> Option<bool> {
        for way in &self.sets[key.set].0 {
            if let Some(not_granted) = key.read(&way.not_quietly_granted) {
                let rest = bits & not_granted;
                if rest == 0 {
                    return Some(true);
                }
                return (rest & key.read(&way.not_quietly_denied)? == 0).then_some(false);
            }
        }
        None
    }

    pub fn get(&self, key: Key) -> Option<Entry> {
        self.sets[key.set].0.iter().find_map(|way| {
            Some(Entry {
                not_quietly_granted: key.read(&way.not_quietly_granted)?,
                not_quietly_denied: key.read(&way.not_quietly_denied)?,
            })
        })
    }

    pub fn insert(&self, key: Key, entry: Entry) {
        let ways = &self.sets[key.set].0;
        let usable =
            |Way {
                 not_quietly_granted: word,
                 ..
             }: &&Way| key.read(word).is_some() || word.load(Relaxed) == EMPTY;
        let evict = || &ways[self.evictions.fetch_add(1, Relaxed) % WAYS];
        let way = ways.iter().find(usable).unwrap_or_else(evict);
        key.write(&way.not_quietly_denied, entry.not_quietly_denied);
        key.write(&way.not_quietly_granted, entry.not_quietly_granted);
    }

    pub fn clear(&self) {
        for way in self.sets.iter().flat_map(|set| &set.0) {
            way.not_quietly_granted.store(EMPTY, Relaxed);
            way.not_quietly_denied.store(EMPTY, Relaxed);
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
        let keys =
            keys.map(|(s, t, c)| Key::new(Pair::new(SidIndex(s), SidIndex(t)), ClassIndex(c * 6)));
        let entries = keys.zip((1..).map(|n| Entry::new(n, 0)));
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
