//! A call's arguments, as fields of a record.
//!
//! A field's name is made only of the names in a type, and of positions. A map's key is a value like
//! any other, so nothing that a user sends becomes a name.

use std::borrow::Cow;
use std::ops::ControlFlow;

use lsm_core::Shown;
use lsm_core::inspect::{Fields, Value};

use super::Message;

/// The most elements of a collection, with those of the collections inside it.
const MAX_ELEMENTS: usize = 32;

/// The fields of a denial's record and of a rule's. Both have one type, so a reader could take an
/// argument in either for a field of the other.
const OWN_FIELDS: [&str; 7] = [
    "hook",
    "module",
    "permissive",
    "error",
    "by",
    "rule",
    "fault",
];

/// The field for a parameter. One that could pass for the record's own gains a `_`.
pub(crate) fn field_for(parameter: &str) -> Cow<'_, str> {
    match OWN_FIELDS.contains(&parameter.trim_end_matches('_')) {
        true => format!("{parameter}_").into(),
        false => parameter.into(),
    }
}

/// Appends an argument or a result.
pub(crate) fn add_shown(message: &mut Message, name: &str, shown: Shown<'_>) {
    if let Some(value) = shown.value() {
        return add_value(message, name, value);
    }
    let text = shown.to_string();
    // Quotes inside a value would put all of it in hex.
    let unquoted = text.strip_prefix('"').and_then(|t| t.strip_suffix('"'));
    match unquoted {
        _ if shown.is_hidden() => message.field(name, '?'),
        Some(inside) => message.text(name, inside),
        None => message.field(name, text),
    };
}

/// Appends a field for each part of `value`. A collection gives `NAME.len`, and its first elements
/// go to the end of the record, where they cannot take room from another argument.
pub(crate) fn add_value(message: &mut Message, name: &str, value: Value<'_>) {
    let elements_left = None;
    Flattener {
        message,
        elements_left,
    }
    .value(name, value);
}

struct Flattener<'m> {
    message: &'m mut Message,
    /// `None` outside collections.
    elements_left: Option<usize>,
}

impl Flattener<'_> {
    fn value(&mut self, name: &str, value: Value<'_>) {
        match value {
            Value::Str(text) => _ = self.message.text(name, text),
            Value::Bytes(bytes) => _ = self.message.text(name, bytes),
            Value::Char(character) => _ = self.message.text(name, character.to_string()),
            Value::Hidden => _ = self.message.field(name, '?'),
            Value::Struct(fields) => self.fields(name, fields),
            Value::Case(case, fields) => {
                self.message.field(name, case);
                self.fields(name, fields);
            }
            Value::List(list) => self.collection(name, list.len(), |add| {
                list.each(|element| add(&[("", element)]))
            }),
            Value::Map(map) => self.collection(name, map.len(), |add| {
                map.each(|key, value| add(&[(".key", key), (".value", value)]))
            }),
            _ => _ = self.message.field(name, value),
        }
    }

    fn fields(&mut self, name: &str, fields: Fields<'_>) {
        for (field, value) in fields.iter() {
            self.value(&format!("{name}.{field}"), value);
        }
    }

    fn collection(
        &mut self,
        name: &str,
        len: usize,
        walk: impl FnOnce(&mut Add<'_>) -> ControlFlow<()>,
    ) {
        if self.elements_left.is_none() {
            self.message.field(&format!("{name}.len"), len);
            return self.message.trailing(|message| {
                let elements_left = Some(MAX_ELEMENTS);
                Flattener {
                    message,
                    elements_left,
                }
                .elements(name, walk);
            });
        }
        // Most inner collections, such as a header's values, are short, and need no count.
        if self.elements(name, walk) != len || len == 0 {
            self.message.field(&format!("{name}.len"), len);
        }
    }

    /// Returns how many were added.
    fn elements(
        &mut self,
        name: &str,
        walk: impl FnOnce(&mut Add<'_>) -> ControlFlow<()>,
    ) -> usize {
        let mut index = 0;
        let _ = walk(&mut |parts| {
            match &mut self.elements_left {
                Some(left @ 1..) => *left -= 1,
                _ => return ControlFlow::Break(()),
            }
            for &(suffix, value) in parts {
                self.value(&format!("{name}[{index}]{suffix}"), value);
            }
            index += 1;
            ControlFlow::Continue(())
        });
        index
    }
}

/// Takes an element, or a key and its value, each with the end of its name.
type Add<'a> = dyn FnMut(&[(&str, Value<'_>)]) -> ControlFlow<()> + 'a;
