//! The helpers for maps and ring buffers.
//!
//! Where Linux's verifier would have refused an argument, the run faults.

use super::machine::{Machine, Outcome, error, with_buffer};
use crate::Errno;
use crate::bpf::engine::address::{self, Area};
use crate::bpf::engine::error::Fault;
use crate::bpf::engine::limits;
use crate::bpf::engine::maps::{Condition, MapKind, Ring, Storage};
use crate::bpf::engine::schema::Caller;

fn status(result: Result<(), Errno>) -> u64 {
    result.map_or_else(error, |()| 0)
}

#[inline]
fn keyed<'a>(m: &mut Machine<'a>, handle: u64) -> Result<(u8, &'a Storage), Fault> {
    let found = m.program.env.map(handle);
    let keyed = found.filter(|(_, map)| map.shape.kind != MapKind::RingBuffer);
    let (index, map) = keyed.ok_or(Fault::BadArgument)?;
    m.size(map.shape.key_size.into())?;
    Ok((index, map))
}

/// Which copy of each value this run uses.
#[inline]
fn copy(m: &mut Machine<'_>, map: &Storage) -> u32 {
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
    let (index, map) = keyed(m, handle)?;
    let slot = m.with_bytes(key, map.key_size(), |key| map.find(key))?;
    Ok(slot.map_or(0, |slot| Area::Map(index).item(slot + copy(m, map))))
}

pub fn update(m: &mut Machine<'_>, handle: u64, key: u64, value: u64, flags: u64) -> Outcome {
    let (_, map) = keyed(m, handle)?;
    if map.read_only {
        return Err(Fault::ReadOnly);
    }
    let len = m.size(map.shape.value_size.into())?;
    let copy = copy(m, map);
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
    let (_, map) = keyed(m, handle)?;
    if map.read_only {
        return Err(Fault::ReadOnly);
    }
    m.with_bytes(key, map.key_size(), |key| status(map.delete(key)))
}

fn ring<'a>(m: &Machine<'a>, handle: u64) -> Result<&'a Ring, Fault> {
    let ring = m.program.env.map(handle).and_then(|(_, map)| map.ring());
    ring.ok_or(Fault::BadArgument)
}

pub fn output(m: &mut Machine<'_>, handle: u64, data: u64, size: u64, flags: u64) -> Outcome {
    /// `BPF_RB_NO_WAKEUP | BPF_RB_FORCE_WAKEUP`. A waiting host is always woken.
    const WAKEUP_FLAGS: u64 = 3;
    let ring = ring(m, handle)?;
    let size = m.size(size.min(u32::MAX.into()))?;
    m.with_bytes(data, size, |record| match flags & !WAKEUP_FLAGS {
        0 => status(ring.output(record)),
        _ => error(Errno::EINVAL),
    })
}

pub fn reserve(m: &mut Machine<'_>, handle: u64, size: u64, flags: u64) -> Outcome {
    let ring = ring(m, handle)?;
    let size = m.size(size.min(u32::MAX.into()))?;
    let records = &mut m.held.get_or_insert_default().records;
    records.resize_with(limits::RESERVATIONS, || None);
    let Some(free) = records.iter().position(Option::is_none) else {
        return Ok(0);
    };
    if flags == 0 {
        records[free] = ring.reserve(size);
    }
    Ok((records[free].as_ref()).map_or(0, |_| Area::Record.item(free as u32)))
}

pub fn release(m: &mut Machine<'_>, record: u64, submit: bool) -> Outcome {
    let (index, _) = address::split(record);
    let held = m
        .held
        .as_mut()
        .filter(|_| record == Area::Record.item(index));
    let reservation = held.and_then(|held| held.records.get_mut(index as usize)?.take());
    let reservation = reservation.ok_or(Fault::BadArgument)?;
    if submit {
        reservation.submit();
    }
    Ok(0)
}
