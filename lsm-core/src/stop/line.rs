//! Writes a value so that it stays one field of one line. A `Debug` impl can print anything, so this
//! judges the text and not the type.

use alloc::string::String;
use core::fmt::{self, Debug, Write};

use crate::inspect::Value;

/// Stands for a value that cannot be printed.
pub(super) const HIDDEN: &str = "_";

/// The most of a value's text to keep.
const MAX_BYTES: usize = 1024;

pub(super) fn write_value(value: &dyn Debug, f: &mut fmt::Formatter<'_>) -> fmt::Result {
    let mut text = Capped(String::new());
    let whole = write!(text, "{value:?}").is_ok();
    let Capped(text) = text;
    if whole && (is_word(&text) || is_quoted(&text)) {
        return f.write_str(&text);
    }
    write!(f, "{text:?}{}", if whole { "" } else { "..." })
}

/// Cuts each text on its own, so that a long one does not hide the fields after it.
pub(super) fn write_inspected(value: Value<'_>, f: &mut fmt::Formatter<'_>) -> fmt::Result {
    match value {
        Value::Str(text) if text.len() > MAX_BYTES => {
            let start = &text[..text.floor_char_boundary(MAX_BYTES)];
            write!(f, "{}...", Value::Str(start))
        }
        Value::Bytes(bytes) if bytes.len() > MAX_BYTES => {
            write!(f, "{}...", Value::Bytes(&bytes[..MAX_BYTES]))
        }
        Value::Struct(fields) => {
            f.write_char('{')?;
            for (index, (name, value)) in fields.iter().enumerate() {
                let space = if index == 0 { "" } else { " " };
                write!(f, "{space}{}=", name.escape_debug())?;
                write_inspected(value, f)?;
            }
            f.write_char('}')
        }
        _ => write!(f, "{value}"),
    }
}

struct Capped(String);

impl Write for Capped {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        let kept = text.floor_char_boundary(MAX_BYTES - self.0.len());
        self.0.push_str(&text[..kept]);
        if kept == text.len() {
            Ok(())
        } else {
            Err(fmt::Error)
        }
    }
}

fn is_word(text: &str) -> bool {
    let plain = |byte: u8| byte.is_ascii_alphanumeric() || b"_-+.:/[]".contains(&byte);
    !text.is_empty() && text != HIDDEN && text.bytes().all(plain)
}

/// Whether `text` is one string or byte-string literal, with nothing in it that a string's `Debug` would escape.
fn is_quoted(text: &str) -> bool {
    let text = text.strip_prefix('b').unwrap_or(text);
    let inside = text
        .strip_prefix('"')
        .and_then(|rest| rest.strip_suffix('"'));
    let Some(mut characters) = inside.map(str::chars) else {
        return false;
    };
    while let Some(character) = characters.next() {
        let safe = match character {
            '\\' => characters
                .next()
                .is_some_and(|escaped| escaped.is_ascii_graphic()),
            '\'' => true,
            _ => character.escape_debug().len() == 1,
        };
        if !safe {
            return false;
        }
    }
    true
}
