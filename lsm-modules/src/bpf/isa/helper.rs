//! The helpers that need nothing of a host, by Linux's numbers.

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
    ProbeRead,
    ProbeReadStr,
    Output,
    Reserve,
    Submit,
    Discard,
    Length,
    BootTime,
    PrintkMany,
    Compare,
    PerfOutput,
    TaskStorageGet,
    TaskStorageDelete,
    InodeStorageGet,
    InodeStorageDelete,
    Equals,
    StartsWith,
    EndsWith,
    Contains,
    Get,
    At,
    ValueAt,
    CompareFloats,
}

/// What an argument of `lsm_equals` or its like is. The header passes this in the next register.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Form {
    /// The rest of a string or slice of the host's, or a program's string up to its NUL.
    Text,
    /// This many of the program's bytes.
    Literal(u32),
    Number,
    /// A pointer to a `struct lsm_ip_addr`.
    IpAddr,
    Invalid,
}

impl Form {
    pub const IP_ADDR_BYTES: usize = 24;

    pub fn new(register: u64) -> Self {
        match register.cast_signed() {
            -1 => Self::Text,
            -2 => Self::Number,
            -3 => Self::IpAddr,
            len => u32::try_from(len).map_or(Self::Invalid, Self::Literal),
        }
    }
}

/// A helper that calls the function in r2.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u8)]
pub enum Iteration {
    ForEach = 164,
    Loop = 181,
}

impl Iteration {
    pub fn new(number: i32) -> Option<Self> {
        [Self::ForEach, Self::Loop]
            .into_iter()
            .find(|&iteration| iteration as i32 == number)
    }
}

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
            25 => Self::PerfOutput,
            45 | 115 => Self::ProbeReadStr,
            125 => Self::BootTime,
            130 => Self::Output,
            131 => Self::Reserve,
            132 => Self::Submit,
            133 => Self::Discard,
            145 => Self::InodeStorageGet,
            146 => Self::InodeStorageDelete,
            156 => Self::TaskStorageGet,
            157 => Self::TaskStorageDelete,
            177 => Self::PrintkMany,
            182 => Self::Compare,
            // Linux does not have these. `helpers.h` names them.
            0x4c53_0001 => Self::Length,
            0x4c53_0002 => Self::Equals,
            0x4c53_0003 => Self::StartsWith,
            0x4c53_0004 => Self::EndsWith,
            0x4c53_0005 => Self::Contains,
            0x4c53_0006 => Self::Get,
            0x4c53_0007 => Self::At,
            0x4c53_0008 => Self::ValueAt,
            0x4c53_0009 => Self::CompareFloats,
            _ => return None,
        })
    }
}
