//! Finds out whether a type can be printed, without asking that of the host.
//!
//! `#[hooks]` writes `Printable.__lsm_probe(&argument).__lsm_shown()`. Each probe has that method only
//! if the type meets its bounds, and otherwise dereferences to the next, which asks for less. The names
//! are odd so that no trait in the host's scope can have them.

use core::fmt::Debug;
use core::ops::Deref;

use super::Shown;
use super::shown::{Lendable, Redacted};
use crate::Inspect;

/// Starts a probe.
#[derive(Debug)]
pub struct Printable;

impl Printable {
    /// The probe for `value`.
    pub fn __lsm_probe<'a, T>(&self, value: &'a T) -> Probe<'a, T> {
        Probe(DebugProbe(value))
    }
}

/// Stands for a probe that has found nothing to print.
#[derive(Debug)]
pub struct Unprintable;

impl Unprintable {
    /// Ignores `value`.
    pub fn __lsm_probe<T>(&self, _value: &T) -> Self {
        Self
    }

    /// Nothing.
    pub fn __lsm_shown(&self) -> Shown<'static> {
        Shown::HIDDEN
    }
}

/// Shows a value by its description.
pub struct Probe<'a, T>(DebugProbe<'a, T>);

impl<'a, T: Inspect + Lendable> Probe<'a, T> {
    /// The value.
    pub fn __lsm_shown(&self) -> Shown<'a> {
        Shown::lent(Redacted::new(self.0.0))
    }
}

impl<'a, T> Deref for Probe<'a, T> {
    type Target = DebugProbe<'a, T>;

    fn deref(&self) -> &Self::Target {
        &self.0
    }
}

/// Shows a value by its `Debug`.
pub struct DebugProbe<'a, T>(&'a T);

impl<'a, T: Debug + Lendable> DebugProbe<'a, T> {
    /// The value.
    pub fn __lsm_shown(&self) -> Shown<'a> {
        Shown::lent(self.0)
    }
}

impl<T> Deref for DebugProbe<'_, T> {
    type Target = Unprintable;

    fn deref(&self) -> &Unprintable {
        &Unprintable
    }
}
