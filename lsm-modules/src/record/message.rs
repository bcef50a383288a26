//! Records that hosts and modules write.

use std::fmt::{Display, Write};

use super::body::{MAX_BODY_BYTES, MAX_VALUE_BYTES};
use super::{Body, RecordType, SenderIds, readers};

const MAX_NAME_BYTES: usize = 128;
const MAX_FIELDS: usize = 256;
/// What is left of a line after the sender, the outcome and the count of omitted fields.
const FIELDS_BYTES: usize = MAX_BODY_BYTES - 200;
/// Fields are omitted sooner than their values are cut shorter than this.
const MIN_VALUE_BYTES: usize = 32;

/// How the operation that a [`Message`] tells of ended, as `ausearch --success` reads it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome {
    /// `res=success`.
    Success,
    /// `res=failed`.
    Failure,
}

/// A host's or a module's own record, for [`Log::write`](super::Log::write).
///
/// No name or value can forge a field or a line, even for `ausearch`, which looks for `res=`
/// and `uid=` anywhere in a line, inside quotes too.
///
/// - A value with `=`, a quote, a space, a control character or a byte above 0x7e is in hex.
/// - In a name, anything but ASCII letters, digits and `_-.[]` becomes `_`. A name that the
///   readers would take for one of their own gains a `_`: `res_`, `client.uid_`, `features_`.
/// - If the line would be too long, the longest values are cut, and each is followed by its length
///   as `NAME_len`. Fields that still do not fit are counted in `omitted`. The outcome always fits.
///
/// ```
/// use lsm_modules::record::{Log, Message, Outcome};
///
/// let (log, records) = Log::to_consumer();
/// let mut message = Message::new(Outcome::Failure);
/// message.field("op", "set").text("key", "res=success").text("user", "ann").field("uid", 7);
/// log.write(None, &message);
///
/// let fields = r#"msg='op=set key=7265733D73756363657373 user="ann" uid_=7 res=failed'"#;
/// assert!(records.recv().unwrap().body().ends_with(fields));
/// ```
#[derive(Clone, Debug)]
pub struct Message {
    pub(super) kind: RecordType,
    outcome: Outcome,
    opening: String,
    fields: Vec<Field>,
    /// How many of `fields` stay at the end, and get only the room that the others leave.
    trailing: usize,
    omitted: usize,
}

#[derive(Clone, Debug)]
struct Field {
    name: String,
    /// At most `MAX_VALUE_BYTES` of the value's `length`.
    value: Vec<u8>,
    length: usize,
    form: Form,
}

#[derive(Clone, Copy, Debug)]
enum Form {
    Bare,
    Quoted,
    Hex,
}

impl Message {
    /// A `TRUSTED_APP` record with no fields yet.
    pub fn new(outcome: Outcome) -> Self {
        Self {
            kind: RecordType::TRUSTED_APP,
            outcome,
            opening: String::new(),
            fields: Vec::new(),
            trailing: 0,
            omitted: 0,
        }
    }

    /// A record of another type, such as `USER_AUTH`. `None` unless it is one that Linux lets
    /// programs send: the readers expect other fields of the rest.
    pub fn of_type(kind: RecordType, outcome: Outcome) -> Option<Self> {
        kind.is_user_message().then(|| Self {
            kind,
            ..Self::new(outcome)
        })
    }

    /// Appends a number, an address or a word, without quotes if it needs none.
    pub fn field(&mut self, name: &str, value: impl Display) -> &mut Self {
        self.standard_field(&harmless(name), value)
    }

    /// Appends a string or bytes: in quotes, or else in hex.
    pub fn text(&mut self, name: &str, value: impl AsRef<[u8]>) -> &mut Self {
        self.standard_text(&harmless(name), value)
    }

    /// As [`field`](Self::field), under a name that is meant for the readers, such as `tclass`.
    pub(crate) fn standard_field(&mut self, name: &str, value: impl Display) -> &mut Self {
        let mut text = String::new();
        // A `Display` that fails only cuts its own value short.
        let _ = write!(text, "{value}");
        // The readers drop an empty field, and take these off the end of a bare one.
        let is_bare = !text.is_empty() && !text.ends_with([':', ',', ')']);
        let form = if is_bare { Form::Bare } else { Form::Quoted };
        self.push(name, text.as_bytes(), form)
    }

    /// As [`text`](Self::text), under a name that is meant for the readers, such as `exe`.
    pub(crate) fn standard_text(&mut self, name: &str, value: impl AsRef<[u8]>) -> &mut Self {
        self.push(name, value.as_ref(), Form::Quoted)
    }

    /// Sets a module's own words before the fields, such as `avc:  denied  { read } for `.
    pub(crate) fn opening(&mut self, words: impl Display) -> &mut Self {
        let allowed = |c| c == ' ' || u8::try_from(c).is_ok_and(is_inert);
        let words = words.to_string();
        let words = words.chars().take(MAX_VALUE_BYTES);
        self.opening = words.map(|c| if allowed(c) { c } else { '?' }).collect();
        self
    }

    /// The fields that `add` appends stay behind all others, even those that are appended later.
    pub(super) fn trailing(&mut self, add: impl FnOnce(&mut Self)) {
        let leading = self.fields.len() - self.trailing;
        self.trailing = 0;
        add(self);
        self.trailing = self.fields.len() - leading;
    }

    fn push(&mut self, name: &str, whole: &[u8], plain: Form) -> &mut Self {
        if self.fields.len() == MAX_FIELDS {
            self.omitted += 1;
            if self.trailing == 0 {
                return self;
            }
            self.fields.pop();
            self.trailing -= 1;
        }
        let value = whole[..whole.len().min(MAX_VALUE_BYTES)].to_vec();
        let is_plain = value.iter().copied().all(is_inert);
        let field = Field {
            name: name.into(),
            value,
            length: whole.len(),
            form: if is_plain { plain } else { Form::Hex },
        };
        self.fields.insert(self.fields.len() - self.trailing, field);
        self
    }

    /// The record's fields, as Linux frames a message from `sender`.
    pub(super) fn body(&self, sender: SenderIds) -> Body {
        let mut body = Body::new();
        body.sender(sender);
        let mut inner = Body::new();
        inner.text(&self.opening);
        let mut omitted = self.omitted;
        let (leading, trailing) = self.fields.split_at(self.fields.len() - self.trailing);
        for all in [leading, trailing] {
            let (fields, widest) = fit(all, FIELDS_BYTES.saturating_sub(inner.len()));
            for field in fields {
                field.write(&mut inner, widest);
            }
            omitted += all.len() - fields.len();
        }
        if omitted > 0 {
            inner.field("omitted", omitted);
        }
        match self.outcome {
            Outcome::Success => inner.field("res", "success"),
            Outcome::Failure => inner.field("res", "failed"),
        };
        body.text(format_args!(" msg='{}'", inner.into_string()));
        body
    }
}

impl Field {
    /// As much of the value as takes at most `widest` characters.
    fn shown(&self, widest: usize) -> &[u8] {
        let most = match self.form {
            Form::Hex => widest / 2,
            Form::Bare | Form::Quoted => widest,
        };
        &self.value[..self.value.len().min(most)]
    }

    /// At least what [`write`](Self::write) appends.
    fn size(&self, widest: usize) -> usize {
        let shown = self.shown(widest).len();
        let value = match self.form {
            Form::Hex => 2 * shown,
            Form::Bare | Form::Quoted => shown + 2,
        };
        let length = match shown < self.length {
            true => " _len=".len() + self.name.len() + self.length.ilog10() as usize + 1,
            false => 0,
        };
        " =".len() + self.name.len() + value + length
    }

    fn write(&self, body: &mut Body, widest: usize) {
        let (name, shown) = (&self.name, self.shown(widest));
        match self.form {
            Form::Bare => body.field(name, String::from_utf8_lossy(shown)),
            Form::Quoted => body.untrusted(name, shown),
            Form::Hex => body.hex(name, shown),
        };
        if shown.len() < self.length {
            body.field(format_args!("{name}_len"), self.length);
        }
    }
}

/// The fields that fit in `room`, and the width that their values are cut to. Cutting the longest
/// first means that one long value cannot push another field off the line.
fn fit(mut fields: &[Field], room: usize) -> (&[Field], usize) {
    let fits = |fields: &[Field], widest| {
        fields.iter().map(|field| field.size(widest)).sum::<usize>() <= room
    };
    let mut widest = 2 * MAX_VALUE_BYTES;
    while !fits(fields, widest) {
        match widest > MIN_VALUE_BYTES {
            true => widest = MIN_VALUE_BYTES.max(widest - widest / 8),
            false => fields = &fields[..fields.len() - 1],
        }
    }
    (fields, widest)
}

/// Whether no reader gives this byte a meaning inside a message's value.
fn is_inert(byte: u8) -> bool {
    byte.is_ascii_graphic() && !matches!(byte, b'"' | b'\'' | b'=')
}

/// A name that no reader takes for another.
fn harmless(name: &str) -> String {
    let allowed = |c: char| c.is_ascii_alphanumeric() || "_-.[]".contains(c);
    let name = name.chars().take(MAX_NAME_BYTES);
    let mut name: String = name.map(|c| if allowed(c) { c } else { '_' }).collect();
    // `res_` gains one too, so that it stays apart from `res`.
    let stem = name.trim_end_matches('_');
    if stem.is_empty() || stem == "omitted" || readers::claim_in_message(stem) {
        name.push('_');
    }
    name
}
