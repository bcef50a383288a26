//! Finds a read that CO-RE cannot adjust: one that takes a struct's bytes by their position, as a
//! copy of the whole does, or any access in an object that was built without relocations.
//!
//! It follows the pointers to structs whose fields have moved. Adding a relocated offset makes one
//! the address of a field, and any other read through it is by position. In doubt, a value counts
//! as such a pointer. The context is followed in the same way once a hook has gained parameters.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::ops::BitOr;

use aya_obj::btf::BtfKind;

use super::link::Linked;
use crate::bpf::engine::address::Area;
use crate::bpf::engine::analysis::Fact;
use crate::bpf::engine::btf::Btf;
use crate::bpf::engine::check::Examined;
use crate::bpf::engine::environment::Environment;
use crate::bpf::engine::isa::helper::{Helper, Iteration};
use crate::bpf::engine::isa::insn::{AluOp, Insn, Operand, REGISTERS, Reg};
use crate::bpf::engine::limits::FRAME_BYTES;
use crate::bpf::engine::size::Size;

const SLOTS: usize = FRAME_BYTES / 8;
/// A pass carries pointers one step further through memory and functions' results.
const MOST_PASSES: usize = 32;

/// The first instruction that may read one of the `moved` structs by position. `types` are the
/// object's.
pub fn first_read(
    linked: &Linked<'_>,
    (examined, env): (&Examined, &Environment),
    types: Option<&Btf<'_>>,
    (host, hook): (&Btf<'_>, &str),
    moved: &HashSet<&str>,
) -> Option<usize> {
    if moved.is_empty() {
        return None;
    }
    let (_, prototype) = host.hooks().find(|&(name, _)| name == hook)?;
    let parameters = prototype.parameters();
    let field = |&(pc, ty)| Some((pc, Depths::of_address(types?, ty, moved)));
    let parameters = parameters.map(|(_, ty)| Depths::of_address(host, ty, moved));
    let fields = linked.fields.iter().filter_map(field).collect();
    Tracer::new(examined, env, (parameters.collect(), Depths::NONE), fields).first_read()
}

/// Whether the program is sure to read no more than the first `words` of its context.
pub fn keeps_to(
    linked: &Linked<'_>,
    (examined, env): (&Examined, &Environment),
    words: usize,
) -> bool {
    let context = (vec![Depths::NONE; words], Depths::MOVED);
    let fields = linked.fields.iter().map(|&(pc, _)| (pc, Depths::NONE));
    let tracer = Tracer::new(examined, env, context, fields.collect());
    tracer.first_read().is_none()
}

/// Bit `n` is set if following a pointer `n` times may give the address of a moved struct.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Depths(u8);

impl Depths {
    const NONE: Self = Self(0);
    const MOVED: Self = Self(1);

    /// For the address of a value of type `id`.
    fn of_address(btf: &Btf<'_>, mut id: u32, moved: &HashSet<&str>) -> Self {
        for depth in 0..u8::BITS {
            let Some(ty) = btf.resolve(id) else {
                return Self::NONE;
            };
            if ty.kind != BtfKind::Ptr {
                let name = btf.matched_name(ty);
                return Self(u8::from(name.is_some_and(|name| moved.contains(name))) << depth);
            }
            id = ty.size_or_type;
        }
        Self(u8::MAX)
    }

    fn any(all: &[Self]) -> Self {
        all.iter().copied().fold(Self::NONE, Self::bitor)
    }

    /// For what is at the address. `None` if that may be a moved struct itself.
    fn followed(self) -> Option<Self> {
        (self.0 & 1 == 0).then_some(Self(self.0 >> 1))
    }
}

impl BitOr for Depths {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

/// What a value is on every path.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Kind {
    Other,
    Context,
    /// A relocated offset. Its depths are those of the field's address.
    Offset,
    /// A pointer plus such an offset.
    Field,
    /// An address in the current frame, or in a caller's.
    Frame(i16),
    Outer(i16),
    /// A small number, or a map whose values have this many bytes.
    Length(u16),
}

#[derive(Clone, Copy, PartialEq, Eq)]
struct Value(Kind, Depths);

impl Value {
    const PLAIN: Self = Self(Kind::Other, Depths::NONE);

    fn length(bytes: impl TryInto<u16>) -> Self {
        let kind = bytes.try_into().map_or(Kind::Other, Kind::Length);
        Self(kind, Depths::NONE)
    }

    fn join(self, other: Self) -> Self {
        let is_same = self.0 == other.0;
        Self(if is_same { self.0 } else { Kind::Other }, self.1 | other.1)
    }

    fn add(self, other: Self) -> Self {
        match (self.0, other.0) {
            (Kind::Offset, Kind::Offset) => Self(Kind::Offset, self.1 | other.1),
            (Kind::Offset, _) => Self(Kind::Field, self.1),
            (_, Kind::Offset) => Self(Kind::Field, other.1),
            _ => Self(Kind::Other, self.1 | other.1),
        }
    }

    fn moved_by(self, distance: i32) -> Self {
        let to = |at: i16| i16::try_from(distance).ok()?.checked_add(at);
        let kind = match self.0 {
            Kind::Frame(at) => to(at).map(Kind::Frame),
            Kind::Outer(at) => to(at).map(Kind::Outer),
            kind => (distance == 0).then_some(kind),
        };
        Self(kind.unwrap_or(Kind::Other), self.1)
    }
}

#[derive(Clone, PartialEq)]
struct State {
    registers: [Value; REGISTERS],
    slots: [Value; SLOTS],
}

impl State {
    fn entry(arguments: &[Value]) -> Self {
        let mut registers = [Value::PLAIN; REGISTERS];
        for (register, &Value(kind, depths)) in registers[1..].iter_mut().zip(arguments) {
            *register = match kind {
                Kind::Frame(at) => Value(Kind::Outer(at), depths),
                _ => Value(kind, depths),
            };
        }
        registers[Reg::FRAME.index()].0 = Kind::Frame(0);
        let slots = [Value::PLAIN; SLOTS];
        Self { registers, slots }
    }

    fn operand(&self, operand: Operand) -> Value {
        match operand {
            Operand::Reg(register) => self.registers[register.index()],
            Operand::Imm(number) => Value::length(number),
        }
    }
}

/// What any instruction, at any time, may leave for another function to find.
#[derive(Clone, Copy, PartialEq)]
struct Memory {
    /// In each slot of any frame.
    slots: [Depths; SLOTS],
    /// Anywhere, through an address that is not known to be in the current frame.
    elsewhere: Depths,
    results: Depths,
}

impl Memory {
    const EMPTY: Self = Self {
        slots: [Depths::NONE; SLOTS],
        elsewhere: Depths::NONE,
        results: Depths::NONE,
    };
}

fn slot(offset: i16) -> Option<usize> {
    let slot = usize::try_from(!offset).ok()? / 8;
    (slot < SLOTS).then_some(slot)
}

struct Tracer<'a> {
    examined: &'a Examined,
    env: &'a Environment,
    /// For the address of each of the first words of the context, and of any other.
    parameters: Vec<Depths>,
    beyond: Depths,
    /// For the field whose offset an instruction holds.
    fields: HashMap<usize, Depths>,
    memory: Memory,
    /// At the start of each block.
    states: HashMap<usize, State>,
    pending: BTreeSet<usize>,
}

impl<'a> Tracer<'a> {
    fn new(
        examined: &'a Examined,
        env: &'a Environment,
        (parameters, beyond): (Vec<Depths>, Depths),
        fields: HashMap<usize, Depths>,
    ) -> Self {
        Self {
            examined,
            env,
            parameters,
            beyond,
            fields,
            memory: Memory::EMPTY,
            states: HashMap::new(),
            pending: BTreeSet::new(),
        }
    }

    fn first_read(mut self) -> Option<usize> {
        for _ in 0..MOST_PASSES {
            let before = self.memory;
            let found = self.pass().err();
            if found.is_some() || self.memory == before {
                return found;
            }
        }
        Some(0)
    }

    /// Stops at a read by position.
    fn pass(&mut self) -> Result<(), usize> {
        let (code, analysis) = (&self.examined.code, &self.examined.analysis);
        let context = Value(Kind::Context, Depths::any(&self.parameters) | self.beyond);
        self.reach(0, &State::entry(&[context]));
        self.pending.extend(self.states.keys());
        while let Some(start) = self.pending.pop_first() {
            let mut state = self.states[&start].clone();
            for pc in start.. {
                if matches!(analysis.facts[pc], Fact::Unreachable) {
                    break;
                }
                if pc != start && analysis.leaders[pc] {
                    self.reach(pc, &state);
                    break;
                }
                self.step(pc, &mut state).ok_or(pc)?;
                if let Insn::Jump { .. } | Insn::Exit = code.insns[pc] {
                    break;
                }
            }
        }
        Ok(())
    }

    fn reach(&mut self, leader: usize, state: &State) {
        let mut joined = state.clone();
        if let Some(known) = self.states.get(&leader) {
            let values = joined.registers.iter_mut().chain(&mut joined.slots);
            for (value, &known) in values.zip(known.registers.iter().chain(&known.slots)) {
                *value = value.join(known);
            }
            if joined == *known {
                return;
            }
        }
        self.states.insert(leader, joined);
        self.pending.insert(leader);
    }

    /// `None` if the instruction reads by position.
    fn step(&mut self, pc: usize, state: &mut State) -> Option<()> {
        let field = self.fields.get(&pc).copied();
        let offset = field.map(|depths| Value(Kind::Offset, depths));
        let registers = state.registers;
        match self.examined.code.insns[pc] {
            Insn::Alu { op, dst, src, .. } => {
                let (left, right) = (registers[dst.index()], offset.unwrap_or(state.operand(src)));
                state.registers[dst.index()] = match (op, src, offset) {
                    (AluOp::Mov, ..) => right,
                    (AluOp::Add, Operand::Imm(distance), None) => left.moved_by(distance),
                    (AluOp::Add, ..) => left.add(right),
                    // Widens an offset.
                    (AluOp::ShiftLeft | AluOp::ShiftRight, Operand::Imm(32), _)
                        if left.0 == Kind::Offset =>
                    {
                        left
                    }
                    _ => Value(Kind::Other, left.1 | right.1),
                };
            }
            Insn::Const { dst, value } => {
                let map = self.env.map(value);
                let map = map.map(|(_, map)| Value::length(map.value_size()));
                state.registers[dst.index()] = offset.or(map).unwrap_or(Value::PLAIN);
            }
            Insn::Load { dst, from, .. } => {
                let base = registers[from.base.index()];
                let address = match (field, base.0, usize::try_from(from.offset)) {
                    (Some(depths), ..) => Value(Kind::Field, depths),
                    (None, Kind::Context, Ok(at)) => {
                        let word = |at: usize| *self.parameters.get(at / 8).unwrap_or(&self.beyond);
                        Value(Kind::Field, word(at) | word(at + from.size.bytes() - 1))
                    }
                    _ => base.moved_by(from.offset.into()),
                };
                let value = self.load(pc, state, address)?;
                let is_whole = from.size == Size::Double || value.0 == Kind::Offset;
                state.registers[dst.index()] = if is_whole { value } else { Value::PLAIN };
            }
            Insn::Store { to, src } => {
                let address = registers[to.base.index()].moved_by(to.offset.into());
                let value = match to.size {
                    Size::Double => state.operand(src),
                    _ => Value::PLAIN,
                };
                self.store(state, address, value);
            }
            Insn::Atomic { at, src, fetch, .. } => {
                let address = registers[at.base.index()].moved_by(at.offset.into());
                let Value(_, old) = self.load(pc, state, address)?;
                let new = old | registers[src.index()].1;
                self.store(state, address, Value(Kind::Other, new));
                if let Some(register) = fetch {
                    state.registers[register.index()] = Value(Kind::Other, old);
                }
            }
            Insn::Jump { target } | Insn::Branch { target, .. } => self.reach(target, state),
            Insn::Call { function } => {
                self.call(function, &registers[1..=5]);
                returned(state, self.memory.results);
            }
            Insn::Iterate {
                iteration,
                function,
            } => {
                let (plain, context) = (Value::PLAIN, registers[3]);
                match iteration {
                    Iteration::Loop => self.call(function, &[plain, context]),
                    Iteration::ForEach => self.call(function, &[plain, plain, plain, context]),
                }
                returned(state, Depths::NONE);
            }
            Insn::Helper(Helper::ProbeRead) => {
                let value = self.load(pc, state, registers[3])?;
                self.copy(state, registers[3], registers[2]);
                self.store(state, registers[1], value);
                returned(state, Depths::NONE);
            }
            Insn::Helper(helper) => {
                let mut read = reads(helper).iter();
                read.try_for_each(|&register| registers[register].1.followed().map(drop))?;
                if helper == Helper::Update {
                    self.copy(state, registers[3], registers[1]);
                }
                returned(state, Depths::NONE);
            }
            Insn::HelperIn(_) => {
                let mut read = registers[1..=5].iter();
                read.try_for_each(|value| value.1.followed().map(drop))?;
                returned(state, Depths::NONE);
            }
            Insn::HostHelper(_) => returned(state, Depths::NONE),
            Insn::Exit if pc >= self.examined.code.functions[0].end => {
                self.memory.results = self.memory.results | registers[Reg::RESULT.index()].1;
            }
            Insn::Missing(_) | Insn::Filler | Insn::Exit => {}
        }
        Some(())
    }

    fn call(&mut self, function: usize, arguments: &[Value]) {
        let start = self.examined.code.functions[function].start;
        self.reach(start, &State::entry(arguments));
    }

    fn load(&self, pc: usize, state: &State, Value(kind, depths): Value) -> Option<Value> {
        let Memory {
            slots, elsewhere, ..
        } = &self.memory;
        let area = match self.examined.analysis.facts[pc] {
            Fact::At(address) => address.area(),
            Fact::Gives(_) => Some(Area::View),
            _ => None,
        };
        let other = |depths| Value(Kind::Other, depths);
        let Value(kind, stored) = match (kind, area) {
            (Kind::Frame(at), _) => slot(at).map_or(Value::PLAIN, |slot| {
                let Value(kind, depths) = state.slots[slot];
                Value(kind, depths | *elsewhere)
            }),
            (Kind::Outer(at), _) => other(slot(at).map_or(Depths::NONE, |s| slots[s]) | *elsewhere),
            (Kind::Field, _) | (_, Some(Area::View)) => Value::PLAIN,
            (_, Some(Area::Map(_))) => other(*elsewhere),
            _ => other(Depths::any(slots) | *elsewhere),
        };
        Some(Value(kind, stored | depths.followed()?))
    }

    /// Notes that a helper has copied `length` bytes from `address`, if that is in a frame.
    fn copy(&mut self, state: &State, Value(address, _): Value, Value(length, _): Value) {
        let (at, slots) = match address {
            Kind::Frame(at) => (at, state.slots.map(|value| value.1)),
            Kind::Outer(at) => (at, self.memory.slots),
            _ => return,
        };
        let last = match length {
            Kind::Length(length) => slot(at.saturating_add_unsigned(length.saturating_sub(1))),
            _ => None,
        };
        let copied = slot(at).map(|first| Depths::any(&slots[last.unwrap_or(0)..=first]));
        self.memory.elsewhere = self.memory.elsewhere | copied.unwrap_or(Depths::NONE);
    }

    fn store(&mut self, state: &mut State, address: Value, value: Value) {
        let memory = &mut self.memory;
        if let Kind::Frame(at) = address.0
            && let Some(slot) = slot(at)
        {
            state.slots[slot] = value;
            memory.slots[slot] = memory.slots[slot] | value.1;
        } else {
            memory.elsewhere = memory.elsewhere | value.1;
        }
    }
}

fn returned(state: &mut State, result: Depths) {
    state.registers[..=5].fill(Value::PLAIN);
    state.registers[Reg::RESULT.index()].1 = result;
}

/// The registers that point to bytes which a helper reads.
fn reads(helper: Helper) -> &'static [usize] {
    use Helper::*;
    match helper {
        Lookup | Delete | Output => &[2],
        Update => &[2, 3],
        ProbeRead | ProbeReadStr | TaskStorageGet | InodeStorageGet => &[3],
        Compare | PrintkMany => &[1, 3],
        Printk => &[1],
        PerfOutput => &[4],
        Identity | Time | BootTime | Length | Reserve | Submit | Discard => &[],
        TaskStorageDelete | InodeStorageDelete => &[],
    }
}
