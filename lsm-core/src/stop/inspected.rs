//! What observers see of a `#[hooks(Name, inspect)]` set. A derived `Debug` prints skipped fields,
//! so nothing here uses a host's.
//!
//! The probes of a result work as those in [`probe`](super::probe) do.

use alloc::string::ToString;
use core::fmt::{self, Debug, Display};
use core::marker::PhantomData;
use core::ops::Deref;

use super::shown::Lendable;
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

/// Shows the `T` inside a hook's result `R` by its description.
pub struct ResultProbe<'a, R, T>(Denial<'a, R, T>);

impl<'a, R, T> ResultProbe<'a, R, T> {
    /// The probe for `payload`.
    pub fn new(payload: &'a T) -> Self {
        Self(Denial(Message(payload), PhantomData))
    }
}

impl<R, T: Inspect> ResultProbe<'_, R, T> {
    /// Lends the result.
    pub fn __lsm_lend(&self, to: &mut dyn FnMut(Shown<'_>)) {
        with_value(self.0.0.0, |value| to(Shown::inspected(value)));
    }
}

impl<'a, R, T> Deref for ResultProbe<'a, R, T> {
    type Target = Denial<'a, R, T>;

    fn deref(&self) -> &Self::Target {
        &self.0
    }
}

/// Shows a denial by its message.
pub struct Denial<'a, R, T>(Message<'a, T>, PhantomData<R>);

impl<E: Display + Lendable> Denial<'_, Result<(), E>, E> {
    /// Lends the message.
    pub fn __lsm_lend(&self, to: &mut dyn FnMut(Shown<'_>)) {
        to(Shown::lent(&self.0));
    }
}

impl<R, T> Deref for Denial<'_, R, T> {
    type Target = NoResult;

    fn deref(&self) -> &NoResult {
        &NoResult
    }
}

/// A `Display` is written to be read, where a `Debug` is usually derived.
struct Message<'a, T>(&'a T);

impl<T: Display> Debug for Message<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        Debug::fmt(&self.0.to_string(), f)
    }
}

/// Shows nothing.
#[derive(Debug)]
pub struct NoResult;

impl NoResult {
    /// Lends a hidden value.
    pub fn __lsm_lend(&self, to: &mut dyn FnMut(Shown<'_>)) {
        to(Shown::HIDDEN);
    }
}
