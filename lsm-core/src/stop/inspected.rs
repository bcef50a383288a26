//! What observers see of a `#[hooks(Name, inspect)]` set. A derived `Debug` prints skipped fields,
//! so nothing here uses a host's.
//!
//! The probes of a result work as those in [`probe`](super::probe) do.

use alloc::string::ToString;
use core::error::Error;
use core::fmt::{self, Debug, Display};
use core::ops::Deref;

use super::{Show, Shown};
use crate::inspect::{Inspect, Value, with_value};

/// Shows the `N` fields of `arguments`.
pub fn show_inspected<const N: usize>(
    arguments: &impl Inspect,
    result: Shown<'_>,
    show: &mut Show<'_>,
) {
    with_value(arguments, |arguments| {
        let mut shown = [("", Shown::HIDDEN); N];
        if let Value::Struct(fields) = arguments {
            for (place, (name, value)) in shown.iter_mut().zip(fields.iter()) {
                *place = (name, Shown::inspected(value));
            }
        }
        show(&shown, result);
    });
}

/// Shows a result by its description.
pub struct ResultProbe<'a, T>(Message<'a, T>);

impl<'a, T> ResultProbe<'a, T> {
    /// The probe for `result`.
    pub fn new(result: &'a T) -> Self {
        Self(Message(result))
    }
}

impl<T: Inspect> ResultProbe<'_, T> {
    /// Lends the result.
    pub fn lend(&self, to: &mut dyn FnMut(Shown<'_>)) {
        with_value(self.0.0, |value| to(Shown::inspected(value)));
    }
}

impl<'a, T> Deref for ResultProbe<'a, T> {
    type Target = Message<'a, T>;

    fn deref(&self) -> &Self::Target {
        &self.0
    }
}

/// Shows an error by its message, which someone wrote to be read.
pub struct Message<'a, T>(&'a T);

impl<T: Error + Sync> Message<'_, T> {
    /// Lends the message.
    pub fn lend(&self, to: &mut dyn FnMut(Shown<'_>)) {
        to(Shown::shared(self));
    }
}

impl<T: Display> Debug for Message<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        Debug::fmt(&self.0.to_string(), f)
    }
}

impl<T> Deref for Message<'_, T> {
    type Target = NoResult;

    fn deref(&self) -> &NoResult {
        &NoResult
    }
}

/// Shows nothing.
#[derive(Debug)]
pub struct NoResult;

impl NoResult {
    /// Lends a hidden value.
    pub fn lend(&self, to: &mut dyn FnMut(Shown<'_>)) {
        to(Shown::HIDDEN);
    }
}
