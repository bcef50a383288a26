//! Writes a value so that it stays one field of one line, whose length its type bounds.
//!
//! Each text and each outermost collection is cut on its own, so that a long one does not hide the
//! fields after it.

use core::fmt::{self, Formatter, Write};
use core::ops::ControlFlow;

use super::value::{Fields, Value};

/// Stands for a value that is not shown.
pub(crate) const HIDDEN: &str = "_";

/// The most of a text to keep. A collection also ends once its texts have taken this much.
pub(crate) const MAX_TEXT_BYTES: usize = 1024;
/// The most of a text in a collection.
const MAX_ELEMENT_BYTES: usize = 256;
/// The most elements of a collection, with those of the collections inside it.
const MAX_ELEMENTS: usize = 64;

/// What the outermost collection may still show.
#[derive(Clone, Copy)]
struct Allowance {
    elements: usize,
    bytes: usize,
}

struct Writer<'w, 'f> {
    f: &'w mut Formatter<'f>,
    /// `None` outside collections.
    allowance: Option<Allowance>,
}

impl Writer<'_, '_> {
    fn value(&mut self, value: Value<'_>) -> fmt::Result {
        match value {
            Value::Unsigned(number) => write!(self.f, "{number}"),
            Value::Signed(number) => write!(self.f, "{number}"),
            Value::Float(number) => write!(self.f, "{:?}", number.0),
            Value::Bool(truth) => write!(self.f, "{truth}"),
            Value::Char(character) => write!(self.f, "{character:?}"),
            Value::Variant(name) => write!(self.f, "{}", name.escape_debug()),
            Value::Str(text) => {
                let start = &text[..text.floor_char_boundary(self.take_bytes(text.len()))];
                write!(self.f, "{start:?}{}", ellipsis(start.len() < text.len()))
            }
            Value::Bytes(bytes) => {
                let start = &bytes[..self.take_bytes(bytes.len())];
                let rest = ellipsis(start.len() < bytes.len());
                write!(self.f, "b\"{}\"{rest}", start.escape_ascii())
            }
            Value::IpAddr(address) => write!(self.f, "{address}"),
            Value::SocketAddr(address) => write!(self.f, "{address}"),
            Value::Duration(span) => write!(self.f, "{}s", Seconds(span.as_nanos())),
            Value::Time(nanos) => {
                let sign = if nanos < 0 { "-" } else { "" };
                write!(self.f, "@{sign}{}", Seconds(nanos.unsigned_abs()))
            }
            Value::None => self.f.write_str("None"),
            Value::Struct(fields) => self.braced("", fields),
            Value::Case(name, fields) => self.braced(name, fields),
            Value::List(list) => self.collection(['[', ']'], |items| {
                list.each(|element| items.add(|| list.len(), None, element))
            }),
            Value::Map(map) => self.collection(['{', '}'], |items| {
                map.each(|key, value| items.add(|| map.len(), Some(key), value))
            }),
            Value::Hidden => self.f.write_str(HIDDEN),
            Value::Invalid => self.f.write_str("?"),
        }
    }

    /// How much to show of a text of `len` bytes.
    fn take_bytes(&mut self, len: usize) -> usize {
        let Some(allowance) = &mut self.allowance else {
            return len.min(MAX_TEXT_BYTES);
        };
        let shown = len.min(MAX_ELEMENT_BYTES);
        allowance.bytes = allowance.bytes.saturating_sub(shown);
        shown
    }

    fn braced(&mut self, name: &str, fields: Fields<'_>) -> fmt::Result {
        write!(self.f, "{}{{", name.escape_debug())?;
        self.fields(fields)?;
        self.f.write_char('}')
    }

    fn fields(&mut self, fields: Fields<'_>) -> fmt::Result {
        for (index, (name, value)) in fields.iter().enumerate() {
            let space = if index == 0 { "" } else { " " };
            write!(self.f, "{space}{}=", name.escape_debug())?;
            self.value(value)?;
        }
        Ok(())
    }

    fn collection(
        &mut self,
        [open, close]: [char; 2],
        walk: impl FnOnce(&mut Items<'_, '_, '_>) -> ControlFlow<fmt::Result>,
    ) -> fmt::Result {
        let is_outermost = self.allowance.is_none();
        self.allowance.get_or_insert(Allowance {
            elements: MAX_ELEMENTS,
            bytes: MAX_TEXT_BYTES,
        });
        self.f.write_char(open)?;
        let (writer, shown) = (&mut *self, 0);
        let end = walk(&mut Items { writer, shown });
        end.break_value().unwrap_or(Ok(()))?;
        self.allowance.take_if(|_| is_outermost);
        self.f.write_char(close)
    }
}

/// A collection that is being written.
struct Items<'i, 'w, 'f> {
    writer: &'i mut Writer<'w, 'f>,
    shown: usize,
}

impl Items<'_, '_, '_> {
    /// Writes one more, or else how many are left out.
    fn add(
        &mut self,
        len: impl Fn() -> usize,
        key: Option<Value<'_>>,
        value: Value<'_>,
    ) -> ControlFlow<fmt::Result> {
        let comma = if self.shown == 0 { "" } else { ", " };
        let writer = &mut *self.writer;
        match &mut writer.allowance {
            Some(left) if left.elements > 0 && left.bytes > 0 => left.elements -= 1,
            _ => {
                let more = len().saturating_sub(self.shown);
                return ControlFlow::Break(write!(writer.f, "{comma}... {more} more"));
            }
        }
        self.shown += 1;
        let mut write = || {
            writer.f.write_str(comma)?;
            if let Some(key) = key {
                writer.value(key)?;
                writer.f.write_str(": ")?;
            }
            writer.value(value)
        };
        match write() {
            Ok(()) => ControlFlow::Continue(()),
            failed => ControlFlow::Break(failed),
        }
    }
}

fn ellipsis(is_cut: bool) -> &'static str {
    if is_cut { "..." } else { "" }
}

/// Nanoseconds, as a decimal number of seconds.
struct Seconds(u128);

impl fmt::Display for Seconds {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let (whole, mut fraction) = (self.0 / 1_000_000_000, self.0 % 1_000_000_000);
        if fraction == 0 {
            return write!(f, "{whole}");
        }
        let mut digits = 9;
        while fraction.is_multiple_of(10) {
            (fraction, digits) = (fraction / 10, digits - 1);
        }
        write!(f, "{whole}.{fraction:0digits$}")
    }
}

impl fmt::Display for Value<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        Writer { f, allowance: None }.value(*self)
    }
}

impl fmt::Debug for Value<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl fmt::Display for Fields<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        Writer { f, allowance: None }.fields(*self)
    }
}

impl fmt::Debug for Fields<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
