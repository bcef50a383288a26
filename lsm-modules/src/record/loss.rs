//! Records that did not reach the sink.

use std::{fmt, io};

use super::{Body, SenderIds};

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
    /// The backlog stayed full (`-b`) for the whole wait, or was full while the sink had stalled.
    BacklogFull,
    /// The rate limit (`-r`) was reached.
    RateLimit,
    /// The writer failed. `TimedOut` is also a sink that had not taken them when the log ended.
    Write(io::ErrorKind),
    /// The [`Consumer`](super::Consumer) was dropped.
    NoConsumer,
    /// This process was forked during a write, so it cannot use the writer. Give it another with
    /// [`Log::replace_writer`](super::Log::replace_writer).
    Forked,
}

impl Loss {
    /// The fields of the log's own note of its losses.
    pub(super) fn note(self) -> Body {
        let reason = match self.cause {
            LossCause::BacklogFull => "backlog-full",
            LossCause::RateLimit => "rate-limit",
            LossCause::Write(_) => "write-failed",
            LossCause::NoConsumer => "no-consumer",
            LossCause::Forked => "forked",
        };
        let mut body = Body::new();
        body.sender(SenderIds::of_this_process())
            .field("op", "records-lost")
            .field("lost", self.total)
            .field("reason", reason)
            .field("res", "failed");
        body
    }
}

impl fmt::Display for Loss {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (records, total, cause) = (self.records, self.total, self.cause);
        write!(f, "audit records lost: {records} ({total} in all): {cause}")
    }
}

impl fmt::Display for LossCause {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::BacklogFull => f.write_str("the backlog is full"),
            Self::RateLimit => f.write_str("the rate limit was reached"),
            Self::Write(kind) => write!(f, "cannot write the log: {kind}"),
            Self::NoConsumer => f.write_str("the log has no consumer"),
            Self::Forked => f.write_str("the process was forked during a write to the log"),
        }
    }
}
