//! A `Uuid` is its usual text, in lower case with hyphens, which is how rules and logs name one.

use core::borrow::Borrow;

use uuid::Uuid;
use uuid::fmt::Hyphenated;

use super::{inspect, look_up};
use crate::observe::inspect::key::{Key, Keyed, LookUp};
use crate::observe::inspect::{Inspect, Type, Visitor};

#[inline]
fn text(id: &Uuid) -> [u8; Hyphenated::LENGTH] {
    let mut text = [0; Hyphenated::LENGTH];
    id.hyphenated().encode_lower(&mut text);
    text
}

inspect! {
    [] Uuid: Type::Str, |id, v| {
        v.str(str::from_utf8(v.kept().keep(text(id))).expect("a UUID's text is ASCII"));
    }, {
        // Other spellings would not equal an element's text either.
        look_up!(|c, Key::Text(key)| {
            let id = Uuid::try_parse_ascii(key).ok().filter(|id| text(id) == key);
            id.and_then(|id| c.get(&id))
        });
    };
}
