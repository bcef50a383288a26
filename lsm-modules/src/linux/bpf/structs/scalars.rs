//! Linux's names for integers.

use crate::bpf::size::word;
use crate::linux::bpf::source::{Type, part, record};

macro_rules! typedefs {
    ($($constant:ident $name:literal = $ty:expr;)*) => {
        $(pub const $constant: Type = Type::Typedef($name, &$ty);)*
        /// All of them: programs use more than the structs do.
        pub const TYPEDEFS: &[Type] = &[$($constant),*];
    };
}

typedefs! {
    PID "pid_t" = Type::INT;
    UID "uid_t" = Type::UINT;
    GID "gid_t" = Type::UINT;
    UMODE "umode_t" = Type::USHORT;
    FMODE "fmode_t" = Type::UINT;
    DEV "dev_t" = Type::U32;
    INO "ino_t" = Type::ULONG;
    LOFF "loff_t" = Type::LONG_LONG;
    SA_FAMILY "sa_family_t" = Type::USHORT;
}

const KUID_FIELDS: Type = Type::Record(&record("", &[part("val", UID)]));
const KGID_FIELDS: Type = Type::Record(&record("", &[part("val", GID)]));
const CAP_FIELDS: Type = Type::Record(&record("", &[part("val", Type::U64)]));
pub const KUID: Type = Type::Typedef("kuid_t", &KUID_FIELDS);
pub const KGID: Type = Type::Typedef("kgid_t", &KGID_FIELDS);
pub const CAPS: Type = Type::Typedef("kernel_cap_t", &CAP_FIELDS);

/// Eight bytes from `offset` on, with zeros past the end.
#[inline]
pub fn word_at(bytes: &[u8], offset: usize) -> u64 {
    bytes.get(offset..).map_or(0, word)
}
