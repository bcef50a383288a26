//! One line of auditctl's syntax.

use super::field::{About, Condition, FIELDS, LABELS, OPS, Op, Side, named};
use super::rule::{Action, ArchTest, List, Rule, Scope, Watch};
use super::{Enabled, Failure, value};
use crate::audit::calls::{CALLS, CallSet, Perm};
use crate::audit::error::quoted;
use crate::{Arch, LabelPart};

/// Linux's `AUDIT_MAX_FIELDS` and `AUDIT_MAX_KEY_LEN`, and ten times its default wait.
const MAX_FIELDS: usize = 64;
const MAX_KEY_BYTES: usize = 256;
const MAX_WAIT_MILLIS: u32 = 600_000;
const MAX_LINE_BYTES: usize = 16 << 10;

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
    let mut words = words.iter().map(String::as_str);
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

/// Splits at white space. As in auditctl there is no quoting, but `\ ` is a space in a word.
fn words(text: &str) -> Result<Vec<String>, String> {
    let mut words = vec![String::new()];
    let mut chars = text.chars().peekable();
    while let Some(c) = chars.next() {
        let last = words.len() - 1;
        match c {
            '\\' if chars.next_if_eq(&' ').is_some() => words[last].push(' '),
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
        [b'-', b'-', ..] => Ok(word
            .split_once('=')
            .map_or((word, None), |(option, value)| (option, Some(value)))),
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
    head: Option<(Verb, List, Action)>,
    watched: Option<&'a str>,
    calls: Vec<&'a str>,
    fields: Vec<(&'a str, Op, &'a str)>,
    comparisons: Vec<(&'a str, Op, &'a str)>,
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
            "-S" => self.calls.extend(value()?.split(',')),
            "-F" => self.fields.push(split_test(value()?)?),
            "-C" => self.comparisons.push(split_test(value()?)?),
            "-p" => self.fields.push(("perm", Op::Equal, value()?)),
            "-k" => self.fields.push(("key", Op::Equal, value()?)),
            "-b" | "-r" | "-e" | "-f" | "--backlog_wait_time" => {
                self.commands.push(setting(option, value()?)?);
            }
            _ => return Err(format!("{} is not an option for rules", quoted(option))),
        }
        Ok(())
    }

    fn begin(&mut self, verb: Verb, (list, action): (List, Action)) -> Result<(), String> {
        match self.head.replace((verb, list, action)) {
            Some(_) => Err("a line can have only one of -a, -A, -d, -w and -W".into()),
            None => Ok(()),
        }
    }

    fn begin_watch(&mut self, verb: Verb, path: &'a str) -> Result<(), String> {
        self.watched = Some(path);
        self.begin(verb, (List::Exit, Action::Always))
    }

    fn finish(mut self, machine: Arch) -> Result<Vec<Command>, String> {
        let only_fields = self.calls.is_empty() && self.comparisons.is_empty();
        let command = match (self.head, self.delete_all, &self.fields[..]) {
            (Some((verb, list, action)), false, _) => verb(self.rule(list, action, machine)?),
            (None, false, []) if only_fields => return Ok(self.commands),
            (None, true, []) if only_fields => Command::DeleteAll(None),
            (None, true, [("key", Op::Equal, key)]) if only_fields => {
                Command::DeleteAll(Some((*key).into()))
            }
            (_, true, _) => return Err("-D goes alone or with one -k".into()),
            (None, false, _) => return Err("a rule needs one of -a, -A, -d, -w and -W".into()),
        };
        // First, so that a refused rule leaves the whole line without effect.
        self.commands.insert(0, command);
        Ok(self.commands)
    }

    fn rule(&self, list: List, action: Action, machine: Arch) -> Result<Rule, String> {
        if self.fields.len() + self.comparisons.len() > MAX_FIELDS {
            return Err(format!("a rule can have at most {MAX_FIELDS} fields"));
        }
        let mut rule = Rule {
            list,
            action,
            arch: None,
            numbering: machine,
            calls: CallSet::ALL,
            watch: None,
            perm: None,
            conditions: Vec::new(),
            keys: Vec::new(),
        };
        for &(name, op, text) in &self.fields {
            add_field(&mut rule, name, op, text, machine)?;
        }
        for &(left, op, right) in &self.comparisons {
            rule.conditions.push(comparison(list, left, op, right)?);
        }
        if !self.calls.is_empty() {
            require(About::Call, "-S", list)?;
            rule.calls = call_set(&self.calls, rule.numbering)?;
        }
        if rule.joined_keys().len() > MAX_KEY_BYTES {
            return Err(format!("the keys are longer than {MAX_KEY_BYTES} bytes"));
        }
        if let Some(path) = self.watched {
            let plain = rule.arch.is_none() && rule.watch.is_none() && rule.conditions.is_empty();
            if !plain || !self.calls.is_empty() {
                return Err("a watch takes only -p and -k; use -a always,exit -F path=...".into());
            }
            let (path, scope) = (value::path(path)?, Scope::Either);
            rule.watch = Some(Watch { path, scope });
            rule.perm.get_or_insert(Perm::all());
        }
        if matches!(list, List::Exclude | List::Filesystem) && rule.conditions.is_empty() {
            return Err(format!("a rule on the {} list needs -F", list.name()));
        }
        Ok(rule)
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
        let list = List::ALL.into_iter().find(|known| known.name() == list)?;
        let actions = [("always", Action::Always), ("never", Action::Never)];
        Some((list, named(&actions, action)?))
    };
    (text.split_once(','))
        .and_then(|(a, b)| read(a, b).or_else(|| read(b, a)))
        .ok_or_else(|| {
            format!(
                "expected always or never, a comma, and one of the lists exit, task, exclude, \
                 user and filesystem; found {}",
                quoted(text)
            )
        })
}

fn split_test(text: &str) -> Result<(&str, Op, &str), String> {
    let (name, rest) = text.split_at(text.find(['=', '!', '<', '>', '&']).unwrap_or(0));
    OPS.iter()
        .find_map(|(symbol, op)| Some((name, *op, rest.strip_prefix(symbol)?)))
        .filter(|(name, _, value)| !name.is_empty() && !value.is_empty())
        .ok_or_else(|| {
            let text = quoted(text);
            format!("expected a field, an operator and a value without spaces, found {text}")
        })
}

fn add_field(rule: &mut Rule, name: &str, op: Op, text: &str, machine: Arch) -> Result<(), String> {
    let list = rule.list;
    if let Some(field) = named(FIELDS, name) {
        require(field.about(), name, list)?;
        if name == "filetype" {
            equality(name, op)?;
        }
        let number = value::parse(field, text)?;
        rule.conditions.push(Condition::Number(field, op, number));
        return Ok(());
    }
    if let Some((side, part)) = named(LABELS, name) {
        match side {
            Side::Subject => require(About::Task, name, list)?,
            Side::Object => require(About::Files, name, list)?,
        }
        if !matches!(part, LabelPart::Low | LabelPart::High) {
            equality(name, op)?;
        } else if matches!(op, Op::AnyBit | Op::AllBits) {
            return Err(format!("{name} cannot be tested with {op}"));
        }
        (rule.conditions).push(Condition::Label(side, part, op, text.into()));
        return Ok(());
    }
    match name {
        "key" | "path" | "dir" | "perm" if op != Op::Equal => {
            Err(format!("{name} takes only =, not {op}"))
        }
        "key" => {
            rule.keys.push(text.into());
            Ok(())
        }
        "exe" => {
            require(About::Task, name, list)?;
            (rule.conditions).push(Condition::Exe(equality(name, op)?, value::path(text)?));
            Ok(())
        }
        "arch" => {
            require(About::Call, name, list)?;
            let (arch, equal) = (value::arch(text, machine)?, equality(name, op)?);
            rule.numbering = arch;
            once(&mut rule.arch, ArchTest { arch, equal }, "arch")
        }
        "perm" => {
            require(About::Call, name, list)?;
            once(&mut rule.perm, value::perm(text)?, "-p or perm")
        }
        "path" if text.ends_with('/') => Err("path names a file; for a tree use dir".into()),
        "path" | "dir" => {
            require(About::Files, name, list)?;
            let scope = if name == "dir" {
                Scope::Tree
            } else {
                Scope::File
            };
            let path = value::path(text)?;
            once(&mut rule.watch, Watch { path, scope }, "path or dir")
        }
        _ => Err(format!("unknown field {}", quoted(name))),
    }
}

fn comparison(list: List, left: &str, op: Op, right: &str) -> Result<Condition, String> {
    let id = |name: &str| {
        let field = named(FIELDS, name).filter(|field| field.is_user() || field.is_group());
        let field = field.ok_or_else(|| format!("-C cannot compare {}", quoted(name)))?;
        require(field.about(), name, list).map(|()| field)
    };
    let (left, right) = (id(left)?, id(right)?);
    if left == right || left.is_user() != right.is_user() {
        return Err(format!("-C cannot compare {left} with {right}"));
    }
    let equal = equality("-C", op)?;
    Ok(Condition::Compare(left.min(right), equal, left.max(right)))
}

fn call_set(names: &[&str], arch: Arch) -> Result<CallSet, String> {
    let mut calls = CallSet::NONE;
    for &name in names {
        let number = (arch.call_number(name)).or_else(|| value::number(name).map(|n| n as usize));
        match number {
            _ if name == "all" => calls = CallSet::ALL,
            Some(number) if number < CALLS - 1 => calls.insert(number),
            Some(_) => return Err(format!("call numbers end at {}, below {name}", CALLS - 2)),
            None => {
                let (name, machine) = (quoted(name), arch.machine_name());
                return Err(format!("unknown system call {name} on {machine}"));
            }
        }
    }
    Ok(calls)
}

fn require(about: About, name: &str, list: List) -> Result<(), String> {
    match about.is_known_on(list) {
        true => Ok(()),
        false => Err(format!("{name} cannot be used on the {} list", list.name())),
    }
}

/// True for `=`, false for `!=`.
fn equality(name: &str, op: Op) -> Result<bool, String> {
    match op {
        Op::Equal | Op::NotEqual => Ok(op == Op::Equal),
        _ => Err(format!("{name} takes only = and !=, not {op}")),
    }
}

fn once<T>(place: &mut Option<T>, value: T, name: &str) -> Result<(), String> {
    match place.replace(value) {
        Some(_) => Err(format!("a rule can have only one {name}")),
        None => Ok(()),
    }
}
