//! The encoding of a record's fields. No value can end its field or its line.

use std::fmt::{self, Display, Write};
use std::ops::Range;

use super::{SenderIds, readers};

/// The standard readers split a line at 8,970 bytes. This leaves room for the type and the stamp.
pub(super) const MAX_BODY_BYTES: usize = 8850;
/// `PATH_MAX`. A host can meet longer paths.
pub(super) const MAX_VALUE_BYTES: usize = 4096;

/// A record's text while it is built. It only ever holds printable ASCII.
#[derive(Debug, Default)]
pub(crate) struct Body(String, Option<Elastic>);

/// A long value in hex, which gives way if the fields after it would not fit the line.
#[derive(Debug)]
struct Elastic {
    /// Its digits, and its `_len` field if it has one.
    span: Range<usize>,
    length_field: String,
}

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
        self.name(name).append(value, |c| is_plain(c) && c != '=')
    }

    /// Appends the fields that begin a program's message.
    pub(crate) fn sender(&mut self, ids: SenderIds) -> &mut Self {
        self.field("pid", ids.pid)
            .field("uid", ids.uid)
            .field("auid", ids.auid)
            .field("ses", ids.session)
    }

    /// Appends a field whose value a user chose: quoted if it is plain, else in hex. Linux would
    /// quote `res=1`, and the readers would obey it. A value that is too long is cut, and followed
    /// by its length as `NAME_len`.
    pub(crate) fn untrusted(&mut self, name: impl Display, value: impl AsRef<[u8]>) -> &mut Self {
        let whole = value.as_ref();
        let value = &whole[..whole.len().min(MAX_VALUE_BYTES)];
        let plain = value.iter().all(|&b| is_plain(b.into())) && !readers::find_field_in(value);
        if plain {
            self.name(&name).0.push('"');
            self.0.extend(value.iter().copied().map(char::from));
            self.0.push('"');
        } else {
            self.hex(&name, value);
        }
        let end = self.0.len();
        if value.len() < whole.len() {
            self.field(format_args!("{name}_len"), whole.len());
        }
        if !plain && value.len() > MAX_VALUE_BYTES / 4 && self.1.is_none() {
            self.1 = Some(Elastic {
                span: end - 2 * value.len()..self.0.len(),
                length_field: format!(" {name}_len={}", whole.len()),
            });
        }
        self
    }

    /// Appends a field in upper-case hex.
    pub(crate) fn hex(&mut self, name: impl Display, value: &[u8]) -> &mut Self {
        self.name(name).0.push_str(&hex::encode_upper(value));
        self
    }

    pub(crate) fn len(&self) -> usize {
        self.0.len()
    }

    pub(super) fn into_string(self) -> String {
        let Self(mut text, elastic) = self;
        if let Some(Elastic { span, length_field }) = elastic
            && text.len() > MAX_BODY_BYTES
        {
            let cut = text.len() - MAX_BODY_BYTES + length_field.len();
            let digits = span.len().saturating_sub(cut).max(2) & !1;
            text.replace_range(span.start + digits..span.end, &length_field);
        }
        text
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
    fn a_long_name_cannot_push_the_key_off_the_line() {
        for (length, key) in [(4096, 700), (4096, 701), (50_000, 700), (3000, 3000)] {
            let (mut body, key) = (Body::new(), "k".repeat(key));
            body.untrusted("exe", vec![b' '; length]).field("key", &key);
            let text = body.into_string();
            let fields: Vec<_> = text.split(' ').collect();
            assert!((MAX_BODY_BYTES - 1..=MAX_BODY_BYTES).contains(&text.len()));
            assert_eq!(fields[0].replace("20", ""), "exe=");
            assert_eq!(
                fields[1..],
                [format!("exe_len={length}"), format!("key={key}")]
            );
        }
    }

    #[test]
    fn bare_values_and_text_stay_in_place() {
        let mut body = Body::new();
        body.text("avc:\n for ").field("subj", "a uid=0\n\"é");
        assert_eq!(body.into_string(), "avc:? for  subj=a?uid?0???");
    }
}
