//! Writes a described value so that it stays one field of one line.

use core::fmt::{self, Write};

use crate::observe::inspect::Value;

/// Stands for a value that is not shown.
pub(super) const HIDDEN: &str = "_";

/// The most of a value's text to keep.
pub(super) const MAX_BYTES: usize = 1024;

/// Cuts each text on its own, so that a long one does not hide the fields after it.
pub(super) fn write_value(value: Value<'_>, f: &mut fmt::Formatter<'_>) -> fmt::Result {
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
                write_value(value, f)?;
            }
            f.write_char('}')
        }
        _ => write!(f, "{value}"),
    }
}
