//! The plain interpreter: the fallback, and the definition that the JIT is tested against.

use super::machine::Machine;
use super::{callbacks, dispatch};
use crate::bpf::address::Area;
use crate::bpf::error::Fault;
use crate::bpf::isa::insn::{Access, Insn, Operand, REGISTERS, Reg, jump_cost};

struct Registers([u64; REGISTERS]);

impl Registers {
    fn operand(&self, operand: Operand) -> u64 {
        match operand {
            Operand::Reg(register) => self.0[register.index()],
            Operand::Imm(value) => value as u64,
        }
    }

    fn address(&self, access: Access) -> u64 {
        self.0[access.base.index()].wrapping_add(access.offset as u64)
    }

    /// Takes the arguments of a call, leaving zeros.
    fn take_arguments(&mut self) -> [u64; 5] {
        std::array::from_fn(|index| std::mem::take(&mut self.0[index + 1]))
    }
}

/// Runs the function that starts at `pc`. The call depth bounds the recursion.
pub fn run(machine: &mut Machine<'_>, mut pc: usize, arguments: [u64; 5]) -> Result<u64, Fault> {
    let code = &machine.program.code;
    let mut r = Registers([0; REGISTERS]);
    r.0[1..=5].copy_from_slice(&arguments);
    r.0[Reg::FRAME.index()] = Area::Stack.base() + u64::from(machine.frame);
    loop {
        let mut next = pc + 1;
        match code.insns[pc] {
            Insn::Alu { op, size, dst, src } => {
                r.0[dst.index()] = op.apply(size, r.0[dst.index()], r.operand(src));
            }
            Insn::Const { dst, value } => r.0[dst.index()] = value,
            Insn::Filler => {}
            Insn::Load {
                dst,
                from,
                signed,
                nullable,
            } => {
                let mut value = machine.load(r.address(from), from.size, nullable)?;
                if signed {
                    value = from.size.sign_extend(value) as u64;
                }
                r.0[dst.index()] = value;
            }
            Insn::Store { to, src } => machine.store(r.address(to), to.size, r.operand(src))?,
            Insn::Atomic { op, at, src, fetch } => {
                let old = machine.atomic(op, at.size, r.address(at), r.0[src.index()], r.0[0])?;
                if let Some(register) = fetch {
                    r.0[register.index()] = old;
                }
            }
            Insn::Jump { target } => next = target,
            Insn::Branch {
                condition,
                size,
                left,
                right,
                target,
            } => {
                if condition.holds(size, r.0[left.index()], r.operand(right)) {
                    next = target;
                }
            }
            Insn::Call { function } => {
                let (start, arguments) = (code.functions[function].start, r.take_arguments());
                r.0[0] = machine.call(function, |machine| run(machine, start, arguments))?;
            }
            Insn::Iterate {
                iteration,
                function,
            } => {
                let (start, arguments) = (code.functions[function].start, r.take_arguments());
                let body = |machine: &mut Machine<'_>, arguments| run(machine, start, arguments);
                r.0[0] = callbacks::iterate(machine, iteration, function, &arguments, body)?;
            }
            Insn::Helper(helper) => r.0[0] = dispatch::call(machine, helper, &r.take_arguments())?,
            Insn::HostHelper(number) => {
                r.0[0] = dispatch::call_number(machine, number.into(), &r.take_arguments())?
            }
            Insn::HelperIn(register) => {
                let number = r.0[register.index()];
                r.0[0] = dispatch::call_number(machine, number, &r.take_arguments())?;
            }
            Insn::Missing(_) => return Err(Fault::UnknownHelper),
            Insn::Exit => return Ok(r.0[0]),
        }
        if next <= pc {
            machine.spend(jump_cost(pc, next))?;
        }
        pc = next;
    }
}
