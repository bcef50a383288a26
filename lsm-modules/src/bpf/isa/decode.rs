//! From bytecode to instructions, refusing whatever RFC 9669 does not define.

use std::ops::Range;

use super::helper::Helper;
use super::insn::{Access, AluOp, AtomicOp, Condition, Insn, Operand, Reg};
use crate::bpf::address::Area;
use crate::bpf::limits;
use crate::bpf::size::Size;

pub const LOAD_CONST: u8 = 0x18;
pub const CALL: u8 = 0x85;
/// In a call's `src`: the callee is a function of the program.
pub const LOCAL: u8 = 1;
/// In a constant's `src`: it names a function of the program, as a call does.
pub const FUNCTION: u8 = 4;

/// The fields of eight bytes of bytecode.
#[derive(Clone, Copy, Debug)]
pub struct Raw {
    pub code: u8,
    pub dst: u8,
    pub src: u8,
    pub offset: i16,
    pub imm: i32,
}

impl Raw {
    pub fn from_bytes(bytes: &[u8; 8]) -> Self {
        let [code, registers, offset @ .., a, b, c, d] = *bytes;
        Self {
            code,
            dst: registers & 0xf,
            src: registers >> 4,
            offset: i16::from_le_bytes(offset),
            imm: i32::from_le_bytes([a, b, c, d]),
        }
    }

    pub fn is_local_call(self) -> bool {
        self.code == CALL && self.src == LOCAL
    }

    fn names_function(self) -> bool {
        self.is_local_call() || (self.code == LOAD_CONST && self.src == FUNCTION)
    }
}

/// An instruction's position, and what is wrong with it.
pub struct Invalid(pub usize, pub String);

/// Instructions whose registers, jumps and calls are all in range.
pub struct Code {
    pub insns: Vec<Insn>,
    /// In order, the program itself first. No jump leaves one, and none runs off its end.
    pub functions: Vec<Range<usize>>,
    /// Otherwise it is bare bytecode.
    pub in_hook: bool,
}

type Decoded<T = Insn> = Result<T, String>;

/// `in_hook` picks the helpers: Linux's, or the one that bare bytecode has.
pub fn decode(raw: &[Raw], in_hook: bool) -> Result<Code, Invalid> {
    if raw.is_empty() {
        return Err(Invalid(0, "the program is empty".into()));
    }
    let mut starts = vec![0];
    for (pc, insn) in raw.iter().enumerate().filter(|(_, i)| i.names_function()) {
        let start = relative(pc, insn.imm).filter(|&start| start < raw.len());
        starts.push(start.ok_or_else(|| Invalid(pc, "call outside the program".into()))?);
    }
    starts.sort_unstable();
    starts.dedup();
    let ends = starts.iter().copied().skip(1).chain([raw.len()]);
    let functions: Vec<_> = starts.iter().zip(ends).map(|(&a, b)| a..b).collect();
    if let Some(extra) = functions.get(limits::FUNCTIONS) {
        let reason = format!("too many functions: the limit is {}", limits::FUNCTIONS);
        return Err(Invalid(extra.start, reason));
    }

    let mut insns = Vec::with_capacity(raw.len());
    for function in &functions {
        let decoder = Decoder {
            raw,
            function,
            starts: &starts,
            in_hook,
        };
        while insns.len() < function.end {
            let pc = insns.len();
            let insn = decoder.decode(pc).map_err(|reason| Invalid(pc, reason))?;
            insns.push(insn);
            if let Insn::Const { .. } = insn {
                insns.push(Insn::Filler);
            }
        }
        if !matches!(insns.last(), Some(Insn::Exit | Insn::Jump { .. })) {
            let reason = "a function must end with an exit or a jump";
            return Err(Invalid(function.end - 1, reason.into()));
        }
    }
    Ok(Code {
        insns,
        functions,
        in_hook,
    })
}

/// Whether an opcode is a load or a store through a register.
pub fn is_access(code: u8) -> bool {
    matches!(code & 7, 1..=3)
}

pub fn relative(pc: usize, distance: i32) -> Option<usize> {
    (pc + 1).checked_add_signed(distance as isize)
}

struct Decoder<'a> {
    raw: &'a [Raw],
    function: &'a Range<usize>,
    starts: &'a [usize],
    in_hook: bool,
}

impl Decoder<'_> {
    fn decode(&self, pc: usize) -> Decoded {
        let raw = self.raw[pc];
        match raw.code & 7 {
            0 => self.constant(pc),
            1 => load(raw),
            2 | 3 => store(raw),
            4 => alu(raw, Size::Word),
            5 => self.jump(pc, Size::Double),
            6 => self.jump(pc, Size::Word),
            _ => alu(raw, Size::Double),
        }
    }

    fn constant(&self, pc: usize) -> Decoded {
        let raw = self.raw[pc];
        if raw.code != LOAD_CONST {
            return unknown(raw);
        }
        let high = self.raw[..self.function.end].get(pc + 1);
        let high = high.filter(|high| (high.code, high.dst, high.src, high.offset) == (0, 0, 0, 0));
        let high = high.ok_or("a 64-bit constant lacks its second half")?;
        let value = if raw.src == FUNCTION && self.in_hook {
            unused(&[high.imm, raw.offset.into()])?;
            Area::Function.item(self.named_function(pc) as u32)
        } else {
            unused(&[raw.src.into(), raw.offset.into()])?;
            u64::from(raw.imm as u32) | u64::from(high.imm as u32) << 32
        };
        let dst = writable(raw.dst)?;
        Ok(Insn::Const { dst, value })
    }

    fn named_function(&self, pc: usize) -> usize {
        let start = relative(pc, self.raw[pc].imm);
        self.starts.partition_point(|&other| Some(other) < start)
    }

    fn jump(&self, pc: usize, size: Size) -> Decoded {
        let raw = self.raw[pc];
        let (dst, src, offset) = (raw.dst.into(), raw.src.into(), raw.offset.into());
        let condition = match (raw.code, raw.code >> 4) {
            (0x05, _) => {
                let target = self.target(pc, offset)?;
                return unused(&[dst, src, raw.imm]).map(|()| Insn::Jump { target });
            }
            (0x06, _) => {
                let target = self.target(pc, raw.imm)?;
                return unused(&[dst, src, offset]).map(|()| Insn::Jump { target });
            }
            (CALL, _) => return unused(&[dst, offset]).and_then(|()| self.call(pc)),
            (0x8d, _) => {
                unused(&[src, offset, raw.imm])?;
                return register(raw.dst).map(Insn::HelperIn);
            }
            (0x95, _) => return unused(&[dst, src, offset, raw.imm]).map(|()| Insn::Exit),
            (_, 0x1) => Condition::Equal,
            (_, 0x2) => Condition::Above,
            (_, 0x3) => Condition::AboveOrEqual,
            (_, 0x4) => Condition::AnyBit,
            (_, 0x5) => Condition::NotEqual,
            (_, 0x6) => Condition::Greater,
            (_, 0x7) => Condition::GreaterOrEqual,
            (_, 0xa) => Condition::Below,
            (_, 0xb) => Condition::BelowOrEqual,
            (_, 0xc) => Condition::Less,
            (_, 0xd) => Condition::LessOrEqual,
            _ => return unknown(raw),
        };
        Ok(Insn::Branch {
            condition,
            size,
            left: register(raw.dst)?,
            right: operand(raw, raw.code & 8 != 0)?,
            target: self.target(pc, offset)?,
        })
    }

    fn target(&self, pc: usize, distance: i32) -> Decoded<usize> {
        match relative(pc, distance).filter(|target| self.function.contains(target)) {
            None => Err("jump out of the function".into()),
            Some(target) if self.raw[target].code == 0 => {
                Err("jump into the middle of an instruction".into())
            }
            Some(target) => Ok(target),
        }
    }

    fn call(&self, pc: usize) -> Decoded {
        let raw = self.raw[pc];
        match raw.src {
            0 => Ok(Helper::new(i64::from(raw.imm) as u64, self.in_hook)
                .map_or(Insn::Missing(raw.imm), Insn::Helper)),
            LOCAL => Ok(Insn::Call {
                function: self.named_function(pc),
            }),
            _ => Err("calls to kernel functions are not supported".into()),
        }
    }
}

fn alu(raw: Raw, mut size: Size) -> Decoded {
    let from_register = raw.code & 8 != 0;
    let op = match (raw.code >> 4, raw.offset) {
        (0x0, 0) => AluOp::Add,
        (0x1, 0) => AluOp::Sub,
        (0x2, 0) => AluOp::Mul,
        (0x3, 0) => AluOp::Div,
        (0x3, 1) => AluOp::SignedDiv,
        (0x4, 0) => AluOp::Or,
        (0x5, 0) => AluOp::And,
        (0x6, 0) => AluOp::ShiftLeft,
        (0x7, 0) => AluOp::ShiftRight,
        (0x8, 0) if !from_register && raw.imm == 0 => AluOp::Neg,
        (0x9, 0) => AluOp::Mod,
        (0x9, 1) => AluOp::SignedMod,
        (0xa, 0) => AluOp::Xor,
        (0xb, 0) => AluOp::Mov,
        (0xb, 8) if from_register => AluOp::MovSigned(Size::Byte),
        (0xb, 16) if from_register => AluOp::MovSigned(Size::Half),
        (0xb, 32) if from_register && size == Size::Double => AluOp::MovSigned(Size::Word),
        (0xc, 0) => AluOp::SignedShiftRight,
        (0xd, 0) if raw.code == 0xd4 => AluOp::Keep,
        (0xd, 0) if raw.code != 0xdf => AluOp::Swap,
        _ => return unknown(raw),
    };
    let swaps = matches!(op, AluOp::Keep | AluOp::Swap);
    if swaps {
        size = match raw.imm {
            16 => Size::Half,
            32 => Size::Word,
            64 => Size::Double,
            _ => return unknown(raw),
        };
    }
    Ok(Insn::Alu {
        op,
        size,
        dst: writable(raw.dst)?,
        src: operand(raw, from_register && !swaps)?,
    })
}

fn load(raw: Raw) -> Decoded {
    let signed = match raw.code {
        0x61 | 0x69 | 0x71 | 0x79 => false,
        0x81 | 0x89 | 0x91 => true,
        _ => return unknown(raw),
    };
    unused(&[raw.imm])?;
    Ok(Insn::Load {
        dst: writable(raw.dst)?,
        from: access(raw, raw.src)?,
        signed,
        nullable: false,
    })
}

fn store(raw: Raw) -> Decoded {
    match raw.code {
        0x60..=0x7f => Ok(Insn::Store {
            to: access(raw, raw.dst)?,
            src: operand(raw, raw.code & 1 != 0)?,
        }),
        0xc3 | 0xdb => atomic(raw),
        _ => unknown(raw),
    }
}

fn atomic(raw: Raw) -> Decoded {
    let op = match raw.imm {
        0x00 | 0x01 => AtomicOp::Add,
        0x40 | 0x41 => AtomicOp::Or,
        0x50 | 0x51 => AtomicOp::And,
        0xa0 | 0xa1 => AtomicOp::Xor,
        0xe1 => AtomicOp::Exchange,
        0xf1 => AtomicOp::CompareExchange,
        other => return Err(format!("unknown atomic operation {other:#x}")),
    };
    let fetch = match op {
        AtomicOp::CompareExchange => Some(Reg::RESULT),
        _ if raw.imm & 1 != 0 => Some(writable(raw.src)?),
        _ => None,
    };
    Ok(Insn::Atomic {
        op,
        at: access(raw, raw.dst)?,
        src: register(raw.src)?,
        fetch,
    })
}

fn access(raw: Raw, base: u8) -> Decoded<Access> {
    let size = [Size::Word, Size::Half, Size::Byte, Size::Double][usize::from(raw.code >> 3 & 3)];
    let (base, offset) = (register(base)?, raw.offset);
    let frame = -(limits::FRAME_BYTES as i16)..=-(size as i16);
    if base == Reg::FRAME && !frame.contains(&offset) {
        return Err(format!(
            "stack access at r10{offset:+} is out of bounds: a frame has {} bytes",
            limits::FRAME_BYTES
        ));
    }
    Ok(Access { base, offset, size })
}

fn operand(raw: Raw, from_register: bool) -> Decoded<Operand> {
    if from_register {
        unused(&[raw.imm])?;
        register(raw.src).map(Operand::Reg)
    } else {
        unused(&[raw.src.into()])?;
        Ok(Operand::Imm(raw.imm))
    }
}

fn register(number: u8) -> Decoded<Reg> {
    Reg::new(number).ok_or_else(|| format!("there is no register r{number}"))
}

fn writable(number: u8) -> Decoded<Reg> {
    match register(number)? {
        Reg::FRAME => Err("r10 is read-only".into()),
        register => Ok(register),
    }
}

fn unused(fields: &[i32]) -> Decoded<()> {
    if fields.iter().any(|&field| field != 0) {
        return Err("a reserved field is not zero".into());
    }
    Ok(())
}

fn unknown(raw: Raw) -> Decoded {
    Err(format!(
        "unknown instruction: opcode {:#04x}, offset {}, immediate {}",
        raw.code, raw.offset, raw.imm
    ))
}
