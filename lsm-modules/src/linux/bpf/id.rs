//! A view's number: which argument it belongs to, the way from there, and the struct it is seen as.

use super::layout::KINDS;
use super::source::{Kind, Step};
use crate::bpf::{address, schema};

const ARG_BITS: u32 = 3;
const KIND_BITS: u32 = 5;
const GENERATION_BITS: u32 = 6;
const LEVEL_BITS: u32 = 9;
const GENERATION_SHIFT: u32 = ARG_BITS + KIND_BITS;
const EXE_SHIFT: u32 = GENERATION_SHIFT + GENERATION_BITS;
const LEVEL_SHIFT: u32 = EXE_SHIFT + 1;

/// In one call, the current task included.
pub const MOST_ARGS: usize = 1 << ARG_BITS;
/// The argument that is the current task.
pub const CURRENT: usize = 0;

const _: () = {
    assert!(KINDS.len() <= 1 << KIND_BITS);
    assert!(1 << (LEVEL_SHIFT + LEVEL_BITS) <= address::ITEMS);
    assert!(Id::new(0, Kind::Context).address() == schema::CONTEXT);
};

#[derive(Clone, Copy)]
pub struct Id {
    pub arg: usize,
    pub kind: Kind,
    /// The way goes this many times from a task to its parent,
    pub generations: u32,
    /// then perhaps to its program,
    pub exe: bool,
    /// then this many times from a name to its directory.
    pub levels: u32,
}

impl Id {
    pub const fn new(arg: usize, kind: Kind) -> Self {
        Self {
            arg,
            kind,
            generations: 0,
            exe: false,
            levels: 0,
        }
    }

    pub const fn address(self) -> u64 {
        let way = self.generations << GENERATION_SHIFT
            | (self.exe as u32) << EXE_SHIFT
            | self.levels << LEVEL_SHIFT;
        schema::address(self.arg as u32 | (self.kind as u32) << ARG_BITS | way)
    }

    pub fn decode(view: u32) -> Option<Self> {
        let bits = |shift: u32, count: u32| view >> shift & ((1 << count) - 1);
        let kind = KINDS.get(bits(ARG_BITS, KIND_BITS) as usize)?.0;
        // There is one context.
        (kind != Kind::Context || view == 0).then_some(Self {
            arg: bits(0, ARG_BITS) as usize,
            kind,
            generations: bits(GENERATION_SHIFT, GENERATION_BITS),
            exe: bits(EXE_SHIFT, 1) != 0,
            levels: bits(LEVEL_SHIFT, LEVEL_BITS),
        })
    }

    /// Whether it shows the argument itself.
    pub fn is_direct(self) -> bool {
        self.generations == 0 && !self.exe && self.levels == 0
    }

    /// The view one step on, if it can be numbered.
    pub fn follow(self, kind: Kind, step: Step) -> Option<Self> {
        let mut id = Self { kind, ..self };
        match step {
            Step::Same => {}
            Step::Parent => id.generations += 1,
            Step::Exe => id.exe = true,
            Step::Up => id.levels += 1,
        }
        (id.generations < 1 << GENERATION_BITS && id.levels < 1 << LEVEL_BITS).then_some(id)
    }
}
