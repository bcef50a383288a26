//! `trace_printk` and `trace_vprintk`.

use std::net::{Ipv4Addr, Ipv6Addr};

use super::machine::{Machine, Outcome, error};
use super::strings::with_string;
use crate::Errno;
use crate::bpf::error::Fault;
use crate::bpf::limits::TRACE_LINE_BYTES;
use crate::bpf::schema::Caller;
use crate::bpf::size::{Size, word};

/// As in Linux.
const MOST_ARGUMENTS: usize = 12;

pub fn print_many(m: &mut Machine<'_>, format: u64, size: u64, data: u64, len: u64) -> Outcome {
    let len = len as u32 as usize;
    if !len.is_multiple_of(8) || len > 8 * MOST_ARGUMENTS || (len != 0 && data == 0) {
        return Ok(error(Errno::EINVAL));
    }
    let arguments = match len {
        0 => Vec::new(),
        _ => m.with_bytes(data, len, |bytes| bytes.chunks(8).map(word).collect())?,
    };
    print(m, format, size, &arguments)
}

pub fn print(m: &mut Machine<'_>, format: u64, size: u64, arguments: &[u64]) -> Outcome {
    let size = m.size(size)?;
    let format = m.with_bytes(format, size, <[u8]>::to_vec)?;
    m.size(TRACE_LINE_BYTES as u64)?;
    let Some(mut line) = expand(m, &format, arguments)? else {
        return Ok(error(Errno::EINVAL));
    };
    line.truncate(TRACE_LINE_BYTES);
    let len = line.len();
    m.program.env.trace.push(line);
    Ok(len as u64)
}

/// `None` if the format is invalid.
type Text = Result<Option<Vec<u8>>, Fault>;

fn expand(m: &mut Machine<'_>, format: &[u8], mut arguments: &[u64]) -> Text {
    let Some(end) = format.iter().position(|&byte| byte == 0) else {
        return Ok(None);
    };
    let mut rest = &format[..end];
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
        let text = (arguments.split_off_first()).map(|&value| convert(m, &mut rest, value));
        let Some(text) = text.transpose()?.flatten() else {
            return Ok(None);
        };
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
    Ok(Some(line))
}

fn convert(m: &mut Machine<'_>, rest: &mut &[u8], value: u64) -> Text {
    let long = skip(rest, b"ll") || skip(rest, b"l");
    let size = if long { Size::Double } else { Size::Word };
    let text = match rest.split_off_first().unwrap_or(&0) {
        b'd' | b'i' => size.sign_extend(value).to_string(),
        b'u' => size.truncate(value).to_string(),
        b'x' => format!("{:x}", size.truncate(value)),
        b'X' => format!("{:X}", size.truncate(value)),
        b'c' => return Ok(Some(vec![value as u8])),
        b's' => {
            let owned = |_: &mut _, text: Option<&[u8]>| Ok(text.unwrap_or_default().to_vec());
            return with_string(m, value, TRACE_LINE_BYTES, owned).map(Some);
        }
        b'p' if skip(rest, b"I4") => Ipv4Addr::from(read::<4>(m, value)?).to_string(),
        b'p' if skip(rest, b"I6") => Ipv6Addr::from(read::<16>(m, value)?).to_string(),
        b'p' => format!("{value:016x}"),
        _ => return Ok(None),
    };
    Ok(Some(text.into_bytes()))
}

/// Zeros where there is nothing to read.
fn read<const N: usize>(m: &mut Machine<'_>, address: u64) -> Result<[u8; N], Fault> {
    let mut bytes = [0; N];
    if N <= m.probe(address)? {
        m.read(address, &mut bytes)?;
    }
    Ok(bytes)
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
