//! One parsed rule, and how it is listed.

use std::fmt;

use super::field::{ArchTest, Condition, Word, name_of};
use crate::Arch;
use crate::linux::audit::calls::{CallSet, Perm};
use crate::linux::audit::names::RING_OPERATIONS;

/// A rule. `Display` gives it in auditctl's syntax, in a form that loads as the same rule.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Rule {
    pub(in crate::linux::audit) list: List,
    pub(in crate::linux::audit) action: Action,
    /// The machine that the rule was read for.
    pub(super) machine: Arch,
    /// This and `perm` are for the index. Any further test of either is among the conditions.
    pub(in crate::linux::audit) arch: Option<ArchTest>,
    pub(in crate::linux::audit) calls: CallSet,
    pub(in crate::linux::audit) watch: Option<Watch>,
    pub(in crate::linux::audit) perm: Option<Perm>,
    pub(in crate::linux::audit) conditions: Vec<Condition>,
    pub(in crate::linux::audit) keys: Vec<String>,
}

/// In the order of Linux's numbers, which is the order of a listing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(in crate::linux::audit) enum List {
    User,
    Task,
    Exit,
    Exclude,
    Filesystem,
    IoUring,
}

impl List {
    pub(super) const ALL: [Self; 6] = [
        Self::User,
        Self::Task,
        Self::Exit,
        Self::Exclude,
        Self::Filesystem,
        Self::IoUring,
    ];

    pub(super) fn name(self) -> &'static str {
        ["user", "task", "exit", "exclude", "filesystem", "io_uring"][self as usize]
    }

    /// `AUDIT_FILTER_*`.
    pub(in crate::linux::audit) fn number(self) -> u8 {
        [0, 1, 4, 5, 6, 7][self as usize]
    }

    pub(super) fn has_calls(self) -> bool {
        matches!(self, Self::Exit | Self::IoUring)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(in crate::linux::audit) enum Action {
    Always,
    Never,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(in crate::linux::audit) struct Watch {
    /// Absolute, with no empty, `.` or `..` component.
    pub(in crate::linux::audit) path: String,
    pub(in crate::linux::audit) scope: Scope,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(in crate::linux::audit) enum Scope {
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
    pub(in crate::linux::audit) fn joined_keys(&self) -> String {
        self.keys.join("\x01")
    }

    /// The paths that the rule watches or tests with `exe=`.
    pub(in crate::linux::audit) fn paths(&self) -> impl Iterator<Item = &str> {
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
    pub(in crate::linux::audit) fn covers_arch(&self, arch: Arch) -> bool {
        self.arch.is_none_or(|test| test.holds(arch))
    }

    /// Whose call numbers `calls` holds.
    pub(super) fn numbering(&self) -> Arch {
        self.arch.map_or(self.machine, |test| test.arch)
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
            let name = match self.list {
                List::IoUring => Some(name_of(RING_OPERATIONS, number)).filter(|n| !n.is_empty()),
                _ => self.numbering().call_name(number),
            };
            match name {
                Some(name) => f.write_str(name)?,
                None => write!(f, "{number}")?,
            }
        }
        Ok(())
    }

    fn write_arch(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Some(ArchTest { arch, equal }) = self.arch else {
            return Ok(());
        };
        let name = match self.machine.family() {
            [narrow, _] if arch == narrow => "b32",
            [_, wide] if arch == wide && arch == Arch::DEFAULT => "b64",
            _ => arch.machine_name(),
        };
        write!(f, " -F arch{}={name}", if equal { "" } else { "!" })
    }
}

impl fmt::Display for Rule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let write_all = |f: &mut fmt::Formatter<'_>, conditions: &[Condition]| {
            (conditions.iter()).try_for_each(|condition| write!(f, " {condition}"))
        };
        let watch = (self.watch.as_ref()).map(|watch| (watch.scope, Word(&watch.path)));
        if let (Some((Scope::Either, path)), Some(perm)) = (&watch, self.perm) {
            write!(f, "-w {path} -p {}", perm.letters())?;
            write_all(f, &self.conditions)?;
            return (self.keys()).try_for_each(|key| write!(f, " -k {}", Word(key)));
        }

        let action = match self.action {
            Action::Always => "always",
            Action::Never => "never",
        };
        write!(f, "-a {action},{}", self.list.name())?;
        let mut rest = &self.conditions[..];
        if self.list.has_calls() {
            let (more_perms, others) =
                rest.split_at(rest.partition_point(|c| matches!(c, Condition::Perm(_))));
            let arches;
            (arches, rest) =
                others.split_at(others.partition_point(|c| matches!(c, Condition::Arch(_))));
            let mut perms: Vec<_> = self.perm.map(Condition::Perm).into_iter().collect();
            perms.extend_from_slice(more_perms);
            // After `arch` or `-S`, a `perm` would add its calls when the listing is loaded.
            if perms.iter().any(|perm| {
                matches!(*perm, Condition::Perm(perm)
                    if !self.calls.includes(&CallSet::of_class(self.numbering(), perm)))
            }) {
                write_all(f, &std::mem::take(&mut perms))?;
            }
            write_all(f, arches)?;
            self.write_arch(f)?;
            self.write_calls(f)?;
            match watch {
                Some((Scope::File, path)) => write!(f, " -F path={path}")?,
                Some((_, path)) => write!(f, " -F dir={path}")?,
                None => {}
            }
            write_all(f, &perms)?;
        }
        write_all(f, rest)?;
        (self.keys()).try_for_each(|key| write!(f, " -F key={}", Word(key)))
    }
}
