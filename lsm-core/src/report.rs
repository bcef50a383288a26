//! What a stack runs and how, as data and as text.

use alloc::boxed::Box;
use alloc::string::String;
use alloc::vec::Vec;
use core::fmt;

/// The order, why each module is on or off, the modules on each hook, and the back end.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Report {
    pub(crate) sets: Vec<&'static str>,
    pub(crate) modules: Vec<ModuleReport>,
    pub(crate) hooks: Vec<HookReport>,
    pub(crate) backend: Backend,
    pub(crate) writer: Option<Writer>,
    pub(crate) gated_switches: bool,
    /// Whether some switch writes code. A set with no switch may have neither this nor gates.
    pub(crate) flipped_switches: bool,
}

impl Report {
    /// The names of the hook sets that this covers: one, or all those [joined](crate::Builder::and).
    pub fn sets(&self) -> &[&'static str] {
        &self.sets
    }

    /// The names of the modules that run, in order.
    pub fn order(&self) -> impl Iterator<Item = &str> + Clone {
        let on = self.modules.iter().filter(|module| module.status.is_on());
        on.map(ModuleReport::name)
    }

    /// Every module, and every name that was skipped. Those that run come first, in order.
    pub fn modules(&self) -> &[ModuleReport] {
        &self.modules
    }

    /// Every hook, set by set and in the order declared.
    pub fn hooks(&self) -> &[HookReport] {
        &self.hooks
    }

    /// How calls reach the modules.
    pub fn backend(&self) -> &Backend {
        &self.backend
    }

    /// How boot wrote code, if it did. Each later switch chooses again.
    pub fn writer(&self) -> Option<Writer> {
        self.writer
    }

    /// Whether switches work without writing code. They do on the portable dispatcher, when the
    /// host [asked](crate::Builder::gated_switches) or gave its own writer, when boot remapped without
    /// [leave](crate::Builder::allow_remap) to do so under a filter, and under an emulator that
    /// misses changes to code it has already run.
    pub fn gated_switches(&self) -> bool {
        self.gated_switches
    }

    /// Adds the hooks of a joined set, whose report has the same modules.
    pub(crate) fn append(&mut self, other: &Self) {
        use Backend::{Mixed, Patched, Portable};
        self.sets.extend_from_slice(&other.sets);
        self.hooks.extend_from_slice(&other.hooks);
        self.backend = match (&self.backend, &other.backend) {
            (Patched, Patched) => Patched,
            (Portable(reason), Portable(_)) => Portable(reason.clone()),
            (Mixed(reason) | Portable(reason), _) | (_, Mixed(reason) | Portable(reason)) => {
                Mixed(reason.clone())
            }
        };
        self.writer = self.writer.or(other.writer);
        self.flipped_switches |= other.flipped_switches;
        self.gated_switches =
            (self.gated_switches || other.gated_switches) && !self.flipped_switches;
    }

    /// Records that no hook is patched.
    pub(crate) fn fall_back(&mut self, reason: &Fallback) {
        self.backend = Backend::Portable(reason.clone());
        for hook in &mut self.hooks {
            hook.backend = self.backend.clone();
        }
    }

    /// This report, once boot's last write has failed part of the way.
    pub(crate) fn partly_patched(&self, reason: Fallback) -> Self {
        let mut report = self.clone();
        report.backend = Backend::Mixed(reason);
        for hook in &mut report.hooks {
            if hook.backend == Backend::Patched {
                hook.backend = report.backend.clone();
            }
        }
        report
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.order().collect::<Vec<_>>().join(",").as_str() {
            "" => f.write_str("order: none")?,
            order => write!(f, "order: {order}")?,
        }
        let joined = self.sets.len() > 1;
        for module in &self.modules {
            write!(f, "\nmodule {module}")?;
            if joined && module.status.is_on() {
                write!(f, "; serves {}", module.sets.join(", "))?;
            }
            for set in &module.unused_set_ups {
                write!(f, "; the set-up given to {set} did not run")?;
            }
        }
        let used = self.hooks.iter().filter(|hook| !hook.modules.is_empty());
        for hook in used.clone() {
            f.write_str("\nhook ")?;
            if joined {
                write!(f, "{}::", hook.set)?;
            }
            write!(f, "{}: {}", hook.name, hook.modules.join(","))?;
            if !hook.in_line.is_empty() {
                write!(f, "; in line: {}", hook.in_line.join(","))?;
            }
            if let (Backend::Mixed(_), Backend::Portable(_)) = (&self.backend, &hook.backend) {
                write!(f, "; {}", hook.backend)?;
            }
        }
        let unused = self.hooks.len() - used.count();
        if unused > 0 {
            write!(f, "\nhooks with no module: {unused}")?;
        }
        if let Some(writer) = self.writer {
            write!(f, "\ncode writer: {writer}")?;
        }
        write!(f, "\nback end: {}", self.backend)?;
        if self.gated_switches && !matches!(self.backend, Backend::Portable(_)) {
            f.write_str("; switches are gated")?;
        }
        Ok(())
    }
}

/// Whether one module runs, and why.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ModuleReport {
    name: String,
    status: Status,
    pub(crate) permissive: bool,
    pub(crate) sets: Vec<&'static str>,
    /// The sets whose set-up for it did not run, since an earlier set's made the instance.
    pub(crate) unused_set_ups: Vec<&'static str>,
}

impl ModuleReport {
    pub(crate) fn new(name: String, status: Status) -> Self {
        Self {
            name,
            status,
            permissive: false,
            sets: Vec::new(),
            unused_set_ups: Vec::new(),
        }
    }

    /// The module's name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The names of the hook sets that it was offered to.
    pub fn sets(&self) -> &[&'static str] {
        &self.sets
    }

    /// Why it is on or off.
    pub fn status(&self) -> &Status {
        &self.status
    }

    /// Whether it runs with its denials [observed and not enforced](crate::Builder::permissive).
    pub fn is_permissive(&self) -> bool {
        self.permissive
    }
}

impl fmt::Display for ModuleReport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.name, self.status)?;
        if self.permissive {
            f.write_str("; permissive: its denials are not enforced")?;
        }
        Ok(())
    }
}

/// Why a module is on or off.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Status {
    /// On: declared `first`.
    First,
    /// On: the list names it.
    Listed,
    /// On: the host gave it, and there is no list.
    Given,
    /// On: declared `last`.
    Last,
    /// Off: no list names it.
    NotListed,
    /// Off: it is exclusive, and so is a module that runs.
    #[non_exhaustive]
    Excluded {
        /// The exclusive module that runs.
        by: String,
    },
    /// Skipped: the list names it, this program lacks it, and the host
    /// [allows that](crate::Builder::ignore_unknown).
    Unknown,
}

impl Status {
    /// Whether the module runs.
    pub fn is_on(&self) -> bool {
        matches!(self, Self::First | Self::Listed | Self::Given | Self::Last)
    }
}

impl fmt::Display for Status {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::First => f.write_str("on (always first)"),
            Self::Listed => f.write_str("on (listed)"),
            Self::Given => f.write_str("on (given by the host)"),
            Self::Last => f.write_str("on (always last)"),
            Self::NotListed => f.write_str("off (not listed)"),
            Self::Excluded { by } => write!(f, "off (exclusive with `{by}`)"),
            Self::Unknown => f.write_str("skipped (not in this program)"),
        }
    }
}

/// The modules on one hook.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct HookReport {
    pub(crate) set: &'static str,
    pub(crate) name: &'static str,
    pub(crate) modules: Vec<String>,
    pub(crate) in_line: Vec<String>,
    pub(crate) awaited: bool,
    pub(crate) backend: Backend,
    pub(crate) sites: usize,
}

impl HookReport {
    /// The name of the hook's set.
    pub fn set(&self) -> &'static str {
        self.set
    }

    /// The hook's name.
    pub fn name(&self) -> &'static str {
        self.name
    }

    /// The modules that implement it, in order, whether or not they have switched it off.
    pub fn modules(&self) -> impl ExactSizeIterator<Item = &str> + Clone {
        self.modules.iter().map(String::as_str)
    }

    /// The [built-in](macro@crate::hooks) modules that each site calls by name, on any back end.
    pub fn in_line(&self) -> impl ExactSizeIterator<Item = &str> + Clone {
        self.in_line.iter().map(String::as_str)
    }

    /// How this hook's calls reach the modules that are not [in line](Self::in_line).
    pub fn backend(&self) -> &Backend {
        static AWAITED: Backend = Backend::Portable(Fallback::Awaited);
        if self.awaited {
            &AWAITED
        } else {
            &self.backend
        }
    }

    /// How many call sites boot found, counting each copy that the compiler made. Zero where it
    /// did not get as far as patching.
    pub fn sites(&self) -> usize {
        self.sites
    }
}

/// How calls reach the modules. The verdicts are the same on all of them.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Backend {
    /// By direct calls, patched into the program.
    Patched,
    /// Some by direct calls and some through the portable dispatcher, for this reason among others.
    Mixed(Fallback),
    /// Through the portable dispatcher, which makes an indirect call for each module.
    Portable(Fallback),
}

impl fmt::Display for Backend {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Patched => f.write_str("patched (direct calls)"),
            Self::Mixed(reason) => write!(f, "partly patched ({reason})"),
            Self::Portable(reason) => write!(f, "portable ({reason})"),
        }
    }
}

/// How code is written. Neither of Linux's ways makes a page writable and executable at once.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Writer {
    /// In place, through `/proc/self/mem`. This is tried first.
    ProcMem,
    /// By editing a copy of each page and moving it over the original with `mremap`. Under a seccomp
    /// filter the host must [allow it](crate::Builder::allow_remap).
    Remap,
    /// By the `CodeWriter` that the host gave.
    Host,
}

impl fmt::Display for Writer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::ProcMem => "/proc/self/mem",
            Self::Remap => "mremap",
            Self::Host => "the host's",
        })
    }
}

/// Why code was not patched.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Fallback {
    /// The stack came from [`build`](crate::Builder::build), which patches nothing.
    NotBooted,
    /// The stack is in force only in a scope, which patches nothing.
    Scoped,
    /// The hook is an `async fn`, and those are never patched.
    Awaited,
    /// The host [asked](crate::Builder::portable) for the portable dispatcher.
    Requested,
    /// Patching needs x86-64 or aarch64, and either Linux with the `std` feature, or Linux or no
    /// operating system with the `code-writer` feature.
    Unsupported,
    /// Linux's writers are not in this build, and the host gave no `CodeWriter`.
    NoWriter,
    /// The process runs under `PR_SET_MDWE`, which forbids it new code.
    Forbidden,
    /// A system call failed, or the host's `CodeWriter` did.
    #[non_exhaustive]
    System {
        /// What was being done.
        operation: &'static str,
        /// The system's message.
        message: String,
    },
    /// `/proc/self/mem` cannot be used, a seccomp filter may be in force, and the host has not
    /// [allowed](crate::Builder::allow_remap) the other writer.
    #[non_exhaustive]
    RemapNotAllowed {
        /// Why `/proc/self/mem` cannot be used.
        refusal: Box<Fallback>,
    },
    /// The code to replace is not what was compiled. A debugger's breakpoint can cause this.
    UnexpectedCode,
    /// The program's table of call sites is empty, as when a linker script discards it.
    SitesMissing,
    /// The sites are not where they were linked, as after `llvm-bolt`, so edits would not reach them.
    CodeMoved,
    /// A hook has more modules than call slots.
    #[non_exhaustive]
    TooManyModules {
        /// The modules on the hook.
        modules: usize,
        /// The slots that each hook has.
        slots: usize,
    },
    /// A module is too far away for a direct call, as in another shared library.
    OutOfReach,
}

impl fmt::Display for Fallback {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NotBooted => f.write_str("this stack was built, not booted"),
            Self::Scoped => f.write_str("this stack is in force only in a scope"),
            Self::Awaited => f.write_str("async hooks are not patched"),
            Self::Requested => f.write_str("the host asked for no patching"),
            Self::Unsupported => f.write_str("this platform cannot patch code"),
            Self::NoWriter => f.write_str("the host gave no code writer"),
            Self::Forbidden => f.write_str("PR_SET_MDWE forbids writing code"),
            Self::System { operation, message } => write!(f, "{operation} failed: {message}"),
            Self::RemapNotAllowed { refusal } => write!(
                f,
                "{refusal}; if the seccomp filter allows `mremap` and executable mappings, \
                 boot with `allow_remap`"
            ),
            Self::UnexpectedCode => f.write_str("the code to replace is not what was compiled"),
            Self::SitesMissing => f.write_str("the linker did not keep the table of call sites"),
            Self::CodeMoved => f.write_str("the program's code was moved after it was linked"),
            Self::TooManyModules { modules, slots } => {
                write!(f, "a hook has {modules} modules and {slots} slots")
            }
            Self::OutOfReach => f.write_str("a module is out of a direct call's reach"),
        }
    }
}
