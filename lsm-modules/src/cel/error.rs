//! Why rules do not load.

use std::fmt;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

/// Why rules cannot be loaded or put in force.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A file or a folder cannot be read, is too large, or does not belong among rules.
    #[error("{}: {error}", OneLine(path.display()))]
    Read {
        /// The file or the folder.
        path: PathBuf,
        /// What is wrong with it.
        error: io::Error,
    },
    /// A mistake in a file.
    #[error("{place}: {}", OneLine(message))]
    Mistake {
        /// Where it is.
        place: Place,
        /// What it is, and what may have been meant.
        message: String,
    },
    /// A call that `lsm cel try` is given fits none of the host's hooks.
    #[doc(hidden)]
    #[error("{}", OneLine(.0))]
    Call(String),
    /// The text is not what [`Interface::to_json`](super::Interface::to_json) gives.
    #[doc(hidden)]
    #[error("not a description of a host's hooks: {}", OneLine(.0))]
    Description(String),
    /// The rules were loaded for other hooks than the policy's, or the stack's.
    #[error("the rules were loaded for other hooks than the host's")]
    OtherInterface,
    /// A rule would never run, because the module is off on the hook set with this name.
    #[error("the `cel` module does not run on the hooks of `{0}`")]
    Inactive(String),
    /// A hook cannot be switched on.
    #[error(transparent)]
    Switch(lsm_core::Error),
}

/// A place in a rule file. `Display` gives `file:line:column`.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Place {
    /// The file, as it was named.
    pub file: Arc<Path>,
    /// From 1.
    pub line: usize,
    /// From 1, in characters.
    pub column: usize,
}

impl Place {
    pub(super) fn mistake(self, message: impl Into<String>) -> Error {
        Error::Mistake {
            place: self,
            message: message.into(),
        }
    }
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { file, line, column } = self;
        write!(f, "{}:{line}:{column}", OneLine(file.display()))
    }
}

/// Keeps text from a file from breaking or flooding the line that quotes it.
struct OneLine<T>(T);

impl<T: fmt::Display> fmt::Display for OneLine<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const MOST_CHARACTERS: usize = 1000;
        for (count, character) in self.0.to_string().chars().enumerate() {
            match character {
                _ if count == MOST_CHARACTERS => return f.write_str("..."),
                '"' | '\'' | '\\' => write!(f, "{character}")?,
                _ => write!(f, "{}", character.escape_debug())?,
            }
        }
        Ok(())
    }
}
