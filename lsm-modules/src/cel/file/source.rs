//! A file's text, and the line and column of anything in it.

use std::borrow::Cow;
use std::cell::Cell;
use std::io;
use std::path::Path;
use std::sync::Arc;

use crate::cel::error::{Error, Place};

/// In all the files together.
pub const MOST_BYTES: usize = 4 << 20;

pub fn too_large(path: &Path) -> Error {
    let error = io::Error::other("rule files can have at most 4 MiB in all");
    let path = path.into();
    Error::Read { path, error }
}

/// One rule file.
pub struct Source {
    file: Arc<Path>,
    text: String,
    /// The last place that was asked for. Going on from it, placing every rule takes linear time.
    cursor: Cell<Cursor>,
}

#[derive(Clone, Copy, Default)]
struct Cursor {
    offset: usize,
    lines: usize,
    columns: usize,
}

/// The value of a TOML string.
pub struct Text<'a> {
    pub value: Cow<'a, str>,
    /// The offset of its opening quote in the file.
    pub start: usize,
}

impl Source {
    pub fn new(path: &Path, bytes: &[u8]) -> Result<Self, Error> {
        if bytes.len() > MOST_BYTES {
            return Err(too_large(path));
        }
        let valid = bytes.utf8_chunks().next().map_or("", |chunk| chunk.valid());
        // TOML would keep a CRLF that is inside a string, and a condition could tell.
        let text = valid.trim_start_matches('\u{feff}').replace("\r\n", "\n");
        let source = Self {
            file: path.into(),
            text,
            cursor: Cell::default(),
        };
        match valid.len() == bytes.len() {
            true => Ok(source),
            false => Err(source.mistake(source.text.len(), "this is not UTF-8; save it as that")),
        }
    }

    pub fn text(&self) -> &str {
        &self.text
    }

    pub fn mistake(&self, offset: usize, message: impl Into<String>) -> Error {
        self.place(offset).mistake(message)
    }

    pub fn place(&self, offset: usize) -> Place {
        let offset = self.text.floor_char_boundary(offset);
        let last = Some(self.cursor.get()).filter(|last| last.offset <= offset);
        let mut cursor = last.unwrap_or_default();
        for character in self.text[cursor.offset..offset].chars() {
            (cursor.lines, cursor.columns) = match character {
                '\n' => (cursor.lines + 1, 0),
                _ => (cursor.lines, cursor.columns + 1),
            };
        }
        self.cursor.set(Cursor { offset, ..cursor });
        Place {
            file: Arc::clone(&self.file),
            line: cursor.lines + 1,
            column: cursor.columns + 1,
        }
    }

    /// Where the file spells the byte at `offset` of a string's value.
    pub fn place_in(&self, string: &Text<'_>, offset: usize) -> Place {
        let written = self.text.get(string.start..).unwrap_or_default();
        let has_escapes = written.starts_with('"');
        let quotes = ["\"\"\"", "'''"].map(|quotes| written.strip_prefix(quotes));
        let mut rest = match quotes.into_iter().flatten().next() {
            Some(inside) => inside.strip_prefix('\n').unwrap_or(inside),
            None => written.get(1..).unwrap_or_default(),
        };
        let mut before = string.value[..string.value.floor_char_boundary(offset)].chars();
        loop {
            // A backslash that ends a line stands for nothing, with the space after it.
            while let Some(after) = rest.strip_prefix('\\')
                && has_escapes
                && after.starts_with(BLANKS)
            {
                rest = after.trim_start_matches(BLANKS);
            }
            let Some(character) = before.next() else {
                return self.place(self.text.len() - rest.len());
            };
            let length = match rest.as_bytes() {
                [b'\\', b'x', ..] if has_escapes => 4,
                [b'\\', b'u', ..] if has_escapes => 6,
                [b'\\', b'U', ..] if has_escapes => 10,
                [b'\\', ..] if has_escapes => 2,
                _ => character.len_utf8(),
            };
            rest = rest.get(length..).unwrap_or_default();
        }
    }
}

const BLANKS: [char; 4] = [' ', '\t', '\r', '\n'];
