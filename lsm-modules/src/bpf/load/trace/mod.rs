//! Follows every pointer through a program, to find what the loader cannot vouch for.
//!
//! Three things are different here from what a program was compiled for. Addresses are made up, so
//! nothing may depend on their numbers. A few fields lack some bits, so nothing may depend on those.
//! And fields are where the host has them, so a read must name its field, as CO-RE does, or rest on
//! a layout that the object declares.
//!
//! The program is run on [`Value`]s, each of which stands for all that a register may hold. A
//! function is run anew for each call. The VM keeps the host safe whatever is found here, so this
//! may take C at its word on one point: an index with no known bound stays within its variable.

mod arguments;
mod arithmetic;
mod budget;
mod cells;
mod findings;
mod helpers;
mod memory;
mod missing;
mod outline;
mod reuse;
mod routes;
mod scratch;
mod state;
mod value;

use std::collections::{BTreeMap, HashMap, HashSet};
use std::ops::Range;

pub use self::budget::Budget;
use self::budget::{Followed, TooComplex};
use self::cells::Cells;
pub use self::findings::{Findings, Objection, Reads, Store, made_up_stores};
use self::missing::Missing;
use self::outline::Outline;
use self::routes::Routes;
use self::state::State;
use self::value::{Join, MapId, Number, Pointer, Region, Span, Value};
use super::core_relocations::POISON;
use super::fields::Layouts;
use super::host::Host;
use super::link::Linked;
use crate::bpf::address::{self, Area};
use crate::bpf::check::analysis::Fact;
use crate::bpf::check::program::Examined;
use crate::bpf::isa::insn::{Access, AluOp, AtomicOp, Insn, Reg};
use crate::bpf::limits;
use crate::bpf::maps::environment::Environment;
use crate::bpf::schema::{Field, Views};
use crate::bpf::size::Size;
use crate::bpf::types::btf::Type;

/// Compilers give different reads one copy of their last instructions. So paths that meet are kept
/// apart until a branch or a call, or for this many instructions.
const APART: usize = 64;
/// In all the registers together. It bounds the work of one instruction.
const MOST_POINTERS: usize = 1024;

/// In a close look, paths are told apart by up to this many addresses in scratch, and as many laps.
const MOST_STAGES: u8 = 64;
/// In a close look, the times that paths meet at a loop's head before its bounds are given up. It
/// allows for a scan of the longest path.
const PATIENCE: usize = 4200;

/// A program, and what it is loaded with.
pub struct Subject<'a> {
    pub linked: &'a Linked<'a>,
    pub examined: &'a Examined,
    pub env: &'a Environment,
    /// Where the variables in each section of global data start, in order.
    pub globals: &'a HashMap<u8, Vec<i32>>,
    pub host: &'a Host<'a>,
    pub prototype: Type<'a>,
    pub views: &'a dyn Views,
    pub layouts: &'a Layouts<'a>,
    /// The structs that have changed since the object was built, if its header tells.
    pub moved: Option<&'a HashSet<&'a str>>,
}

/// How a program is followed.
#[derive(Clone, Copy, PartialEq)]
enum Look {
    First,
    /// Slower, for a program that seems to read what it keeps in a map. It finds the bounds of
    /// loops, and keeps apart the paths that have put different numbers of addresses in scratch.
    Close,
}

pub fn trace(subject: &Subject<'_>, budget: &mut Budget) -> Findings {
    let first = follow(subject, budget, Look::First);
    let is_doubtful = first.reads_kept(|map| subject.globals.contains_key(&map))
        || (first.parks && !first.objections.is_empty());
    if first.has(Objection::Lost) || !is_doubtful {
        return first;
    }
    budget.switch();
    let close = follow(subject, budget, Look::Close);
    budget.switch();
    match close.has(Objection::Lost) {
        true => first,
        false => close,
    }
}

fn follow<'a>(subject: &'a Subject<'a>, budget: &'a mut Budget, look: Look) -> Findings {
    let mut tracer = Tracer {
        look,
        of: subject,
        outline: Outline::new(&subject.examined.code),
        routes: Routes::new(&subject.host.btf, subject.prototype),
        relocated: subject
            .linked
            .fields
            .iter()
            .map(|field| field.root)
            .collect(),
        calls: Vec::new(),
        budget,
        found: Findings::default(),
        pc: 0,
    };
    let context = Pointer::to(Region::Argument(Routes::CONTEXT), 0);
    let mut state = State::EMPTY;
    if tracer
        .call(0, &[Value::pointer(context)], &mut state)
        .is_err()
    {
        let reason = "the object is too complex for its pointers to be followed";
        tracer.found.object(0, Objection::Lost, || reason.into());
    }
    tracer.budget.release_all();
    tracer.found
}

struct Tracer<'a> {
    of: &'a Subject<'a>,
    look: Look,
    outline: Outline,
    routes: Routes<'a>,
    /// The host's structs of which the program names a field.
    relocated: HashSet<u32>,
    /// The function of each frame.
    calls: Vec<usize>,
    budget: &'a mut Budget,
    found: Findings,
    pc: usize,
}

/// Addresses in scratch, and laps. Only paths at one stage are joined.
type Stage = (u8, u8);

/// The paths through one call of a function.
#[derive(Default)]
struct Paths {
    /// By turn, with the instruction.
    waiting: BTreeMap<(usize, usize, Stage), State>,
    loops: HashMap<(usize, Stage), State>,
    /// How often paths have met at each loop's head.
    meetings: HashMap<usize, usize>,
    returned: Option<State>,
}

impl Tracer<'_> {
    /// Runs a function, and says whether it can return.
    fn call(&mut self, function: usize, arguments: &[Value], state: &mut State) -> Followed<bool> {
        let depth = self.calls.len();
        if depth == limits::CALL_DEPTH {
            return Ok(false);
        }
        let mut entry = State::EMPTY;
        entry.registers[1..=arguments.len()].clone_from_slice(arguments);
        entry[Reg::FRAME] = Value::pointer(Pointer::to(Region::Frame(depth as u8), 0));
        entry.take_memory(state.clone());
        entry.frames.push(Default::default());

        let (mut paths, caller) = (Paths::default(), self.pc);
        self.calls.push(function);
        self.wait(
            &mut paths,
            self.of.examined.code.functions[function].start,
            entry,
        )?;
        while let Some(((_, pc, _), state)) = paths.waiting.pop_first() {
            self.budget.release(state.weight());
            self.run(&mut paths, pc, state)?;
        }
        self.calls.pop();
        self.pc = caller;
        (self.budget).release(paths.loops.values().map(State::weight).sum());

        let Some(mut end) = paths.returned else {
            return Ok(false);
        };
        end.frames.pop();
        state.returned(end[Reg::RESULT].clone());
        state.take_memory(end);
        Ok(true)
    }

    /// Leaves a path at `pc`, for the others that lead there to catch up.
    fn wait(&mut self, paths: &mut Paths, pc: usize, mut state: State) -> Followed {
        let mut stage = Stage::default();
        if self.look == Look::Close {
            let addresses: usize = state.scratch.values().map(|it| it.addresses()).sum();
            let is_lap = addresses > 0 && self.outline.loop_heads[pc];
            state.laps = MOST_STAGES.min(state.laps + u8::from(is_lap));
            stage = (addresses.min(MOST_STAGES.into()) as u8, state.laps);
        }
        if self.outline.loop_heads[pc] {
            if let Some(known) = paths.loops.get(&(pc, stage)) {
                self.budget.spend(known.weight() + state.weight())?;
                let meetings = paths.meetings.entry(pc).or_default();
                *meetings += 1;
                let is_patient = self.look == Look::Close && *meetings <= PATIENCE;
                state = known.join(
                    &state,
                    if is_patient {
                        Join::Exactly
                    } else {
                        Join::Widely
                    },
                );
                if state == *known {
                    return Ok(());
                }
                self.budget.release(known.weight());
            }
            self.budget.hold(state.weight())?;
            paths.loops.insert((pc, stage), state.clone());
        }
        let place = (self.outline.turns[pc], pc, stage);
        if let Some(known) = paths.waiting.remove(&place) {
            self.budget.release(known.weight());
            state = known.join(&state, Join::Exactly);
        }
        self.budget.hold(state.weight())?;
        paths.waiting.insert(place, state);
        Ok(())
    }

    /// Takes one path from `start` until it must wait for others.
    fn run(&mut self, paths: &mut Paths, start: usize, mut state: State) -> Followed {
        let Examined { code, analysis } = self.of.examined;
        let (mut pc, mut steps, mut since_label) = (start, 0, 0);
        while !matches!(analysis.facts[pc], Fact::Unreachable) {
            since_label = if analysis.leaders[pc] {
                0
            } else {
                since_label + 1
            };
            let must_wait = self.outline.loop_heads[pc]
                || matches!(code.insns[pc], Insn::Call { .. } | Insn::Iterate { .. })
                || (since_label == APART && steps > APART)
                || (since_label == 0 && steps > APART);
            if steps > 0 && must_wait {
                return self.wait(paths, pc, state);
            }
            let weight: usize = state
                .registers
                .iter()
                .map(|value| value.pointers().len())
                .sum();
            if weight > MOST_POINTERS {
                return Err(TooComplex);
            }
            self.budget.spend(1 + weight)?;
            (self.pc, steps) = (pc, steps + 1);
            pc = match code.insns[pc] {
                Insn::Jump { target } => target,
                Insn::Branch {
                    condition,
                    size,
                    left,
                    right,
                    target,
                } => {
                    let right = state.operand(right);
                    self.compare(condition, size, &state[left], &right)?;
                    state.branches_on([&state[left].clone(), &right]);
                    let always = match (&analysis.facts[pc], state[left].number, right.number) {
                        (&Fact::Taken(always), ..) => Some(always),
                        (_, Number::Exactly(a), Number::Exactly(b))
                            if self.look == Look::Close && !state.has_assumed =>
                        {
                            Some(condition.holds(size, a, b))
                        }
                        _ => None,
                    };
                    for (next, taken) in [(target, true), (pc + 1, false)] {
                        if always != Some(!taken) {
                            let mut state = state.clone();
                            state[left].learn(condition, size, &right, taken);
                            self.wait(paths, next, state)?;
                        }
                    }
                    break;
                }
                Insn::Exit => return self.exit(paths, state),
                insn if self.step(insn, &mut state)? => pc + 1,
                _ => break,
            };
        }
        Ok(())
    }

    fn exit(&mut self, paths: &mut Paths, state: State) -> Followed {
        let has_verdict = self.of.prototype.size_or_type != 0;
        if self.calls.len() == 1 && has_verdict {
            self.take_as_number(&state[Reg::RESULT], "returns");
        }
        let state = match &paths.returned {
            Some(known) => known.join(&state, Join::Exactly),
            None => state,
        };
        self.budget.spend(state.weight())?;
        paths.returned = Some(state);
        Ok(())
    }

    /// Says whether the path goes on.
    fn step(&mut self, insn: Insn, state: &mut State) -> Followed<bool> {
        match insn {
            Insn::Alu { op, size, dst, src } => {
                let src = self.offset().unwrap_or_else(|| state.operand(src));
                state[dst] = self.alu(op, size, &state[dst], &src)?;
            }
            Insn::Const { dst, value } => state[dst] = self.constant(value),
            Insn::Load {
                dst, from, signed, ..
            } => {
                let address = self.address(state, from)?;
                let mut value = self.load(state, &address, from.size)?;
                value.taint.address_bits |=
                    from.size == Size::Byte && self.reads_leftover(state, &address);
                value.number = match self.of.examined.analysis.facts[self.pc] {
                    _ if signed => Number::ANY,
                    Fact::Gives(Field::Const(number)) => Number::Exactly(number).cut_to(from.size),
                    _ => value.number.cut_to(from.size),
                };
                value.taint.missing = match signed {
                    true => value.taint.missing.sign_extended(from.size),
                    false => value.taint.missing.cut_to(from.size),
                };
                state[dst] = value;
            }
            Insn::Store { to, src } => {
                let (address, value) = (self.address(state, to)?, state.operand(src));
                self.store(state, &address, to.size, value)?;
            }
            Insn::Atomic { op, at, src, fetch } => {
                let address = self.address(state, at)?;
                let old = self.load(state, &address, at.size)?;
                let new = match op {
                    AtomicOp::Exchange => state[src].clone(),
                    AtomicOp::CompareExchange => {
                        self.take_as_number(&old, "compares");
                        self.take_as_number(&state[Reg::RESULT], "compares");
                        state[src].clone().blurred()
                    }
                    _ => old.scrambled().join(&state[src].scrambled(), Join::Exactly),
                };
                self.store(state, &address, at.size, new)?;
                if let Some(register) = fetch {
                    state[register] = old.blurred();
                }
            }
            Insn::Call { function } => return self.call(function, &state.arguments(), state),
            Insn::Iterate {
                iteration,
                function,
            } => self.iterate(iteration, function, state)?,
            Insn::Helper(helper) => self.helper(helper, state)?,
            Insn::HostHelper(number) => self.host_helper(number, state)?,
            Insn::HelperIn(register) => self.helper_in(register, state)?,
            // The program is refused, and what would have been here is unknown.
            Insn::Missing(POISON) => return Ok(false),
            Insn::Missing(_) => state.returned(Value::ANY),
            Insn::Filler | Insn::Jump { .. } | Insn::Branch { .. } | Insn::Exit => {}
        }
        Ok(true)
    }

    /// The instructions within `reach` of the current one that no label, jump or call parts from it.
    fn straight_line(&self, reach: usize) -> Range<usize> {
        let Examined { code, analysis } = self.of.examined;
        let is_plain = |pc: usize| {
            matches!(
                code.insns.get(pc),
                Some(
                    Insn::Alu { .. }
                        | Insn::Const { .. }
                        | Insn::Filler
                        | Insn::Load { .. }
                        | Insn::Store { .. }
                )
            )
        };
        let before = (0..self.pc).rev().take(reach);
        let before = before.take_while(|&pc| is_plain(pc) && !analysis.leaders[pc + 1]);
        let after = (self.pc + 1..).take(reach);
        let after = after.take_while(|&pc| is_plain(pc) && !analysis.leaders[pc]);
        self.pc - before.count()..self.pc + 1 + after.count()
    }

    /// The field's offset that the current instruction holds.
    fn offset(&self) -> Option<Value> {
        let &(index, offset) = self.of.linked.offsets.get(&self.pc)?;
        let field = &self.of.linked.fields[index as usize];
        let pointer = Pointer {
            region: Region::Offset(field.root),
            field: Some(index),
            anchor: field.start,
            span: Span::at(offset),
        };
        let number = Value::number(Number::Exactly(offset as u64));
        Some(number.pointing(vec![pointer], Join::Exactly))
    }

    fn constant(&self, value: u64) -> Value {
        if !self.of.linked.addresses.contains(&self.pc) {
            return (self.offset()).unwrap_or(Value::number(Number::Exactly(value)));
        }
        let map = |index| MapId {
            index,
            inner: false,
        };
        Value::pointer(match (Area::of(value), self.of.env.map(value)) {
            (_, Some((index, _))) => Pointer::to(Region::Map(map(index)), 0),
            (Some(Area::Map(index)), _) => {
                Pointer::to(Region::Value(map(index)), address::split(value).1 as i32)
            }
            _ => return Value::ANY,
        })
    }

    fn address(&mut self, state: &State, access: Access) -> Followed<Value> {
        if access.base == Reg::FRAME && self.offset().is_none() {
            // It has no anchor, since no address is taken.
            let frame = Pointer::to(Region::Frame(self.calls.len() as u8 - 1), 0);
            let span = Span::at(access.offset.into());
            return Ok(Value::pointer(Pointer { span, ..frame }));
        }
        let plain = || Value::number(Number::Exactly(access.offset as u64));
        let offset = self.offset().unwrap_or_else(plain);
        self.alu(AluOp::Add, Size::Double, &state[access.base], &offset)
    }

    fn load(&mut self, state: &State, address: &Value, size: Size) -> Followed<Value> {
        let cells = self.read(state, address, Number::Exactly(size as u64))?;
        Ok(cells.value(size as i32))
    }

    fn store(&mut self, state: &mut State, to: &Value, size: Size, mut value: Value) -> Followed {
        if size != Size::Double && value.shows_address() {
            value = value.scrambled();
        }
        value.taint.missing = value.taint.missing.cut_to(size);
        // The bytes of a text are many, and are no index.
        value.number = match size {
            Size::Byte | Size::Half => Number::ANY,
            _ => value.number.cut_to(size),
        };
        let cells = Cells::one(size as i32, value);
        self.write(state, to, Number::Exactly(size as u64), &cells)
    }

    /// Objects unless `value` is an ordinary number. The program `uses` it.
    fn take_as_number(&mut self, value: &Value, uses: &str) {
        self.take_as_checked(value);
        self.take_as_known(value.taint.missing);
        if value.shows_address() {
            self.object_to_address(|| format!("it {uses} a number that comes from an address"));
        }
    }

    fn take_as_checked(&mut self, value: &Value) {
        if let Some(pc) = value.taint.unchecked {
            self.found.object(pc as usize, Objection::Position, || {
"it reads a struct by position, and nothing checks that against the host's layout".into()
            });
        }
    }

    fn take_as_known(&mut self, missing: Missing) {
        if missing.any() {
            self.found.object(self.pc, Objection::Missing, || {
                "it depends on bits that Linux sets and the host may leave out".into()
            });
        }
    }

    fn object_to_address(&mut self, what: impl FnOnce() -> String) {
        self.found.object(self.pc, Objection::Address, what);
    }
}
