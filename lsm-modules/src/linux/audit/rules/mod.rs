//! Rules in auditctl's syntax, and the lists and settings that they build.

mod build;
mod field;
mod files;
mod lint;
mod lists;
mod parse;
mod problems;
mod reading;
mod rule;
mod value;

use std::cell::Cell;
use std::path::Path;
use std::sync::Arc;
use std::{fmt, iter};

pub(super) use field::{About, Condition, Field, Op, Side};
use files::RuleFile;
use lists::{End, Listed, Lists};
use parse::Command;
use problems::Problems;
pub(super) use reading::Reading;
pub use rule::Rule;
pub(super) use rule::{Action, List, Scope};

use super::error::{Cause, Origin};
use super::{Error, Problem};
use crate::Arch;
use crate::record::Limits;

/// Rules and settings, as a series of auditctl commands leaves them.
///
/// It is only a value: [`Config::rules`](super::Config::rules) and
/// [`Audit::replace`](super::Audit::replace) put one in force. `Display` gives a rule file that
/// loads as the same set.
#[derive(Clone, Debug)]
pub struct RuleSet {
    machine: Arch,
    lists: Lists,
    pub(super) settings: Settings,
    on_error: OnError,
    waived: Problems,
    skipped: Problems,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Settings {
    pub(super) enabled: Enabled,
    pub(super) failure: Failure,
    pub(super) limits: Limits,
    pub(super) loginuid_immutable: bool,
}

/// `-e`, with Linux's numbers.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum Enabled {
    Off,
    #[default]
    On,
    Locked,
}

/// `-f`, with Linux's numbers.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum Failure {
    Silent,
    #[default]
    Report,
    Panic,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum OnError {
    Stop,
    /// `-c`.
    Continue,
    /// `-i`.
    Ignore,
}

type Step = (Origin, Result<Command, String>);

impl RuleSet {
    /// No rules, and the default settings.
    pub fn new() -> Self {
        Self::for_machine(Arch::DEFAULT)
    }

    /// An empty set for another machine, which decides what `b32` and `b64` mean, and what call names mean
    /// in a rule without `arch`.
    pub fn for_machine(machine: Arch) -> Self {
        Self {
            machine,
            lists: Lists::default(),
            settings: Settings::default(),
            on_error: OnError::Stop,
            waived: Problems::default(),
            skipped: Problems::default(),
        }
    }

    /// The rules in a file or a `rules.d` folder.
    ///
    /// # Errors
    ///
    /// As [`read`](Self::read).
    pub fn load(path: impl AsRef<Path>) -> Result<Self, Error> {
        let mut set = Self::new();
        set.read(path).map(|()| set)
    }

    /// The rules in `text`.
    ///
    /// # Errors
    ///
    /// As [`apply`](Self::apply).
    pub fn parse(text: impl AsRef<[u8]>) -> Result<Self, Error> {
        let mut set = Self::new();
        set.apply(text).map(|()| set)
    }

    /// Runs the commands in a file, or in a folder's `*.rules` files.
    ///
    /// A folder is merged as by `augenrules`: its files are taken in the order of `ls -v`, a plain
    /// `-D` counts as the first line and the last `-e` as the last.
    ///
    /// # Errors
    ///
    /// [`Error::Read`], or as [`apply`](Self::apply).
    pub fn read(&mut self, path: impl AsRef<Path>) -> Result<(), Error> {
        let (path, machine) = (path.as_ref(), self.machine);
        if !path.is_dir() {
            return self.run(steps(&files::read(path)?, Some(path.into()), machine));
        }
        let files = files::read_folder(path)?;
        let all =
            (files.iter()).flat_map(|file| steps(&file.text, Some(file.path.clone()), machine));
        let first = files
            .iter()
            .find_map(|file| plain_delete_all(file, machine));
        let last = Cell::new(None);
        let middle = all.filter_map(|step| match step.1 {
            Ok(Command::DeleteAll(None)) => None,
            Ok(Command::Enabled(_)) => {
                last.set(Some(step));
                None
            }
            _ => Some(step),
        });
        self.run((first.into_iter().chain(middle)).chain(iter::from_fn(|| last.take())))
    }

    /// Runs the commands in `text`, one to a line.
    ///
    /// # Errors
    ///
    /// [`Error::Rules`] for the first line that is refused, or after `-c` for more. As with
    /// auditctl, the lines that were accepted keep their effect. After `-i` a refused line is no
    /// error, and is added to [`waived`](Self::waived).
    pub fn apply(&mut self, text: impl AsRef<[u8]>) -> Result<(), Error> {
        self.run(steps(text.as_ref(), None, self.machine))
    }

    /// The rules, list by list and each list in its order.
    pub fn rules(&self) -> impl Iterator<Item = &Rule> {
        List::ALL.into_iter().flat_map(|list| self.list(list))
    }

    /// The lines that were refused, and skipped because of `-i`. Show them to the administrator.
    ///
    /// After the first 100, one last problem counts the rest.
    pub fn waived(&self) -> &[Problem] {
        &self.waived.0
    }

    /// The rules that can never match or that do not do what they seem to, and the lines that mean
    /// nothing here, each with the reason. Both are capped as [`waived`](Self::waived) is.
    pub fn warnings(&self) -> Vec<Problem> {
        [self.skipped.0.clone(), lint::warnings(self).0].concat()
    }

    /// Whether `--loginuid-immutable` was given. The host sets login ids, so it is the host's to
    /// honour.
    pub fn loginuid_immutable(&self) -> bool {
        self.settings.loginuid_immutable
    }

    pub(super) fn list(&self, list: List) -> impl Iterator<Item = &Rule> {
        self.listed(list).map(|listed| &*listed.rule)
    }

    pub(super) fn contains(&self, rule: &Rule) -> bool {
        self.lists.contains(rule)
    }

    /// The set as it would be if the watches with this action held every path, or `None` if there
    /// is no such watch.
    pub(super) fn watching_everything(&self, action: Action) -> Option<Self> {
        let is_widened = |rule: &Rule| rule.action == action && rule.watch.is_some();
        self.rules().find(|rule| is_widened(rule))?;
        let mut set = Self::for_machine(self.machine);
        set.settings = self.settings;
        for Listed { rule, origin } in List::ALL.into_iter().flat_map(|list| self.listed(list)) {
            let watch = rule.watch.clone().filter(|_| !is_widened(rule));
            let rule = Rule {
                watch,
                ..Rule::clone(rule)
            };
            // A rule that now repeats an earlier one could never match.
            let _ = set.lists.add(End::Back, rule, origin);
        }
        Some(set)
    }

    /// A copy to run more commands on, which an earlier `-i`, `-c` or `-e 2` does not affect.
    pub(super) fn reopened(&self) -> Self {
        let mut set = self.clone();
        set.on_error = OnError::Stop;
        (set.waived, set.skipped) = Default::default();
        if set.settings.enabled == Enabled::Locked {
            set.settings.enabled = Enabled::On;
        }
        set
    }

    fn listed(&self, list: List) -> impl Iterator<Item = &Listed> {
        self.lists.of(list)
    }

    fn run(&mut self, steps: impl Iterator<Item = Step>) -> Result<(), Error> {
        let mut refused = Problems::default();
        for (origin, command) in steps {
            let outcome = (command.map_err(Cause::Other)).and_then(|c| self.execute(c, &origin));
            let Err(cause) = outcome else { continue };
            let problem = Problem { origin, cause };
            match self.on_error {
                OnError::Ignore => self.waived.push(problem),
                OnError::Continue => refused.push(problem),
                OnError::Stop => return Err(Error::Rules(vec![problem])),
            }
        }
        match refused.0.is_empty() {
            true => Ok(()),
            false => Err(Error::Rules(refused.0)),
        }
    }

    fn execute(&mut self, command: Command, origin: &Origin) -> Result<(), Cause> {
        let settings = &mut self.settings;
        match command {
            Command::IgnoreErrors => self.on_error = OnError::Ignore,
            Command::ContinueOnError => self.on_error = OnError::Continue,
            Command::Skip(reason) => self.skipped.push(Problem {
                origin: origin.clone(),
                cause: Cause::Other(reason),
            }),
            _ if settings.enabled == Enabled::Locked => return Err(Cause::Locked),
            Command::Backlog(records) => settings.limits.backlog = records,
            Command::BacklogWait(millis) => settings.limits.wait_millis = millis,
            Command::Rate(records) => settings.limits.per_second = records,
            Command::Failure(failure) => settings.failure = failure,
            Command::Enabled(enabled) => settings.enabled = enabled,
            Command::LoginuidImmutable => settings.loginuid_immutable = true,
            Command::Append(rule) => self.lists.add(End::Back, rule, origin)?,
            Command::Prepend(rule) => self.lists.add(End::Front, rule, origin)?,
            Command::Delete(rule) => self.lists.delete(&rule)?,
            Command::DeleteAll(Some(key)) => self.lists.delete_by_key(&key),
            Command::DeleteAll(None) => self.lists = Lists::default(),
        }
        Ok(())
    }
}

/// The file's first `-D` without a key. Only the lines that could be one are parsed.
fn plain_delete_all(file: &RuleFile, machine: Arch) -> Option<Step> {
    let lines = file.text.split(|&byte| byte == b'\n').zip(1..);
    lines
        .filter(|(bytes, _)| bytes.windows(2).any(|pair| pair == b"-D"))
        .find_map(|(bytes, line)| {
            let command = parse::line(bytes, machine).ok()?.into_iter().next()?;
            let file = Some(file.path.clone());
            matches!(command, Command::DeleteAll(None))
                .then_some((Origin { file, line }, Ok(command)))
        })
}

fn steps(text: &[u8], file: Option<Arc<Path>>, machine: Arch) -> impl Iterator<Item = Step> {
    let lines = text.split(|&byte| byte == b'\n').zip(1..);
    lines.flat_map(move |(bytes, line)| {
        let commands = match parse::line(bytes, machine) {
            Ok(commands) => commands.into_iter().map(Ok).collect(),
            Err(cause) => vec![Err(cause)],
        };
        let file = file.clone();
        let origin = Origin { file, line };
        (commands.into_iter()).map(move |command| (origin.clone(), command))
    })
}

impl Default for RuleSet {
    fn default() -> Self {
        Self::new()
    }
}

impl fmt::Display for RuleSet {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (now, default) = (self.settings, Settings::default());
        for ((option, _, value), (_, _, default)) in
            now.numbers().into_iter().zip(default.numbers())
        {
            // Last, or it would lock the rules out.
            if option == "-e" {
                if now.loginuid_immutable {
                    writeln!(f, "--loginuid-immutable")?;
                }
                self.rules().try_for_each(|rule| writeln!(f, "{rule}"))?;
            }
            if value != default {
                writeln!(f, "{option} {value}")?;
            }
        }
        Ok(())
    }
}

impl Settings {
    /// Each numeric setting's option, its name in a `CONFIG_CHANGE` record, and its value.
    pub(super) fn numbers(&self) -> [(&'static str, &'static str, u32); 5] {
        let limits = self.limits;
        let wait = limits.wait_millis;
        [
            ("-b", "audit_backlog_limit", limits.backlog),
            ("--backlog_wait_time", "audit_backlog_wait_time", wait),
            ("-r", "audit_rate_limit", limits.per_second),
            ("-f", "audit_failure", self.failure as u32),
            ("-e", "audit_enabled", self.enabled as u32),
        ]
    }
}
