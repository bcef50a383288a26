//! The `[[rule]]` tables of a file.

use std::borrow::Cow;
use std::fmt;

use toml::Spanned;
use toml::de::{DeString, DeTable, DeValue};

use super::source::{Source, Text};
use crate::cel::error::Error;
use crate::cel::lang::did_you_mean;

const KEYS: [&str; 5] = ["name", "hook", "deny", "audit", "permissive"];
const MOST_NAME_BYTES: usize = 128;
/// In a file whose every TOML error is listed. The list can take 100 times the file's size.
const MOST_SEARCHED_BYTES: usize = 256 << 10;

/// What a rule does when its condition is true, or cannot be evaluated.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Action {
    /// Denies the call.
    Deny,
    /// Tells observers that it would deny, and lets the call go on.
    Permissive,
    /// Writes a record once the call's outcome is known.
    Audit,
}

impl fmt::Display for Action {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Deny => "deny",
            Self::Permissive => "permissive deny",
            Self::Audit => "audit",
        })
    }
}

/// A rule as its file has it, not yet checked against any hook.
pub struct Written<'a> {
    /// The offset of its `[[rule]]`.
    pub start: usize,
    pub name: Text<'a>,
    pub hook: Text<'a>,
    pub action: Action,
    pub condition: Text<'a>,
}

pub fn parse(source: &Source) -> Result<Vec<Written<'_>>, Error> {
    let document = DeTable::parse(source.text()).map_err(|error| not_toml(source, error))?;
    let mut rules = None;
    for (key, value) in in_order(document.into_inner()) {
        let message = match (&**key.get_ref(), value.into_inner()) {
            ("rule", DeValue::Array(tables)) => {
                rules = Some(tables);
                continue;
            }
            ("rule", _) => "start each rule with `[[rule]]`, in double brackets".into(),
            (key, _) if KEYS.contains(&key) => format!("`{key}` needs a `[[rule]]` above it"),
            (key, _) => format!("unknown key `{key}`; a file has only `[[rule]]` tables"),
        };
        return Err(source.mistake(key.span().start, message));
    }
    // An editor or a copy that has not finished leaves just such a file.
    let advice = "the file has no `[[rule]]`; if that is meant, write `rule = []`";
    let rules = rules.ok_or_else(|| source.mistake(0, advice))?;
    (rules.into_iter().map(|table| rule(source, table))).collect()
}

fn not_toml(source: &Source, mut error: toml::de::Error) -> Error {
    // The parser looks inside strings last, so it blames the line after one that is left open.
    if source.text().len() <= MOST_SEARCHED_BYTES {
        let (_, errors) = DeTable::parse_recoverable(source.text());
        let start = |error: &toml::de::Error| error.span().map_or(usize::MAX, |span| span.start);
        error = errors.into_iter().min_by_key(start).unwrap_or(error);
    }
    let offset = error.span().map_or(0, |span| span.start);
    let before = source.text().get(..offset).unwrap_or_default();
    let line = before.rsplit('\n').next().unwrap_or_default();
    let advice = match line.split_once('=').map(|(key, _)| key.trim()) {
        Some("deny" | "audit") => {
            "; between ''' and ''', a condition can have quotes, backslashes and line breaks"
        }
        _ => "",
    };
    source.mistake(offset, format!("bad TOML: {}{advice}", error.message()))
}

fn rule<'a>(source: &Source, table: Spanned<DeValue<'a>>) -> Result<Written<'a>, Error> {
    let start = table.span().start;
    let DeValue::Table(table) = table.into_inner() else {
        return Err(source.mistake(start, "a rule is a table: start it with `[[rule]]`"));
    };
    let (mut name, mut hook, mut condition, mut permissive) = (None, None, None, false);
    for (key, value) in in_order(table) {
        let (key_start, start) = (key.span().start, value.span().start);
        let text = |value: Cow<'a, str>| Text { value, start };
        match (&**key.get_ref(), value.into_inner()) {
            ("name", DeValue::String(value)) => name = Some(text(value)),
            ("hook", DeValue::String(value)) => hook = Some(text(value)),
            ("deny" | "audit", _) if condition.is_some() => {
                let message = "a rule has `deny` or `audit`, not both; write two rules";
                return Err(source.mistake(key_start, message));
            }
            ("deny", DeValue::String(value)) => condition = Some((Action::Deny, text(value))),
            ("audit", DeValue::String(value)) => condition = Some((Action::Audit, text(value))),
            ("permissive", DeValue::Boolean(value)) => permissive = value,
            (key, value) if KEYS.contains(&key) => {
                let wanted = match key {
                    "permissive" => "`true` or `false`, without quotes",
                    "hook" => "the name of one hook, in quotes",
                    "name" => "text in quotes",
                    _ => "a condition in quotes, such as 'true'",
                };
                let message = format!("`{key}` takes {wanted}, not this {}", value.type_str());
                return Err(source.mistake(start, message));
            }
            (key, _) => {
                let advice = did_you_mean(key, KEYS).unwrap_or_default();
                return Err(source.mistake(key_start, format!("unknown key `{key}`; {advice}")));
            }
        }
    }

    let missing = |what| source.mistake(start, format!("this rule needs {what}"));
    let name = name.ok_or_else(|| missing("a `name`"))?;
    let hook = hook.ok_or_else(|| missing("a `hook`"))?;
    let (action, condition) = condition.ok_or_else(|| missing("`deny` or `audit`"))?;
    if name.value.trim().is_empty()
        || name.value.len() > MOST_NAME_BYTES
        || name.value.contains(char::is_control)
    {
        let message = "a rule's name has 1 to 128 bytes, and no control character";
        return Err(source.mistake(name.start, message));
    }
    Ok(Written {
        start,
        name,
        hook,
        action: match action {
            Action::Deny if permissive => Action::Permissive,
            action => action,
        },
        condition,
    })
}

/// A table's entries as the file has them, so that the first mistake is the one reported.
fn in_order(table: DeTable<'_>) -> Vec<(Spanned<DeString<'_>>, Spanned<DeValue<'_>>)> {
    let mut entries: Vec<_> = table.into_iter().collect();
    entries.sort_by_key(|(key, _)| key.span().start);
    entries
}
