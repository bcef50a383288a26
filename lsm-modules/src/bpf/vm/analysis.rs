//! Constant propagation over a whole program.
//!
//! Programs' addresses are constants, so this also follows pointers: from the context to a hook's
//! arguments and their fields, into the frame, and into maps. It finds the code that cannot run,
//! and tells the JIT where each access probably lands. Memory safety does not rest on it: the JIT
//! checks a constant address as it compiles, and any other as it runs.

use std::collections::BTreeSet;

use super::Environment;
use super::decode::Code;
use super::helpers::Helper;
use super::insn::{Access, Insn, Reg, Size};
use super::known::{Known, State};
use crate::bpf::abi::{self, Field, Signature};
use crate::bpf::address::{self, Area};
use crate::bpf::limits::{CALL_DEPTH, FRAME_BYTES};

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
    /// The result of a load or a helper, which cannot fail.
    Gives(Field),
    /// A `probe_read_kernel` that cannot fail copies one field into the frame.
    Copies {
        field: Field,
        size: Size,
        to: i16,
    },
}

pub struct Analysis {
    pub facts: Vec<Fact>,
    /// Where basic blocks start.
    pub leaders: Vec<bool>,
    /// The lowest frame offset that each instruction is seen to use, negated.
    pub depths: Vec<u16>,
}

pub fn analyse(code: &Code, signature: Option<&'static Signature>, env: &Environment) -> Analysis {
    // A pass learns which functions return a pointer into the arguments, and the next one tells
    // their callers. A chain of them is no longer than the call stack.
    let mut returning_views = BTreeSet::new();
    let mut passes = 1;
    loop {
        let (analysis, found) = pass(code, signature, env, &returning_views);
        if found.is_subset(&returning_views) || passes == CALL_DEPTH {
            return analysis;
        }
        returning_views.extend(found);
        passes += 1;
    }
}

fn pass(
    code: &Code,
    signature: Option<&'static Signature>,
    env: &Environment,
    returning_views: &BTreeSet<usize>,
) -> (Analysis, BTreeSet<usize>) {
    let count = code.insns.len();
    let mut analyser = Analyser {
        code,
        signature,
        env,
        returning_views,
        found_returning_views: BTreeSet::new(),
        states: vec![None; count],
        pending: BTreeSet::new(),
        result: Analysis {
            facts: vec![Fact::Unreachable; count],
            leaders: leaders(code),
            depths: vec![0; count],
        },
    };
    let mut arguments = [Known::Const(0); 5];
    arguments[0] = Known::Const(super::first_argument(signature));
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
    signature: Option<&'static Signature>,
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
            if let (Insn::Jump { .. } | Insn::Exit | Insn::Missing(_), _) | (_, Fact::Taken(true)) =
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
                let field = self.field(address, from.size);
                state[dst] = match (field, address) {
                    (Some(Field::Const(value)), _) if signed => {
                        Known::Const(from.size.sign_extend(value) as u64)
                    }
                    (Some(Field::Const(value)), _) => Known::Const(value),
                    _ if from.size != Size::Double => Known::Nothing,
                    (_, Known::Frame(offset)) => state.spilled(offset),
                    _ if address.area() == Some(Area::View) => Known::Near(Area::View),
                    _ => Known::Nothing,
                };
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
                if taken != Some(false) {
                    self.reach(target, state);
                }
                return taken.map_or(Fact::None, Fact::Taken);
            }
            Insn::Call { function } => {
                let arguments = state.arguments().map(|argument| match argument {
                    Known::Frame(_) => argument.blur(),
                    _ => argument,
                });
                let start = self.code.functions[function].start;
                self.reach(start, &State::entry(arguments));
                state.blur_spills();
                state.returned(match self.returning_views.contains(&function) {
                    true => Known::Near(Area::View),
                    false => Known::Nothing,
                });
            }
            Insn::Helper(helper) => return self.helper(helper, state),
            Insn::HelperIn(_) => {
                state.blur_spills();
                state.returned(Known::Nothing);
            }
            Insn::Exit if state[Reg::RESULT].area() == Some(Area::View) => {
                let function = self.code.functions.partition_point(|range| range.end <= pc);
                // Nothing uses the program's own result as a pointer.
                self.found_returning_views
                    .extend((function > 0).then_some(function));
            }
            Insn::Filler | Insn::Missing(_) | Insn::Exit => {}
        }
        Fact::None
    }

    fn helper(&self, helper: Helper, state: &mut State) -> Fact {
        let [first, second, third, ..] = state.arguments();
        if let Some(field) = self.signature.and_then(|hook| helper.field(hook)) {
            state.returned(known(field));
            return Fact::Gives(field);
        }
        if let (Helper::ProbeRead, Known::Frame(to), Known::Const(len)) = (helper, first, second)
            && let Some(size) = Size::from_bytes(len)
            && in_frame(to, size)
            && let Some(field) = self.field(third, size)
        {
            state.store(first, size, known(field));
            state.returned(Known::Const(0));
            return Fact::Copies { field, size, to };
        }
        match helper {
            Helper::ProbeRead | Helper::ProbeReadStr | Helper::Comm => {
                state.overwrite(first, second);
            }
            Helper::Path => state.overwrite(second, third),
            _ => {}
        }
        state.returned(match (helper, first) {
            (Helper::Lookup, Known::Const(handle)) => (self.env.map(handle))
                .map_or(Known::Nothing, |(index, _)| Known::Near(Area::Map(index))),
            _ => Known::Nothing,
        });
        Fact::None
    }

    fn address(&mut self, pc: usize, state: &State, access: Access) -> Known {
        let address = state[access.base].offset(access.offset);
        self.note_depth(pc, address);
        address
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
            Area::View => abi::field(self.signature?, address, size),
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

fn known(field: Field) -> Known {
    match field {
        Field::Const(value) => Known::Const(value),
        Field::Host { .. } => Known::Nothing,
    }
}

fn in_frame(offset: i16, size: Size) -> bool {
    (-(FRAME_BYTES as i16)..=-(size as i16)).contains(&offset)
}
