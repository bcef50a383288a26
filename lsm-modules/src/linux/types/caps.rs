//! Capabilities and sets of them, as in capabilities(7).

use std::fmt;

use lsm_core::inspect::{Inspect, Type, Variant, Visitor};

use super::flags::flags;
use crate::Errno;

/// One of Linux's capabilities.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
#[repr(transparent)]
pub struct Cap(u8);

macro_rules! capabilities {
    ($($name:ident = $number:literal,)*) => {
        impl Cap {
            $(
                #[doc = concat!("`CAP_", stringify!($name), "`.")]
                pub const $name: Self = Self($number);
            )*
        }

        const NAMES: &[&str] = &[$(concat!("CAP_", stringify!($name)),)*];

        impl Inspect for Cap {
            const TYPE: Type = Type::Enum {
                name: "Cap",
                variants: &[$(Variant::new(concat!("CAP_", stringify!($name)), $number),)*],
            };

            fn inspect<'a>(&'a self, visitor: &mut impl Visitor<'a>) {
                visitor.integer(self.0.into());
            }
        }
    };
}

capabilities! {
    CHOWN = 0,
    DAC_OVERRIDE = 1,
    DAC_READ_SEARCH = 2,
    FOWNER = 3,
    FSETID = 4,
    KILL = 5,
    SETGID = 6,
    SETUID = 7,
    SETPCAP = 8,
    LINUX_IMMUTABLE = 9,
    NET_BIND_SERVICE = 10,
    NET_BROADCAST = 11,
    NET_ADMIN = 12,
    NET_RAW = 13,
    IPC_LOCK = 14,
    IPC_OWNER = 15,
    SYS_MODULE = 16,
    SYS_RAWIO = 17,
    SYS_CHROOT = 18,
    SYS_PTRACE = 19,
    SYS_PACCT = 20,
    SYS_ADMIN = 21,
    SYS_BOOT = 22,
    SYS_NICE = 23,
    SYS_RESOURCE = 24,
    SYS_TIME = 25,
    SYS_TTY_CONFIG = 26,
    MKNOD = 27,
    LEASE = 28,
    AUDIT_WRITE = 29,
    AUDIT_CONTROL = 30,
    SETFCAP = 31,
    MAC_OVERRIDE = 32,
    MAC_ADMIN = 33,
    SYSLOG = 34,
    WAKE_ALARM = 35,
    BLOCK_SUSPEND = 36,
    AUDIT_READ = 37,
    PERFMON = 38,
    BPF = 39,
    CHECKPOINT_RESTORE = 40,
}

impl Cap {
    /// The capability with Linux's number, if there is one.
    pub const fn new(number: u32) -> Option<Self> {
        if number < NAMES.len() as u32 {
            Some(Self(number as u8))
        } else {
            None
        }
    }

    /// Linux's number.
    #[inline]
    pub const fn get(self) -> u32 {
        self.0 as u32
    }
}

impl fmt::Debug for Cap {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(NAMES[usize::from(self.0)])
    }
}

flags! {
    /// A set of capabilities. Its bits are those of the `Cap*` lines of `/proc/PID/status`.
    CapSet(u64) {
        /// Every capability.
        ALL = (1u64 << NAMES.len()) - 1;
    }
}

impl CapSet {
    /// Whether `cap` is in the set.
    #[inline]
    pub const fn has(self, cap: Cap) -> bool {
        self.0 & (1 << cap.0) != 0
    }

    /// The set with `cap` added.
    #[must_use]
    pub const fn with(self, cap: Cap) -> Self {
        Self(self.0 | (1 << cap.0))
    }

    /// The set with `cap` removed.
    #[must_use]
    pub const fn without(self, cap: Cap) -> Self {
        Self(self.0 & !(1 << cap.0))
    }
}

impl FromIterator<Cap> for CapSet {
    fn from_iter<I: IntoIterator<Item = Cap>>(caps: I) -> Self {
        caps.into_iter().fold(Self::NONE, Self::with)
    }
}

/// The capabilities that a program's file grants, as setcap(8) stores them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct FileCaps {
    /// Granted to whoever runs the file, within the task's bounding set.
    pub permitted: CapSet,
    /// Granted where the task's inheritable set has them too.
    pub inheritable: CapSet,
    /// Whether the granted capabilities are effective from the start.
    pub effective: bool,
}

impl FileCaps {
    /// Reads the value of a `security.capability` attribute.
    ///
    /// Gives `None` for one that belongs to the root of another user namespace, which grants
    /// nothing here, and `EINVAL` for one that is malformed.
    pub fn from_xattr(value: &[u8]) -> Result<Option<Self>, Errno> {
        let (words, []) = value.as_chunks::<4>() else {
            return Err(Errno::EINVAL);
        };
        let word = |index: usize| words.get(index).map_or(0, |&word| u32::from_le_bytes(word));
        let revision = word(0) >> 24;
        if !matches!((revision, words.len()), (1, 3) | (2, 5) | (3, 6)) {
            return Err(Errno::EINVAL);
        }
        let set =
            |low, high| CapSet(u64::from(word(low)) | u64::from(word(high)) << 32) & CapSet::ALL;
        let root_uid = word(5);
        Ok((root_uid == 0).then(|| Self {
            permitted: set(1, 3),
            inheritable: set(2, 4),
            effective: word(0) & 1 != 0,
        }))
    }
}
