//! What the registers and the stack may hold at one point of a run.

use std::collections::BTreeMap;
use std::ops::{Index, IndexMut};
use std::rc::Rc;

use super::cells::Cells;
use super::scratch::Scratch;
use super::value::{Join, Number, ScratchId, Value};
use crate::bpf::isa::insn::{Operand, REGISTERS, Reg};

#[derive(Clone, PartialEq)]
pub struct State {
    pub registers: [Value; REGISTERS],
    /// The program's own comes first. Paths share one until they write to it.
    pub frames: Vec<Rc<Cells>>,
    pub scratch: BTreeMap<ScratchId, Rc<Scratch>>,
    /// A write was taken to stay within its variable, so a number on the stack may be out of date.
    pub has_assumed: bool,
    /// In a close look, the heads of loops passed since an address was put in scratch.
    pub laps: u8,
    /// Bytes read from the slots of temporaries that are buffers now, since the last test of data.
    pub blind_bytes: u8,
}

impl State {
    pub const EMPTY: Self = Self {
        registers: [Value::ZERO; REGISTERS],
        frames: Vec::new(),
        scratch: BTreeMap::new(),
        has_assumed: false,
        laps: 0,
        blind_bytes: 0,
    };

    pub fn operand(&self, operand: Operand) -> Value {
        match operand {
            Operand::Reg(register) => self[register].clone(),
            Operand::Imm(value) => Value::number(Number::Exactly(value as u64)),
        }
    }

    pub fn arguments(&self) -> [Value; 5] {
        std::array::from_fn(|index| self.registers[index + 1].clone())
    }

    /// After any call, the argument registers are zero.
    pub fn returned(&mut self, result: Value) {
        self.registers[..=5].fill(Value::ZERO);
        self[Reg::RESULT] = result;
    }

    pub fn join(&self, other: &Self, how: Join) -> Self {
        let frame = |(mine, theirs): (&Rc<Cells>, _)| match Rc::ptr_eq(mine, theirs) {
            true => mine.clone(),
            false => Rc::new(mine.join(theirs, how)),
        };
        let mut scratch = other.scratch.clone();
        scratch.extend(self.scratch.clone());
        for (id, joined) in &mut scratch {
            let [mine, theirs] =
                [self, other].map(|state| state.scratch.get(id).cloned().unwrap_or_default());
            if !Rc::ptr_eq(&mine, &theirs) {
                *joined = Rc::new(mine.join(&theirs, how));
            }
        }
        Self {
            scratch,
            has_assumed: self.has_assumed || other.has_assumed,
            laps: self.laps.max(other.laps),
            blind_bytes: self.blind_bytes.max(other.blind_bytes),
            registers: std::array::from_fn(|at| self.registers[at].join(&other.registers[at], how)),
            frames: self.frames.iter().zip(&other.frames).map(frame).collect(),
        }
    }

    pub fn weight(&self) -> usize {
        let frames = self.frames.iter().map(|frame| frame.weight());
        let scratch = self.scratch.values().map(|scratch| scratch.weight());
        self.registers
            .iter()
            .map(Value::weight)
            .chain(frames)
            .chain(scratch)
            .sum()
    }

    /// Takes all but the registers from `other`, as a call and its return do.
    pub fn take_memory(&mut self, other: Self) {
        let registers = std::mem::replace(self, other).registers;
        self.registers = registers;
    }
}

impl Index<Reg> for State {
    type Output = Value;

    fn index(&self, register: Reg) -> &Value {
        &self.registers[register.index()]
    }
}

impl IndexMut<Reg> for State {
    fn index_mut(&mut self, register: Reg) -> &mut Value {
        &mut self.registers[register.index()]
    }
}
