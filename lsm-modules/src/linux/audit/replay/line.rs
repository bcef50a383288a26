//! One line of an `audit.log`.

use std::borrow::Cow;

use crate::Dev;
use crate::linux::audit::error::quoted;
use crate::record::RecordType;

/// Starts the interpreted copy of the fields in a log of format `ENRICHED`.
const ENRICHMENT: u8 = 0x1d;

pub(super) struct Line<'a> {
    /// The node and the stamp, which together name the event.
    pub(super) event: (&'a str, &'a str),
    pub(super) serial: u64,
    /// `None` for a name that is newer than this program.
    pub(super) kind: Option<RecordType>,
    pub(super) fields: Fields<'a>,
}

/// The text before any enrichment. Linux writes names that are not ASCII in hex.
pub(super) fn text(bytes: &[u8]) -> Result<Cow<'_, str>, String> {
    if bytes.trim_ascii().contains(&b'\r') {
        return Err("the line has a carriage return inside it; end lines with LF or CRLF".into());
    }
    let raw = bytes.split(|&byte| byte == ENRICHMENT).next();
    Ok(String::from_utf8_lossy(raw.unwrap_or_default()))
}

/// `None` for a blank line, and for the separators that `ausearch` prints.
pub(super) fn parse(text: &str) -> Result<Option<Line<'_>>, String> {
    let text = text.trim_start_matches('\u{feff}').trim();
    if text.is_empty() || text == "----" || text.starts_with("time->") {
        return Ok(None);
    }
    let expected = || {
        format!(
            "expected `type=... msg=audit(TIME:SERIAL):`, found {}",
            quoted(text)
        )
    };
    let (head, rest) = text.split_once("msg=audit(").ok_or_else(expected)?;
    let (stamp, body) = rest.split_once(')').ok_or_else(expected)?;
    let (time, serial) = stamp.rsplit_once(':').ok_or_else(expected)?;
    if time.contains(' ') {
        return Err("the log was interpreted by `ausearch -i`; use `ausearch --raw`".into());
    }
    let head = Fields::new(head);
    Ok(Some(Line {
        event: (head.get("node").unwrap_or_default(), stamp),
        serial: serial.parse().map_err(|_| expected())?,
        kind: RecordType::from_name(head.get("type").ok_or_else(expected)?),
        fields: Fields::new(body),
    }))
}

pub(super) struct Fields<'a>(Vec<(&'a str, &'a str)>);

impl<'a> Fields<'a> {
    /// Stops at `msg=`: what follows is a program's own text.
    fn new(text: &'a str) -> Self {
        let fields = text
            .split_whitespace()
            .filter_map(|word| word.split_once('='));
        Self(fields.take_while(|(name, _)| *name != "msg").collect())
    }

    pub(super) fn get(&self, name: &str) -> Option<&'a str> {
        let field = self.0.iter().find(|field| field.0 == name);
        field.map(|field| field.1)
    }

    /// `None` if the field is absent, and an error if `read` cannot make sense of it.
    fn read<T>(
        &self,
        name: &str,
        read: impl FnOnce(&str) -> Option<T>,
    ) -> Result<Option<T>, String> {
        let malformed = |text| format!("the value of {name} is malformed: {}", quoted(text));
        (self
            .get(name)
            .map(|text| read(text).ok_or_else(|| malformed(text))))
        .transpose()
    }

    pub(super) fn number<T: TryFrom<u64>>(
        &self,
        name: &str,
        radix: u32,
    ) -> Result<Option<T>, String> {
        self.read(name, |text| {
            let text = if text == "-1" { "4294967295" } else { text };
            u64::from_str_radix(text, radix).ok()?.try_into().ok()
        })
    }

    pub(super) fn required<T: TryFrom<u64>>(&self, name: &str, radix: u32) -> Result<T, String> {
        (self.number(name, radix)?).ok_or_else(|| format!("the record has no {name}"))
    }

    pub(super) fn signed(&self, name: &str) -> Result<Option<i64>, String> {
        self.read(name, |text| text.parse().ok())
    }

    pub(super) fn device(&self, name: &str) -> Result<Option<Dev>, String> {
        self.read(name, |text| {
            let (major, minor) = text.split_once(':')?;
            let part = |text| u32::from_str_radix(text, 16).ok();
            Some(Dev::new(part(major)?, part(minor)?))
        })
    }

    /// A value that is quoted or in hex; empty if it is absent or null.
    pub(super) fn bytes(&self, name: &str) -> Result<Vec<u8>, String> {
        let value = self.read(name, |text| match text.strip_prefix('"') {
            Some(rest) => Some(rest.strip_suffix('"')?.into()),
            None if matches!(text, "(null)" | "(none)" | "?") => Some(Vec::new()),
            None => hex::decode(text).ok(),
        });
        value.map(Option::unwrap_or_default)
    }
}
