//! A task as the sender of records.

use crate::Task;
use crate::record::{Log, Message, OpenEvent, Sender, SenderIds};

impl Sender for Task {
    fn ids(&self) -> SenderIds {
        SenderIds {
            pid: self.tgid.0,
            uid: self.cred.uid.0,
            auid: self.loginuid.0,
            session: self.session.unwrap_or(u32::MAX),
        }
    }

    fn event(&self) -> &OpenEvent {
        &self.event
    }
}

impl Log {
    /// Sends a host's or a module's own record, as an event of its own. Its `pid`, `uid`, `auid`
    /// and `ses` are `sender`'s, or else this process's, with no login.
    ///
    /// If the backlog is full, this waits for room while the sink makes progress. Once the sink has
    /// taken nothing for 0.4 seconds, the record is lost, and no caller waits until it moves again.
    ///
    /// The audit module's user and exclude lists and its limits apply. Without a `sender`, a rule's
    /// test of the task never drops the record.
    pub fn write(&self, sender: Option<&Task>, message: &Message) {
        self.write_from(sender.map(|task| task as _), message);
    }
}
