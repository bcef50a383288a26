//! The helpers that need nothing of a host, by Linux's numbers.

/// `lsm_len`, which Linux does not have.
pub const LENGTH: u64 = 0x4c53_0001;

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
            LENGTH => Self::Length,
            _ => return None,
        })
    }
}
