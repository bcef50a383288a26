//! Finds out whether a type can be printed, without asking that of the host.
//!
//! `#[hooks]` writes `Printable.probe(&argument).shown()`. Each probe has `shown` only if the type
//! meets its bounds, and otherwise dereferences to the next, which asks for less.

use core::fmt::Debug;
use core::ops::Deref;

use super::Shown;
use super::shown::Redacted;
use crate::Inspect;

/// Starts a probe.
#[derive(Debug)]
pub struct Printable;

impl Printable {
    /// The probe for `value`.
    pub fn probe<'a, T>(&self, value: &'a T) -> Probe<'a, T> {
        Probe(LocalProbe(Shared(Local(value))))
    }
}

/// Stands for a probe that has found nothing to print.
#[derive(Debug)]
pub struct Unprintable;

impl Unprintable {
    /// Ignores `value`.
    pub fn probe<T>(&self, _value: &T) -> Self {
        Self
    }

    /// Nothing.
    pub fn shown(&self) -> Shown<'static> {
        Shown::HIDDEN
    }
}

/// Shows a value without its skipped fields, to any thread.
pub struct Probe<'a, T>(LocalProbe<'a, T>);

impl<'a, T: Inspect + Debug + Sync> Probe<'a, T> {
    /// The value.
    pub fn shown(&self) -> Shown<'a> {
        Shown::shared(Redacted::new(self.0.0.0.0))
    }
}

impl<'a, T> Deref for Probe<'a, T> {
    type Target = LocalProbe<'a, T>;

    fn deref(&self) -> &Self::Target {
        &self.0
    }
}

/// Shows a value without its skipped fields, to this thread.
pub struct LocalProbe<'a, T>(Shared<'a, T>);

#[cfg(feature = "std")]
impl<'a, T: Inspect + Debug> LocalProbe<'a, T> {
    /// The value.
    pub fn shown(&self) -> Shown<'a> {
        Shown::local(Redacted::new(self.0.0.0))
    }
}

impl<'a, T> Deref for LocalProbe<'a, T> {
    type Target = Shared<'a, T>;

    fn deref(&self) -> &Self::Target {
        &self.0
    }
}

/// Shows a value that any thread may print.
pub struct Shared<'a, T>(Local<'a, T>);

impl<'a, T: Debug + Sync> Shared<'a, T> {
    /// The value.
    pub fn shown(&self) -> Shown<'a> {
        Shown::shared(self.0.0)
    }
}

impl<'a, T> Deref for Shared<'a, T> {
    type Target = Local<'a, T>;

    fn deref(&self) -> &Self::Target {
        &self.0
    }
}

/// Shows a value that only this thread may print.
pub struct Local<'a, T>(&'a T);

#[cfg(feature = "std")]
impl<'a, T: Debug> Local<'a, T> {
    /// The value.
    pub fn shown(&self) -> Shown<'a> {
        Shown::local(self.0)
    }
}

impl<T> Deref for Local<'_, T> {
    type Target = Unprintable;

    fn deref(&self) -> &Unprintable {
        &Unprintable
    }
}
