//! What can go wrong with rules and logs.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{fmt, io};

use crate::Errno;

/// Why rules could not be loaded or put in force, or a log could not be replayed.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A rule file or folder could not be read.
    #[error("{}: {error}", .path.display())]
    #[non_exhaustive]
    Read {
        /// The file or folder.
        path: PathBuf,
        /// What went wrong.
        error: io::Error,
    },
    /// Lines were refused: the first, or after `-c` the first 100 and a count of the rest.
    #[error("{}", .0.iter().map(Problem::to_string).collect::<Vec<_>>().join("\n"))]
    Rules(Vec<Problem>),
    /// The configuration is locked by `-e 2`.
    #[error("{}", Cause::Locked)]
    Locked,
    /// The rules say `-f 2`, and the host gave no handler for it.
    #[error("the rules say -f 2, but this program has no handler for audit failures")]
    NoPanicHandler,
    /// The log already belongs to another audit module.
    #[error("the log already belongs to another audit module")]
    LogInUse,
    /// The stack could not be built or its hook switched.
    #[error(transparent)]
    Stack(#[from] lsm_core::Error),
}

/// A fault in one line of the rules, or a warning about one.
///
/// `Display` gives `FILE:LINE: cause`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Problem {
    pub(super) origin: Origin,
    pub(super) cause: Cause,
}

impl Problem {
    /// The file, unless the rules were given as text.
    pub fn file(&self) -> Option<&Path> {
        self.origin.file.as_deref()
    }

    /// The line's number, from 1.
    pub fn line(&self) -> usize {
        self.origin.line
    }

    /// Linux's answer to such a line: `EEXIST` for a duplicate, `ENOENT` for deleting a rule that
    /// is not there, `EPERM` after `-e 2`, and else `EINVAL`.
    pub fn errno(&self) -> Errno {
        match self.cause {
            Cause::Duplicate(_) => Errno::EEXIST,
            Cause::NoSuchRule => Errno::ENOENT,
            Cause::Locked => Errno::EPERM,
            Cause::More(_) | Cause::Other(_) => Errno::EINVAL,
        }
    }
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.origin, self.cause)
    }
}

impl std::error::Error for Problem {}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub(super) enum Cause {
    #[error("the rule already exists, at {0} (EEXIST)")]
    Duplicate(Origin),
    #[error("there is no such rule to delete (ENOENT)")]
    NoSuchRule,
    #[error("the audit configuration is locked by -e 2 (EPERM)")]
    Locked,
    #[error("too many problems to list; from this line on there are {0} more")]
    More(u64),
    #[error("{0}")]
    Other(String),
}

/// Where a rule was written.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Origin {
    pub(super) file: Option<Arc<Path>>,
    pub(super) line: usize,
}

impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.file {
            Some(file) => write!(f, "{}:{}", file.display(), self.line),
            None => write!(f, "line {}", self.line),
        }
    }
}

/// A word of the input as a message shows it: short, and with odd characters spelled out.
pub(super) fn quoted(word: &str) -> String {
    const SHOWN: usize = 80;
    let mut shown = String::from("`");
    for c in word.chars().take(SHOWN) {
        match c {
            ' '..='~' => shown.push(c),
            _ => shown.extend(c.escape_default()),
        }
    }
    let cut = word.chars().nth(SHOWN).is_some();
    shown + if cut { "...`" } else { "`" }
}
