//! Turns a call's arguments and result into what observers get.

use core::mem;

use super::shown::{Kind, Show, Shown};
use super::text::Text;
use crate::observe::inspect::leaves::{self, Leaf};
use crate::observe::inspect::{Inspect, Value};

/// What may be seen of an argument or a result.
pub trait Visible {
    /// How many leaves [`shown`](Self::shown) needs.
    #[inline]
    fn leaves(&self) -> usize {
        0
    }

    /// Writes its parts down in `leaves`.
    fn shown<'a>(&'a self, leaves: &'a mut [Leaf<'a>]) -> Shown<'a>;
}

/// Nothing may be seen.
pub struct Hidden;

impl Visible for Hidden {
    #[inline]
    fn shown<'a>(&'a self, _: &'a mut [Leaf<'a>]) -> Shown<'a> {
        Shown::HIDDEN
    }
}

/// What [`Inspect`] describes may be seen.
pub struct Described<'a, T>(pub(super) &'a T);

impl<T: Inspect> Visible for Described<'_, T> {
    fn leaves(&self) -> usize {
        const { leaves::count(&T::TYPE) }
    }

    fn shown<'a>(&'a self, leaves: &'a mut [Leaf<'a>]) -> Shown<'a> {
        Shown(Kind::Described(Value::of(self.0, leaves)))
    }
}

impl Visible for Text {
    fn shown<'a>(&'a self, _: &'a mut [Leaf<'a>]) -> Shown<'a> {
        Shown(Kind::Text(self))
    }
}

/// Passes `to` a call's arguments and its result.
#[inline(always)] // So that each argument's type is known, and those that are hidden cost nothing.
pub fn show<const N: usize>(
    arguments: [(&'static str, &dyn Visible); N],
    result: &dyn Visible,
    to: &mut Show<'_>,
) {
    let counts = arguments.iter().map(|(_, argument)| argument.leaves());
    let mut room = leaves::Room::new();
    let mut free = room.take(counts.sum::<usize>() + result.leaves());
    let mut shown = [("", Shown::HIDDEN); N];
    for (shown, (name, argument)) in shown.iter_mut().zip(&arguments) {
        let own;
        (own, free) = mem::take(&mut free).split_at_mut(argument.leaves());
        *shown = (name, argument.shown(own));
    }
    to(&shown, result.shown(free));
}
