//! Arithmetic and comparisons in Cranelift's terms. None of it can trap.

#![deny(unsafe_code)]

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::{InstBuilder, Type, Value, types};
use cranelift_frontend::FunctionBuilder;

use crate::bpf::isa::insn::{AluOp, Condition};
use crate::bpf::size::Size;

pub fn int_type(size: Size) -> Type {
    match size {
        Size::Byte => types::I8,
        Size::Half => types::I16,
        Size::Word => types::I32,
        Size::Double => types::I64,
    }
}

pub fn narrow(b: &mut FunctionBuilder<'_>, size: Size, value: Value) -> Value {
    match size {
        Size::Double => value,
        _ => b.ins().ireduce(int_type(size), value),
    }
}

pub fn widen(b: &mut FunctionBuilder<'_>, size: Size, signed: bool, value: Value) -> Value {
    match size {
        Size::Double => value,
        _ if signed => b.ins().sextend(types::I64, value),
        _ => b.ins().uextend(types::I64, value),
    }
}

pub fn alu(b: &mut FunctionBuilder<'_>, op: AluOp, size: Size, dst: Value, src: Value) -> Value {
    let (x, y) = (narrow(b, size, dst), narrow(b, size, src));
    let result = match op {
        AluOp::Add => b.ins().iadd(x, y),
        AluOp::Sub => b.ins().isub(x, y),
        AluOp::Mul => b.ins().imul(x, y),
        AluOp::Div | AluOp::SignedDiv | AluOp::Mod | AluOp::SignedMod => divide(b, op, size, x, y),
        AluOp::Or => b.ins().bor(x, y),
        AluOp::And => b.ins().band(x, y),
        AluOp::Xor => b.ins().bxor(x, y),
        // Cranelift masks the amount to the width, as BPF does.
        AluOp::ShiftLeft => b.ins().ishl(x, y),
        AluOp::ShiftRight => b.ins().ushr(x, y),
        AluOp::SignedShiftRight => b.ins().sshr(x, y),
        AluOp::Neg => b.ins().ineg(x),
        AluOp::Mov => y,
        AluOp::MovSigned(from) => {
            let low = narrow(b, from, src);
            b.ins().sextend(int_type(size), low)
        }
        AluOp::Keep => x,
        AluOp::Swap => b.ins().bswap(x),
    };
    widen(b, size, false, result)
}

/// Divides by 1 where the machine would trap, by 0 and (signed) by -1, and mends the result.
fn divide(b: &mut FunctionBuilder<'_>, op: AluOp, size: Size, x: Value, y: Value) -> Value {
    let zero = b.ins().iconst(int_type(size), 0);
    let one = b.ins().iconst(int_type(size), 1);
    let by_zero = b.ins().icmp(IntCC::Equal, y, zero);
    let mut divisor = b.ins().select(by_zero, one, y);
    let result = match op {
        AluOp::Div => b.ins().udiv(x, divisor),
        AluOp::Mod => b.ins().urem(x, divisor),
        _ => {
            let by_minus_one = b.ins().icmp_imm_s(IntCC::Equal, y, -1);
            divisor = b.ins().select(by_minus_one, one, divisor);
            if op == AluOp::SignedMod {
                b.ins().srem(x, divisor)
            } else {
                let (quotient, negated) = (b.ins().sdiv(x, divisor), b.ins().ineg(x));
                b.ins().select(by_minus_one, negated, quotient)
            }
        }
    };
    let when_zero = match op {
        AluOp::Div | AluOp::SignedDiv => zero,
        _ => x,
    };
    b.ins().select(by_zero, when_zero, result)
}

/// Gives a value that is not zero if the condition holds.
pub fn compare(
    b: &mut FunctionBuilder<'_>,
    condition: Condition,
    size: Size,
    left: Value,
    right: Value,
) -> Value {
    let (x, y) = (narrow(b, size, left), narrow(b, size, right));
    let code = match condition {
        Condition::AnyBit => return b.ins().band(x, y),
        Condition::Equal => IntCC::Equal,
        Condition::NotEqual => IntCC::NotEqual,
        Condition::Above => IntCC::UnsignedGreaterThan,
        Condition::AboveOrEqual => IntCC::UnsignedGreaterThanOrEqual,
        Condition::Below => IntCC::UnsignedLessThan,
        Condition::BelowOrEqual => IntCC::UnsignedLessThanOrEqual,
        Condition::Greater => IntCC::SignedGreaterThan,
        Condition::GreaterOrEqual => IntCC::SignedGreaterThanOrEqual,
        Condition::Less => IntCC::SignedLessThan,
        Condition::LessOrEqual => IntCC::SignedLessThanOrEqual,
    };
    b.ins().icmp(code, x, y)
}
