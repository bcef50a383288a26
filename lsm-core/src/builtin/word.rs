//! The one word that tells a site what to call. A site that read several could see one from before
//! boot and the next from after it, and skip a module.

use alloc::vec::Vec;
use core::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

use crate::module::Position;

// Each bit is set for the less usual case, so that one instruction can test several.
const UNBOOTED: usize = 1 << 0;
/// A module may be on besides those in line.
const UNSETTLED: usize = 1 << 1;
/// Then comes a bit for each entry, which is clear while its module is on.
const FIRST_ENTRY_BIT: usize = 2;
const NO_ENTRY_RUNS: usize = (1 << GENERATION_BIT) - (1 << FIRST_ENTRY_BIT);
/// The upper half counts changes, so that of two racing switches the one with stale flags tries again.
const GENERATION_BIT: usize = usize::BITS as usize / 2;

/// A place in the `builtin` list that the word has a bit for. Later ones never run in line.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Entry(usize);

impl Entry {
    const COUNT: usize = GENERATION_BIT - FIRST_ENTRY_BIT;

    #[inline(always)]
    pub(super) const fn at(index: usize) -> Option<Self> {
        if index < Self::COUNT {
            Some(Self(index))
        } else {
            None
        }
    }

    pub(super) fn all() -> impl Iterator<Item = Self> {
        (0..Self::COUNT).map(Self)
    }

    #[inline(always)]
    pub(super) fn index(self) -> usize {
        self.0
    }

    #[inline(always)]
    fn bit(self) -> usize {
        1 << (FIRST_ENTRY_BIT + self.0)
    }
}

/// What a site has read.
#[derive(Clone, Copy, Debug)]
pub struct Word(usize);

impl Word {
    #[inline(always)]
    pub(super) fn is_booted(self) -> bool {
        self.0 & UNBOOTED == 0
    }

    #[inline(always)]
    pub(super) fn is_settled(self) -> bool {
        self.0 & UNSETTLED == 0
    }

    #[inline(always)]
    pub(super) fn runs(self, entry: Entry) -> bool {
        self.0 & entry.bit() == 0
    }

    /// Whether `entry` runs, and no module that is not in line.
    #[inline(always)]
    pub(super) fn is_settled_with(self, entry: Entry) -> bool {
        self.0 & (entry.bit() | UNSETTLED) == 0
    }
}

pub(super) struct AtomicWord(AtomicUsize);

impl AtomicWord {
    pub(super) const fn unbooted() -> Self {
        Self(AtomicUsize::new(UNBOOTED | UNSETTLED | NO_ENTRY_RUNS))
    }

    #[inline(always)]
    pub(super) fn load(&self) -> Word {
        Word(self.0.load(Ordering::Acquire))
    }
}

/// How one hook's word follows from its flags.
pub(crate) struct Wiring {
    word: &'static AtomicWord,
    wires: Vec<Wire>,
}

/// One module on the hook.
pub(super) struct Wire {
    /// Where its flag is, if it is switchable.
    pub(super) flag: Option<Position>,
    /// The entry that calls it, if it runs in line.
    pub(super) entry: Option<Entry>,
}

impl Wiring {
    pub(super) fn new(word: &'static AtomicWord, wires: Vec<Wire>) -> Self {
        Self { word, wires }
    }

    /// Brings the word up to date with the hook's `flags`. It takes no lock.
    pub(crate) fn refresh(&self, flags: &[AtomicBool]) {
        let is_on = |wire: &&Wire| {
            wire.flag
                .is_none_or(|at| flags[at.0].load(Ordering::SeqCst))
        };
        let next = |old: usize| {
            let generation = ((old >> GENERATION_BIT) + 1) << GENERATION_BIT;
            let on = self.wires.iter().filter(is_on);
            Some(
                on.fold(generation | NO_ENTRY_RUNS, |word, wire| match wire.entry {
                    Some(entry) => word & !entry.bit(),
                    None => word | UNSETTLED,
                }),
            )
        };
        _ = self
            .word
            .0
            .fetch_update(Ordering::SeqCst, Ordering::SeqCst, next);
    }
}
