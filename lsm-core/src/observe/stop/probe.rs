//! Chooses how a value is seen, without asking that its type have any trait.
//!
//! `#[hooks]` writes `Probe(&argument).__lsm_see()`. Each probe has that method only if the type meets
//! its bounds, and otherwise dereferences to the next. The name is odd so that no trait in the host's
//! scope has it. No probe looks for `Debug`: a derived one prints skipped fields.

use core::fmt::Display;
use core::marker::PhantomData;
use core::ops::Deref;

use super::text::Text;
use super::visible::{Described, Hidden};
use crate::observe::inspect::Inspect;

/// Sees an argument by its description, or not at all.
pub struct Probe<'a, T>(pub &'a T);

impl<'a, T: Inspect> Probe<'a, T> {
    /// The description.
    pub fn __lsm_see(&self) -> Described<'a, T> {
        Described(self.0)
    }
}

impl<T> Deref for Probe<'_, T> {
    type Target = Hidden;

    fn deref(&self) -> &Hidden {
        &Hidden
    }
}

/// Sees the `T` inside a hook's result `R` by its description, or else as a `DenialProbe` does.
pub struct ResultProbe<'a, R, T>(DenialProbe<'a, R, T>);

impl<'a, R, T> ResultProbe<'a, R, T> {
    /// The probe for `payload`.
    pub fn new(payload: &'a T) -> Self {
        Self(DenialProbe(payload, PhantomData))
    }
}

impl<'a, R, T: Inspect> ResultProbe<'a, R, T> {
    /// The description.
    pub fn __lsm_see(&self) -> Described<'a, T> {
        Described(self.0.0)
    }
}

impl<'a, R, T> Deref for ResultProbe<'a, R, T> {
    type Target = DenialProbe<'a, R, T>;

    fn deref(&self) -> &Self::Target {
        &self.0
    }
}

/// Sees a denial by its message, which was written to be read. An answer is the host's data.
pub struct DenialProbe<'a, R, T>(&'a T, PhantomData<R>);

impl<E: Display> DenialProbe<'_, Result<(), E>, E> {
    /// The message.
    pub fn __lsm_see(&self) -> Text {
        Text::message(self.0)
    }
}

impl<R, T> Deref for DenialProbe<'_, R, T> {
    type Target = Hidden;

    fn deref(&self) -> &Hidden {
        &Hidden
    }
}

impl Hidden {
    /// Nothing.
    pub fn __lsm_see(&self) -> Self {
        Self
    }
}
