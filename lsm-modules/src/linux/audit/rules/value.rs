//! The values of fields: numbers, the names that stand for them, and paths.

use nix::unistd::{Group, User};

use super::field::{Field, name_of, named};
use crate::Arch;
use crate::linux::audit::calls::Perm;
use crate::linux::audit::error::quoted;
use crate::linux::audit::names::OTHER_MACHINES;
use crate::record::RecordType;

const PATH_MAX: usize = 4096;
const UNSET: u32 = u32::MAX;

const FILE_TYPES: &[(&str, u32)] = &[
    ("file", libc::S_IFREG),
    ("dir", libc::S_IFDIR),
    ("socket", libc::S_IFSOCK),
    ("link", libc::S_IFLNK),
    ("character", libc::S_IFCHR),
    ("block", libc::S_IFBLK),
    ("fifo", libc::S_IFIFO),
];
const FS_TYPES: &[(&str, u32)] = &[
    ("cgroup", 0x27_e0eb),
    ("cgroup2", 0x6367_7270),
    ("debugfs", 0x6462_6720),
    ("tracefs", 0x7472_6163),
];
const OUTCOMES: &[(&str, u32)] = &[("0", 2), ("1", 1), ("no", 2), ("yes", 1)];

/// Reads a number as C's `strtol` does in base 0. A negative one wraps to 32 bits.
pub(super) fn number(text: &str) -> Option<u32> {
    let (negative, digits) = text.strip_prefix('-').map_or((false, text), |d| (true, d));
    let magnitude = u32::try_from(unsigned(digits)?).ok()?;
    match negative {
        true => (magnitude <= 1 << 31).then(|| magnitude.wrapping_neg()),
        false => Some(magnitude),
    }
}

fn unsigned(text: &str) -> Option<u64> {
    let (radix, digits) = match text.as_bytes() {
        [b'0', b'x' | b'X', ..] => (16, &text[2..]),
        [b'0', _, ..] => (8, &text[1..]),
        _ => (10, text),
    };
    (u64::from_str_radix(digits, radix).ok()).filter(|_| !digits.starts_with('+'))
}

pub(super) fn parse(field: Field, text: &str) -> Result<u32, String> {
    let expected = |what: &str| format!("{field} needs {what}, not {}", quoted(text));
    match field {
        Field::Success => {
            let word = number(text).map_or(text, |number| if number == 0 { "0" } else { "1" });
            return named(OUTCOMES, word).ok_or_else(|| expected("0 or 1"));
        }
        // Linux keeps the low half of these.
        Field::A0 | Field::A1 | Field::A2 | Field::A3 | Field::Inode => {
            if let Some(number) = unsigned(text) {
                return Ok(number as u32);
            }
        }
        Field::FileType => {
            return named(FILE_TYPES, text)
                .ok_or_else(|| expected("file, dir, socket, link, character, block or fifo"));
        }
        _ => {}
    }
    if let Some(number) = number(text) {
        return Ok(number);
    }
    let is_id = field.is_user() || field.is_group();
    let looks_numeric = text.bytes().all(|b| b.is_ascii_digit() || b == b'-');
    match field {
        _ if text == "unset" && (is_id || field == Field::Session) => Ok(UNSET),
        _ if looks_numeric => Err(expected("a 32-bit number (a leading 0 means octal)")),
        _ if field.is_user() => account("user", text, User::from_name(text), |u| u.uid.as_raw()),
        _ if field.is_group() => account("group", text, Group::from_name(text), |g| g.gid.as_raw()),
        Field::Exit => errno(text).ok_or_else(|| expected("a number or an error such as -EACCES")),
        Field::MsgType => (RecordType::from_name(text).map(|kind| kind.number().into()))
            .ok_or_else(|| expected("a number or a record type such as AVC")),
        Field::FsType => named(FS_TYPES, text)
            .ok_or_else(|| expected("a name such as tracefs, or a magic number")),
        _ => Err(expected("a 32-bit number")),
    }
}

pub(super) fn show(field: Field, number: u32) -> String {
    let signed = number.cast_signed();
    match field {
        Field::A0 | Field::A1 | Field::A2 | Field::A3 => format!("{number:#x}"),
        Field::Exit => match syscalls::Errno::new(signed.wrapping_neg()).name() {
            Some(name) => format!("-{name}"),
            None => signed.to_string(),
        },
        Field::Success => name_of(OUTCOMES, number).into(),
        Field::FileType => name_of(FILE_TYPES, number).into(),
        Field::FsType => match name_of(FS_TYPES, number) {
            "" => format!("{number:#x}"),
            name => name.into(),
        },
        Field::MsgType => u16::try_from(number)
            .map_or_else(|_| number.to_string(), |n| RecordType::new(n).to_string()),
        _ if number == UNSET => "-1".into(),
        _ => number.to_string(),
    }
}

fn account<T>(
    kind: &str,
    name: &str,
    found: nix::Result<Option<T>>,
    id: impl FnOnce(T) -> u32,
) -> Result<u32, String> {
    match found {
        Ok(Some(account)) => Ok(id(account)),
        Ok(None) => Err(format!("unknown {kind} {} on this machine", quoted(name))),
        Err(error) => Err(format!("cannot look up {kind} {}: {error}", quoted(name))),
    }
}

/// `EPERM` is +1; a failed call's result is `-EPERM`.
fn errno(text: &str) -> Option<u32> {
    let (sign, name) = text.strip_prefix('-').map_or((1, text), |name| (-1, name));
    let name = name.to_ascii_uppercase();
    let name = match name.as_str() {
        "EWOULDBLOCK" => "EAGAIN",
        "EDEADLOCK" => "EDEADLK",
        "ENOTSUP" => "EOPNOTSUPP",
        name => name,
    };
    let number: i32 = (1..4096).find(|&n| syscalls::Errno::new(n).name() == Some(name))?;
    Some((sign * number).cast_unsigned())
}

pub(super) fn arch(text: &str, machine: Arch) -> Result<Arch, String> {
    match &*text.to_ascii_lowercase() {
        "b32" => Ok(machine.family()[0]),
        "b64" => Ok(machine.family()[1]),
        "x86_64" => Ok(Arch::X86_64),
        "i386" | "i486" | "i586" | "i686" => Ok(Arch::X86),
        "aarch64" | "armv8l" => Ok(Arch::Aarch64),
        "arm" | "armeb" | "armv5tejl" | "armv5tel" | "armv6l" | "armv7l" => Ok(Arch::Arm),
        _ => arch_code(text).and_then(Arch::from_code).ok_or_else(|| {
            // auditctl would read the rule's calls by that machine's numbers.
            if let Some(name) = other_machine(text) {
                return format!(
                    "no call here comes from {name}, so it takes only =; drop the test"
                );
            }
            let text = quoted(text);
            format!("unknown architecture {text}; use b64, b32, x86_64, i386, aarch64 or arm")
        }),
    }
}

/// The name of an architecture that auditctl knows, and that is no [`Arch`].
pub(super) fn other_machine(text: &str) -> Option<&'static str> {
    let code = named(OTHER_MACHINES, text).or_else(|| arch_code(text))?;
    Some(name_of(OTHER_MACHINES, code)).filter(|name| !name.is_empty())
}

fn arch_code(text: &str) -> Option<u32> {
    number(text).or_else(|| u32::from_str_radix(text, 16).ok())
}

pub(super) fn perm(text: &str) -> Result<Perm, String> {
    text.chars().try_fold(Perm::empty(), |perm, letter| {
        let known = (Perm::LETTERS.iter()).find(|(known, _)| known.eq_ignore_ascii_case(&letter));
        known
            .map(|(_, bit)| perm | *bit)
            .ok_or_else(|| format!("permissions are letters of rwxa, not {}", quoted(text)))
    })
}

/// An absolute path with no empty, `.` or `..` component.
pub(super) fn path(text: &str) -> Result<String, String> {
    if !text.starts_with('/') {
        return Err(format!("the path {} must start with /", quoted(text)));
    }
    if text.len() > PATH_MAX {
        return Err(format!("the path is longer than {PATH_MAX} bytes"));
    }
    let mut components = Vec::new();
    for component in text.split('/') {
        match component {
            "" | "." => {}
            ".." => drop(components.pop()),
            name => components.push(name),
        }
    }
    Ok(format!("/{}", components.join("/")))
}
