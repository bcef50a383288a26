//! Records that did not reach the sink.

use std::{fmt, io};

/// Records that did not reach the sink.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Loss {
    /// Why they were lost.
    pub cause: LossCause,
    /// How many were lost this time.
    pub records: u64,
    /// How many the log has lost in all.
    pub total: u64,
}

/// Why records were lost.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum LossCause {
    /// The backlog stayed full (`-b`) for the whole wait.
    BacklogFull,
    /// The rate limit (`-r`) was reached.
    RateLimit,
    /// The writer failed.
    Write(io::ErrorKind),
    /// The [`Consumer`](super::Consumer) was dropped.
    NoConsumer,
    /// This process was forked during a write, so it cannot use the writer. Give it another with
    /// [`Log::replace_writer`](super::Log::replace_writer).
    Forked,
}

impl fmt::Display for Loss {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (records, total) = (self.records, self.total);
        write!(f, "audit records lost: {records} ({total} in all): ")?;
        match self.cause {
            LossCause::BacklogFull => f.write_str("the backlog is full"),
            LossCause::RateLimit => f.write_str("the rate limit was reached"),
            LossCause::Write(kind) => write!(f, "cannot write the log: {kind}"),
            LossCause::NoConsumer => f.write_str("the log has no consumer"),
            LossCause::Forked => f.write_str("the process was forked during a write to the log"),
        }
    }
}
