//! One parsed rule, and how it is listed.

use std::fmt::{self, Write};

use super::field::{Condition, Word};
use crate::Arch;
use crate::audit::calls::{CallSet, Perm};

/// A rule. `Display` gives it in auditctl's syntax, in a form that loads as the same rule.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Rule {
    pub(in crate::audit) list: List,
    pub(in crate::audit) action: Action,
    pub(in crate::audit) arch: Option<ArchTest>,
    /// Whose call numbers `calls` holds: the rule's architecture, or else the machine's.
    pub(in crate::audit) numbering: Arch,
    pub(in crate::audit) calls: CallSet,
    pub(in crate::audit) watch: Option<Watch>,
    pub(in crate::audit) perm: Option<Perm>,
    pub(in crate::audit) conditions: Vec<Condition>,
    pub(in crate::audit) keys: Vec<String>,
}

/// In the order of Linux's numbers, which is the order of a listing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(in crate::audit) enum List {
    User,
    Task,
    Exit,
    Exclude,
    Filesystem,
}

impl List {
    pub(super) const ALL: [Self; 5] = [
        Self::User,
        Self::Task,
        Self::Exit,
        Self::Exclude,
        Self::Filesystem,
    ];

    pub(super) fn name(self) -> &'static str {
        ["user", "task", "exit", "exclude", "filesystem"][self as usize]
    }

    /// `AUDIT_FILTER_*`.
    pub(in crate::audit) fn number(self) -> u8 {
        [0, 1, 4, 5, 6][self as usize]
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(in crate::audit) enum Action {
    Always,
    Never,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(in crate::audit) struct ArchTest {
    pub(in crate::audit) arch: Arch,
    pub(in crate::audit) equal: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(in crate::audit) struct Watch {
    /// Absolute, with no empty, `.` or `..` component.
    pub(in crate::audit) path: String,
    pub(in crate::audit) scope: Scope,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(in crate::audit) enum Scope {
    /// `path=`.
    File,
    /// `dir=`.
    Tree,
    /// `-w`. Nothing lies below a file, so it matches as a tree without asking which it is.
    Either,
}

impl Rule {
    /// The keys that the rule gives its events.
    pub fn keys(&self) -> impl Iterator<Item = &str> {
        self.keys.iter().map(String::as_str)
    }

    /// The keys as one value of a record.
    pub(in crate::audit) fn joined_keys(&self) -> String {
        self.keys.join("\x01")
    }

    /// The paths that the rule watches or tests with `exe=`.
    pub(in crate::audit) fn paths(&self) -> impl Iterator<Item = &str> {
        let programs = self
            .conditions
            .iter()
            .filter_map(|condition| match condition {
                Condition::Exe(_, path) => Some(path.as_str()),
                _ => None,
            });
        (self.watch.iter().map(|watch| watch.path.as_str())).chain(programs)
    }

    /// Whether calls of this architecture can match.
    pub(in crate::audit) fn covers_arch(&self, arch: Arch) -> bool {
        self.arch
            .is_none_or(|test| (arch == test.arch) == test.equal)
    }

    /// This rule, and the other spellings that Linux takes for the same one.
    pub(super) fn spellings(&self) -> impl Iterator<Item = Self> {
        let others: &[Scope] = match self.watch.as_ref().map(|watch| watch.scope) {
            None => &[],
            Some(Scope::Either) => &[Scope::File, Scope::Tree],
            Some(_) => &[Scope::Either],
        };
        let respelled = others.iter().map(|&scope| Self {
            watch: self.watch.clone().map(|watch| Watch { scope, ..watch }),
            ..self.clone()
        });
        std::iter::once(self.clone()).chain(respelled)
    }

    fn write_calls(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.calls == CallSet::ALL {
            return f.write_str(" -S all");
        }
        for (index, number) in self.calls.iter().enumerate() {
            f.write_str(if index == 0 { " -S " } else { "," })?;
            match self.numbering.call_name(number) {
                Some(name) => f.write_str(name)?,
                None => write!(f, "{number}")?,
            }
        }
        Ok(())
    }

    fn write_perm(&self, f: &mut fmt::Formatter<'_>, option: &str) -> fmt::Result {
        let Some(perm) = self.perm else { return Ok(()) };
        f.write_str(option)?;
        (Perm::LETTERS.iter())
            .filter(|(_, bit)| perm.contains(*bit))
            .try_for_each(|(letter, _)| f.write_char(*letter))
    }
}

impl fmt::Display for Rule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let watch = (self.watch.as_ref()).map(|watch| (watch.scope, Word(&watch.path)));
        if let Some((Scope::Either, path)) = &watch {
            write!(f, "-w {path}")?;
            self.write_perm(f, " -p ")?;
            return (self.keys()).try_for_each(|key| write!(f, " -k {}", Word(key)));
        }

        let action = match self.action {
            Action::Always => "always",
            Action::Never => "never",
        };
        write!(f, "-a {action},{}", self.list.name())?;
        if let Some(ArchTest { arch, equal }) = self.arch {
            let name = match arch {
                Arch::X86 => "b32",
                _ if arch == Arch::DEFAULT => "b64",
                _ => arch.machine_name(),
            };
            write!(f, " -F arch{}={name}", if equal { "" } else { "!" })?;
        }
        if self.list == List::Exit {
            self.write_calls(f)?;
        }
        match watch {
            Some((Scope::File, path)) => write!(f, " -F path={path}")?,
            Some((_, path)) => write!(f, " -F dir={path}")?,
            None => {}
        }
        self.write_perm(f, " -F perm=")?;
        for condition in &self.conditions {
            write!(f, " {condition}")?;
        }
        (self.keys()).try_for_each(|key| write!(f, " -F key={}", Word(key)))
    }
}
