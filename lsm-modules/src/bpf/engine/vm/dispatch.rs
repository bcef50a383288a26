//! From a helper's number to its code.

use rustix::time::{ClockId, clock_gettime};

use super::machine::{Machine, Outcome};
use super::{map_helpers as maps, printk, strings};
use crate::bpf::engine::error::Fault;
use crate::bpf::engine::isa::helper::Helper;
use crate::bpf::engine::schema::Caller;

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
        Helper::Time => Ok(now(ClockId::Monotonic)),
        Helper::Printk => {
            let len = m.size(b)?;
            let format = m.with_bytes(a, len, <[u8]>::to_vec)?;
            printk::print(m, &format, &[c, d, e])
        }
        Helper::ProbeRead => strings::probe_read(m, a, b, c),
        Helper::ProbeReadStr => strings::probe_read_str(m, a, b, c),
        Helper::Length => strings::length(m, a),
        Helper::Output => maps::output(m, a, b, c, d),
        Helper::Reserve => maps::reserve(m, a, b, c),
        Helper::Submit | Helper::Discard => maps::release(m, a, helper == Helper::Submit),
    }
}

fn now(clock: ClockId) -> u64 {
    let now = clock_gettime(clock);
    now.tv_sec as u64 * 1_000_000_000 + now.tv_nsec as u64
}
