//! Decoded instructions, and the arithmetic that RFC 9669 gives them.

use super::helper::{Helper, Iteration};
use crate::bpf::size::Size;

pub const REGISTERS: usize = 11;

/// r0 to r10.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Reg(u8);

impl Reg {
    pub const RESULT: Self = Self(0);
    pub const FRAME: Self = Self(10);

    pub fn new(number: u8) -> Option<Self> {
        (usize::from(number) < REGISTERS).then_some(Self(number))
    }

    #[inline]
    pub fn index(self) -> usize {
        self.0.into()
    }
}

#[derive(Clone, Copy, Debug)]
pub enum Operand {
    Reg(Reg),
    Imm(i32),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AluOp {
    Add,
    Sub,
    Mul,
    Div,
    SignedDiv,
    Mod,
    SignedMod,
    Or,
    And,
    Xor,
    ShiftLeft,
    ShiftRight,
    SignedShiftRight,
    Neg,
    Mov,
    MovSigned(Size),
    /// Converts to little-endian, which only truncates.
    Keep,
    Swap,
}

impl AluOp {
    #[inline]
    pub fn apply(self, size: Size, dst: u64, src: u64) -> u64 {
        let (a, b) = (size.truncate(dst), size.truncate(src));
        let (signed_a, signed_b) = (size.sign_extend(dst), size.sign_extend(src));
        let shift = b & (8 * size as u64 - 1);
        size.truncate(match self {
            Self::Add => a.wrapping_add(b),
            Self::Sub => a.wrapping_sub(b),
            Self::Mul => a.wrapping_mul(b),
            Self::Div | Self::SignedDiv if b == 0 => 0,
            Self::Mod | Self::SignedMod if b == 0 => a,
            Self::Div => a / b,
            Self::Mod => a % b,
            Self::SignedDiv => signed_a.wrapping_div(signed_b) as u64,
            Self::SignedMod => signed_a.wrapping_rem(signed_b) as u64,
            Self::Or => a | b,
            Self::And => a & b,
            Self::Xor => a ^ b,
            Self::ShiftLeft => a << shift,
            Self::ShiftRight => a >> shift,
            Self::SignedShiftRight => (signed_a >> shift) as u64,
            Self::Neg => a.wrapping_neg(),
            Self::Mov => b,
            Self::MovSigned(from) => from.sign_extend(b) as u64,
            Self::Keep => a,
            Self::Swap => a.swap_bytes() >> size.spare_bits(),
        })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Condition {
    Equal,
    NotEqual,
    AnyBit,
    Above,
    AboveOrEqual,
    Below,
    BelowOrEqual,
    Greater,
    GreaterOrEqual,
    Less,
    LessOrEqual,
}

impl Condition {
    #[inline]
    pub fn holds(self, size: Size, left: u64, right: u64) -> bool {
        let (a, b) = (size.truncate(left), size.truncate(right));
        let (signed_a, signed_b) = (size.sign_extend(left), size.sign_extend(right));
        match self {
            Self::Equal => a == b,
            Self::NotEqual => a != b,
            Self::AnyBit => a & b != 0,
            Self::Above => a > b,
            Self::AboveOrEqual => a >= b,
            Self::Below => a < b,
            Self::BelowOrEqual => a <= b,
            Self::Greater => signed_a > signed_b,
            Self::GreaterOrEqual => signed_a >= signed_b,
            Self::Less => signed_a < signed_b,
            Self::LessOrEqual => signed_a <= signed_b,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u8)]
pub enum AtomicOp {
    Add,
    Or,
    And,
    Xor,
    Exchange,
    CompareExchange,
}

impl AtomicOp {
    /// What replaces `old` in memory.
    pub fn apply(self, size: Size, old: u64, operand: u64, expected: u64) -> u64 {
        size.truncate(match self {
            Self::Add => old.wrapping_add(operand),
            Self::Or => old | operand,
            Self::And => old & operand,
            Self::Xor => old ^ operand,
            Self::CompareExchange if old != size.truncate(expected) => old,
            Self::Exchange | Self::CompareExchange => operand,
        })
    }
}

/// A memory operand.
#[derive(Clone, Copy, Debug)]
pub struct Access {
    pub base: Reg,
    pub offset: i16,
    pub size: Size,
}

/// One for each eight bytes of bytecode, so that positions stay as the compiler counted them.
#[derive(Clone, Copy, Debug)]
pub enum Insn {
    Alu {
        op: AluOp,
        size: Size,
        dst: Reg,
        src: Operand,
    },
    Const {
        dst: Reg,
        value: u64,
    },
    /// The second half of `Const`.
    Filler,
    Load {
        dst: Reg,
        from: Access,
        signed: bool,
        /// The base is an argument pointer, so NULL reads as zero. The analysis sets it.
        nullable: bool,
    },
    Store {
        to: Access,
        src: Operand,
    },
    Atomic {
        op: AtomicOp,
        at: Access,
        src: Reg,
        /// Where the old value goes.
        fetch: Option<Reg>,
    },
    Jump {
        target: usize,
    },
    Branch {
        condition: Condition,
        size: Size,
        left: Reg,
        right: Operand,
        target: usize,
    },
    Call {
        function: usize,
    },
    Helper(Helper),
    /// The analysis makes it from a `Missing` whose callback it is sure of.
    Iterate {
        iteration: Iteration,
        function: usize,
    },
    /// A helper that the hook's views provide.
    HostHelper(u32),
    /// `callx`: the helper whose number is in a register.
    HelperIn(Reg),
    /// A call to a helper that does not exist. The program is refused if it can get here.
    Missing(i32),
    Exit,
}

/// The fuel that a jump spends. A backward one pays for every instruction that it may repeat.
#[inline]
pub fn jump_cost(from: usize, to: usize) -> u32 {
    (from + 1).saturating_sub(to) as u32
}
