//! Getting a member's value from the host's objects.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU32, AtomicU64};

use super::arg::Arg;
use crate::{CapSet, Gid, OpenFlags, Uid};

/// An integer that compiled code can load from where the host keeps it.
#[derive(Clone, Copy)]
#[cfg_attr(not(feature = "bpf-jit"), expect(dead_code))]
pub struct Stored {
    /// The offset in an [`Arg`] of an `Option<&T>`. With `None` there, the value is zero.
    pub pointer: usize,
    /// Where the integer is in the `T`.
    pub offset: usize,
    pub size: usize,
}

impl Stored {
    /// The two closures are never called. They prove the types at the two offsets.
    pub const fn new<T, I: Integer>(
        (pointer, _): (usize, for<'a> fn(&Arg<'a>) -> Option<&'a T>),
        (offset, _): (usize, fn(&T) -> &I),
    ) -> Self {
        let size = size_of::<I>();
        Self {
            pointer,
            offset,
            size,
        }
    }
}

/// A type that is laid out as the integer that it holds.
pub trait Integer {
    fn value(&self) -> u64;
}

macro_rules! integers {
    ($($ty:ty: |$this:ident| $value:expr;)*) => {$(
        impl Integer for $ty {
            fn value(&self) -> u64 {
                let $this = self;
                $value.into()
            }
        }
    )*};
}

integers! {
    u32: |n| (*n);
    AtomicU32: |n| n.load(Relaxed);
    AtomicU64: |n| n.load(Relaxed);
    Uid: |id| id.0;
    Gid: |id| id.0;
    CapSet: |set| set.bits();
    OpenFlags: |flags| flags.bits();
}

/// A `Getter` of an integer or of bytes. A `?` in the expression makes it give zero.
macro_rules! getter {
    (bytes |$arg:ident| $bytes:expr) => {{
        use $crate::bpf::abi::Arg;
        extern "C" fn get(arg: &Arg<'_>, offset: usize) -> u64 {
            fn rest<'a>($arg: &Arg<'a>, offset: usize) -> Option<&'a [u8]> {
                $bytes.get(offset..)
            }
            rest(arg, offset).map_or(0, $crate::bpf::maps::word)
        }
        get
    }};
    (|$arg:ident| $value:expr) => {{
        use $crate::bpf::abi::Arg;
        extern "C" fn get(arg: &Arg<'_>, offset: usize) -> u64 {
            fn value($arg: &Arg<'_>) -> Option<u64> {
                Some($value as u64)
            }
            value(arg).unwrap_or(0) >> (8 * offset)
        }
        get
    }};
}

/// A member whose value is worked out from what the host holds.
macro_rules! host {
    ($name:ident: $ty:expr, $($getter:tt)*) => {
        member(stringify!($name), $ty, Source::Host(getter!($($getter)*), None))
    };
}

/// A member that is a field of the object at `Arg::$pointer`.
macro_rules! stored {
    ($name:ident: $ty:expr, $pointer:ident: $object:ident.$field:ident) => {
        const {
            use std::mem::offset_of;
            use $crate::bpf::abi::Arg;
            use $crate::bpf::abi::source::{Integer, Stored};
            let stored = Stored::new::<$object, _>(
                (offset_of!(Arg<'_>, $pointer), |arg| arg.$pointer),
                (offset_of!($object, $field), |object| &object.$field),
            );
            let get = getter!(|arg| arg.$pointer?.$field.value());
            member(stringify!($name), $ty, Source::Host(get, Some(stored)))
        }
    };
}

pub(super) use {getter, host, stored};
