//! The helpers that send records to the host.

use super::machine::{Machine, Outcome, error, status};
use crate::Errno;
use crate::bpf::address::{self, Area};
use crate::bpf::error::Fault;
use crate::bpf::limits;
use crate::bpf::maps::{E2BIG, ENOSPC, MapKind, Ring, Storage};
use crate::bpf::schema::Caller;

fn ring<'a>(m: &Machine<'a>, handle: u64) -> Result<&'a Ring, Fault> {
    let map = m.program.env.map(handle).map(|(_, map)| map);
    let ring = map.filter(|map| map.shape.kind == MapKind::RingBuffer);
    ring.and_then(Storage::ring).ok_or(Fault::BadArgument)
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

pub fn perf(m: &mut Machine<'_>, handle: u64, flags: u64, data: u64, size: u64) -> Outcome {
    const CURRENT_CPU: u32 = u32::MAX;
    let (_, map) = m.map(handle)?;
    let ring = (map.ring()).filter(|_| map.shape.kind == MapKind::PerfEventArray);
    let ring = ring.ok_or(Fault::BadArgument)?;
    let size = m.size(size.min(u32::MAX.into()))?;
    m.with_bytes(data, size, |record| match u32::try_from(flags) {
        Err(_) => error(Errno::EINVAL),
        Ok(cpu) if cpu != CURRENT_CPU && cpu >= map.shape.max_entries => error(E2BIG),
        Ok(_) => status(ring.output(record).map_err(|_| ENOSPC)),
    })
}
