//! The helpers, with Linux's numbers, arguments and results.
//!
//! Where Linux's verifier would have refused an argument, the run faults.

use rustix::time::{ClockId, clock_gettime};

use super::machine::{Machine, with_buffer};
use super::printk;
use crate::Errno;
use crate::bpf::abi::{self, Field, Signature};
use crate::bpf::address::{self, Area};
use crate::bpf::maps::{Condition, Ring, Storage};
use crate::bpf::{Fault, MapKind, limits};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u8)]
pub enum Helper {
    /// Number 5 in bare bytecode, as the conformance suite has it.
    Identity,
    Lookup,
    Update,
    Delete,
    Time,
    Printk,
    PidTgid,
    UidGid,
    Comm,
    Task,
    ProbeRead,
    ProbeReadStr,
    Output,
    Reserve,
    Submit,
    Discard,
    Path,
}

type Outcome = Result<u64, Fault>;

/// Where the name of helper number 1 comes first.
const NAMES: &str = include_str!("helper_names.txt");

/// Linux's name for a helper, whether or not it exists here.
pub fn name(number: i32) -> Option<&'static str> {
    let index = usize::try_from(number).ok()?.checked_sub(1)?;
    NAMES.split_ascii_whitespace().nth(index)
}

impl Helper {
    pub fn new(number: u64, in_hook: bool) -> Option<Self> {
        if !in_hook {
            return (number == 5).then_some(Self::Identity);
        }
        Some(match number {
            1 => Self::Lookup,
            2 => Self::Update,
            3 => Self::Delete,
            4 | 113 => Self::ProbeRead,
            5 => Self::Time,
            6 => Self::Printk,
            14 => Self::PidTgid,
            15 => Self::UidGid,
            16 => Self::Comm,
            35 | 158 => Self::Task,
            45 | 115 => Self::ProbeReadStr,
            130 => Self::Output,
            131 => Self::Reserve,
            132 => Self::Submit,
            133 => Self::Discard,
            147 => Self::Path,
            _ => return None,
        })
    }

    /// The result of a helper that only reads the current task.
    pub fn field(self, signature: &Signature) -> Option<Field> {
        Some(match self {
            Self::Task if signature.has_task => Field::Const(abi::CURRENT_TASK),
            Self::Task => Field::Const(0),
            Self::PidTgid | Self::UidGid if !signature.has_task => {
                Field::Const(error(Errno::EINVAL))
            }
            Self::PidTgid => abi::PID_TGID,
            Self::UidGid => abi::UID_GID,
            _ => return None,
        })
    }

    pub fn call_number(m: &mut Machine<'_>, number: u64, arguments: &[u64; 5]) -> Outcome {
        let helper = Self::new(number, m.program.signature.is_some());
        helper.ok_or(Fault::UnknownHelper)?.call(m, arguments)
    }

    pub fn call(self, m: &mut Machine<'_>, &[a, b, c, d, e]: &[u64; 5]) -> Outcome {
        match self {
            Self::Identity => Ok(a),
            Self::Lookup => lookup(m, a, b),
            Self::Update => update(m, a, b, c, d),
            Self::Delete => delete(m, a, b),
            Self::Time => {
                let now = clock_gettime(ClockId::Monotonic);
                Ok(now.tv_sec as u64 * 1_000_000_000 + now.tv_nsec as u64)
            }
            Self::Printk => {
                let len = charged(m, b)?;
                let format = m.with_bytes(a, len, <[u8]>::to_vec)?;
                printk::print(m, &format, [c, d, e])
            }
            Self::PidTgid | Self::UidGid | Self::Task => {
                let field = m.program.signature.and_then(|hook| self.field(hook));
                Ok(field.ok_or(Fault::UnknownHelper)?.get(m.args.get()))
            }
            Self::Comm => comm(m, a, b),
            Self::ProbeRead => probe_read(m, a, b, c),
            Self::ProbeReadStr => probe_read_str(m, a, b, c),
            Self::Output => output(m, a, b, c, d),
            Self::Reserve => reserve(m, a, b, c),
            Self::Submit | Self::Discard => release(m, a, self == Self::Submit),
            Self::Path => path(m, a, b, c),
        }
    }
}

pub fn error(errno: Errno) -> u64 {
    -i64::from(errno.get()) as u64
}

fn status(result: Result<(), Errno>) -> u64 {
    result.map_or_else(error, |()| 0)
}

/// Takes a 32-bit size, and spends a unit of fuel for each whole 16 bytes of it.
#[inline]
pub fn charged(m: &mut Machine<'_>, size: u64) -> Result<usize, Fault> {
    m.spend(size as u32 / 16)?;
    Ok(size as u32 as usize)
}

#[inline]
fn keyed<'a>(m: &mut Machine<'a>, handle: u64) -> Result<(u8, &'a Storage), Fault> {
    let found = m.program.env.map(handle);
    let keyed = found.filter(|(_, map)| map.shape.kind != MapKind::RingBuffer);
    let (index, map) = keyed.ok_or(Fault::BadArgument)?;
    charged(m, map.shape.key_size.into())?;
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

fn update(m: &mut Machine<'_>, handle: u64, key: u64, value: u64, flags: u64) -> Outcome {
    let (_, map) = keyed(m, handle)?;
    if map.read_only {
        return Err(Fault::ReadOnly);
    }
    let len = charged(m, map.shape.value_size.into())?;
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

fn delete(m: &mut Machine<'_>, handle: u64, key: u64) -> Outcome {
    let (_, map) = keyed(m, handle)?;
    if map.read_only {
        return Err(Fault::ReadOnly);
    }
    m.with_bytes(key, map.key_size(), |key| status(map.delete(key)))
}

/// Writes as much of `text` as fits with a NUL, and returns that length, the NUL included.
///
/// The rest of the buffer is zeroed. Linux leaves it, and then a short string written over a
/// longer one is not the map key that it appears to be.
fn write_string(m: &mut Machine<'_>, to: u64, size: usize, text: &[u8]) -> Outcome {
    let text = &text[..text.len().min(size.saturating_sub(1))];
    m.write(to, size, text)?;
    Ok(size.min(text.len() + 1) as u64)
}

fn fail(m: &mut Machine<'_>, to: u64, size: usize, errno: Errno) -> Outcome {
    m.write(to, size, &[]).map(|()| error(errno))
}

fn comm(m: &mut Machine<'_>, to: u64, size: u64) -> Outcome {
    let size = charged(m, size)?;
    match m.args.get().first().and_then(|current| current.task) {
        Some(task) => write_string(m, to, size, task.comm.as_bytes()).map(|_| 0),
        None => fail(m, to, size, Errno::EINVAL),
    }
}

fn probe_read(m: &mut Machine<'_>, to: u64, size: u64, from: u64) -> Outcome {
    let size = charged(m, size)?;
    if size > m.room(from) {
        return fail(m, to, size, Errno::EFAULT);
    }
    with_buffer(size, |bytes| {
        if size > 0 {
            m.read(from, bytes)?;
        }
        m.write(to, size, bytes).map(|()| 0)
    })
}

/// Lends the string at `from`, cut to `most` bytes; or `None` if it runs into unreadable memory.
pub fn with_string<'a, T>(
    m: &mut Machine<'a>,
    from: u64,
    most: usize,
    with: impl FnOnce(&mut Machine<'a>, Option<&[u8]>) -> T,
) -> T {
    if let Some(string) = m.view(from).and_then(|view| view.rest_of_string()) {
        let string = &string[..string.len().min(most)];
        return with(m, string.split(|&byte| byte == 0).next());
    }
    with_buffer(most.min(m.room(from)), |bytes| {
        let readable = m.read(from, bytes).is_ok();
        let end = bytes.iter().position(|&byte| byte == 0);
        let end = end.or((readable && bytes.len() == most).then_some(most));
        with(m, end.map(|end| &bytes[..end]))
    })
}

fn probe_read_str(m: &mut Machine<'_>, to: u64, size: u64, from: u64) -> Outcome {
    let size = charged(m, size)?;
    with_string(m, from, size.saturating_sub(1), |m, text| match text {
        Some(text) => write_string(m, to, size, text),
        None => fail(m, to, size, Errno::EFAULT),
    })
}

fn path(m: &mut Machine<'_>, path: u64, to: u64, size: u64) -> Outcome {
    let size = charged(m, size)?;
    let path = m.view(path).and_then(|view| view.as_path());
    let path = path.ok_or(Fault::BadArgument)?;
    if size != 0 && path.len() >= size {
        return fail(m, to, size, Errno::ENAMETOOLONG);
    }
    write_string(m, to, size, path)
}

fn ring<'a>(m: &Machine<'a>, handle: u64) -> Result<&'a Ring, Fault> {
    let ring = m.program.env.map(handle).and_then(|(_, map)| map.ring());
    ring.ok_or(Fault::BadArgument)
}

fn output(m: &mut Machine<'_>, handle: u64, data: u64, size: u64, flags: u64) -> Outcome {
    /// `BPF_RB_NO_WAKEUP | BPF_RB_FORCE_WAKEUP`. A waiting host is always woken.
    const WAKEUP_FLAGS: u64 = 3;
    let ring = ring(m, handle)?;
    let size = charged(m, size.min(u32::MAX.into()))?;
    m.with_bytes(data, size, |record| match flags & !WAKEUP_FLAGS {
        0 => status(ring.output(record)),
        _ => error(Errno::EINVAL),
    })
}

fn reserve(m: &mut Machine<'_>, handle: u64, size: u64, flags: u64) -> Outcome {
    let ring = ring(m, handle)?;
    let size = charged(m, size.min(u32::MAX.into()))?;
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

fn release(m: &mut Machine<'_>, record: u64, submit: bool) -> Outcome {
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
