//! Constant propagation over a whole program.
//!
//! Programs' addresses are constants, so this also follows pointers: from the context to a hook's
//! arguments and their fields, into the frame, and into maps. It finds the code that cannot run,
//! and tells the JIT where each access probably lands. The JIT checks a constant address as it
//! compiles, and any other as it runs. It trusts only each [`Field`] and [`Text`], which the views
//! vouch for, and each [`Literal`].

mod calls;
pub mod known;
mod texts;

use std::collections::{BTreeMap, BTreeSet};

use self::known::{Known, State};
use crate::bpf::address::{self, Area};
use crate::bpf::isa::decode::Code;
use crate::bpf::isa::insn::{Access, Condition, Insn, Reg};
use crate::bpf::limits::{self, CALL_DEPTH};
use crate::bpf::maps::environment::Environment;
use crate::bpf::schema::{self, Field, Views};
use crate::bpf::size::Size;

/// What holds every time an instruction runs.
#[derive(Clone, Copy)]
#[cfg_attr(not(feature = "bpf-jit"), expect(dead_code))]
pub enum Fact {
    Unreachable,
    None,
    /// Whether a branch is taken.
    Taken(bool),
    /// The address of an access.
    At(Known),
    /// The result of a load or a helper.
    Gives(Field),
    /// A `probe_read_kernel` copies one field into the frame.
    Copies {
        field: Field,
        size: Size,
        to: i16,
    },
    /// A look-up in a declared map with one copy of each value, by a key in the frame.
    Finds {
        map: u8,
        key: i16,
    },
    /// The callback of a helper.
    Calls(usize),
    /// A load of one byte of a text.
    Reads(Text),
    /// `lsm_len` of a text.
    Measures(Text),
    /// `lsm_equals`, `lsm_starts_with` or `lsm_ends_with`, with a short literal.
    Tests {
        text: Text,
        literal: Literal,
    },
    /// `strncmp`, with a short literal that is already cut to `size`.
    Orders {
        text: Text,
        literal: Literal,
        size: u32,
    },
    /// Any other of those helpers, or `lsm_contains`. It seems to be given arguments alone, or one
    /// and a literal.
    Asks(Option<Literal>),
    /// `lsm_contains`, which seems to be given an argument and a number.
    AsksForNumber,
}

impl Fact {
    /// The fuel that a helper for texts spends if it answers; for a search, the most.
    #[cfg_attr(not(feature = "bpf-jit"), expect(dead_code))]
    pub fn text_fuel(self) -> u32 {
        match self {
            // It is copied, and then compared.
            Self::Tests { literal, .. } => 2 * (literal.len / 16),
            Self::Orders { size, .. } => size / 16,
            Self::Asks(Some(literal)) => literal.len / 16 + limits::QUICK_SEARCH,
            Self::Asks(None) | Self::AsksForNumber => limits::QUICK_SEARCH,
            _ => 0,
        }
    }
}

/// A place in one of the hook's strings or slices.
#[derive(Clone, Copy)]
#[cfg_attr(not(feature = "bpf-jit"), expect(dead_code))]
pub struct Text {
    /// As [`Views::texts`] has it.
    pub slot: u32,
    pub offset: u32,
    pub may_be_null: bool,
}

/// Bytes that are within a frozen map's values.
#[derive(Clone, Copy)]
pub struct Literal {
    pub map: u8,
    pub at: u32,
    pub len: u32,
}

pub struct Analysis {
    pub facts: Vec<Fact>,
    /// Where basic blocks start.
    pub leaders: Vec<bool>,
    /// The lowest frame offset that each instruction is seen to use, negated.
    pub depths: Vec<u16>,
    /// Each read of a view at a constant address, by its instruction.
    pub reads: BTreeMap<usize, (u64, Size)>,
}

/// A program starts with this in r1, and the length of its input in r2.
pub fn first_argument(code: &Code) -> u64 {
    match code.in_hook {
        true => schema::CONTEXT,
        false => Area::Input.base(),
    }
}

pub fn analyse(code: &Code, views: Option<&dyn Views>, env: &Environment) -> Analysis {
    // A pass learns which functions return a pointer into the arguments, and the next one tells
    // their callers. A chain of them is no longer than the call stack.
    let mut returning_views = BTreeSet::new();
    let mut passes = 1;
    loop {
        let (analysis, found) = pass(code, views, env, &returning_views);
        if found.is_subset(&returning_views) || passes == CALL_DEPTH {
            return analysis;
        }
        returning_views.extend(found);
        passes += 1;
    }
}

fn pass(
    code: &Code,
    views: Option<&dyn Views>,
    env: &Environment,
    returning_views: &BTreeSet<usize>,
) -> (Analysis, BTreeSet<usize>) {
    let count = code.insns.len();
    let mut analyser = Analyser {
        code,
        views,
        env,
        returning_views,
        found_returning_views: BTreeSet::new(),
        states: vec![None; count],
        pending: BTreeSet::new(),
        result: Analysis {
            facts: vec![Fact::Unreachable; count],
            leaders: leaders(code),
            depths: vec![0; count],
            reads: BTreeMap::new(),
        },
    };
    let mut arguments = [Known::Const(0); 5];
    arguments[0] = Known::Const(first_argument(code));
    arguments[1] = Known::Nothing;
    analyser.reach(0, &State::entry(arguments));
    // A block is visited again whenever its state changes, so its last facts are the true ones.
    while let Some(start) = analyser.pending.pop_first() {
        analyser.visit(start);
    }
    (analyser.result, analyser.found_returning_views)
}

fn leaders(code: &Code) -> Vec<bool> {
    let mut leaders = vec![false; code.insns.len()];
    for function in &code.functions {
        leaders[function.start] = true;
    }
    for (pc, insn) in code.insns.iter().enumerate() {
        if let Insn::Jump { target } | Insn::Branch { target, .. } = *insn {
            leaders[target] = true;
        }
        if let Insn::Branch { .. } = insn {
            leaders[pc + 1] = true;
        }
    }
    leaders
}

struct Analyser<'a> {
    code: &'a Code,
    views: Option<&'a dyn Views>,
    env: &'a Environment,
    /// Functions that return a pointer into the arguments, as known before this pass and during it.
    returning_views: &'a BTreeSet<usize>,
    found_returning_views: BTreeSet<usize>,
    /// At each leader that can be reached.
    states: Vec<Option<Box<State>>>,
    pending: BTreeSet<usize>,
    result: Analysis,
}

impl Analyser<'_> {
    fn reach(&mut self, leader: usize, state: &State) {
        let changed = match &mut self.states[leader] {
            Some(known) => known.join(state),
            first => {
                *first = Some(Box::new(state.clone()));
                true
            }
        };
        if changed {
            self.pending.insert(leader);
        }
    }

    fn visit(&mut self, start: usize) {
        let Some(mut state) = self.states[start].clone() else {
            return;
        };
        for pc in start.. {
            if pc != start && self.result.leaders[pc] {
                return self.reach(pc, &state);
            }
            let fact = self.step(pc, &mut state);
            self.result.facts[pc] = fact;
            if let (Insn::Jump { .. } | Insn::Exit, _) | (_, Fact::Taken(true)) =
                (self.code.insns[pc], fact)
            {
                return;
            }
        }
    }

    fn step(&mut self, pc: usize, state: &mut State) -> Fact {
        match self.code.insns[pc] {
            Insn::Alu { op, size, dst, src } => {
                state[dst] = state[dst].alu(op, size, state.operand(src));
                self.note_depth(pc, state[dst]);
            }
            Insn::Const { dst, value } => state[dst] = Known::Const(value),
            Insn::Load {
                dst, from, signed, ..
            } => {
                let address = self.address(pc, state, from);
                self.note_read(pc, address, from.size);
                let field = self.field(address, from.size);
                state[dst] = match (field, address) {
                    (Some(Field::Const(value)), _) if signed => {
                        Known::Const(from.size.sign_extend(value) as u64)
                    }
                    (Some(Field::Const(value)), _) => Known::Const(from.size.truncate(value)),
                    _ if from.size != Size::Double => Known::Nothing,
                    (Some(Field::Pointer { to, .. } | Field::Case { to, .. }), _) => {
                        Known::OrNull(to)
                    }
                    (_, Known::Frame(offset)) => state.spilled(offset),
                    _ if address.area() == Some(Area::View) => Known::Near(Area::View),
                    _ => Known::Nothing,
                };
                if let (Size::Byte, Known::Const(_)) = (from.size, address)
                    && let Some(text) = self.text(address)
                {
                    return Fact::Reads(text);
                }
                return field.map_or(Fact::At(address), Fact::Gives);
            }
            Insn::Store { to, src } => {
                let address = self.address(pc, state, to);
                state.store(address, to.size, state.operand(src));
                return Fact::At(address);
            }
            Insn::Atomic { at, fetch, .. } => {
                let address = self.address(pc, state, at);
                state.store(address, at.size, Known::Nothing);
                if let Some(register) = fetch {
                    state[register] = Known::Nothing;
                }
            }
            Insn::Jump { target } => self.reach(target, state),
            Insn::Branch {
                condition,
                size,
                left,
                right,
                target,
            } => {
                let taken = match (state[left], state.operand(right)) {
                    (Known::Const(a), Known::Const(b)) => Some(condition.holds(size, a, b)),
                    _ => None,
                };
                if let (Known::OrNull(address), Known::Const(0), Size::Double) =
                    (state[left], state.operand(right), size)
                    && let Condition::Equal | Condition::NotEqual = condition
                {
                    // The side that has the NULL keeps the guess, so that a read there gives zero.
                    let mut sides = [Known::Const(address), state[left]];
                    sides.rotate_left((condition == Condition::Equal).into());
                    state[left] = sides[0];
                    self.reach(target, state);
                    state[left] = sides[1];
                } else if taken != Some(false) {
                    self.reach(target, state);
                }
                return taken.map_or(Fact::None, Fact::Taken);
            }
            Insn::Call { function } => {
                self.call(function, state.arguments(), state);
                state.returned(match self.returning_views.contains(&function) {
                    true => Known::Near(Area::View),
                    false => Known::Nothing,
                });
            }
            Insn::Helper(helper) => return self.helper(pc, helper, state),
            Insn::HostHelper(number) => return self.host_helper(number, state),
            Insn::Missing(number) => match self.callback(number, state) {
                Some(function) => return Fact::Calls(function),
                // The program is refused. Going on finds what else it lacks.
                None => state.blur(),
            },
            Insn::HelperIn(_) | Insn::Iterate { .. } => {
                state.blur_spills();
                state.returned(Known::Nothing);
            }
            Insn::Exit if state[Reg::RESULT].area() == Some(Area::View) => {
                let function = self.code.functions.partition_point(|range| range.end <= pc);
                // Nothing uses the program's own result as a pointer.
                self.found_returning_views
                    .extend((function > 0).then_some(function));
            }
            Insn::Filler | Insn::Exit => {}
        }
        Fact::None
    }

    fn address(&mut self, pc: usize, state: &State, access: Access) -> Known {
        let address = state[access.base].offset(access.offset);
        self.note_depth(pc, address);
        address
    }

    fn note_read(&mut self, pc: usize, address: Known, size: Size) {
        match address {
            Known::Const(at) if Area::of(at) == Some(Area::View) => {
                self.result.reads.insert(pc, (at, size))
            }
            _ => self.result.reads.remove(&pc),
        };
    }

    fn note_depth(&mut self, pc: usize, value: Known) {
        if let Known::Frame(offset @ ..0) = value {
            self.result.depths[pc] = offset.unsigned_abs();
        }
    }

    /// The field of an argument, or the constant global, that a read is sure to find.
    fn field(&self, address: Known, size: Size) -> Option<Field> {
        let Known::Const(address) = address else {
            return None;
        };
        match Area::of(address)? {
            Area::View => {
                let (view, offset) = address::split(address);
                self.views?.field(view, offset, size)
            }
            Area::Map(index) => {
                let map = self.env.maps.get(usize::from(index))?;
                let (slot, offset) = address::split(address);
                let (at, room) = map.locate(slot, offset)?;
                (map.frozen && size.bytes() <= room)
                    .then(|| Field::Const(map.values.load(at, size.bytes())))
            }
            _ => None,
        }
    }
}
