//! The helpers that read through pointers which may lead nowhere.

use super::machine::{Machine, Outcome, with_buffer};
use crate::Errno;
use crate::bpf::address;
use crate::bpf::error::Fault;
use crate::bpf::schema::{Caller, Contents};

pub fn probe_read(m: &mut Machine<'_>, to: u64, size: u64, from: u64) -> Outcome {
    let size = m.size(size)?;
    if size > m.probe(from)? {
        return unreadable(m, to, size, from);
    }
    with_buffer(size, |bytes| {
        if size > 0 {
            m.read(from, bytes)?;
        }
        m.write(to, size, bytes).map(|()| 0)
    })
}

/// Linux can read on past the end of an argument, a map's value or a frame, so programs seldom test
/// for the error there. They would judge zeros in place of its start.
fn unreadable(m: &mut Machine<'_>, to: u64, size: usize, from: u64) -> Outcome {
    match address::is_near_an_area(from) {
        true => Err(Fault::OutOfBounds),
        false => m.fail(to, size, Errno::EFAULT),
    }
}

/// Lends the string at `from`, cut to `most` bytes; or `None` if it runs into unreadable memory.
pub fn with_string<'a, T>(
    m: &mut Machine<'a>,
    from: u64,
    most: usize,
    with: impl FnOnce(&mut Machine<'a>, Option<&[u8]>) -> Result<T, Fault>,
) -> Result<T, Fault> {
    if let Some((Contents::Bytes(bytes), offset)) = m.contents(from)
        && offset <= bytes.bytes.len()
    {
        return with(m, Some(bytes.string(offset, most)?));
    }
    let room = m.probe(from)?;
    with_buffer(most.min(room), |bytes| {
        let len = m.read_string(from, bytes)?;
        let ends = len < bytes.len() || (room > 0 && len == most);
        with(m, ends.then_some(&bytes[..len]))
    })
}

pub fn probe_read_str(m: &mut Machine<'_>, to: u64, size: u64, from: u64) -> Outcome {
    let size = m.size(size)?;
    with_string(m, from, size.saturating_sub(1), |m, text| match text {
        Some(text) => m.write_string(to, size, text),
        None => unreadable(m, to, size, from),
    })
}

/// `strncmp`, which gives -1, 0 or 1.
pub fn compare(m: &mut Machine<'_>, left: u64, size: u64, right: u64) -> Outcome {
    let size = m.size(size)?;
    with_string(m, right, size, |m, right| {
        let right = right.ok_or(Fault::OutOfBounds)?;
        with_string(m, left, size.min(right.len() + 1), |_, left| {
            Ok(left.ok_or(Fault::OutOfBounds)?.cmp(right) as i64 as u64)
        })
    })
}
