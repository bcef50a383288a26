//! An exit rule in one cache line, and the entries that point to it.

use std::ops::Range;

use super::facts;
use crate::linux::audit::calls::Perm;
use crate::linux::audit::rules::{Action, Field, Op, Rule};
use crate::{Arch, Syscall, Task};

/// A run of an array.
#[derive(Clone, Copy, Default)]
pub(super) struct Span {
    start: u32,
    end: u32,
}

impl Span {
    /// Appends `items` to `array`, and spans them.
    pub(super) fn push<T>(array: &mut Vec<T>, items: impl IntoIterator<Item = T>) -> Self {
        let start = array.len() as u32;
        array.extend(items);
        let end = array.len() as u32;
        Self { start, end }
    }

    #[inline]
    pub(super) fn is_empty(self) -> bool {
        self.start == self.end
    }

    #[inline]
    pub(super) fn range(self) -> Range<usize> {
        self.start as usize..self.end as usize
    }
}

/// A rule's place in an index: all it takes to pass over the rule without reading it.
#[derive(Clone, Copy)]
pub(super) struct Entry {
    pub(super) traits: Traits,
    /// The rule's position in the exit list.
    pub(super) rule: u16,
    /// The number of the rule's call set, or [`Self::ANY_CALL`] where no test is needed.
    pub(super) calls: u16,
}

impl Entry {
    pub(super) const ANY_CALL: u16 = u16::MAX;
}

/// Architecture, kind of access and action as one mask, so that one AND tests all three.
///
/// For `always` rules, each architecture has five bits: the four of [`Perm`], and one that every
/// call sets. For `never` rules, which are seldom searched, it has one, and `perm` is a check.
#[derive(Clone, Copy, Default)]
pub(super) struct Traits(u32);

const _: () = assert!(6 * Arch::ALL.len() <= 32);

impl Traits {
    const EVERY_CALL: u8 = 1 << 4;

    /// The traits of a call, for finding `always` rules.
    #[inline]
    pub(super) fn of_call(arch: Arch, access: Perm) -> Self {
        Self::on(arch, access.bits() | Self::EVERY_CALL)
    }

    /// The traits of a call, for finding `never` rules.
    pub(super) fn of_never(arch: Arch) -> Self {
        Self(1 << (5 * Arch::ALL.len() + arch as usize))
    }

    pub(super) fn of_rule(rule: &Rule) -> Self {
        let bits = rule.perm.map_or(Self::EVERY_CALL, |perm| perm.bits());
        let mut traits = Self::default();
        for arch in Arch::ALL.into_iter().filter(|&arch| rule.covers_arch(arch)) {
            traits.add(match rule.action {
                Action::Always => Self::on(arch, bits),
                Action::Never => Self::of_never(arch),
            });
        }
        traits
    }

    #[inline]
    pub(super) fn meets(self, other: Self) -> bool {
        self.0 & other.0 != 0
    }

    pub(super) fn add(&mut self, other: Self) {
        self.0 |= other.0;
    }

    #[inline]
    fn on(arch: Arch, bits: u8) -> Self {
        Self(u32::from(bits) << (5 * arch as u32))
    }
}

/// The tests of an exit rule that no index has made.
#[repr(align(64))]
pub(super) struct CompactRule {
    pub(super) tests: [Option<Test>; 3],
    /// The conditions that do not fit above.
    pub(super) checks: Span,
    pub(super) subject: Subject,
}

/// What a rule is about. If that is one file, its tests of files look at no other.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Subject {
    Call,
    /// `inode=`, with its number.
    Inode(u32),
    /// `path=`, with the rule's position.
    File(u16),
    /// `-w`, with the rule's position.
    FileOrTree(u16),
}

const _: () = assert!(size_of::<CompactRule>() == 64);

/// Any operator on a number, as one test: is the masked value in a range, which may wrap around?
#[derive(Clone, Copy)]
pub(super) struct Test {
    field: Field,
    /// As in a [`Check`](facts::Check). No `bool`, so that an `Option` of this is told by `field`.
    if_unknown: u8,
    mask: u32,
    low: u32,
    span: u32,
}

impl Test {
    pub(super) fn new(field: Field, op: Op, value: u32, if_unknown: bool) -> Self {
        const ALL: u32 = u32::MAX;
        let (mask, low, high) = match (op, value) {
            (Op::Less | Op::AnyBit, 0) | (Op::Greater, ALL) => (0, 1, 1),
            (Op::Equal, _) => (ALL, value, value),
            (Op::NotEqual, _) => (ALL, value.wrapping_add(1), value.wrapping_sub(1)),
            (Op::Less, _) => (ALL, 0, value - 1),
            (Op::LessOrEqual, _) => (ALL, 0, value),
            (Op::Greater, _) => (ALL, value + 1, ALL),
            (Op::GreaterOrEqual, _) => (ALL, value, ALL),
            (Op::AnyBit, _) => (value, 1, ALL),
            (Op::AllBits, _) => (value, value, value),
        };
        Self {
            field,
            if_unknown: if_unknown.into(),
            mask,
            low,
            span: high.wrapping_sub(low),
        }
    }

    #[inline(always)]
    pub(super) fn value(&self, task: &Task, call: &Syscall<'_>) -> Option<u32> {
        facts::value(self.field, self.mask, task, Some(call))
    }

    #[inline(always)]
    pub(super) fn passes(&self, task: &Task, call: &Syscall<'_>) -> bool {
        match self.value(task, call) {
            Some(value) => (value & self.mask).wrapping_sub(self.low) <= self.span,
            None => self.if_unknown != 0,
        }
    }
}
