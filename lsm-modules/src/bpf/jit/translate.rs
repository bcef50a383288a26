//! One BPF function as one Cranelift function: control flow, fuel, frames and calls.

#![deny(unsafe_code)]

use std::collections::{BTreeMap, HashMap};
use std::mem::offset_of;
use std::ops::Range;

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::types::{I16, I32, I64, I64X2};
use cranelift_codegen::ir::{self, Block, InstBuilder, MemFlagsData, SigRef, Type, Value};
use cranelift_codegen::isa::CallConv;
use cranelift_frontend::{FunctionBuilder, FunctionBuilderContext, Variable};
use cranelift_jit::JITModule;
use cranelift_module::{FuncId, Module};

use super::access::INPUT_LEN;
use super::{arithmetic, runtime};
use crate::bpf::Fault;
use crate::bpf::address::Area;
use crate::bpf::limits::FRAME_BYTES;
use crate::bpf::vm::analysis::{Analysis, Fact};
use crate::bpf::vm::helpers::Helper;
use crate::bpf::vm::insn::{Insn, Operand, REGISTERS, Reg, jump_cost};
use crate::bpf::vm::known::Known;
use crate::bpf::vm::machine::Machine;
use crate::bpf::vm::stack::{STACK_BYTES, Stack};
use crate::bpf::vm::{Executable, first_argument};

const SPENT: i32 = offset_of!(Machine, spent) as i32;
const FRAME: i32 = offset_of!(Machine, frame) as i32;
const FAULT: i32 = offset_of!(Machine, fault) as i32;
const READY: i32 = (offset_of!(Machine, stack) + Stack::READY) as i32;
pub const STACK: i32 = (offset_of!(Machine, stack) + Stack::BYTES) as i32;

/// For accesses that are in bounds, but only behind their check, and maybe misaligned.
pub const CHECKED: MemFlagsData = MemFlagsData::new().with_notrap();

/// `arguments` 64-bit integers to one.
fn signature(convention: CallConv, arguments: usize) -> ir::Signature {
    let mut signature = ir::Signature::new(convention);
    signature.params = vec![ir::AbiParam::new(I64); arguments];
    signature.returns = vec![ir::AbiParam::new(I64)];
    signature
}

/// How a function is reached.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Role {
    /// From the host, with the machine alone.
    Entry,
    /// From compiled code, with the machine and r1 to r5.
    Callee,
}

impl Role {
    pub fn signature(self, convention: CallConv) -> ir::Signature {
        signature(convention, if self == Self::Entry { 1 } else { 6 })
    }
}

/// A function to translate, in its program.
pub struct Unit<'a> {
    pub program: &'a Executable,
    pub analysis: &'a Analysis,
    /// By the function's index in the program.
    pub ids: &'a BTreeMap<(usize, Role), FuncId>,
    pub role: Role,
    pub range: Range<usize>,
}

pub struct Translator<'a> {
    pub unit: Unit<'a>,
    pub b: FunctionBuilder<'a>,
    module: &'a mut JITModule,
    pub machine: Value,
    /// The frame pointer, as an offset into the stack.
    pub frame: Value,
    /// How much of the frame is zeroed on entry, and so may be accessed directly.
    pub depth: usize,
    registers: [Variable; REGISTERS],
    blocks: HashMap<usize, Block>,
    /// Blocks that end the run: with a fault to record, or after a callee recorded one.
    exits: Vec<(Option<Fault>, Block)>,
    signatures: [Option<SigRef>; 7],
    helper_arguments: Option<ir::StackSlot>,
}

pub fn function(
    unit: Unit<'_>,
    module: &mut JITModule,
    function: &mut ir::Function,
    scratch: &mut FunctionBuilderContext,
) {
    let mut b = FunctionBuilder::new(function, scratch);
    let entry = b.create_block();
    b.append_block_params_for_function_params(entry);
    b.switch_to_block(entry);
    b.seal_block(entry);
    let parameters = b.block_params(entry).to_vec();
    let machine = parameters[0];
    let frame = match unit.role {
        Role::Entry => b.ins().iconst(I64, STACK_BYTES as i64),
        Role::Callee => b.ins().uload16(I64, CHECKED, machine, FRAME),
    };
    let registers = [(); REGISTERS].map(|()| b.declare_var(I64));
    let mut translator = Translator {
        depth: unit.depth(),
        unit,
        b,
        module,
        machine,
        frame,
        registers,
        blocks: HashMap::new(),
        exits: Vec::new(),
        signatures: [None; _],
        helper_arguments: None,
    };
    translator.enter(parameters[1..].to_vec());
    translator.body();
    translator.finish();
}

impl Unit<'_> {
    fn depth(&self) -> usize {
        let guesses_stack = |fact: &Fact| matches!(fact, Fact::At(Known::Near(Area::Stack)));
        let least = usize::from(
            self.analysis.facts[self.range.clone()]
                .iter()
                .any(guesses_stack),
        );
        let depths = self.analysis.depths[self.range.clone()].iter();
        let deepest = depths.fold(least, |deepest, &depth| deepest.max(depth.into()));
        deepest.next_multiple_of(16).min(FRAME_BYTES)
    }
}

impl Translator<'_> {
    fn enter(&mut self, mut arguments: Vec<Value>) {
        let outermost = self.unit.role == Role::Entry;
        if outermost {
            let first = self.constant(first_argument(self.unit.program.signature));
            arguments.extend([first, self.field(I64, INPUT_LEN)]);
        }
        let zero = self.constant(0);
        for (index, &register) in self.registers.iter().enumerate() {
            let argument = arguments.get(index.wrapping_sub(1));
            self.b.def_var(register, *argument.unwrap_or(&zero));
        }
        let pointer = (self.b.ins()).iadd_imm_u(self.frame, Area::Stack.base() as i64);
        self.set(Reg::FRAME, pointer);
        if self.depth == 0 {
            return;
        }
        let bottom = self.b.ins().iadd_imm_s(self.frame, -(self.depth as i64));
        if outermost {
            let zeros = self.b.ins().splat(I64X2, zero);
            for offset in (STACK_BYTES - self.depth..STACK_BYTES).step_by(16) {
                (self.b.ins()).store(CHECKED, zeros, self.machine, STACK + offset as i32);
            }
            self.b.ins().istore32(CHECKED, bottom, self.machine, READY);
        } else {
            self.call(runtime::prepare_stack as _, &[self.machine, bottom]);
        }
    }

    fn body(&mut self) {
        let analysis = self.unit.analysis;
        let mut falls_through = true;
        for pc in self.unit.range.clone() {
            if matches!(analysis.facts[pc], Fact::Unreachable) {
                continue;
            }
            if analysis.leaders[pc] {
                let block = self.block(pc);
                if falls_through {
                    self.b.ins().jump(block, &[]);
                }
                self.b.switch_to_block(block);
            }
            falls_through = self.instruction(pc, analysis.facts[pc]);
        }
    }

    fn finish(mut self) {
        for (fault, block) in std::mem::take(&mut self.exits) {
            self.b.switch_to_block(block);
            if let Some(fault) = fault {
                let number = self.b.ins().iconst(I16, fault as i64);
                self.b.ins().store(CHECKED, number, self.machine, FAULT);
            }
            let zero = self.constant(0);
            self.b.ins().return_(&[zero]);
        }
        self.b.seal_all_blocks();
        self.b.finalize(self.module.target_config());
    }

    /// Returns whether control goes on to the next instruction.
    fn instruction(&mut self, pc: usize, fact: Fact) -> bool {
        match (self.unit.program.code.insns[pc], fact) {
            (Insn::Alu { op, size, dst, src }, _) => {
                let (x, y) = (self.get(dst), self.operand(src));
                let result = arithmetic::alu(&mut self.b, op, size, x, y);
                self.set(dst, result);
            }
            (Insn::Const { dst, value }, _) => {
                let value = self.constant(value);
                self.set(dst, value);
            }
            (Insn::Filler, _) | (Insn::Branch { .. }, Fact::Taken(false)) => {}
            (
                Insn::Load {
                    dst,
                    from,
                    signed,
                    nullable,
                },
                _,
            ) => {
                let value = self.load(from, fact, nullable);
                let value = arithmetic::widen(&mut self.b, from.size, signed, value);
                self.set(dst, value);
            }
            (Insn::Store { to, src }, _) => {
                let value = self.operand(src);
                self.store(to, fact, value);
            }
            (Insn::Atomic { op, at, src, fetch }, _) => {
                let (op, size) = (self.constant(op as u64), self.constant(at.size as u64));
                let (address, operand) = (self.address(at), self.get(src));
                let arguments = [op, size, address, operand, self.get(Reg::RESULT)];
                let old = self.call_fallible(runtime::atomic as _, &arguments);
                if let Some(register) = fetch {
                    self.set(register, old);
                }
            }
            (Insn::Jump { target }, _) | (Insn::Branch { target, .. }, Fact::Taken(true)) => {
                self.jump(pc, target);
                return false;
            }
            (
                Insn::Branch {
                    condition,
                    size,
                    left,
                    right,
                    target,
                },
                _,
            ) => {
                let (x, y) = (self.get(left), self.operand(right));
                let holds = arithmetic::compare(&mut self.b, condition, size, x, y);
                let (taken, next) = (self.b.create_block(), self.block(pc + 1));
                self.b.ins().brif(holds, taken, &[], next, &[]);
                self.continue_in(taken);
                self.jump(pc, target);
                return false;
            }
            (Insn::Call { function }, _) => self.call_function(function),
            (Insn::Helper(helper), _) => {
                let result = self.call_helper(helper, fact);
                self.returned(result);
            }
            (Insn::HelperIn(register), _) => {
                let arguments = [self.get(register), self.spill_arguments()];
                let result = self.call_fallible(runtime::helper_number as _, &arguments);
                self.returned(result);
            }
            (Insn::Missing(_), _) => {
                let exit = self.exit(Some(Fault::UnknownHelper));
                self.b.ins().jump(exit, &[]);
                return false;
            }
            (Insn::Exit, _) => {
                let result = self.get(Reg::RESULT);
                self.b.ins().return_(&[result]);
                return false;
            }
        }
        true
    }

    fn jump(&mut self, pc: usize, target: usize) {
        if target <= pc {
            self.spend(jump_cost(pc, target));
        }
        let block = self.block(target);
        self.b.ins().jump(block, &[]);
    }

    fn spend(&mut self, fuel: u32) {
        let spent = self.field(I32, SPENT);
        let spent = self.b.ins().iadd_imm_u(spent, i64::from(fuel));
        self.b.ins().store(CHECKED, spent, self.machine, SPENT);
        let limit = i64::from(self.unit.program.fuel);
        let over = (self.b.ins()).icmp_imm_u(IntCC::UnsignedGreaterThan, spent, limit);
        self.exit_if(over, Some(Fault::OutOfFuel));
    }

    fn call_function(&mut self, function: usize) {
        self.spend(self.unit.program.code.functions[function].len() as u32);
        let frame = self.b.ins().iadd_imm_s(self.frame, -(FRAME_BYTES as i64));
        let exhausted = self.b.ins().icmp_imm_u(IntCC::Equal, frame, 0);
        self.exit_if(exhausted, Some(Fault::CallDepth));
        self.set_frame(frame);
        let callee = (self.module)
            .declare_func_in_func(self.unit.ids[&(function, Role::Callee)], self.b.func);
        // Functions are mapped one by one, and may land beyond the reach of a relative call.
        self.b.func.dfg.ext_funcs[callee].colocated = false;
        let arguments = [&[self.machine], &self.arguments()[..]].concat();
        let call = self.b.ins().call(callee, &arguments);
        let result = self.b.inst_results(call)[0];
        self.exit_on_fault();
        self.set_frame(self.frame);
        self.returned(result);
    }

    fn set_frame(&mut self, frame: Value) {
        let frame = self.b.ins().ireduce(I16, frame);
        self.b.ins().store(CHECKED, frame, self.machine, FRAME);
    }

    fn call_helper(&mut self, helper: Helper, fact: Fact) -> Value {
        match fact {
            Fact::Gives(field) => self.fetch(field),
            Fact::Copies { field, size, to } if self.in_frame(to, size) => {
                let value = self.fetch(field);
                let value = arithmetic::narrow(&mut self.b, size, value);
                let frame = self.b.ins().iadd(self.machine, self.frame);
                (self.b.ins()).store(CHECKED, value, frame, STACK + i32::from(to));
                self.constant(0)
            }
            _ if helper == Helper::Lookup => {
                let arguments = self.arguments();
                self.call_fallible(runtime::lookup as _, &arguments[..2])
            }
            _ => {
                let arguments = [self.constant(helper as u64), self.spill_arguments()];
                self.call_fallible(runtime::helper as _, &arguments)
            }
        }
    }

    fn arguments(&mut self) -> [Value; 5] {
        std::array::from_fn(|index| self.b.use_var(self.registers[index + 1]))
    }

    /// Gives the address of an array of r1 to r5.
    fn spill_arguments(&mut self) -> Value {
        let array = ir::StackSlotData::new(ir::StackSlotKind::ExplicitSlot, 5 * 8, 3);
        let slot =
            *(self.helper_arguments).get_or_insert_with(|| self.b.create_sized_stack_slot(array));
        let address = self.b.ins().stack_addr(I64, slot, 0);
        for (offset, value) in (0..).step_by(8).zip(self.arguments()) {
            self.b.ins().store(CHECKED, value, address, offset);
        }
        address
    }

    fn returned(&mut self, result: Value) {
        let zero = self.constant(0);
        for &register in &self.registers[1..=5] {
            self.b.def_var(register, zero);
        }
        self.set(Reg::RESULT, result);
    }

    /// Calls an `extern "C"` function whose arguments and result are integers or pointers.
    pub fn call(&mut self, function: *const (), arguments: &[Value]) -> Value {
        let (count, convention) = (arguments.len(), self.b.func.signature.call_conv);
        let import = || self.b.import_signature(signature(convention, count));
        let signature = *self.signatures[count].get_or_insert_with(import);
        let function = self.constant(function.expose_provenance() as u64);
        let call = self.b.ins().call_indirect(signature, function, arguments);
        self.b.inst_results(call)[0]
    }

    /// Calls a routine of [`runtime`] on the machine, and ends the run if it faults.
    pub fn call_fallible(&mut self, routine: *const (), arguments: &[Value]) -> Value {
        let result = self.call(routine, &[&[self.machine], arguments].concat());
        self.exit_on_fault();
        result
    }

    fn exit_on_fault(&mut self) {
        let fault = self.field(I16, FAULT);
        self.exit_if(fault, None);
    }

    pub fn exit_if(&mut self, condition: Value, fault: Option<Fault>) {
        let (exit, next) = (self.exit(fault), self.b.create_block());
        self.b.ins().brif(condition, exit, &[], next, &[]);
        self.continue_in(next);
    }

    /// Moves to a block that has all its predecessors.
    pub fn continue_in(&mut self, block: Block) {
        self.b.seal_block(block);
        self.b.switch_to_block(block);
    }

    fn exit(&mut self, fault: Option<Fault>) -> Block {
        if let Some(&(_, block)) = self.exits.iter().find(|(known, _)| *known == fault) {
            return block;
        }
        let block = self.b.create_block();
        self.b.set_cold_block(block);
        self.exits.push((fault, block));
        block
    }

    fn block(&mut self, pc: usize) -> Block {
        *(self.blocks.entry(pc)).or_insert_with(|| self.b.create_block())
    }

    /// Loads a field of the machine.
    pub fn field(&mut self, ty: Type, offset: i32) -> Value {
        self.b.ins().load(ty, CHECKED, self.machine, offset)
    }

    pub fn constant(&mut self, value: u64) -> Value {
        self.b.ins().iconst(I64, value as i64)
    }

    pub fn get(&mut self, register: Reg) -> Value {
        self.b.use_var(self.registers[register.index()])
    }

    fn set(&mut self, register: Reg, value: Value) {
        self.b.def_var(self.registers[register.index()], value);
    }

    fn operand(&mut self, operand: Operand) -> Value {
        match operand {
            Operand::Reg(register) => self.get(register),
            Operand::Imm(value) => self.constant(value as u64),
        }
    }
}
