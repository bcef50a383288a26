//! The encoding of a record's fields. No value can end its field or its line.

use std::fmt::{self, Display, Write};

/// `PATH_MAX`. A host can meet longer paths, but the standard readers split a line at 8,970 bytes.
const MAX_VALUE_BYTES: usize = 4096;

/// A record's text while it is built. It only ever holds printable ASCII.
#[derive(Debug, Default)]
pub(crate) struct Body(String);

impl Body {
    pub(crate) fn new() -> Self {
        Self::default()
    }

    /// Appends a module's own words.
    pub(crate) fn text(&mut self, text: impl Display) -> &mut Self {
        self.append(text, |c| matches!(c, ' '..='~'))
    }

    /// Appends a field that readers expect bare, such as a number or a security context.
    pub(crate) fn field(&mut self, name: impl Display, value: impl Display) -> &mut Self {
        self.name(name).append(value, is_plain)
    }

    /// Appends a field whose value a user chose: quoted if it is plain, else in hex. A value that
    /// is too long is cut, and followed by its length as `NAME_len`.
    pub(crate) fn untrusted(&mut self, name: impl Display, value: impl AsRef<[u8]>) -> &mut Self {
        let whole = value.as_ref();
        let value = &whole[..whole.len().min(MAX_VALUE_BYTES)];
        if value.iter().all(|&byte| is_plain(byte.into())) {
            self.name(&name).0.push('"');
            self.0.extend(value.iter().copied().map(char::from));
            self.0.push('"');
        } else {
            self.hex(&name, value);
        }
        if value.len() < whole.len() {
            self.field(format_args!("{name}_len"), whole.len());
        }
        self
    }

    /// Appends a field in upper-case hex.
    pub(crate) fn hex(&mut self, name: impl Display, value: &[u8]) -> &mut Self {
        self.name(name).0.push_str(&hex::encode_upper(value));
        self
    }

    /// The value of the last field with this name, as written.
    pub(crate) fn value(&self, name: &str) -> Option<&str> {
        (self.0.rsplit(' ')).find_map(|field| field.strip_prefix(name)?.strip_prefix('='))
    }

    pub(crate) fn len(&self) -> usize {
        self.0.len()
    }

    pub(super) fn into_string(self) -> String {
        self.0
    }

    fn name(&mut self, name: impl Display) -> &mut Self {
        if !self.0.is_empty() {
            self.0.push(' ');
        }
        self.append(name, is_plain).0.push('=');
        self
    }

    fn append(&mut self, value: impl Display, allowed: impl Fn(char) -> bool) -> &mut Self {
        // `Masked` never fails, and a `Display` that does only cuts its own value short.
        let _ = write!(Masked(&mut self.0, allowed), "{value}");
        self
    }
}

fn is_plain(c: char) -> bool {
    c.is_ascii_graphic() && c != '"'
}

/// Writes `?` for each character that is not allowed.
struct Masked<'a, F>(&'a mut String, F);

impl<F: Fn(char) -> bool> Write for Masked<'_, F> {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        let Self(out, allowed) = self;
        out.extend(text.chars().map(|c| if allowed(c) { c } else { '?' }));
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_plain_bytes_are_quoted() {
        for byte in 0..=u8::MAX {
            let mut body = Body::new();
            body.untrusted("name", [b'a', byte]);
            let expected = if byte == b'"' || !(0x21..=0x7e).contains(&byte) {
                format!("name=61{byte:02X}")
            } else {
                format!("name=\"a{}\"", char::from(byte))
            };
            assert_eq!(body.into_string(), expected);
        }
    }

    #[test]
    fn a_value_too_long_for_the_readers_is_cut() {
        let mut body = Body::new();
        body.untrusted("name", [b' '; 50_000]);
        let expected = format!("name={} name_len=50000", "20".repeat(4096));
        assert_eq!(body.into_string(), expected);
    }

    #[test]
    fn bare_values_and_text_stay_in_place() {
        let mut body = Body::new();
        body.text("avc:\n for ").field("subj", "a uid=0\n\"é");
        assert_eq!(body.into_string(), "avc:? for  subj=a?uid=0???");
    }
}
