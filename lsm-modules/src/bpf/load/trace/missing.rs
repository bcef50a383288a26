//! The bits of a value that might be otherwise in the kernel, because they come from a field that
//! the host fills only in part.

use std::ops::{BitOr, Range};

use crate::bpf::isa::insn::AluOp;
use crate::bpf::size::Size;

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Missing(pub u64);

impl Missing {
    pub const NONE: Self = Self(0);

    pub fn any(self) -> bool {
        self != Self::NONE
    }

    /// After something that may move any bit anywhere.
    pub fn scrambled(self) -> Self {
        Self(if self.any() { u64::MAX } else { 0 })
    }

    pub fn cut_to(self, size: Size) -> Self {
        Self(size.truncate(self.0))
    }

    pub fn sign_extended(self, size: Size) -> Self {
        Self(size.sign_extend(self.0) as u64)
    }

    /// For a value that is stored at `whole`, those that a read of `read` finds.
    pub fn seen(self, whole: &Range<i32>, read: &Range<i32>) -> Self {
        if whole.len() > 8 || read.len() > 8 {
            return self.scrambled();
        }
        let byte = |at: i32| {
            let bits = self.0 >> (8 * (at - whole.start)) & 0xff;
            bits << (8 * (at - read.start))
        };
        let shared = whole.start.max(read.start)..whole.end.min(read.end);
        Self(shared.map(byte).sum())
    }

    /// Those of `a op b`.
    pub fn alu(op: AluOp, size: Size, a: Bits, b: Bits) -> Self {
        use AluOp::*;
        let either = (a.missing | b.missing).cut_to(size);
        let result = match (op, b.exactly) {
            (Mov, _) => b.missing.0,
            (MovSigned(_), _) => op.apply(size, 0, b.missing.0),
            (Keep | Swap, _) => op.apply(size, a.missing.0, 0),
            (And, _) => either.0 & a.exactly.unwrap_or(u64::MAX) & b.exactly.unwrap_or(u64::MAX),
            (Or, _) => either.0 & !a.exactly.unwrap_or(0) & !b.exactly.unwrap_or(0),
            (Xor, _) => either.0,
            (ShiftLeft | ShiftRight | SignedShiftRight, Some(by)) => op.apply(size, either.0, by),
            // A carry goes only upwards.
            (Add | Sub | Mul | Neg, _) => either.0 | either.0.wrapping_neg(),
            _ => either.scrambled().0,
        };
        Self(result).cut_to(size)
    }
}

impl BitOr for Missing {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

/// An operand.
#[derive(Clone, Copy)]
pub struct Bits {
    pub missing: Missing,
    /// Its value, if that is a constant.
    pub exactly: Option<u64>,
}
