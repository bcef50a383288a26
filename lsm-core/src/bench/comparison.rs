//! The times of one call, as data and as a table.

use alloc::format;
use alloc::string::ToString;
use alloc::vec::Vec;
use core::fmt;

use super::tools::Table;
use super::tools::timing::{Estimate, Samples};
use crate::report::HookReport;

/// A way to reach the modules: one row of a [`Comparison`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Dispatcher {
    /// The call as the host makes it.
    Booted,
    /// A loop over trait objects with no module in line, which is what `stack.hooks()` and a target
    /// that cannot be patched run; an unpatched site on Linux takes one more call than this.
    Portable,
    /// A linked list of function pointers, as Linux had before static calls.
    List,
    /// That list, with each call made through a retpoline. Only on x86-64.
    Retpoline,
}

impl Dispatcher {
    const ALL: [Self; 4] = [Self::Booted, Self::Portable, Self::List, Self::Retpoline];

    pub(super) fn name(self) -> &'static str {
        match self {
            Self::Booted => "booted",
            Self::Portable => "portable",
            Self::List => "linked list",
            Self::Retpoline => "retpoline list",
        }
    }
}

/// What [`compare!`](crate::compare) measured. It prints as a table in nanoseconds, or as its error.
#[derive(Clone, Debug)]
#[must_use = "print it to see the times"]
pub struct Comparison(pub(super) Result<Timed, Untimed>);

#[derive(Clone, Debug)]
pub(super) struct Timed {
    pub(super) set: &'static str,
    pub(super) hook: HookReport,
    /// For each of the hook's modules, whether it was switched on at the end.
    pub(super) on: Vec<bool>,
    pub(super) samples: Vec<Samples>,
    pub(super) debug_build: bool,
}

impl Comparison {
    /// The nanoseconds that one call takes, or `None` if this platform lacks the dispatcher.
    ///
    /// # Errors
    ///
    /// If the call could not be timed.
    pub fn nanos(&self, dispatcher: Dispatcher) -> Result<Option<Estimate>, Untimed> {
        let timed = self.0.as_ref().map_err(Clone::clone)?;
        Ok(timed.row(dispatcher).map(median))
    }
}

impl Timed {
    fn row(&self, dispatcher: Dispatcher) -> Option<&Samples> {
        let mut rows = self.samples.iter();
        rows.find(|row| row.name() == dispatcher.name())
    }
}

fn median(row: &Samples) -> Estimate {
    Estimate::median_of(row.rounds().iter().copied())
}

impl fmt::Display for Comparison {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.0 {
            Ok(timed) => timed.fmt(f),
            Err(error) => write!(f, "error: {error}"),
        }
    }
}

impl fmt::Display for Timed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut table = Table::new(["Dispatcher", "ns (95% interval)", "÷ the first row"]);
        for dispatcher in Dispatcher::ALL {
            let name = dispatcher.name();
            let Some(row) = self.row(dispatcher) else {
                table.row([name, "missing: only on x86-64"]);
                continue;
            };
            let ratio = match dispatcher {
                Dispatcher::Booted => "".into(),
                _ => row.ratio_to(&self.samples[0]).to_string(),
            };
            table.row([name, &median(row).to_string(), &ratio]);
        }
        let modules = self.hook.modules().zip(&self.on).map(|(name, on)| {
            let in_line = self.hook.in_line().any(|other| other == name);
            match (on, in_line) {
                (false, _) => format!("{name} (off)"),
                (true, true) => format!("{name} (in line)"),
                (true, false) => name.into(),
            }
        });
        let modules = match self.on.is_empty() {
            true => "no module".into(),
            false => modules.collect::<Vec<_>>().join(", "),
        };
        write!(f, "{table}\n{}::{}: {modules}", self.set, self.hook.name())?;
        write!(f, "\nback end: {}", self.hook.backend())?;
        if self.debug_build {
            f.write_str("\nThis is a debug build: use `--release` for times that mean something.")?;
        }
        Ok(())
    }
}

/// Why a call could not be timed.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Untimed {
    /// No stack is in force, so there are no modules to time.
    NotBooted {
        /// The hook set's name.
        set: &'static str,
    },
    /// A module's future waited for a second, and nothing woke it. It was dropped.
    Stalled {
        /// The hook set's name.
        set: &'static str,
        /// The hook's name.
        hook: &'static str,
    },
}

impl fmt::Display for Untimed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NotBooted { set } => write!(
                f,
                "`{set}` has no modules to time before boot: call \
                 `Stack::<{set}>::builder()...boot()` before `compare!`"
            ),
            Self::Stalled { set, hook } => write!(
                f,
                "a module on `{set}::{hook}` waited for a second and nothing woke it: `compare!` \
                 blocks its thread, so call it outside the runtime's tasks"
            ),
        }
    }
}

impl core::error::Error for Untimed {}
