//! An argument or a result, with its type erased.

#![allow(unsafe_code)]

use core::fmt::{self, Debug};
use core::panic::{RefUnwindSafe, UnwindSafe};

use super::line;
use crate::inspect::{Inspect, Type, Value, with_value};

/// An argument or a result, as an observer sees it.
///
/// `Debug` is the value's own, except that a struct with [`Inspect`] prints what that describes.
/// `Display` is the same as one word, or else quoted and escaped, and cut
/// short after 1,024 bytes. Both give `_` if the value is [hidden](Self::is_hidden).
///
/// In a `#[hooks(Name, inspect)]` set, both print its [`value`](Self::value) instead.
#[derive(Clone, Copy)]
pub struct Shown<'a>(Kind<'a>);

#[derive(Clone, Copy)]
enum Kind<'a> {
    Hidden,
    Inspected(Value<'a>),
    Shared(&'a (dyn Debug + Sync)),
    #[cfg(feature = "std")]
    Local(Local<'a>),
}

/// A value that is not `Sync`, which only the thread that called the hook can reach.
#[cfg(feature = "std")]
#[derive(Clone, Copy)]
struct Local<'a> {
    value: &'a dyn Debug,
    thread: usize,
}

// SAFETY: `Shown::printable` gives the reference to no thread but the one that lent it.
#[cfg(feature = "std")]
unsafe impl Send for Local<'_> {}
// SAFETY: as for `Send`.
#[cfg(feature = "std")]
unsafe impl Sync for Local<'_> {}

// A value can only be printed.
impl UnwindSafe for Shown<'_> {}
impl RefUnwindSafe for Shown<'_> {}

impl<'a> Shown<'a> {
    #[doc(hidden)]
    pub const HIDDEN: Self = Self(Kind::Hidden);

    pub(super) fn inspected(value: Value<'a>) -> Self {
        Self(Kind::Inspected(value))
    }

    pub(super) fn shared(value: &'a (dyn Debug + Sync)) -> Self {
        Self(Kind::Shared(value))
    }

    #[cfg(feature = "std")]
    pub(super) fn local(value: &'a dyn Debug) -> Self {
        let thread = crate::thread::token();
        Self(Kind::Local(Local { value, thread }))
    }

    /// Whether there is nothing to print. Either the value is skipped, or its type has no `Debug`,
    /// or it is not `Sync` and this is not the thread that called the hook, or `std` is off.
    pub fn is_hidden(&self) -> bool {
        self.printable().is_none()
    }

    /// What [`Inspect`](crate::Inspect) gives, in a `#[hooks(Name, inspect)]` set.
    pub fn value(&self) -> Option<Value<'a>> {
        match self.0 {
            Kind::Inspected(value) => Some(value),
            _ => None,
        }
    }

    fn printable(&self) -> Option<&dyn Debug> {
        match self.0 {
            Kind::Inspected(ref value) => Some(value),
            Kind::Hidden => None,
            Kind::Shared(value) => Some(value),
            #[cfg(feature = "std")]
            Kind::Local(local) => (local.thread == crate::thread::token()).then_some(local.value),
        }
    }
}

impl Debug for Shown<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.printable() {
            Some(value) => value.fmt(f),
            None => f.write_str(line::HIDDEN),
        }
    }
}

impl fmt::Display for Shown<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(value) = self.value() {
            return line::write_inspected(value, f);
        }
        match self.printable() {
            Some(value) => line::write_value(value, f),
            None => f.write_str(line::HIDDEN),
        }
    }
}

/// Prints a struct by its description, since its own `Debug` may show a skipped field.
#[repr(transparent)]
pub(super) struct Redacted<T>(T);

impl<T> Redacted<T> {
    pub(super) fn new(value: &T) -> &Self {
        // SAFETY: it is transparent.
        unsafe { &*core::ptr::from_ref(value).cast() }
    }
}

impl<T: Inspect + Debug> Debug for Redacted<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut ty = &T::TYPE;
        while let Type::Option(inner) = ty {
            ty = inner;
        }
        match ty {
            Type::Struct { .. } => with_value(&self.0, |value| value.fmt(f)),
            _ => self.0.fmt(f),
        }
    }
}
