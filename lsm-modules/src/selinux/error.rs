//! What can go wrong, other than a denial.

use alloc::format;
use alloc::string::String;

/// An error from loading or asking a policy.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A file could not be read.
    #[cfg(feature = "std")]
    #[error("cannot read {}", path.display())]
    #[non_exhaustive]
    Read {
        /// The file.
        path: std::path::PathBuf,
        /// The cause.
        source: std::io::Error,
    },
    /// The file is not a binary policy of a supported version. The text says what to run.
    #[error("{0}")]
    UnsupportedPolicy(String),
    /// The policy is truncated or damaged.
    #[error("the policy is truncated or corrupt near byte {offset}: {problem}")]
    #[non_exhaustive]
    CorruptPolicy {
        /// How far reading got.
        offset: usize,
        /// What is wrong.
        problem: String,
    },
    /// A line of a `file_contexts` file, or of one of its companions, is malformed.
    #[error("{file}:{line}: {problem}")]
    #[non_exhaustive]
    FileContexts {
        /// The file's name.
        file: String,
        /// The line, counting from one.
        line: usize,
        /// What is wrong.
        problem: String,
    },
    /// This pattern of a `file_contexts` file took too many steps, so a path's label is unknown.
    #[error("the pattern {0} takes too many steps on this path")]
    SlowPattern(String),
    /// A context is malformed, or the policy does not permit it.
    #[error("invalid context {:?}: {reason}", format!("{context:.200}"))]
    #[non_exhaustive]
    InvalidContext {
        /// The context.
        context: String,
        /// What is wrong with it.
        reason: String,
    },
    /// The policy has no such class.
    #[error("the policy has no class {0:?}")]
    UnknownClass(String),
    /// The class has no such permission.
    #[error("the policy has no permission {permission:?} in class {class}")]
    #[non_exhaustive]
    UnknownPermission {
        /// The class.
        class: String,
        /// The permission.
        permission: String,
    },
    /// The policy has no such boolean.
    #[error("the policy has no boolean {0:?}")]
    UnknownBoolean(String),
    /// A policy built with `handle_unknown reject` lacks a class or permission that is in use.
    #[error(
        "the policy lacks {0}, and rejects what it does not define; define it, or compile with `-U deny`"
    )]
    Rejected(String),
    /// A request named no permission.
    #[error("no permission was named")]
    NoPermission,
    /// A context or class came from another policy, a SID from another server, or an object's
    /// blobs from another stack.
    #[error("an argument belongs to another policy, server or stack")]
    Foreign,
    /// A stated limit was passed.
    #[error("too many {what}: the limit is {limit}")]
    #[non_exhaustive]
    Limit {
        /// What there is too much of.
        what: &'static str,
        /// The most that there may be.
        limit: usize,
    },
}

impl Error {
    pub(super) fn invalid_context(context: &str, reason: String) -> Self {
        Self::InvalidContext {
            context: context.into(),
            reason,
        }
    }
}
