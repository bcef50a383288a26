//! Chooses how a value is seen, without asking that its type have any trait.
//!
//! `#[hooks]` writes `Probe(&argument).__lsm_see()`. Each probe has that method only if the type meets
//! its bounds, and otherwise dereferences to the next. The name is odd so that no trait in the host's
//! scope has it. No probe looks for `Debug`: a derived one prints skipped fields.

use core::fmt::Display;
use core::ops::Deref;

use super::text::Text;
use super::visible::{Described, Hidden};
use crate::observe::inspect::Inspect;

/// Sees an argument or an answer by its description, or not at all.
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

/// Sees a denial by its description, or else as a `MessageProbe` does.
pub struct DenialProbe<'a, E>(MessageProbe<'a, E>);

impl<'a, E> DenialProbe<'a, E> {
    /// The probe for `denial`.
    pub fn new(denial: &'a E) -> Self {
        Self(MessageProbe(denial))
    }
}

impl<'a, E: Inspect> DenialProbe<'a, E> {
    /// The description.
    pub fn __lsm_see(&self) -> Described<'a, E> {
        Described(self.0.0)
    }
}

impl<'a, E> Deref for DenialProbe<'a, E> {
    type Target = MessageProbe<'a, E>;

    fn deref(&self) -> &Self::Target {
        &self.0
    }
}

/// Sees a denial by its message, which was written to be read. An answer is the host's data.
pub struct MessageProbe<'a, E>(&'a E);

impl<E: Display> MessageProbe<'_, E> {
    /// The message.
    pub fn __lsm_see(&self) -> Text {
        Text::message(self.0)
    }
}

impl<E> Deref for MessageProbe<'_, E> {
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
