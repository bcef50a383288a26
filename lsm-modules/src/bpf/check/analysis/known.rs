//! What the analysis knows of the registers and the stack at one point in a program.

use std::ops::{Index, IndexMut};

use crate::bpf::address::Area;
use crate::bpf::isa::insn::{AluOp, Operand, REGISTERS, Reg};
use crate::bpf::limits::FRAME_BYTES;
use crate::bpf::size::Size;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Known {
    /// Exactly this.
    Const(u64),
    /// Exactly this, or NULL.
    OrNull(u64),
    /// Exactly this far from the current frame pointer.
    Frame(i16),
    /// Derived from a pointer into this area. It is a guess, which the code must check.
    Near(Area),
    Nothing,
}

impl Known {
    pub fn area(self) -> Option<Area> {
        match self {
            Self::Const(address) | Self::OrNull(address) => Area::of(address),
            Self::Frame(_) => Some(Area::Stack),
            Self::Near(area) => Some(area),
            Self::Nothing => None,
        }
    }

    /// Keeps the guess and drops the certainty.
    pub fn blur(self) -> Self {
        self.area().map_or(Self::Nothing, Self::Near)
    }

    /// What holds whichever of two paths was taken.
    fn join(self, other: Self) -> Self {
        match (self, other) {
            _ if self == other => self,
            (Self::Const(0), pointer) | (pointer, Self::Const(0)) => pointer.blur(),
            _ if self.area() == other.area() => self.blur(),
            _ => Self::Nothing,
        }
    }

    pub fn offset(self, offset: i16) -> Self {
        self.alu(AluOp::Add, Size::Double, Self::Const(offset as u64))
    }

    pub fn alu(self, op: AluOp, size: Size, src: Self) -> Self {
        match (op, self, src) {
            (_, Self::Const(a), Self::Const(b)) => Self::Const(op.apply(size, a, b)),
            (AluOp::Mov | AluOp::MovSigned(_), _, Self::Const(b)) => {
                Self::Const(op.apply(size, 0, b))
            }
            _ if size != Size::Double => Self::Nothing,
            (AluOp::Mov, ..) => src,
            (AluOp::Add | AluOp::Sub, Self::Frame(at), Self::Const(by))
            | (AluOp::Add, Self::Const(by), Self::Frame(at)) => {
                let moved = op.apply(size, at as u64, by) as i64;
                i16::try_from(moved).map_or(Self::Near(Area::Stack), Self::Frame)
            }
            // Any 64-bit field of a view passes for a pointer, so the other side is the better bet.
            (AluOp::Add, Self::Near(Area::View), _) if src.area().is_some() => src.blur(),
            (AluOp::Add, ..) if self.area().is_none() => src.blur(),
            (AluOp::Add | AluOp::Sub, ..) => self.blur(),
            _ => Self::Nothing,
        }
    }
}

#[derive(Clone)]
pub struct State {
    registers: [Known; REGISTERS],
    /// Eight-byte values in the current frame, sorted by offset.
    spills: Vec<(i16, Known)>,
}

impl State {
    /// At the start of a function: the arguments, a frame pointer and zeros.
    pub fn entry(arguments: [Known; 5]) -> Self {
        let mut registers = [Known::Const(0); REGISTERS];
        registers[1..=5].copy_from_slice(&arguments);
        registers[Reg::FRAME.index()] = Known::Frame(0);
        Self {
            registers,
            spills: Vec::new(),
        }
    }

    pub fn operand(&self, operand: Operand) -> Known {
        match operand {
            Operand::Reg(register) => self[register],
            Operand::Imm(value) => Known::Const(value as u64),
        }
    }

    pub fn arguments(&self) -> [Known; 5] {
        std::array::from_fn(|index| self.registers[index + 1])
    }

    /// After any call, the argument registers are zero.
    pub fn returned(&mut self, result: Known) {
        self.registers[..=5].fill(Known::Const(0));
        self[Reg::RESULT] = result;
    }

    pub fn spilled(&self, offset: i16) -> Known {
        let found = self.spills.binary_search_by_key(&offset, |&(at, _)| at);
        found.map_or(Known::Nothing, |index| self.spills[index].1)
    }

    pub fn store(&mut self, address: Known, size: Size, value: Known) {
        self.overwrite(address, Known::Const(size as u64));
        if let (Known::Frame(offset), Size::Double) = (address, size)
            && (-(FRAME_BYTES as i16)..0).contains(&offset)
            && offset % 8 == 0
            && value != Known::Nothing
        {
            let index = self.spills.partition_point(|&(at, _)| at < offset);
            self.spills.insert(index, (offset, value));
        }
    }

    /// Notes a write of `len` bytes whose values are not known.
    pub fn overwrite(&mut self, address: Known, len: Known) {
        match (address, len) {
            (Known::Frame(start), Known::Const(len)) => {
                // Helpers take the low half of a register as a size.
                let (start, len) = (i64::from(start), i64::from(len as u32));
                let spared = |at: i64| at + 8 <= start || start + len <= at;
                self.spills.retain(|&(at, _)| spared(at.into()));
            }
            (Known::Const(address), _) if Area::of(address) != Some(Area::Stack) => {}
            _ => self.blur_spills(),
        }
    }

    /// Notes that anything but the frame pointer may have been written.
    pub fn blur(&mut self) {
        for value in &mut self.registers[..Reg::FRAME.index()] {
            *value = value.blur();
        }
        self.blur_spills();
    }

    /// Notes that anything in the frame may have been written.
    pub fn blur_spills(&mut self) {
        for (_, value) in &mut self.spills {
            *value = value.blur();
        }
    }

    /// Takes in another path to the same point, and says whether that lost anything.
    pub fn join(&mut self, other: &Self) -> bool {
        let mut changed = false;
        let mut join = |mine: &mut Known, theirs| {
            let joined = mine.join(theirs);
            changed |= joined != *mine;
            *mine = joined;
        };
        for (mine, &theirs) in self.registers.iter_mut().zip(&other.registers) {
            join(mine, theirs);
        }
        for (offset, mine) in &mut self.spills {
            join(mine, other.spilled(*offset));
        }
        changed
    }
}

impl Index<Reg> for State {
    type Output = Known;

    fn index(&self, register: Reg) -> &Known {
        &self.registers[register.index()]
    }
}

impl IndexMut<Reg> for State {
    fn index_mut(&mut self, register: Reg) -> &mut Known {
        &mut self.registers[register.index()]
    }
}
