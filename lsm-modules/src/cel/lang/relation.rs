//! The six relations, and the quickest way to test one between integers.

use std::cmp::Ordering::{self, Equal, Greater, Less};
use std::hint::select_unpredictable;

use cel::common::ast::operators as names;
use lsm_core::inspect::Part;

/// `==`, `<` or the like, as the orders of which it is true.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Relation(u8);

impl Relation {
    pub const EQUAL: Self = Self::of(Equal);
    pub const UNEQUAL: Self = Self(Self::of(Less).0 | Self::of(Greater).0);

    const fn of(order: Ordering) -> Self {
        Self(1 << (order as i8 + 1))
    }

    pub fn named(name: &str) -> Option<Self> {
        Some(match name {
            names::EQUALS => Self::EQUAL,
            names::NOT_EQUALS => Self::UNEQUAL,
            names::LESS => Self::of(Less),
            names::GREATER => Self::of(Greater),
            names::LESS_EQUALS => Self(Self::of(Less).0 | Self::EQUAL.0),
            names::GREATER_EQUALS => Self(Self::of(Greater).0 | Self::EQUAL.0),
            _ => return None,
        })
    }

    #[inline]
    pub fn admits(self, order: Ordering) -> bool {
        self.0 & Self::of(order).0 != 0
    }

    /// Whether it asks only if two values are equal.
    pub fn is_equality(self) -> bool {
        self == Self::EQUAL || self == Self::UNEQUAL
    }

    /// The same, with its operands exchanged.
    pub fn reversed(self) -> Self {
        Self(self.0.reverse_bits() >> 5)
    }
}

pub(super) enum Operand {
    /// The argument at this offset.
    At(usize),
    Constant(u64),
}

/// An integer argument beside another, or beside a constant.
#[derive(Clone, Copy)]
pub(super) struct Comparison {
    relation: Relation,
    first: usize,
    /// An offset, as `first` is, or `CONSTANT`.
    second: usize,
    constant: u64,
    /// Flipped in both, so that they order as `u64`s.
    flip: u64,
    /// A bit for each of the offsets. Those that are not `NEAR` share one.
    needs: u32,
}

impl Comparison {
    const CONSTANT: usize = usize::MAX;
    /// So many parts are tried by [`fails`](Self::fails).
    const NEAR: usize = 16;

    pub fn new(relation: Relation, first: usize, other: Operand, signed: bool) -> Self {
        let bit = |offset: usize| 1 << offset.min(Self::NEAR);
        let (second, constant, needs) = match other {
            Operand::At(second) => (second, 0, bit(first) | bit(second)),
            Operand::Constant(bits) => (Self::CONSTANT, bits, bit(first)),
        };
        let flip = u64::from(signed) << 63;
        Self {
            relation,
            first,
            second,
            constant,
            flip,
            needs,
        }
    }

    #[inline(always)]
    fn holds_of(&self, a: u64, b: u64) -> bool {
        self.relation.admits((a ^ self.flip).cmp(&(b ^ self.flip)))
    }

    #[inline]
    pub fn holds(&self, parts: &[Part<'_>]) -> Option<bool> {
        let at = |offset: usize| match parts.get(offset)? {
            Part::Integer(bits) => Some(*bits),
            _ => None,
        };
        let b = match self.second {
            Self::CONSTANT => self.constant,
            second => at(second)?,
        };
        Some(self.holds_of(at(self.first)?, b))
    }

    /// False if it holds or cannot tell. It never indexes `parts`, so once it is inlined where they
    /// are gathered, it reads the host's own fields and no row is written.
    #[inline(always)]
    pub fn fails(&self, parts: &[Part<'_>]) -> bool {
        let (mut a, mut b, mut integers) = (0, self.constant, 0);
        // A loop might not be unrolled in time.
        macro_rules! pick {
            ($($offset:literal)*) => {$(
                if let Some(&Part::Integer(bits)) = parts.get($offset) {
                    a = select_unpredictable(self.first == $offset, bits, a);
                    b = select_unpredictable(self.second == $offset, bits, b);
                    integers |= 1 << $offset;
                }
            )*};
        }
        pick!(0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15);
        self.needs & !integers == 0 && !self.holds_of(a, b)
    }
}
