//! An argument or a result, with its type erased.

use core::fmt::{self, Debug, Display};

use super::text::Text;
use crate::observe::inspect::{HIDDEN, Value};

/// Takes a call's arguments, by name, and the result that stopped it.
pub type Show<'a> = dyn FnMut(&[(&'static str, Shown<'_>)], Shown<'_>) + 'a;

/// An argument or a result, as an observer sees it.
///
/// `Display` and `Debug` give one field of one line: text is quoted, escaped, and cut short after
/// 1,024 bytes, as is a long collection. They give `_` if the value is [hidden](Self::is_hidden).
#[derive(Clone, Copy)]
pub struct Shown<'a>(pub(super) Kind<'a>);

#[derive(Clone, Copy)]
pub(super) enum Kind<'a> {
    Hidden,
    Described(Value<'a>),
    Text(&'a Text),
}

impl<'a> Shown<'a> {
    pub(crate) const HIDDEN: Self = Self(Kind::Hidden);

    /// Whether there is nothing to print: the value is skipped or a credential, or its type does not
    /// say what may be seen of it.
    pub fn is_hidden(&self) -> bool {
        matches!(self.0, Kind::Hidden | Kind::Described(Value::Hidden))
    }

    /// What [`Inspect`](trait@crate::Inspect) gives, if the value is seen that way.
    pub fn value(&self) -> Option<Value<'a>> {
        match self.0 {
            Kind::Described(value) => Some(value),
            _ => None,
        }
    }
}

impl Display for Shown<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0 {
            Kind::Hidden => f.write_str(HIDDEN),
            Kind::Described(value) => Display::fmt(&value, f),
            Kind::Text(text) => Display::fmt(text, f),
        }
    }
}

impl Debug for Shown<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        Display::fmt(self, f)
    }
}
