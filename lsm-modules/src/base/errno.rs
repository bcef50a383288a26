//! The error of every standard hook.

use std::num::NonZeroI32;
use std::{fmt, io};

use lsm_core::inspect::{Inspect, Type, Variant, Visitor};

/// A Linux error number. It is never zero, so a denial cannot be mistaken for success.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
#[repr(transparent)]
pub struct Errno(NonZeroI32);

macro_rules! named {
    ($($name:ident)*) => {
        impl Errno {
            $(
                #[doc = concat!("`", stringify!($name), "`.")]
                pub const $name: Self = Self::new(libc::$name).unwrap();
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
                variants: &[$(Variant::new(stringify!($name), libc::$name as i128),)*],
            };

            fn inspect<'a>(&'a self, visitor: &mut impl Visitor<'a>) {
                visitor.integer(self.get() as u64);
            }
        }
    };
}

named! {
    EPERM ENOENT ESRCH EIO EBADF EAGAIN ENOMEM EACCES EFAULT EBUSY EEXIST EXDEV ENOTDIR EISDIR
    EINVAL ENOSPC EROFS ERANGE ENAMETOOLONG ENOSYS ELOOP ENODATA EOPNOTSUPP EAFNOSUPPORT
    ECONNREFUSED ESTALE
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

impl From<Errno> for io::Error {
    fn from(errno: Errno) -> Self {
        Self::from_raw_os_error(errno.get())
    }
}

/// An error that did not come from the operating system becomes `EIO`.
impl From<io::Error> for Errno {
    fn from(error: io::Error) -> Self {
        error
            .raw_os_error()
            .and_then(Self::new)
            .unwrap_or(Self::EIO)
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
        io::Error::from(*self).fmt(f)
    }
}

impl std::error::Error for Errno {}
