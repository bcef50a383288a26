//! The end of a log that the host reads itself.

use std::fmt;
use std::sync::Arc;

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
        self.hand_over(self.0.local().backlog.take(0))
    }

    /// The next record, if one is queued.
    pub fn try_recv(&self) -> Option<Record> {
        self.hand_over(self.0.local().backlog.try_take(0))
    }

    fn hand_over(&self, mut taken: Vec<Record>) -> Option<Record> {
        let (record, local) = (taken.pop()?, self.0.local());
        if !record.is_note() {
            local.note_losses();
        }
        local.backlog.finish(1, None);
        Some(record)
    }
}

impl Drop for Consumer {
    fn drop(&mut self) {
        let cause = LossCause::NoConsumer;
        self.0
            .lose(self.0.local().backlog.close_reader(cause), cause);
    }
}

impl fmt::Debug for Consumer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Consumer").finish_non_exhaustive()
    }
}
