//! The helpers for maps with keys.
//!
//! Where Linux's verifier would have refused an argument, the run faults.

use super::machine::{Machine, MapRef, Outcome, error, status, with_buffer};
use crate::Errno;
use crate::bpf::address::Area;
use crate::bpf::error::Fault;
use crate::bpf::maps::{Condition, MapKind, Storage};
use crate::bpf::schema::Caller;

fn writable<'a>(m: &mut Machine<'a>, handle: u64) -> Result<MapRef<'a>, Fault> {
    let (_, map) = m.map(handle)?;
    if !map.shape.kind.is_table() {
        return Err(Fault::BadArgument);
    }
    m.spend(map.key_cost())?;
    match map.shape.read_only {
        true => Err(Fault::ReadOnly),
        false => Ok(map),
    }
}

/// Which copy of each value this run uses.
#[inline]
pub fn copy(m: &mut Machine<'_>, map: &Storage) -> u32 {
    match map.shape.kind {
        MapKind::PerCpuArray => cpu(m),
        _ => 0,
    }
}

#[inline(never)]
fn cpu(m: &mut Machine<'_>) -> u32 {
    let cpus = &m.program.env.cpus;
    let held = m.held.get_or_insert_default();
    held.cpu.get_or_insert_with(|| cpus.lease()).0
}

#[inline]
pub fn lookup(m: &mut Machine<'_>, handle: u64, key: u64) -> Outcome {
    let (index, map) = m.map(handle)?;
    m.spend(map.key_cost())?;
    if !map.shape.kind.is_table() {
        let maps = map.nested().ok_or(Fault::BadArgument)?;
        let inner = m.with_bytes(key, map.key_size(), |key| maps.get(key))?;
        return inner.map_or(Ok(0), |inner| m.hold(inner));
    }
    let slot = m.with_bytes(key, map.key_size(), |key| map.find(key))?;
    Ok(slot.map_or(0, |slot| Area::Map(index).item(slot + copy(m, &map))))
}

pub fn update(m: &mut Machine<'_>, handle: u64, key: u64, value: u64, flags: u64) -> Outcome {
    let map = writable(m, handle)?;
    let len = m.size(map.shape.value_size.into())?;
    let copy = copy(m, &map);
    with_buffer(map.key_size(), |key_bytes| {
        m.read(key, key_bytes)?;
        m.with_bytes(value, len, |value| {
            let condition = match flags {
                0 => Condition::Any,
                1 => Condition::Absent,
                2 => Condition::Present,
                _ => return error(Errno::EINVAL),
            };
            status(map.update(key_bytes, value, condition, copy..copy + 1))
        })
    })
}

pub fn delete(m: &mut Machine<'_>, handle: u64, key: u64) -> Outcome {
    let map = writable(m, handle)?;
    m.with_bytes(key, map.key_size(), |key| status(map.delete(key)))
}
