//! Getting a member's value from the host's objects.

#![allow(unsafe_code)]

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU32, AtomicU64};

use super::arg::Arg;
use crate::bpf::engine::ctype;
use crate::bpf::engine::schema::{self, Fetched, Known, Size};
use crate::{CapSet, Gid, OpenFlags, Uid};

pub type Type = ctype::Type<Source>;
pub type Record = ctype::Record<Source>;
pub type Member = ctype::Member<Source>;

/// Gives the bytes of a field from `offset` on, little-endian, with zeros past its end.
pub type Getter = extern "C" fn(arg: &Arg<'_>, offset: u64) -> Fetched;

/// Where a member's bytes come from.
#[derive(Clone, Copy)]
pub enum Source {
    /// From the members of its own type, or from whatever holds it.
    Parts,
    /// From the getter, or, for the same value, from where it is stored.
    Host(Getter, Option<Stored>),
    /// A pointer to another view of the same argument, or of one derived from it.
    Link {
        to: Kind,
        step: Step,
        /// It is NULL when the argument has no such view.
        optional: bool,
    },
}

/// What an argument is seen as.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Context,
    Text,
    Name,
    Task,
    Cred,
    Mm,
    File,
    Path,
    Dentry,
    Qstr,
    Inode,
    SuperBlock,
    Binprm,
    Iattr,
    Socket,
    Sock,
    Message,
    Address,
}

/// How a pointer leads from one argument to one derived from it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Step {
    Same,
    /// From a task to its parent.
    Parent,
    /// From a task to its program.
    Exe,
    /// From a name to its directory.
    Up,
}

/// An integer that compiled code can load from where the host keeps it.
#[derive(Clone, Copy)]
pub struct Stored {
    /// The offset in an [`Arg`] of an `Option<&T>`. With `None` there, the value is unknown.
    pointer: usize,
    /// Where the integer is in the `T`.
    offset: usize,
    size: Size,
}

impl Stored {
    /// The two closures are never called. They prove the types of the two fields.
    ///
    /// # Safety
    ///
    /// Each offset must be that of the field that its closure gives.
    pub const unsafe fn new<T, I: Integer>(
        (pointer, _): (usize, for<'a> fn(&Arg<'a>) -> Option<&'a T>),
        (offset, _): (usize, fn(&T) -> &I),
    ) -> Self {
        let size = Size::from_bytes(size_of::<I>() as u64).unwrap();
        Self {
            pointer,
            offset,
            size,
        }
    }

    /// For a read of `size` bytes, when the [`Arg`] is `at` bytes into a call's block.
    pub fn in_block(self, at: u32, size: Size) -> Option<schema::Stored> {
        (size.bytes() <= self.size.bytes()).then_some(schema::Stored {
            pointer: Some(at + self.pointer as u32),
            offset: self.offset as u32,
            size: self.size,
            known: Known::Always,
        })
    }
}

/// A type that holds an integer.
///
/// # Safety
///
/// It must be laid out as that integer, and be written only atomically while it is shared.
pub unsafe trait Integer {
    fn value(&self) -> u64;
}

macro_rules! integers {
    ($($ty:ty: |$this:ident| $value:expr;)*) => {$(
        // SAFETY: each is an integer, an atomic one, or a transparent wrapper of one.
        unsafe impl Integer for $ty {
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
        use $crate::bpf::linux::arg::Arg;
        extern "C" fn get(arg: &Arg<'_>, offset: u64) -> $crate::bpf::engine::schema::Fetched {
            fn rest<'a>($arg: &Arg<'a>, offset: usize) -> Option<&'a [u8]> {
                $bytes.get(offset..)
            }
            Ok(rest(arg, offset as usize).map_or(0, $crate::bpf::engine::size::word)).into()
        }
        get
    }};
    (|$arg:ident| $value:expr) => {{
        use $crate::bpf::linux::arg::Arg;
        extern "C" fn get(arg: &Arg<'_>, offset: u64) -> $crate::bpf::engine::schema::Fetched {
            fn value($arg: &Arg<'_>) -> Option<u64> {
                Some($value as u64)
            }
            Ok(value(arg).unwrap_or(0) >> (8 * offset)).into()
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
            use $crate::bpf::engine::error::Fault;
            use $crate::bpf::engine::schema::Fetched;
            use $crate::bpf::linux::arg::Arg;
            use $crate::bpf::linux::source::{Integer, Stored};
            // SAFETY: each offset and its closure name the same field.
            #[allow(unsafe_code)]
            let stored = unsafe {
                Stored::new::<$object, _>(
                    (offset_of!(Arg<'_>, $pointer), |arg| arg.$pointer),
                    (offset_of!($object, $field), |object| &object.$field),
                )
            };
            extern "C" fn get(arg: &Arg<'_>, offset: u64) -> Fetched {
                let value = (arg.$pointer).map(|object| object.$field.value() >> (8 * offset));
                value.ok_or(Fault::Unknown).into()
            }
            member(stringify!($name), $ty, Source::Host(get, Some(stored)))
        }
    };
}

pub(super) use {getter, host, stored};
