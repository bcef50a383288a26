//! What compiled code calls. A routine that faults says so in the machine, and returns anything.

use std::slice;

use crate::bpf::error::Fault;
use crate::bpf::isa::helper::{Helper, Iteration};
use crate::bpf::isa::insn::AtomicOp;
use crate::bpf::maps::{Index, Storage};
use crate::bpf::run::vm::machine::Machine;
use crate::bpf::run::vm::{callbacks, dispatch, map_helpers};
use crate::bpf::size::Size;

#[inline(always)]
fn report<'a>(
    machine: &mut Machine<'a>,
    run: impl FnOnce(&mut Machine<'a>) -> Result<u64, Fault>,
) -> u64 {
    run(machine).unwrap_or_else(|fault| {
        machine.fault = fault as u8;
        0
    })
}

pub extern "C" fn load(m: &mut Machine<'_>, address: u64, size: Size, nullable: bool) -> u64 {
    report(m, |m| m.load(address, size, nullable))
}

pub extern "C" fn store(m: &mut Machine<'_>, address: u64, size: Size, value: u64) -> u64 {
    report(m, |m| m.store(address, size, value).map(|()| 0))
}

pub extern "C" fn atomic(
    m: &mut Machine<'_>,
    op: AtomicOp,
    size: Size,
    address: u64,
    operand: u64,
    expected: u64,
) -> u64 {
    report(m, |m| m.atomic(op, size, address, operand, expected))
}

pub extern "C" fn lookup(m: &mut Machine<'_>, handle: u64, key: u64) -> u64 {
    report(m, |m| map_helpers::lookup(m, handle, key))
}

/// The address of a slot's value, given that of the first.
#[inline(always)]
fn value(first: u64, slot: Option<u32>) -> u64 {
    slot.map_or(0, |slot| first | u64::from(slot) << 32)
}

pub extern "C" fn find_word(index: &Index, key: u64, first: u64) -> u64 {
    value(first, index.find_word(key))
}

/// # Safety
///
/// `key` must point to as many initialised bytes as the map's keys have.
pub unsafe extern "C" fn find(map: &Storage, key: *const u8, first: u64) -> u64 {
    // SAFETY: the caller's promise.
    let key = unsafe { slice::from_raw_parts(key, map.key_size()) };
    value(first, map.find(key))
}

pub extern "C" fn iterate(
    m: &mut Machine<'_>,
    iteration: Iteration,
    function: usize,
    code: extern "C" fn(&mut Machine<'_>, u64, u64, u64, u64, u64) -> u64,
    arguments: &[u64; 5],
) -> u64 {
    report(m, |m| {
        callbacks::iterate(m, iteration, function, arguments, |m, [a, b, c, d, e]| {
            let result = code(m, a, b, c, d, e);
            Fault::from_number(m.fault.into()).map_or(Ok(result), Err)
        })
    })
}

pub extern "C" fn helper(m: &mut Machine<'_>, helper: Helper, arguments: &[u64; 5]) -> u64 {
    report(m, |m| dispatch::call(m, helper, arguments))
}

pub extern "C" fn helper_number(m: &mut Machine<'_>, number: u64, arguments: &[u64; 5]) -> u64 {
    report(m, |m| dispatch::call_number(m, number, arguments))
}

/// Zeroes the stack down to `offset`.
pub extern "C" fn prepare_stack(m: &mut Machine<'_>, offset: usize) -> u64 {
    m.stack.above(offset);
    0
}
