//! What the quick form of a program gives: its result, or word that the full form must run.

#![allow(unsafe_code)]

use crate::bpf::schema::Args;

/// The argument must be a block for the program's hook, and the program must be alive.
pub type Quick = unsafe extern "C" fn(Args<'_>) -> Answer;

#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(transparent)]
pub struct Answer(pub i32);

impl Answer {
    pub const ZERO: Self = Self(0);
    /// Any other is the low half of r0. A program that returns this one just runs twice.
    pub const NONE: Self = Self(i32::MIN);

    #[inline(always)]
    pub fn result(self) -> Option<i32> {
        (self != Self::NONE).then_some(self.0)
    }
}

/// For where there is no quick form.
pub extern "C" fn give_up(_: Args<'_>) -> Answer {
    Answer::NONE
}
