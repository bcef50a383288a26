//! From a helper's number to its code.

use super::machine::{Machine, Outcome};
use super::values::{self, Operand};
use super::{clock, map_helpers as maps, output, printk, storage, strings};
use crate::bpf::error::Fault;
use crate::bpf::isa::helper::Helper;
use crate::bpf::schema::Owner;

/// Calls one of the engine's helpers, or one of the host's.
pub fn call_number(m: &mut Machine<'_>, number: u64, arguments: &[u64; 5]) -> Outcome {
    if let Some(helper) = Helper::new(number, m.program.code.in_hook) {
        return call(m, helper, arguments);
    }
    let number = number.try_into().map_err(|_| Fault::UnknownHelper)?;
    m.arguments.call(number, m, arguments)
}

pub fn call(m: &mut Machine<'_>, helper: Helper, &[a, b, c, d, e]: &[u64; 5]) -> Outcome {
    match helper {
        Helper::Identity => Ok(a),
        Helper::Lookup => maps::lookup(m, a, b),
        Helper::Update => maps::update(m, a, b, c, d),
        Helper::Delete => maps::delete(m, a, b),
        Helper::Time => Ok(clock::monotonic()),
        Helper::BootTime => Ok(clock::since_boot()),
        Helper::Printk => printk::print(m, a, b, &[c, d, e]),
        Helper::PrintkMany => printk::print_many(m, a, b, c, d),
        Helper::Compare => strings::compare(m, a, b, c),
        Helper::ProbeRead => strings::probe_read(m, a, b, c),
        Helper::ProbeReadStr => strings::probe_read_str(m, a, b, c),
        Helper::Length => values::length(m, a),
        Helper::Equals | Helper::StartsWith | Helper::EndsWith => {
            values::test(m, helper, Operand(a, b), Operand(c, d))
        }
        Helper::Contains => values::contains(m, Operand(a, b), Operand(c, d)),
        Helper::Get => values::get(m, a, Operand(c, d)),
        Helper::At | Helper::ValueAt => values::at(m, a, b, helper == Helper::ValueAt),
        Helper::CompareFloats => values::compare_floats(a, b),
        Helper::Output => output::output(m, a, b, c, d),
        Helper::Reserve => output::reserve(m, a, b, c),
        Helper::Submit | Helper::Discard => output::release(m, a, helper == Helper::Submit),
        Helper::PerfOutput => output::perf(m, b, c, d, e),
        Helper::TaskStorageGet => storage::get(m, Owner::Task, [a, b, c, d]),
        Helper::InodeStorageGet => storage::get(m, Owner::Inode, [a, b, c, d]),
        Helper::TaskStorageDelete => storage::delete(m, Owner::Task, a, b),
        Helper::InodeStorageDelete => storage::delete(m, Owner::Inode, a, b),
    }
}
