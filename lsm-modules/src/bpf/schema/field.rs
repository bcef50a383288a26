//! Values that compiled code fetches from a call's arguments, with no view in between.

#![allow(unsafe_code)]

use std::marker::PhantomData;
use std::ptr::NonNull;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU8, AtomicU16, AtomicU32, AtomicU64};
use std::{mem, slice};

use crate::bpf::error::Fault;
use crate::bpf::size::Size;

/// The block that holds one call's arguments. Only the hook's views know its type.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Args<'a>(NonNull<u8>, PhantomData<&'a ()>);

impl<'a> Args<'a> {
    #[inline(always)]
    pub fn new<T: ?Sized>(block: &'a T) -> Self {
        Self(NonNull::from(block).cast(), PhantomData)
    }

    /// # Safety
    ///
    /// The block must start with a `T` that is valid for `'a`.
    #[inline(always)]
    pub unsafe fn get<T>(self) -> &'a T {
        // SAFETY: the caller's promise.
        unsafe { self.0.cast().as_ref() }
    }

    /// # Safety
    ///
    /// The block must start with `len` values of `T` that are valid for `'a`.
    #[inline(always)]
    pub unsafe fn slice<T>(self, len: usize) -> &'a [T] {
        // SAFETY: the caller's promise.
        unsafe { slice::from_raw_parts(self.0.cast().as_ptr(), len) }
    }
}

/// A getter's result, which comes back in two registers.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Fetched {
    value: u64,
    /// A fault's number, or zero.
    fault: u64,
}

impl From<Result<u64, Fault>> for Fetched {
    #[inline(always)]
    fn from(result: Result<u64, Fault>) -> Self {
        let (value, fault) = result.map_or_else(|fault| (0, fault as u64), |value| (value, 0));
        Self { value, fault }
    }
}

impl Fetched {
    #[inline(always)]
    pub fn result(self) -> Result<u64, Fault> {
        Fault::from_number(self.fault).map_or(Ok(self.value), Err)
    }
}

pub type Getter = unsafe extern "C" fn(at: Args<'_>, extra: u64) -> Fetched;

/// Where a value comes from. The reader cuts it to the size that it wants.
#[derive(Clone, Copy)]
pub enum Field {
    Const(u64),
    Stored(Stored),
    /// The address `to`, or NULL if `present` is zero.
    Pointer {
        to: u64,
        present: Stored,
    },
    /// The address `to` if `tag` is `index`, or else NULL.
    Case {
        to: u64,
        tag: Stored,
        index: u32,
    },
    /// `get(block + at, extra)`.
    Call {
        get: Getter,
        at: u32,
        extra: u64,
    },
}

/// An aligned integer, which is loaded as a relaxed atomic one is.
#[derive(Clone, Copy)]
pub struct Stored {
    pub within: Within,
    /// Where the integer is in the `T`.
    pub offset: u32,
    pub size: Size,
    pub known: Known,
}

/// The way from a block to the `T` that holds an integer.
#[derive(Clone, Copy)]
pub enum Within {
    /// The block itself is the `T`.
    Block,
    /// The block has a `&T` at this offset.
    Reference(u32),
    /// It has an `Option<&T>` there, and `None` is [`Fault::Unknown`].
    Optional(u32),
}

/// When a stored integer means something. At other times, reading it is [`Fault::Unknown`].
#[derive(Clone, Copy)]
pub enum Known {
    Always,
    /// When the byte at `offset` in the same object has a bit of `mask`.
    Flag {
        offset: u32,
        mask: u8,
    },
}

impl Field {
    /// A call to a getter of the `T` that is `at` bytes into the block.
    pub const fn call<T>(get: extern "C" fn(&T, u64) -> Fetched, at: u32, extra: u64) -> Self {
        // SAFETY: `Args` is passed as a reference is, and calling the result is unsafe.
        let get = unsafe { mem::transmute::<extern "C" fn(&T, u64) -> Fetched, Getter>(get) };
        Self::Call { get, at, extra }
    }

    /// # Safety
    ///
    /// `args` must be a block of the type that the field describes.
    pub unsafe fn get(self, args: Args<'_>) -> Result<u64, Fault> {
        // SAFETY: the caller's promise.
        unsafe {
            match self {
                Self::Const(value) => Ok(value),
                Self::Stored(stored) => stored.get(args),
                Self::Pointer { to, present } => Ok(to * u64::from(present.get(args)? != 0)),
                Self::Case { to, tag, index } => {
                    Ok(to * u64::from(tag.get(args)? == u64::from(index)))
                }
                Self::Call { get, at, extra } => {
                    get(Args(args.0.add(at as usize), PhantomData), extra).result()
                }
            }
        }
    }
}

impl Stored {
    /// # Safety
    ///
    /// As for [`Field::get`].
    unsafe fn get(self, args: Args<'_>) -> Result<u64, Fault> {
        let object = match self.within {
            Within::Block => Some(args.0),
            // SAFETY: the block has a pointer there.
            Within::Reference(at) | Within::Optional(at) => unsafe {
                args.0.add(at as usize).cast::<Option<NonNull<u8>>>().read()
            },
        };
        let object = object.ok_or(Fault::Unknown)?;
        // SAFETY: the object has an aligned integer at each offset that is passed below.
        let load = |offset: u32, size| unsafe {
            let at = object.add(offset as usize);
            match size {
                Size::Byte => at.cast::<AtomicU8>().as_ref().load(Relaxed).into(),
                Size::Half => at.cast::<AtomicU16>().as_ref().load(Relaxed).into(),
                Size::Word => at.cast::<AtomicU32>().as_ref().load(Relaxed).into(),
                Size::Double => at.cast::<AtomicU64>().as_ref().load(Relaxed),
            }
        };
        let value = load(self.offset, self.size);
        let known = match self.known {
            Known::Always => true,
            Known::Flag { offset, mask } => load(offset, Size::Byte) & u64::from(mask) != 0,
        };
        known.then_some(value).ok_or(Fault::Unknown)
    }
}
