//! `trace_printk`, and the lines that it leaves for the host.

use std::collections::VecDeque;
use std::net::{Ipv4Addr, Ipv6Addr};
use std::sync::{Mutex, PoisonError};

use super::helpers::{charged, error, with_string};
use super::insn::Size;
use super::machine::Machine;
use crate::Errno;
use crate::bpf::Fault;
use crate::bpf::error::Printable;
use crate::bpf::limits::{TRACE_LINE_BYTES, TRACE_LINES};

/// The most recent lines.
#[derive(Default)]
pub struct Trace(Mutex<VecDeque<Vec<u8>>>);

impl Trace {
    fn push(&self, line: Vec<u8>) {
        let mut lines = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if lines.len() == TRACE_LINES {
            lines.pop_front();
        }
        lines.push_back(line);
    }

    pub fn take(&self) -> Vec<String> {
        let lines = std::mem::take(&mut *self.0.lock().unwrap_or_else(PoisonError::into_inner));
        let printable = |line: &Vec<u8>| {
            let line = line.strip_suffix(b"\n").unwrap_or(line);
            Printable(&String::from_utf8_lossy(line)).to_string()
        };
        lines.iter().map(printable).collect()
    }
}

pub fn print(m: &mut Machine<'_>, format: &[u8], arguments: [u64; 3]) -> Result<u64, Fault> {
    charged(m, TRACE_LINE_BYTES as u64)?;
    let Some(mut line) = expand(m, format, arguments) else {
        return Ok(error(Errno::EINVAL));
    };
    line.truncate(TRACE_LINE_BYTES);
    let len = line.len();
    m.program.env.trace.push(line);
    Ok(len as u64)
}

fn expand(m: &mut Machine<'_>, format: &[u8], arguments: [u64; 3]) -> Option<Vec<u8>> {
    let mut rest = &format[..format.iter().position(|&byte| byte == 0)?];
    let mut arguments = arguments.into_iter();
    let mut line = Vec::new();
    while let Some(&byte) = rest.split_off_first()
        && line.len() < TRACE_LINE_BYTES
    {
        if byte != b'%' || skip(&mut rest, b"%") {
            line.push(byte);
            continue;
        }
        let flags = take_while(&mut rest, |byte| b"0-+ ".contains(byte));
        let width = (take_while(&mut rest, u8::is_ascii_digit).iter()).fold(0, |width, digit| {
            TRACE_LINE_BYTES.min(width * 10 + usize::from(digit - b'0'))
        });
        let text = convert(m, &mut rest, arguments.next()?)?;
        let padding = width.saturating_sub(text.len());
        let (fill, at) = match (flags.contains(&b'-'), flags.contains(&b'0')) {
            (true, _) => (b' ', text.len()),
            (_, true) => (b'0', text.starts_with(b"-").into()),
            _ => (b' ', 0),
        };
        line.extend(&text[..at]);
        line.resize(line.len() + padding, fill);
        line.extend(&text[at..]);
    }
    Some(line)
}

fn convert(m: &mut Machine<'_>, rest: &mut &[u8], value: u64) -> Option<Vec<u8>> {
    let long = skip(rest, b"ll") || skip(rest, b"l");
    let size = if long { Size::Double } else { Size::Word };
    let text = match rest.split_off_first()? {
        b'd' | b'i' => size.sign_extend(value).to_string(),
        b'u' => size.truncate(value).to_string(),
        b'x' => format!("{:x}", size.truncate(value)),
        b'X' => format!("{:X}", size.truncate(value)),
        b'c' => return Some(vec![value as u8]),
        b's' => {
            let owned = |_: &mut _, text: Option<&[u8]>| text.unwrap_or_default().to_vec();
            return Some(with_string(m, value, TRACE_LINE_BYTES, owned));
        }
        b'p' if skip(rest, b"I4") => Ipv4Addr::from(read::<4>(m, value)).to_string(),
        b'p' if skip(rest, b"I6") => Ipv6Addr::from(read::<16>(m, value)).to_string(),
        b'p' => format!("{value:016x}"),
        _ => return None,
    };
    Some(text.into_bytes())
}

/// Zeros where there is nothing to read.
fn read<const N: usize>(m: &mut Machine<'_>, address: u64) -> [u8; N] {
    let mut bytes = [0; N];
    m.read(address, &mut bytes).map_or([0; N], |()| bytes)
}

fn skip(rest: &mut &[u8], prefix: &[u8]) -> bool {
    let after = rest.strip_prefix(prefix);
    after.inspect(|after| *rest = after).is_some()
}

fn take_while<'a>(rest: &mut &'a [u8], keep: impl Fn(&u8) -> bool) -> &'a [u8] {
    let taken;
    (taken, *rest) = rest.split_at(rest.iter().take_while(|byte| keep(byte)).count());
    taken
}
