//! Turns a call's arguments and result into what observers get.

use core::mem;

use super::shown::{Kind, Show, Shown};
use super::text::Text;
use crate::observe::inspect::{Inspect, Kept, Part, Value, part};

/// What may be seen of an argument or a result.
pub trait Visible {
    /// How many parts [`shown`](Self::shown) needs room for.
    #[inline]
    fn parts(&self) -> usize {
        0
    }

    /// Writes its parts down in `row`.
    fn shown<'r, 'a>(&'a self, row: &'r mut [Part<'a>], kept: &'a Kept) -> Shown<'r>;
}

/// Nothing may be seen.
pub struct Hidden;

impl Visible for Hidden {
    #[inline]
    fn shown<'r, 'a>(&'a self, _: &'r mut [Part<'a>], _: &'a Kept) -> Shown<'r> {
        Shown::HIDDEN
    }
}

/// What [`Inspect`] describes may be seen.
pub struct Described<'a, T>(pub &'a T);

impl<T: Inspect> Visible for Described<'_, T> {
    fn parts(&self) -> usize {
        const { T::TYPE.parts() }
    }

    fn shown<'r, 'a>(&'a self, row: &'r mut [Part<'a>], kept: &'a Kept) -> Shown<'r> {
        part::record(self.0, row, kept);
        Shown(Kind::Described(Value::of_constant(&T::TYPE, row)))
    }
}

impl Visible for Text {
    fn shown<'r, 'a>(&'a self, _: &'r mut [Part<'a>], _: &'a Kept) -> Shown<'r> {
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
    let counts = arguments.iter().map(|(_, argument)| argument.parts());
    let kept = Kept::new();
    part::with_room(
        counts.sum::<usize>() + result.parts(),
        #[inline(always)]
        |mut free| {
            let mut shown = [("", Shown::HIDDEN); N];
            for (shown, (name, argument)) in shown.iter_mut().zip(&arguments) {
                let own;
                (own, free) = mem::take(&mut free).split_at_mut(argument.parts());
                *shown = (name, argument.shown(own, &kept));
            }
            to(&shown, result.shown(free, &kept));
        },
    );
}
