//! An argument or a result, with its type erased.

#![allow(unsafe_code)]

use core::fmt::{self, Debug};
use core::panic::{RefUnwindSafe, UnwindSafe};

use super::line;
use crate::inspect::{Inspect, Value, with_value};

/// An argument or a result, as an observer sees it.
///
/// `Debug` gives what [`Inspect`] describes, or if the type lacks that, the value's own `Debug`.
/// `Display` is the same as one word, or else quoted and escaped, and cut short after 1,024 bytes.
/// Both give `_` if the value is [hidden](Self::is_hidden).
///
/// In a `#[hooks(Name, inspect)]` set, both print its [`value`](Self::value) instead.
#[derive(Clone, Copy)]
pub struct Shown<'a>(Kind<'a>);

#[derive(Clone, Copy)]
enum Kind<'a> {
    Hidden,
    Inspected(Value<'a>),
    Lent(Lent<'a>),
}

/// A value that need not be `Sync`, as only the thread that called the hook can reach it.
#[derive(Clone, Copy)]
struct Lent<'a> {
    value: &'a dyn Debug,
    #[cfg(feature = "std")]
    thread: usize,
}

// SAFETY: `Shown::printable` gives the reference to no thread but the one that lent it. Without
// `std` it cannot tell, and the value is `Sync`.
unsafe impl Send for Lent<'_> {}
// SAFETY: as for `Send`.
unsafe impl Sync for Lent<'_> {}

pub use lendable::Lendable;

/// Merely asking whether a type is `Sync` can fail to compile, so with `std` nothing does.
#[cfg(feature = "std")]
mod lendable {
    /// A type that an observer can be lent.
    pub trait Lendable {}
    impl<T> Lendable for T {}
}

#[cfg(not(feature = "std"))]
mod lendable {
    /// A type that an observer can be lent.
    pub trait Lendable: Sync {}
    impl<T: Sync> Lendable for T {}
}

// A value can only be printed.
impl UnwindSafe for Shown<'_> {}
impl RefUnwindSafe for Shown<'_> {}

impl<'a> Shown<'a> {
    #[doc(hidden)]
    pub const HIDDEN: Self = Self(Kind::Hidden);

    pub(super) fn inspected(value: Value<'a>) -> Self {
        Self(Kind::Inspected(value))
    }

    pub(super) fn lent(value: &'a (impl Debug + Lendable)) -> Self {
        Self(Kind::Lent(Lent {
            value,
            #[cfg(feature = "std")]
            thread: crate::thread::token(),
        }))
    }

    /// Whether there is nothing to print. Either the value is skipped, or its type cannot be printed,
    /// or this is not the thread that called the hook. Without `std`, any thread can print a value,
    /// but only if it is `Sync`.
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
            #[cfg(feature = "std")]
            Kind::Lent(lent) if lent.thread != crate::thread::token() => None,
            Kind::Lent(lent) => Some(lent.value),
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

/// Prints a value by its description, since its own `Debug` may show a skipped field.
#[repr(transparent)]
pub(super) struct Redacted<T>(T);

impl<T> Redacted<T> {
    pub(super) fn new(value: &T) -> &Self {
        // SAFETY: it is transparent.
        unsafe { &*core::ptr::from_ref(value).cast() }
    }
}

impl<T: Inspect> Debug for Redacted<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        with_value(&self.0, |value| value.fmt(f))
    }
}
