//! What following a program's pointers finds.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::sync::Arc;

use super::cells::WORD;
use super::value::MapId;
use crate::bpf::maps::Storage;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Objection {
    /// It is sure to read something other than it means to.
    Misread,
    /// Its result may depend on an address.
    Address,
    /// It reads by a position that nothing checks.
    Position,
    /// Its result may depend on bits that the kernel sets and the host does not.
    Missing,
    /// Its pointers could not be followed to the end.
    Lost,
}

/// Memory that outlasts a frame.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Store {
    Values(MapId),
    Records,
    /// Whatever a pointer leads to that was itself found in such memory.
    Unknown,
}

impl Store {
    /// Whether it may be the declared map at `index`, or one that this holds. The host may put any
    /// of the `declared` maps into any other whose template admits it.
    pub fn may_be(self, index: usize, declared: &[Arc<Storage>]) -> bool {
        let Self::Values(id) = self else {
            return self == Self::Unknown;
        };
        // Otherwise it is a section of global data.
        let Some(named) = declared.get(usize::from(id.index)) else {
            return false;
        };
        let map = &declared[index];
        let (shape, is_it) = match named.nested().filter(|_| id.inner) {
            Some(maps) => (maps.template, maps.template.admits(map.shape)),
            None => (named.shape, usize::from(id.index) == index),
        };
        is_it || map.nested().is_some_and(|maps| maps.template.admits(shape))
    }
}

/// Some bytes of each value of a store, from the first to before the last.
pub type Bytes = (Store, i32, i32);

#[derive(Default)]
pub struct Findings {
    /// The first reason of each kind, at each instruction.
    pub objections: BTreeMap<(usize, Objection), String>,
    /// How far into its context it may read.
    pub context_bytes: i32,
    /// Where it may leave an address or missing bits, and the first instruction that does.
    pub kept: BTreeMap<(Bytes, Objection), usize>,
    /// Where it may leave those, or an address in one of its object's own maps, which means
    /// something else to the next object.
    pub made_up: BTreeSet<Bytes>,
    /// What it may write.
    pub written: BTreeSet<Bytes>,
    /// What it may read, for anything but output.
    pub read: BTreeSet<Bytes>,
    /// It puts something in scratch that is followed from there.
    pub parks: bool,
}

impl Findings {
    pub fn object(&mut self, pc: usize, kind: Objection, reason: impl FnOnce() -> String) {
        self.objections.entry((pc, kind)).or_insert_with(reason);
    }

    pub fn has(&self, kind: Objection) -> bool {
        self.objections.keys().any(|&(_, found)| found == kind)
    }

    /// Whether the program may read what it has kept itself.
    pub fn reads_kept(&self, is_global: impl Fn(u8) -> bool) -> bool {
        let reads = Reads::new([self].into_iter());
        (self.kept.keys()).any(|(place, _)| reads.may_see(place, &is_global))
    }
}

/// All that the programs of an object read from its stores.
pub struct Reads(BTreeMap<Store, Vec<Range<i32>>>);

impl Reads {
    pub fn new<'a>(programs: impl Iterator<Item = &'a Findings>) -> Self {
        Self::of(programs.flat_map(|found| &found.read).copied())
    }

    fn of(places: impl Iterator<Item = Bytes>) -> Self {
        let all: BTreeSet<_> = places.collect();
        let mut stores = BTreeMap::<_, Vec<Range<i32>>>::new();
        for (store, start, end) in all {
            let ranges = stores.entry(store).or_default();
            match ranges.last_mut() {
                Some(last) if start <= last.end => last.end = last.end.max(end),
                _ => ranges.push(start..end),
            }
        }
        Self(stores)
    }

    pub fn may_see(&self, &(kept_in, start, end): &Bytes, is_global: impl Fn(u8) -> bool) -> bool {
        let overlaps = |ranges: &[Range<i32>]| {
            let next = ranges.get(ranges.partition_point(|range| range.end <= start));
            next.is_some_and(|range| range.start < end)
        };
        self.0.iter().any(|(&read, ranges)| match (kept_in, read) {
            (Store::Unknown, _) => true,
            (Store::Records, _) | (_, Store::Records) => kept_in == read && overlaps(ranges),
            (_, Store::Unknown) => true,
            // Any declared map may be an inner one too.
            (Store::Values(a), Store::Values(b)) => {
                let may_nest = (a.inner || b.inner) && !is_global(a.index) && !is_global(b.index);
                (a == b || may_nest) && overlaps(ranges)
            }
        })
    }
}

/// The stores in which an object's programs may leave an address or missing bits. Its global data
/// starts with `pointers`, each a section's index and an offset.
pub fn made_up_stores<'a>(
    programs: impl Iterator<Item = &'a Findings> + Clone,
    pointers: &[(u8, i32)],
    is_global: impl Fn(u8) -> bool,
) -> BTreeSet<Store> {
    if programs.clone().any(|found| found.has(Objection::Lost)) {
        return [Store::Unknown].into();
    }
    let initial = pointers.iter().map(|&(index, at)| {
        let inner = false;
        let section = Store::Values(MapId { index, inner });
        (section, at, at.saturating_add(WORD))
    });
    let left = programs.clone().flat_map(|found| &found.made_up);
    let places = Reads::of(initial.chain(left.clone().copied()));
    let reads = |found: &Findings, places: &Reads| {
        (found.read.iter()).any(|read| places.may_see(read, &is_global))
    };
    // What is read from a store is not followed, so it may be in all that its reader writes.
    let (mut readers, others): (Vec<_>, Vec<_>) = programs.partition(|it| reads(it, &places));
    // The others may pass it on, if a write that they see has room for it, or all their reads have.
    // So a small counter that all share costs no map.
    let width = |&(_, start, end): &Bytes| end.saturating_sub(start).min(WORD);
    let room = left.map(width).min().unwrap_or(WORD);
    let written = readers.iter().flat_map(|found| &found.written).copied();
    let whole = Reads::of(written.clone().filter(|write| width(write) >= room));
    let pieces = Reads::of(written);
    let seen: BTreeSet<_> = (others.iter().flat_map(|found| &found.read))
        .filter(|read| pieces.may_see(read, &is_global))
        .collect();
    if others.iter().any(|found| reads(found, &whole))
        || seen.into_iter().map(width).sum::<i32>() >= room
    {
        readers.extend(others);
    }
    let written = readers.iter().flat_map(|found| &found.written);
    (places
        .0
        .into_keys()
        .chain(written.map(|&(store, ..)| store)))
    .collect()
}
