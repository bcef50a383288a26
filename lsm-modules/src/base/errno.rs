//! The error of every standard hook.

use core::fmt;
use core::num::NonZeroI32;

use lsm_core::inspect::{Inspect, Type, Variant, Visitor};

/// A Linux error number. It is never zero, so a denial cannot be mistaken for success.
///
/// The numbers are Linux's on every system, since BPF programs and logs use them. Where the system's
/// own differ, an `io::Error` is converted by its kind.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
#[repr(transparent)]
pub struct Errno(NonZeroI32);

macro_rules! named {
    ($($name:ident = $number:literal,)*) => {
        impl Errno {
            $(
                #[doc = concat!("`", stringify!($name), "`.")]
                pub const $name: Self = Self::new($number).unwrap();
            )*

            fn name(self) -> Option<&'static str> {
                match self {
                    $(Self::$name => Some(stringify!($name)),)*
                    _ => None,
                }
            }
        }

        impl Inspect for Errno {
            const TYPE: Type = Type::Enum {
                name: "Errno",
                variants: &[$(Variant::new(stringify!($name), $number),)*],
            };

            fn inspect<'a>(&'a self, visitor: &mut impl Visitor<'a>) {
                visitor.integer(self.get() as u64);
            }
        }

        #[cfg(all(feature = "std", target_os = "linux"))]
        const _: () = assert!(!super::io_error::IS_NATIVE || ($(libc::$name == $number)&&*));
    };
}

named! {
    EPERM = 1,
    ENOENT = 2,
    ESRCH = 3,
    EIO = 5,
    EBADF = 9,
    EAGAIN = 11,
    ENOMEM = 12,
    EACCES = 13,
    EFAULT = 14,
    EBUSY = 16,
    EEXIST = 17,
    EXDEV = 18,
    ENOTDIR = 20,
    EISDIR = 21,
    EINVAL = 22,
    ENOSPC = 28,
    EROFS = 30,
    ERANGE = 34,
    ENAMETOOLONG = 36,
    ENOSYS = 38,
    ELOOP = 40,
    ENODATA = 61,
    EOPNOTSUPP = 95,
    EAFNOSUPPORT = 97,
    ECONNREFUSED = 111,
    ESTALE = 116,
}

impl Errno {
    /// The error with this number, if it is one: from 1 to 4095.
    #[inline]
    pub const fn new(number: i32) -> Option<Self> {
        match NonZeroI32::new(number) {
            Some(errno) if 0 < number && number <= 4095 => Some(Self(errno)),
            _ => None,
        }
    }

    /// The number, which is positive.
    #[inline]
    pub const fn get(self) -> i32 {
        self.0.get()
    }
}

impl fmt::Debug for Errno {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.name() {
            Some(name) => f.write_str(name),
            None => write!(f, "Errno({})", self.0),
        }
    }
}

impl fmt::Display for Errno {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        #[cfg(feature = "std")]
        if super::io_error::IS_NATIVE {
            return std::io::Error::from(*self).fmt(f);
        }
        fmt::Debug::fmt(self, f)
    }
}

impl core::error::Error for Errno {}
