//! One BPF function as one Cranelift function: control flow, fuel, frames and calls.

#![deny(unsafe_code)]

use std::collections::HashMap;

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::types::{I8, I16, I32, I64, I64X2};
use cranelift_codegen::ir::{self, InstBuilder, Value};
use cranelift_frontend::{FunctionBuilder, FunctionBuilderContext};
use cranelift_jit::JITModule;
use cranelift_module::Module;

use super::access::INPUT_LEN;
use super::emit::{Base, CHECKED, FAULT, FRAME, READY, Role, SPENT, Translator, Unit};
use super::{arithmetic, quick, runtime};
use crate::bpf::address::Area;
use crate::bpf::check::analysis::known::Known;
use crate::bpf::check::analysis::{Fact, first_argument};
use crate::bpf::error::Fault;
use crate::bpf::isa::helper::Helper;
use crate::bpf::isa::insn::{Insn, REGISTERS, Reg, jump_cost};
use crate::bpf::limits::FRAME_BYTES;
use crate::bpf::run::answer::Answer;
use crate::bpf::run::vm::stack::STACK_BYTES;
use crate::bpf::size::Size;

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
    let (first, depth) = (parameters[0], unit.depth());
    let frame = match unit.role {
        Role::Entry | Role::Quick => b.ins().iconst(I64, STACK_BYTES as i64),
        Role::Callee => b.ins().uload16(I64, CHECKED, first, FRAME),
    };
    let slot = ir::StackSlotData::new(ir::StackSlotKind::ExplicitSlot, depth as u32, 3);
    let base = match unit.role {
        Role::Entry | Role::Callee => Base::Machine(first),
        Role::Quick => Base::Quick {
            block: first,
            frame: b.create_sized_stack_slot(slot),
        },
    };
    let registers = [(); REGISTERS].map(|()| b.declare_var(I64));
    let mut translator = Translator {
        depth,
        unit,
        b,
        module,
        base,
        frame,
        registers,
        blocks: HashMap::new(),
        exits: Vec::new(),
        signatures: HashMap::new(),
        helper_arguments: None,
    };
    translator.enter(parameters[1..].to_vec());
    translator.body();
    translator.finish();
}

impl Unit<'_> {
    fn depth(&self) -> usize {
        let depth = |pc: usize| match self.facts[pc] {
            Fact::Unreachable => 0,
            Fact::At(Known::Near(Area::Stack)) => self.analysis.depths[pc].max(1),
            _ => self.analysis.depths[pc],
        };
        let deepest = usize::from(self.range.clone().map(depth).max().unwrap_or(0));
        deepest.next_multiple_of(16).min(FRAME_BYTES)
    }
}

impl Translator<'_> {
    fn enter(&mut self, mut arguments: Vec<Value>) {
        let outermost = self.unit.role != Role::Callee;
        if outermost {
            let code = &self.unit.program.code;
            arguments.push(self.constant(first_argument(code)));
            // A hook's program has no input.
            arguments.extend((!code.in_hook).then(|| self.field(I64, INPUT_LEN)));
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
            let start = self.frame_address(-(self.depth as i16));
            for offset in (0..self.depth as i32).step_by(16) {
                self.b.ins().store(CHECKED, zeros, start, offset);
            }
            if !self.is_quick() {
                self.set_field(I32, READY, bottom);
            }
        } else {
            self.call(runtime::prepare_stack as _, &[self.machine(), bottom]);
        }
    }

    fn body(&mut self) {
        let (analysis, facts) = (self.unit.analysis, self.unit.facts);
        let mut falls_through = true;
        for pc in self.unit.range.clone() {
            if matches!(facts[pc], Fact::Unreachable) {
                continue;
            }
            if analysis.leaders[pc] {
                if falls_through {
                    self.go_to(pc);
                }
                let block = self.block(pc);
                self.b.switch_to_block(block);
            }
            falls_through = self.instruction(pc, facts[pc]);
        }
    }

    fn finish(mut self) {
        for (fault, block) in std::mem::take(&mut self.exits) {
            self.b.switch_to_block(block);
            if self.is_quick() {
                let none = self.b.ins().iconst(I32, i64::from(Answer::NONE.0));
                self.b.ins().return_(&[none]);
                continue;
            }
            let number = match fault {
                Some(fault) => self.constant(fault as u64),
                None => self.b.block_params(block)[0],
            };
            self.set_field(I8, FAULT, number);
            let zero = self.constant(0);
            self.b.ins().return_(&[zero]);
        }
        self.b.seal_all_blocks();
        self.b.finalize(self.module.target_config());
    }

    /// Returns whether control goes on to the next instruction.
    fn instruction(&mut self, pc: usize, fact: Fact) -> bool {
        let insn = self.unit.program.code.insns[pc];
        if self.is_quick() && !quick::admits(pc, insn, fact) {
            self.give_up();
            return false;
        }
        match (insn, fact) {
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
            (
                Insn::Iterate {
                    iteration,
                    function,
                },
                _,
            ) => {
                let callee = self.callee(function);
                let arguments = [
                    self.constant(iteration as u64),
                    self.constant(function as u64),
                    self.b.ins().func_addr(I64, callee),
                    self.spill_arguments(),
                ];
                let result = self.call_fallible(runtime::iterate as _, &arguments);
                self.returned(result);
            }
            (Insn::Helper(_) | Insn::HostHelper(_), Fact::Gives(field)) => {
                let result = self.fetch(field);
                self.returned(result);
            }
            (Insn::HostHelper(number), _) => {
                let arguments = [self.constant(number.into()), self.spill_arguments()];
                let result = self.call_fallible(runtime::helper_number as _, &arguments);
                self.returned(result);
            }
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
                self.leave();
                return false;
            }
        }
        true
    }

    fn jump(&mut self, pc: usize, target: usize) {
        if target <= pc {
            if self.is_quick() {
                return self.give_up();
            }
            self.spend(jump_cost(pc, target));
        }
        self.go_to(target);
    }

    fn go_to(&mut self, pc: usize) {
        // Clang gives a function one exit. A return is no longer than the jump to it.
        if self.is_quick() && matches!(self.unit.program.code.insns[pc], Insn::Exit) {
            return self.leave();
        }
        let block = self.block(pc);
        self.b.ins().jump(block, &[]);
    }

    fn leave(&mut self) {
        let mut result = self.get(Reg::RESULT);
        if self.is_quick() {
            result = arithmetic::narrow(&mut self.b, Size::Word, result);
        }
        self.b.ins().return_(&[result]);
    }

    pub fn spend(&mut self, fuel: u32) {
        let spent = self.field(I32, SPENT);
        let spent = self.b.ins().iadd_imm_u(spent, i64::from(fuel));
        self.set_field(I32, SPENT, spent);
        let limit = i64::from(self.unit.program.fuel);
        let over = (self.b.ins()).icmp_imm_u(IntCC::UnsignedGreaterThan, spent, limit);
        self.exit_if(over, Fault::OutOfFuel);
    }

    fn call_function(&mut self, function: usize) {
        self.spend(self.unit.program.code.functions[function].len() as u32);
        let frame = self.b.ins().iadd_imm_s(self.frame, -(FRAME_BYTES as i64));
        let exhausted = self.b.ins().icmp_imm_u(IntCC::Equal, frame, 0);
        self.exit_if(exhausted, Fault::CallDepth);
        self.set_field(I16, FRAME, frame);
        let callee = self.callee(function);
        let arguments = [&[self.machine()], &self.arguments()[..]].concat();
        let call = self.b.ins().call(callee, &arguments);
        let result = self.b.inst_results(call)[0];
        self.exit_on_fault();
        self.set_field(I16, FRAME, self.frame);
        self.returned(result);
    }

    fn callee(&mut self, function: usize) -> ir::FuncRef {
        let callee = (self.module)
            .declare_func_in_func(self.unit.ids[&(function, Role::Callee)], self.b.func);
        // Functions are mapped one by one, and may land beyond the reach of a relative call.
        self.b.func.dfg.ext_funcs[callee].colocated = false;
        callee
    }

    fn call_helper(&mut self, helper: Helper, fact: Fact) -> Value {
        if let Fact::Finds { map, key } = fact
            && let Some(value) = self.find(map, key)
        {
            let cost = self.unit.program.env.maps[usize::from(map)].key_cost();
            if cost != 0 && !self.is_quick() {
                self.spend(cost);
            }
            return value;
        }
        if let Some(result) = self.text_helper(helper, fact) {
            return result;
        }
        match fact {
            Fact::Copies { field, size, to } if self.in_frame(to, size) => {
                let value = self.fetch(field);
                let value = arithmetic::narrow(&mut self.b, size, value);
                let to = self.frame_address(to);
                self.b.ins().store(CHECKED, value, to, 0);
                self.constant(0)
            }
            _ if helper == Helper::Lookup => {
                let arguments = self.arguments();
                self.call_fallible(runtime::lookup as _, &arguments[..2])
            }
            _ => self.call_any_helper(helper),
        }
    }

    pub fn call_any_helper(&mut self, helper: Helper) -> Value {
        let arguments = [self.constant(helper as u64), self.spill_arguments()];
        self.call_fallible(runtime::helper as _, &arguments)
    }

    pub fn arguments(&mut self) -> [Value; 5] {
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
}
