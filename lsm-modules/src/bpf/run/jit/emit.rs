//! A function under translation, and the small steps from which its code is made.

#![deny(unsafe_code)]

use std::collections::{BTreeMap, HashMap};
use std::mem::offset_of;
use std::ops::Range;

use cranelift_codegen::ir::types::{I32, I64};
use cranelift_codegen::ir::{self, Block, InstBuilder, MemFlagsData, SigRef, Type, Value};
use cranelift_codegen::isa::CallConv;
use cranelift_frontend::{FunctionBuilder, Variable};
use cranelift_jit::JITModule;
use cranelift_module::FuncId;

use crate::bpf::check::analysis::{Analysis, Fact};
use crate::bpf::check::program::Checked;
use crate::bpf::error::Fault;
use crate::bpf::isa::insn::{Operand, REGISTERS, Reg};
use crate::bpf::run::vm::machine::Machine;
use crate::bpf::run::vm::stack::Stack;

pub const SPENT: i32 = offset_of!(Machine, spent) as i32;
pub const FRAME: i32 = offset_of!(Machine, frame) as i32;
pub const FAULT: i32 = offset_of!(Machine, fault) as i32;
pub const READY: i32 = (offset_of!(Machine, stack) + Stack::READY) as i32;
pub const STACK: i32 = (offset_of!(Machine, stack) + Stack::BYTES) as i32;

/// For accesses that are in bounds, but only behind their check, and maybe misaligned.
pub const CHECKED: MemFlagsData = MemFlagsData::new().with_notrap();

/// `arguments` 64-bit integers to `results` of them.
fn signature(convention: CallConv, arguments: usize, results: usize) -> ir::Signature {
    let mut signature = ir::Signature::new(convention);
    signature.params = vec![ir::AbiParam::new(I64); arguments];
    signature.returns = vec![ir::AbiParam::new(I64); results];
    signature
}

/// How a function is reached.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Role {
    /// From the host, with the machine alone.
    Entry,
    /// From compiled code, with the machine and r1 to r5.
    Callee,
    /// From the host, with a block of arguments and no machine.
    Quick,
}

impl Role {
    pub fn signature(self, convention: CallConv) -> ir::Signature {
        let mut signature = signature(convention, if self == Self::Callee { 6 } else { 1 }, 1);
        if self == Self::Quick {
            signature.returns = vec![ir::AbiParam::new(I32)];
        }
        signature
    }
}

/// A function to translate, in its program.
pub struct Unit<'a> {
    pub program: &'a Checked,
    pub analysis: &'a Analysis,
    /// The analysis's, or fewer for the quick form.
    pub facts: &'a [Fact],
    /// By the function's index in the program.
    pub ids: &'a BTreeMap<(usize, Role), FuncId>,
    pub role: Role,
    pub range: Range<usize>,
}

/// Where a function finds its arguments and its frame.
#[derive(Clone, Copy)]
pub enum Base {
    Machine(Value),
    Quick { block: Value, frame: ir::StackSlot },
}

pub struct Translator<'a> {
    pub unit: Unit<'a>,
    pub b: FunctionBuilder<'a>,
    pub module: &'a mut JITModule,
    pub base: Base,
    /// The frame pointer, as an offset into the stack.
    pub frame: Value,
    /// How much of the frame is zeroed on entry, and so may be accessed directly.
    pub depth: usize,
    pub registers: [Variable; REGISTERS],
    pub blocks: HashMap<usize, Block>,
    /// Blocks that end the run: with a fault, or with the one whose number they are passed.
    pub exits: Vec<(Option<Fault>, Block)>,
    /// By the numbers of arguments and of results.
    pub signatures: HashMap<(usize, usize), SigRef>,
    pub helper_arguments: Option<ir::StackSlot>,
}

impl Translator<'_> {
    pub fn is_quick(&self) -> bool {
        matches!(self.base, Base::Quick { .. })
    }

    pub fn machine(&self) -> Value {
        match self.base {
            Base::Machine(machine) => machine,
            Base::Quick { .. } => unreachable!("the quick form has no machine"),
        }
    }

    /// The host's address of the byte this far from the frame pointer.
    pub fn frame_address(&mut self, offset: i16) -> Value {
        match self.base {
            Base::Machine(machine) => {
                let frame = self.b.ins().iadd(machine, self.frame);
                (self.b.ins()).iadd_imm_s(frame, i64::from(STACK) + i64::from(offset))
            }
            Base::Quick { frame, .. } => {
                (self.b.ins()).stack_addr(I64, frame, self.depth as i32 + i32::from(offset))
            }
        }
    }

    /// Ends the quick form, and the block. There, every exit does the same.
    pub fn give_up(&mut self) {
        let exit = self.exit(Some(Fault::UnknownHelper));
        self.b.ins().jump(exit, &[]);
    }

    /// Calls an `extern "C"` function whose arguments and result are integers or pointers.
    pub fn call(&mut self, function: *const (), arguments: &[Value]) -> Value {
        let [result] = self.call_giving(function, arguments);
        result
    }

    /// The same, for a function that may return a pair.
    pub fn call_giving<const N: usize>(
        &mut self,
        function: *const (),
        arguments: &[Value],
    ) -> [Value; N] {
        let (count, convention) = (arguments.len(), self.b.func.signature.call_conv);
        let import = || self.b.import_signature(signature(convention, count, N));
        let signature = *self.signatures.entry((count, N)).or_insert_with(import);
        let function = self.constant(function.expose_provenance() as u64);
        let call = self.b.ins().call_indirect(signature, function, arguments);
        std::array::from_fn(|index| self.b.inst_results(call)[index])
    }

    /// Calls a routine of the runtime on the machine, and ends the run if it faults.
    pub fn call_fallible(&mut self, routine: *const (), arguments: &[Value]) -> Value {
        if self.is_quick() {
            self.give_up();
            let unreachable = self.b.create_block();
            self.continue_in(unreachable);
            return self.constant(0);
        }
        let result = self.call(routine, &[&[self.machine()], arguments].concat());
        self.exit_on_fault();
        result
    }

    pub fn exit_on_fault(&mut self) {
        let machine = self.machine();
        let fault = self.b.ins().uload8(I64, CHECKED, machine, FAULT);
        self.exit_with(fault);
    }

    /// Ends the run if `number` is a fault's.
    pub fn exit_with(&mut self, number: Value) {
        let (exit, next) = (self.exit(None), self.b.create_block());
        self.b.ins().brif(number, exit, &[number.into()], next, &[]);
        self.continue_in(next);
    }

    pub fn exit_if(&mut self, condition: Value, fault: Fault) {
        let (exit, next) = (self.exit(Some(fault)), self.b.create_block());
        self.b.ins().brif(condition, exit, &[], next, &[]);
        self.continue_in(next);
    }

    /// Moves to a block that has all its predecessors.
    pub fn continue_in(&mut self, block: Block) {
        self.b.seal_block(block);
        self.b.switch_to_block(block);
    }

    pub fn exit(&mut self, fault: Option<Fault>) -> Block {
        if let Some(&(_, block)) = self.exits.iter().find(|(known, _)| *known == fault) {
            return block;
        }
        let block = self.b.create_block();
        self.b.set_cold_block(block);
        if fault.is_none() {
            self.b.append_block_param(block, I64);
        }
        self.exits.push((fault, block));
        block
    }

    pub fn block(&mut self, pc: usize) -> Block {
        *(self.blocks.entry(pc)).or_insert_with(|| self.b.create_block())
    }

    /// Loads a field of the machine.
    pub fn field(&mut self, ty: Type, offset: i32) -> Value {
        let machine = self.machine();
        self.b.ins().load(ty, CHECKED, machine, offset)
    }

    pub fn set_field(&mut self, ty: Type, offset: i32, mut value: Value) {
        if self.b.func.dfg.value_type(value) != ty {
            value = self.b.ins().ireduce(ty, value);
        }
        let machine = self.machine();
        self.b.ins().store(CHECKED, value, machine, offset);
    }

    pub fn constant(&mut self, value: u64) -> Value {
        self.b.ins().iconst(I64, value as i64)
    }

    pub fn get(&mut self, register: Reg) -> Value {
        self.b.use_var(self.registers[register.index()])
    }

    pub fn set(&mut self, register: Reg, value: Value) {
        self.b.def_var(self.registers[register.index()], value);
    }

    pub fn operand(&mut self, operand: Operand) -> Value {
        match operand {
            Operand::Reg(register) => self.get(register),
            Operand::Imm(value) => self.constant(value as u64),
        }
    }
}
