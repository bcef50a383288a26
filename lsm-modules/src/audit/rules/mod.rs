//! Rules in auditctl's syntax, and the lists and settings that they build.

mod field;
mod files;
mod lint;
mod parse;
mod rule;
mod value;

use std::collections::{BTreeMap, HashMap};
use std::fmt;
use std::path::Path;
use std::sync::Arc;

pub(super) use field::{About, Condition, Field, Op, Side};
use parse::Command;
pub use rule::Rule;
pub(super) use rule::{Action, List, Scope};

use super::error::{Cause, Origin};
use super::{Error, Problem};
use crate::Arch;
use crate::record::Limits;

/// The compiled filter numbers rules with 16 bits.
const MAX_RULES: usize = 65_000;

/// Rules and settings, as a series of auditctl commands leaves them.
///
/// It is only a value: [`Config::rules`](super::Config::rules) and
/// [`Audit::replace`](super::Audit::replace) put one in force. `Display` gives a rule file that
/// loads as the same set.
#[derive(Clone, Debug)]
pub struct RuleSet {
    machine: Arch,
    /// Each list's rules by position. Prepending takes a position below the lowest.
    lists: [BTreeMap<i64, Listed>; List::ALL.len()],
    positions: HashMap<Arc<Rule>, i64>,
    pub(super) settings: Settings,
    on_error: OnError,
    waived: Vec<Problem>,
}

#[derive(Clone, Debug)]
struct Listed {
    rule: Arc<Rule>,
    origin: Origin,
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

    /// An empty set for another machine, which decides what `b64` means, and what call names mean
    /// in a rule without `arch`.
    pub fn for_machine(machine: Arch) -> Self {
        Self {
            machine,
            lists: Default::default(),
            positions: HashMap::new(),
            settings: Settings::default(),
            on_error: OnError::Stop,
            waived: Vec::new(),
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
        let texts = (files::list(path)?.into_iter())
            .map(|file| Ok((files::read(&file)?, Arc::<Path>::from(file))))
            .collect::<Result<Vec<_>, Error>>()?;
        let (mut first, mut last) = (None, None);
        let mut middle = Vec::new();
        for step in (texts.iter()).flat_map(|(text, file)| steps(text, Some(file.clone()), machine))
        {
            match step.1 {
                Ok(Command::DeleteAll(None)) => first = Some(step),
                Ok(Command::Enabled(_)) => last = Some(step),
                _ => middle.push(step),
            }
        }
        self.run(first.into_iter().chain(middle).chain(last))
    }

    /// Runs the commands in `text`, one to a line.
    ///
    /// # Errors
    ///
    /// [`Error::Rules`] for the first line that is refused, or after `-c` for all of them. As with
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
    pub fn waived(&self) -> &[Problem] {
        &self.waived
    }

    /// The rules that can never match, each with the reason.
    pub fn warnings(&self) -> Vec<Problem> {
        lint::warnings(self)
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
        self.positions.contains_key(rule)
    }

    /// A copy to run more commands on, which an earlier `-i`, `-c` or `-e 2` does not affect.
    pub(super) fn reopened(&self) -> Self {
        let mut set = self.clone();
        set.on_error = OnError::Stop;
        set.waived.clear();
        if set.settings.enabled == Enabled::Locked {
            set.settings.enabled = Enabled::On;
        }
        set
    }

    fn listed(&self, list: List) -> impl Iterator<Item = &Listed> {
        self.lists[list as usize].values()
    }

    fn run(&mut self, steps: impl Iterator<Item = Step>) -> Result<(), Error> {
        let mut refused = Vec::new();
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
        match refused.is_empty() {
            true => Ok(()),
            false => Err(Error::Rules(refused)),
        }
    }

    fn execute(&mut self, command: Command, origin: &Origin) -> Result<(), Cause> {
        let settings = &mut self.settings;
        match command {
            Command::IgnoreErrors => self.on_error = OnError::Ignore,
            Command::ContinueOnError => self.on_error = OnError::Continue,
            _ if settings.enabled == Enabled::Locked => return Err(Cause::Locked),
            Command::Backlog(records) => settings.limits.backlog = records,
            Command::BacklogWait(millis) => settings.limits.wait_millis = millis,
            Command::Rate(records) => settings.limits.per_second = records,
            Command::Failure(failure) => settings.failure = failure,
            Command::Enabled(enabled) => settings.enabled = enabled,
            Command::LoginuidImmutable => settings.loginuid_immutable = true,
            Command::Append(rule) => {
                let last = self.lists[rule.list as usize].last_key_value();
                self.insert(last.map_or(0, |(last, _)| last + 1), rule, origin)?;
            }
            Command::Prepend(rule) => {
                let first = self.lists[rule.list as usize].first_key_value();
                self.insert(first.map_or(0, |(first, _)| first - 1), rule, origin)?;
            }
            Command::Delete(rule) => {
                let position = (rule.spellings()).find_map(|rule| self.positions.remove(&rule));
                self.lists[rule.list as usize].remove(&position.ok_or(Cause::NoSuchRule)?);
            }
            Command::DeleteAll(key) => {
                let kept = |rule: &Rule| key.as_ref().is_some_and(|key| !rule.keys.contains(key));
                self.positions.retain(|rule, _| kept(rule));
                for list in &mut self.lists {
                    list.retain(|_, listed| kept(&listed.rule));
                }
            }
        }
        Ok(())
    }

    fn insert(&mut self, position: i64, rule: Rule, origin: &Origin) -> Result<(), Cause> {
        let list = &mut self.lists[rule.list as usize];
        if let Some(twin) = rule.spellings().find_map(|rule| self.positions.get(&rule)) {
            return Err(Cause::Duplicate(list[twin].origin.clone()));
        }
        if self.positions.len() == MAX_RULES {
            return Err(Cause::Other(format!("there are already {MAX_RULES} rules")));
        }
        let (rule, origin) = (Arc::new(rule), origin.clone());
        self.positions.insert(Arc::clone(&rule), position);
        list.insert(position, Listed { rule, origin });
        Ok(())
    }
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
