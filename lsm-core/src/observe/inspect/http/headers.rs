//! Headers, less the credentials that they carry.

use alloc::borrow::Cow;
use alloc::string::String;
use core::slice;

use http::header::{HeaderMap, HeaderName, HeaderValue};

use super::private::{is_credential, is_private, is_private_uri};
use crate::observe::inspect::collection::{List, Map};
use crate::observe::inspect::handle::{Found, Handle, Read, Source};
use crate::observe::inspect::kept::Kept;
use crate::observe::inspect::key::{Key, Unreadable};
use crate::observe::inspect::part::Part;
use crate::observe::inspect::traits::{Inspect, Visitor};
use crate::observe::inspect::types::Type;

/// The text of `value`, unless it is private under any name.
fn text<'a>(value: &'a HeaderValue, kept: &'a Kept) -> Option<&'a str> {
    if is_private(value) {
        return None;
    }
    Some(match String::from_utf8_lossy(value.as_bytes()) {
        Cow::Borrowed(text) => text,
        Cow::Owned(text) => kept.keep(text),
    })
}

impl Inspect for HeaderValue {
    const TYPE: Type = Type::Str;

    fn inspect<'a>(&'a self, visitor: &mut impl Visitor<'a>) {
        match text(self, visitor.kept()) {
            Some(text) => visitor.str(text),
            None => visitor.hidden(),
        }
    }
}

/// Each name has a list of values. Were only one seen, a second header could slip past a rule.
impl Inspect for HeaderMap {
    const TYPE: Type = Type::Map {
        key: &Type::Str,
        value: &Type::List(&Type::Str),
    };

    #[inline(always)]
    fn inspect<'a>(&'a self, visitor: &mut impl Visitor<'a>) {
        visitor.map(Map(Handle::new(Headers(self))));
    }
}

#[derive(Clone, Copy)]
struct Headers<'c>(&'c HeaderMap);

impl<'c> Headers<'c> {
    /// The values under `name`, if it has any. `borrowed` gives the same name for a longer time,
    /// which only a repeated header needs.
    fn values(
        self,
        name: &str,
        borrowed: impl FnOnce() -> Option<&'c HeaderName>,
    ) -> Option<Part<'c>> {
        let mut values = self.0.get_all(name).into_iter();
        Some(match (values.next()?, values.next()) {
            _ if is_credential(name) => Part::Hidden,
            (only, None) if is_private_uri(name, only) => {
                Part::List(List::of_rows(&[&[Part::Hidden]], false))
            }
            (only, None) => Part::List(List::of(slice::from_ref(only))),
            _ => borrowed().map_or(Part::Unset, |name| {
                Part::List(List(Handle::new(Repeated(self.0, name))))
            }),
        })
    }
}

/// `None` if no header can have this name.
fn header_name(key: Key<'_>) -> Result<Option<&str>, Unreadable> {
    match key {
        Key::Text(name) => Ok(str::from_utf8(name).ok()),
        _ => Err(Unreadable::Invalid),
    }
}

impl Source for Headers<'_> {
    fn len(self) -> usize {
        self.0.keys_len()
    }

    fn each<'a>(self, first: usize, _: &'a Kept, read: &mut Read<'_, 'a>)
    where
        Self: 'a,
    {
        let mut names = self.0.keys().skip(first);
        let _ = names.try_for_each(|name| {
            let values = self.values(name.as_str(), || Some(name));
            read(&[Part::Str(name.as_str())], values.as_slice())
        });
    }

    fn contains(self, key: Key<'_>, _: &mut usize) -> Result<bool, Unreadable> {
        Ok(header_name(key)?.is_some_and(|name| self.0.contains_key(name)))
    }

    fn get<'a>(
        self,
        key: Key<'_>,
        _: &mut usize,
        kept: &'a Kept,
        found: &mut Found<'_, 'a>,
    ) -> Result<(), Unreadable>
    where
        Self: 'a,
    {
        let values = header_name(key)?.and_then(|name| {
            // The map does not lend the name that it found, so this makes another.
            Headers(self.0).values(name, || Some(kept.keep(name.parse::<HeaderName>().ok()?)))
        });
        if let Some(values) = values {
            found(&[values]);
        }
        Ok(())
    }
}

/// The values of a header that has several, and is not a credential by its name.
#[derive(Clone, Copy)]
struct Repeated<'c>(&'c HeaderMap, &'c HeaderName);

impl<'c> Repeated<'c> {
    fn text(self, value: &'c HeaderValue, kept: &'c Kept) -> Option<&'c str> {
        text(value, kept).filter(|_| !is_private_uri(self.1.as_str(), value))
    }
}

impl Source for Repeated<'_> {
    fn len(self) -> usize {
        self.0.get_all(self.1).iter().count()
    }

    fn each<'a>(self, first: usize, kept: &'a Kept, read: &mut Read<'_, 'a>)
    where
        Self: 'a,
    {
        let mut values = self.0.get_all(self.1).iter().skip(first);
        let _ = values.try_for_each(|value| {
            let part = self.text(value, kept).map_or(Part::Hidden, Part::Str);
            read(&[part], &[])
        });
    }

    fn contains(self, key: Key<'_>, budget: &mut usize) -> Result<bool, Unreadable> {
        let Key::Text(key) = key else {
            return Err(Unreadable::Invalid);
        };
        *budget = budget.checked_sub(self.len()).ok_or(Unreadable::TooLong)?;
        for value in self.0.get_all(self.1) {
            let kept = Kept::new();
            let text = self.text(value, &kept).ok_or(Unreadable::Hidden)?;
            if text.as_bytes() == key {
                return Ok(true);
            }
        }
        Ok(false)
    }
}
