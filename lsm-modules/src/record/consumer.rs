//! The end of a log that the host reads itself.

use std::sync::Arc;
use std::{fmt, io};

use super::shared::Shared;
use super::{LossCause, Record};

/// The reading end of [`Log::to_consumer`](super::Log::to_consumer).
///
/// Dropping it loses the records that are queued and all later ones; they are counted. A forked
/// child's records go to the child's copy of it.
pub struct Consumer(pub(super) Arc<Shared>);

impl Consumer {
    /// Waits for the next record. Returns `None` once every clone of the log is gone and the
    /// backlog is empty.
    pub fn recv(&self) -> Option<Record> {
        let backlog = &self.0.local().backlog;
        let record = backlog.take(1).pop()?;
        backlog.finish(1, None);
        Some(record)
    }

    /// The next record, if one is queued.
    pub fn try_recv(&self) -> Option<Record> {
        let backlog = &self.0.local().backlog;
        let record = backlog.try_take(1).pop()?;
        backlog.finish(1, None);
        Some(record)
    }
}

impl Drop for Consumer {
    fn drop(&mut self) {
        let backlog = &self.0.local().backlog;
        let unread = backlog.close_reader();
        if unread > 0 {
            let loss = self.0.count(unread, LossCause::NoConsumer);
            let error = io::Error::new(io::ErrorKind::BrokenPipe, loss.to_string());
            backlog.finish(unread, Some(error));
            self.0.report(loss);
        }
    }
}

impl fmt::Debug for Consumer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Consumer").finish_non_exhaustive()
    }
}
