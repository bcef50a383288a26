//! One line of auditctl's syntax.

use super::build::{self, Part, Test};
use super::field::{OPS, Op, named};
use super::rule::{Action, List, Rule};
use super::{Enabled, Failure, value};
use crate::Arch;
use crate::linux::audit::error::quoted;

/// Ten times Linux's default wait.
const MAX_WAIT_MILLIS: u32 = 600_000;
const MAX_LINE_BYTES: usize = 16 << 10;

const RESET_LOST: &str = "--reset-lost";
const RESET_WAIT: &str = "--reset_backlog_wait_time_actual";
const LONG_OPTIONS: [&str; 6] = [
    "--backlog_wait_time",
    "--help",
    "--loginuid-immutable",
    "--signal",
    RESET_LOST,
    RESET_WAIT,
];

pub(super) enum Command {
    Append(Rule),
    Prepend(Rule),
    Delete(Rule),
    /// Of the rules with this key, if one is given.
    DeleteAll(Option<String>),
    Backlog(u32),
    BacklogWait(u32),
    Rate(u32),
    Failure(Failure),
    Enabled(Enabled),
    LoginuidImmutable,
    IgnoreErrors,
    ContinueOnError,
    /// A line that auditctl accepts and that means nothing here, and why.
    Skip(String),
}

/// The commands of a line; none for a blank line or a comment.
pub(super) fn line(bytes: &[u8], machine: Arch) -> Result<Vec<Command>, String> {
    let bytes = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes);
    let bytes = bytes.trim_ascii();
    // Either could hide rules inside what looks like a comment.
    if bytes.contains(&0) {
        return Err("the line has a NUL byte; save the file as UTF-8 text, not UTF-16".into());
    }
    if bytes.contains(&b'\r') {
        return Err("the line has a carriage return inside it; end lines with LF or CRLF".into());
    }
    if bytes.starts_with(b"#") {
        return Ok(Vec::new());
    }
    if bytes.len() > MAX_LINE_BYTES {
        return Err(format!("the line is longer than {MAX_LINE_BYTES} bytes"));
    }
    let text = str::from_utf8(bytes).map_err(|_| "the line is not UTF-8 text")?;

    let words = words(text)?;
    let words: Vec<_> = words.iter().map(String::as_str).collect();
    let comment = words.iter().position(|word| word.starts_with('#'));
    if let Some(reason) = idle_reason(&words[..comment.unwrap_or(words.len())]) {
        return Ok(vec![Command::Skip(reason)]);
    }
    let mut words = words.into_iter();
    let mut draft = Draft::default();
    while let Some(word) = words.next().filter(|word| !word.starts_with('#')) {
        let (option, attached) = split_option(word)?;
        if attached.is_none() && draft.flag(option) {
            continue;
        }
        draft.option(option, || {
            (attached.or_else(|| words.next())).ok_or_else(|| format!("{option} needs a value"))
        })?;
    }
    draft.finish(machine)
}

/// Splits at white space. As in auditctl there is no quoting, but `\ ` is a space in a word,
/// and `\\` a backslash.
fn words(text: &str) -> Result<Vec<String>, String> {
    let mut words = vec![String::new()];
    let mut chars = text.chars().peekable();
    while let Some(c) = chars.next() {
        let last = words.len() - 1;
        match c {
            '\\' if chars.next_if_eq(&' ').is_some() => words[last].push(' '),
            '\\' if chars.next_if_eq(&'\\').is_some() => words[last].push('\\'),
            _ if c.is_whitespace() => words.push(String::new()),
            _ if c.is_control() => return Err(format!("the line has a control character, {c:?}")),
            _ => words[last].push(c),
        }
    }
    words.retain(|word| !word.is_empty());
    Ok(words)
}

/// An option, and its value if that is in the same word: `-kname` or `--option=value`.
fn split_option(word: &str) -> Result<(&str, Option<&str>), String> {
    match word.as_bytes() {
        [b'-', b'-', ..] => Ok(match word.split_once('=') {
            Some((option, value)) => (long_option(option), Some(value)),
            None => (long_option(word), None),
        }),
        [b'-', letter] if letter.is_ascii() => Ok((word, None)),
        [b'-', letter, ..] if letter.is_ascii() => Ok((&word[..2], Some(&word[2..]))),
        _ => Err(format!("expected an option, found {}", quoted(word))),
    }
}

type Verb = fn(Rule) -> Command;

/// A line's options before they are checked against each other, since they come in any order.
#[derive(Default)]
struct Draft<'a> {
    commands: Vec<Command>,
    delete_all: bool,
    head: Option<(Verb, (List, Action))>,
    watched: Option<&'a str>,
    parts: Vec<Part<'a>>,
}

impl<'a> Draft<'a> {
    fn flag(&mut self, option: &str) -> bool {
        match option {
            "-D" => self.delete_all = true,
            "-i" => self.commands.push(Command::IgnoreErrors),
            "-c" => self.commands.push(Command::ContinueOnError),
            "--loginuid-immutable" => self.commands.push(Command::LoginuidImmutable),
            _ => return false,
        }
        true
    }

    fn option(
        &mut self,
        option: &str,
        value: impl FnOnce() -> Result<&'a str, String>,
    ) -> Result<(), String> {
        match option {
            "-a" => self.begin(Command::Append, list_and_action(value()?)?)?,
            "-A" => self.begin(Command::Prepend, list_and_action(value()?)?)?,
            "-d" => self.begin(Command::Delete, list_and_action(value()?)?)?,
            "-w" => self.begin_watch(Command::Append, value()?)?,
            "-W" => self.begin_watch(Command::Delete, value()?)?,
            "-S" => self.parts.push(Part::Calls(value()?)),
            "-F" => self.parts.push(Part::Field(split_test(value()?)?)),
            "-C" => self.parts.push(Part::Comparison(split_test(value()?)?)),
            "-p" => self.parts.push(Part::Perm(value()?)),
            "-k" => self.parts.push(Part::Field(("key", Op::Equal, value()?))),
            "-b" | "-r" | "-e" | "-f" | "--backlog_wait_time" => {
                self.commands.push(setting(option, value()?)?);
            }
            _ => return Err(format!("{} is not an option for rules", quoted(option))),
        }
        Ok(())
    }

    fn begin(&mut self, verb: Verb, head: (List, Action)) -> Result<(), String> {
        match self.head.replace((verb, head)) {
            Some(_) => Err("a line can have only one of -a, -A, -d, -w and -W".into()),
            None => Ok(()),
        }
    }

    fn begin_watch(&mut self, verb: Verb, path: &'a str) -> Result<(), String> {
        self.watched = Some(path);
        self.begin(verb, (List::Exit, Action::Always))
    }

    fn finish(mut self, machine: Arch) -> Result<Vec<Command>, String> {
        let command = match (self.head, self.delete_all, &self.parts[..]) {
            (Some((verb, head)), false, _) => match self.other_machine() {
                Some(name) => Command::Skip(format!(
                    "the rule is skipped: no call here comes from {name}"
                )),
                None => verb(build::rule(head, self.watched, &self.parts, machine)?),
            },
            (None, false, []) => return Ok(self.commands),
            (None, true, []) => Command::DeleteAll(None),
            (None, true, [Part::Field(("key", Op::Equal, key))]) => {
                Command::DeleteAll(Some((*key).into()))
            }
            (_, true, _) => return Err("-D goes alone or with one -k".into()),
            (None, false, _) => return Err("a rule needs one of -a, -A, -d, -w and -W".into()),
        };
        // First, so that a refused rule leaves the whole line without effect.
        self.commands.insert(0, command);
        Ok(self.commands)
    }

    fn other_machine(&self) -> Option<&'static str> {
        self.parts.iter().find_map(|part| match part {
            Part::Field((name, Op::Equal, text)) if name.eq_ignore_ascii_case("arch") => {
                value::other_machine(text)
            }
            _ => None,
        })
    }
}

/// Why a line that auditctl accepts does nothing here, if that is so.
fn idle_reason(words: &[&str]) -> Option<String> {
    let option = match *words {
        ["-a" | "-d", head, ..] if head.split(',').any(|word| word == "possible") => {
            return Some("the rule is skipped: the action `possible` is obsolete".into());
        }
        [option @ ("-h" | "-l" | "-s" | "-t" | "-v")]
        | [option @ ("-l" | "-s"), "-i"]
        | [option @ "-l", "-k", _]
        | [option @ ("-m" | "-q"), _] => option,
        [word, ..] => match (split_option(word).ok()?, words.len()) {
            ((option @ "--signal", None), 2) | ((option @ "--signal", Some(_)), 1) => option,
            ((option @ ("--help" | RESET_LOST | RESET_WAIT), None), 1) => option,
            _ => return None,
        },
        [] => return None,
    };
    Some(format!(
        "{option} is skipped: it sets no rule and no setting"
    ))
}

/// As with `getopt_long`, a long option may be cut to a beginning that no other has.
fn long_option(word: &str) -> &str {
    let mut longer = LONG_OPTIONS.iter().filter(|long| long.starts_with(word));
    match (longer.next(), longer.next()) {
        (Some(long), None) => long,
        _ => word,
    }
}

fn setting(option: &str, text: &str) -> Result<Command, String> {
    let expected = |what: &str| format!("{option} needs {what}, not {}", quoted(text));
    let number = value::number(text).filter(|_| !text.starts_with('-'));
    Ok(match (option, number) {
        ("-e", Some(0)) => Command::Enabled(Enabled::Off),
        ("-e", Some(1)) => Command::Enabled(Enabled::On),
        ("-e", Some(2)) => Command::Enabled(Enabled::Locked),
        ("-f", Some(0)) => Command::Failure(Failure::Silent),
        ("-f", Some(1)) => Command::Failure(Failure::Report),
        ("-f", Some(2)) => Command::Failure(Failure::Panic),
        ("-e" | "-f", _) => return Err(expected("0, 1 or 2")),
        (_, None) => return Err(expected("a number from 0")),
        ("-b", Some(records)) => Command::Backlog(records),
        ("-r", Some(records)) => Command::Rate(records),
        (_, Some(millis @ ..=MAX_WAIT_MILLIS)) => Command::BacklogWait(millis),
        _ => return Err(expected(&format!("at most {MAX_WAIT_MILLIS}"))),
    })
}

fn list_and_action(text: &str) -> Result<(List, Action), String> {
    let read = |list: &str, action: &str| {
        let list = List::ALL
            .into_iter()
            .find(|known| known.name().eq_ignore_ascii_case(list))?;
        let actions = [("always", Action::Always), ("never", Action::Never)];
        Some((list, named(&actions, action)?))
    };
    (text.split_once(','))
        .and_then(|(a, b)| read(a, b).or_else(|| read(b, a)))
        .ok_or_else(|| {
            format!(
                "expected always or never, a comma, and one of the lists exit, task, exclude, \
                 user, filesystem and io_uring; found {}",
                quoted(text)
            )
        })
}

fn split_test(text: &str) -> Result<Test<'_>, String> {
    let (name, rest) = text.split_at(text.find(['=', '!', '<', '>', '&']).unwrap_or(0));
    OPS.iter()
        .find_map(|(symbol, op)| Some((name, *op, rest.strip_prefix(symbol)?)))
        .filter(|(name, _, value)| !name.is_empty() && !value.is_empty())
        .ok_or_else(|| {
            let text = quoted(text);
            format!("expected a field, an operator and a value without spaces, found {text}")
        })
}
