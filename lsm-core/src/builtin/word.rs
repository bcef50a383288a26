//! The one word that tells a site what to call. A site that read several could see one from before
//! boot and the next from after it, and skip a module.

use alloc::vec::Vec;
use core::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

use crate::module::Position;
use crate::outcome::unlikely;

const BOOTED: usize = 1 << 0;
/// Then comes a bit for each entry, which is set while its module is on.
const FIRST_ENTRY_BIT: usize = 1;
/// A module may be on besides those in line. It is the sign of the word's lower half.
const UNSETTLED: usize = 1 << (FIRST_ENTRY_BIT + Entry::COUNT);
/// The upper half counts changes, so that of two racing switches the one with stale flags tries again.
const GENERATION_BIT: usize = usize::BITS as usize / 2;

/// A place in the `builtin` list that the word has a bit for. Later ones never run in line.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Entry(usize);

impl Entry {
    const COUNT: usize = GENERATION_BIT - 2;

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
        self.0 & BOOTED != 0
    }

    #[inline(always)]
    pub(super) fn is_settled(self) -> bool {
        self.0 & UNSETTLED == 0
    }

    #[inline(always)]
    pub(super) fn runs(self, entry: Entry) -> bool {
        self.0 & entry.bit() != 0
    }

    /// A word in which `entry` runs, and no other.
    #[inline(always)]
    pub(super) fn only(entry: Entry) -> Self {
        Self(entry.bit())
    }

    #[inline(always)]
    pub(super) fn without(self, entry: Entry) -> Self {
        Self(self.0 & !entry.bit())
    }

    /// What is left to do once the entries before `last` have run. One test tells all three apart.
    #[inline(always)]
    pub(super) fn ending(self, last: Entry) -> Ending {
        let state = ((self.0 & (last.bit() | UNSETTLED)) << (32 - GENERATION_BIT)) as i32;
        if state > 0 {
            return Ending::Last;
        }
        unlikely();
        if state == 0 {
            Ending::Nothing
        } else {
            Ending::Unsettled
        }
    }
}

/// How a call goes on when it comes to the last built-in type that implements its hook.
pub(super) enum Ending {
    /// That entry runs, and nothing after it.
    Last,
    Nothing,
    /// That entry may run, and so may modules that are not in line.
    Unsettled,
}

pub(super) struct AtomicWord(AtomicUsize);

impl AtomicWord {
    pub(super) const fn unbooted() -> Self {
        Self(AtomicUsize::new(UNSETTLED))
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
            Some(on.fold(generation | BOOTED, |word, wire| match wire.entry {
                Some(entry) => word | entry.bit(),
                None => word | UNSETTLED,
            }))
        };
        _ = self
            .word
            .0
            .fetch_update(Ordering::SeqCst, Ordering::SeqCst, next);
    }
}
