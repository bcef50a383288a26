//! The one word that tells a site what to call. It is a copy of the hook's switches, kept in a form
//! that one load can read.

use core::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

use super::instance::Position;
use crate::set::outcome::unlikely;

/// The route leads to a stack, and no module follows the hook. Otherwise a call takes the general
/// loop from its start.
const CONNECTED: usize = 1 << 0;
/// Then comes a bit for each entry, which is set while its module is on.
const FIRST_ENTRY_BIT: usize = 1;
/// A module may be on besides those in line. It is the sign of the word's lower half.
const UNSETTLED: usize = 1 << (FIRST_ENTRY_BIT + Entry::COUNT);
const HALF: usize = usize::BITS as usize / 2;
/// There are modules besides those in line, and all of them are on.
const REST_IS_ON: usize = 1 << HALF;
/// The other bits count changes, so that of two racing switches the one with stale flags tries again.
const GENERATION_BIT: usize = HALF + 1;

/// A place in the `builtin` list that the word has a bit for. Later ones never run in line.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Entry(usize);

impl Entry {
    const COUNT: usize = HALF - 2;

    #[inline(always)]
    pub(super) const fn at(index: usize) -> Option<Self> {
        if index < Self::COUNT {
            Some(Self(index))
        } else {
            None
        }
    }

    pub(super) const fn at_some(index: Option<usize>) -> Option<Self> {
        match index {
            Some(index) => Self::at(index),
            None => None,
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
    pub(super) fn is_connected(self) -> bool {
        self.0 & CONNECTED != 0
    }

    #[inline(always)]
    pub(super) fn rest_is_on(self) -> bool {
        self.0 & REST_IS_ON != 0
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
        let state = ((self.0 & (last.bit() | UNSETTLED)) << (32 - HALF)) as i32;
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
    pub(super) const fn unconnected() -> Self {
        Self(AtomicUsize::new(UNSETTLED))
    }

    #[inline(always)]
    pub(super) fn load(&self) -> Word {
        Word(self.0.load(Ordering::Acquire))
    }

    /// Brings the word up to date with the hook's `flags`. It takes no lock.
    pub(super) fn refresh(&self, wires: &[Wire], flags: Flags<'_>) {
        let next = |old: usize| {
            let generation = ((old >> GENERATION_BIT) + 1) << GENERATION_BIT;
            let (mut word, mut rest_is_on) = (generation | CONNECTED, true);
            for wire in wires {
                let (on, entry) = (wire.is_on(flags), wire.entry);
                if on && flags.following[wire.module.0].load(Ordering::SeqCst) {
                    return Some(generation | UNSETTLED);
                }
                if on {
                    word |= entry.map_or(UNSETTLED, Entry::bit);
                }
                rest_is_on &= on || entry.is_some();
            }
            let has_rest = word & UNSETTLED != 0;
            Some(if has_rest && rest_is_on {
                word | REST_IS_ON
            } else {
                word
            })
        };
        _ = (self.0).fetch_update(Ordering::SeqCst, Ordering::SeqCst, next);
    }
}

/// One hook's flags, by the position of each module.
#[derive(Clone, Copy)]
pub(super) struct Flags<'a> {
    pub(super) on: &'a [AtomicBool],
    pub(super) following: &'a [AtomicBool],
}

/// One module on the hook.
pub(super) struct Wire {
    pub(super) module: Position,
    pub(super) switchable: bool,
    /// The entry that calls it, if it runs in line.
    pub(super) entry: Option<Entry>,
}

impl Wire {
    fn is_on(&self, flags: Flags<'_>) -> bool {
        !self.switchable || flags.on[self.module.0].load(Ordering::SeqCst)
    }
}
