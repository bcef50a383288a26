//! Audit records in Linux's format, and the [`Log`] that receives them.
//!
//! A host makes one [`Log`] and gives a clone to each module that writes records. The log works
//! without the audit module. With it, the audit rules also govern the log: the exclude list, the
//! backlog limit and the failure mode apply to every module's records. Hosts and their
//! modules write their own records as a [`Message`].
//!
//! Records with the same time and serial number form an *event*. A record made during a call,
//! such as SELinux's AVC, is sent at once and leaves its stamp in the task. If the audit module
//! then records the call, it uses that stamp. Nothing waits for the call to be reported.
//!
//! ```
//! use lsm_modules::record::Log;
//!
//! let log = Log::to_writer(std::io::stderr())?;
//! // Give `log.clone()` to the modules. To learn whether their records were written:
//! log.flush()?;
//! # Ok::<(), std::io::Error>(())
//! ```

// The crate-private half serves the modules, and any of them may be compiled out.
#![cfg_attr(
    not(all(feature = "audit", feature = "selinux", target_os = "linux")),
    allow(dead_code, unused_imports)
)]

pub(crate) mod arguments;
mod auditor;
mod backlog;
mod body;
mod consumer;
mod denials;
mod end;
mod kind;
mod log;
mod loss;
mod message;
mod os;
mod process;
mod progress;
mod readers;
mod sender;
mod shared;
mod stamp;
mod stderr;
mod writer;

use std::fmt;
use std::time::{Duration, SystemTime};

pub(crate) use auditor::{Auditor, Route, SenderLabel};
pub(crate) use backlog::{Limits, Patience};
pub(crate) use body::Body;
pub use consumer::Consumer;
pub use kind::RecordType;
pub use log::Log;
pub use loss::{Loss, LossCause};
pub use message::{Message, Outcome};
pub(crate) use sender::{Sender, SenderIds};
pub(crate) use stamp::{ClosedEvent, OpenEvent, Stamp};

/// One line of an audit log.
///
/// `Display` gives the line as `auditd` stores it, without the newline. It is always printable
/// ASCII.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Record {
    kind: RecordType,
    stamp: Stamp,
    body: String,
}

impl Record {
    pub(crate) fn new(kind: RecordType, stamp: Stamp, body: Body) -> Self {
        let body = body.into_string();
        Self { kind, stamp, body }
    }

    /// Whether it is the log's own note of its losses. No one else can send that type.
    fn is_note(&self) -> bool {
        self.kind == RecordType::DAEMON_ERR
    }

    fn line_bytes_at_most(&self) -> usize {
        const LONGEST_TYPE_AND_STAMP: usize = 80;
        LONGEST_TYPE_AND_STAMP + self.body.len()
    }

    /// The record's type.
    pub fn kind(&self) -> RecordType {
        self.kind
    }

    /// When the record's event began, to the millisecond.
    pub fn time(&self) -> SystemTime {
        SystemTime::UNIX_EPOCH + Duration::from_millis(self.stamp.millis)
    }

    /// The number of the record's event in its log. It starts at 1 and wraps around. A forked
    /// child counts on from a number of its own.
    pub fn serial(&self) -> u32 {
        self.stamp.serial
    }

    /// The fields: everything after `msg=audit(..): `.
    pub fn body(&self) -> &str {
        &self.body
    }
}

impl fmt::Display for Record {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { kind, stamp, body } = self;
        write!(f, "type={kind} msg=audit({stamp}): {body}")
    }
}
