//! The handle that modules write records to.

use std::sync::{Arc, Weak};
use std::time::Duration;
use std::{fmt, io};

use super::progress::{STALL, Wait};
use super::shared::Shared;
use super::{
    Auditor, Body, Consumer, Limits, LossCause, Message, Patience, Record, RecordType, Route,
    Sender, SenderIds, SenderLabel, Stamp, end,
};

/// How long `flush` waits for a reader that makes no progress.
const FLUSH_STALL: Duration = Duration::from_secs(60);

/// Where records go. Clones share one sink and one sequence of serial numbers.
///
/// Queued records are written when the last clone is dropped, when `main` returns, and at
/// [`exit`](std::process::exit). Each waits five seconds at most, and one for a sink that has
/// stalled. What is left at the exit is reported as lost. On Windows, `exit` skips this: call
/// [`flush`](Self::flush) first.
///
/// A loss that no handler hears of is reported on standard error, once a second at most, and by a
/// [`DAEMON_ERR`](RecordType::DAEMON_ERR) record when the sink takes records again. The thread that
/// writes that line starts with a log that queues records, and otherwise with a rate limit.
#[derive(Clone)]
pub struct Log(Arc<Inlet>);

/// The end that records enter by, which closes with the last clone.
struct Inlet {
    shared: Arc<Shared>,
    sink: Sink,
}

enum Sink {
    Function(Box<dyn Fn(&Record) + Send + Sync>),
    Queue,
}

impl Log {
    /// Calls `sink` with each record, at once and on the thread that made it.
    ///
    /// There is no backlog, so a slow `sink` slows the call that is being recorded.
    pub fn to_fn(sink: impl Fn(&Record) + Send + Sync + 'static) -> Self {
        Self::new(Shared::new(None), Sink::Function(Box::new(sink)))
    }

    /// Queues records for a thread that writes them to `out`, a line each.
    ///
    /// The thread writes in batches and flushes after each, so `out` needs no buffer. The backlog
    /// holds 8,192 records unless audit rules say otherwise.
    ///
    /// A forked child starts a thread of its own with its first record. Since a child often ends
    /// without an exit, a sender there waits until its records are written or `out` has stalled. If
    /// the fork came during a write, the child's records are counted as [lost](LossCause::Forked):
    /// [flush](Self::flush) before you fork.
    ///
    /// # Errors
    ///
    /// The thread could not be started.
    pub fn to_writer(out: impl io::Write + Send + 'static) -> io::Result<Self> {
        let shared = Shared::new(Some(Box::new(out)));
        shared.start_writer()?;
        Ok(Self::new(shared, Sink::Queue))
    }

    /// Queues records for the host to take, with the limits of [`to_writer`](Self::to_writer).
    pub fn to_consumer() -> (Self, Consumer) {
        let shared = Shared::new(None);
        shared.keep_teller();
        let consumer = Consumer(Arc::clone(&shared));
        (Self::new(shared, Sink::Queue), consumer)
    }

    /// Sends the queued records and all later ones to `out`, as after the log's file has been
    /// rotated. It does not wait: a write that is under way ends on the old writer, which is then
    /// dropped.
    ///
    /// # Errors
    ///
    /// `Unsupported` unless the log was made by [`to_writer`](Self::to_writer).
    pub fn replace_writer(&self, out: impl io::Write + Send + 'static) -> io::Result<()> {
        let local = self.0.shared.local();
        let writer = local.writer.as_ref().ok_or(io::ErrorKind::Unsupported)?;
        writer.replace(Box::new(out));
        Ok(())
    }

    /// Sends a host's or a module's own record, from this process. Only Linux has tasks to name as
    /// the sender, so here that is always `None`.
    ///
    /// If the backlog is full, this waits for room while the sink makes progress.
    #[cfg(not(target_os = "linux"))]
    pub fn write(&self, _sender: Option<std::convert::Infallible>, message: &Message) {
        self.write_from(None, message);
    }

    /// Waits until every record sent so far has been written, or taken by the consumer.
    ///
    /// # Errors
    ///
    /// The first error that lost queued records since the last flush; `TimedOut` if the reader
    /// makes no progress for a minute; `Deadlock` on the log's own writer thread.
    pub fn flush(&self) -> io::Result<()> {
        self.0.flush(Wait::until_stalled_for(FLUSH_STALL))
    }

    /// As [`flush`](Self::flush), but waits no longer than `timeout`.
    ///
    /// # Errors
    ///
    /// As `flush`. The text of `TimedOut` says how many records are left; they stay queued.
    pub fn flush_within(&self, timeout: Duration) -> io::Result<()> {
        self.0.flush(Wait::at_most(timeout))
    }

    /// Releases the senders that wait for room in the backlog, and lets none wait again, so that a
    /// blocked writer cannot keep the host from ending. What does not fit is counted as lost.
    /// So is what is still left after dropping the last clone.
    pub fn stop_waiting(&self) {
        self.0.shared.local().backlog.stop_waiting();
    }

    /// How many records have been lost, for any [cause](LossCause).
    pub fn lost(&self) -> u64 {
        self.0.shared.lost()
    }

    /// How many records are waiting to be written or taken.
    pub fn backlog(&self) -> u64 {
        self.0.shared.local().backlog.len()
    }

    fn new(shared: Arc<Shared>, sink: Sink) -> Self {
        end::at_exit(&shared);
        Self(Arc::new(Inlet { shared, sink }))
    }

    /// Sends a message from `sender`, or from this process, as an event of its own.
    pub(crate) fn write_from(&self, sender: Option<&dyn Sender>, message: &Message) {
        let body = message.body(sender.map_or_else(SenderIds::of_this_process, Sender::ids));
        self.submit(sender, message.kind, body, None, Patience::WhileMoving);
    }

    /// Sends a module's record about `sender`'s current call, or about no one's. Where there are no
    /// audit rules to say how long to wait, it waits only while the sink makes progress.
    ///
    /// This can wait for room and can run the host's code: hold no lock and no RCU read section.
    pub(crate) fn submit(
        &self,
        sender: Option<&dyn Sender>,
        kind: RecordType,
        body: Body,
        label: Option<&dyn SenderLabel>,
        patience: Patience,
    ) {
        let route = (self.0.shared.auditor()).map(|auditor| auditor.route(sender, kind, label));
        let stamp = match (route, sender) {
            (Some(Route::Excluded), _) => return,
            (Some(Route::WithCall), Some(sender)) => sender.event().join(|| self.stamp()),
            _ => self.stamp(),
        };
        let patience = match route {
            None => Patience::WhileMoving,
            Some(Route::FromDaemon) => Patience::Exempt,
            Some(_) => patience,
        };
        self.send(vec![Record::new(kind, stamp, body)], patience);
    }

    /// Begins a new event.
    pub(crate) fn stamp(&self) -> Stamp {
        self.0.shared.local().stamp()
    }

    /// Sends the records together, or loses them together.
    pub(crate) fn send(&self, event: Vec<Record>, patience: Patience) {
        let records = event.len() as u64;
        if let Err(cause) = self.0.deliver(event, patience) {
            self.0.shared.lose(records, cause);
        }
    }

    pub(crate) fn set_limits(&self, limits: Limits) {
        // Nothing else makes a function lose records.
        if limits.per_second > 0 {
            self.0.shared.keep_teller();
        }
        self.0.shared.local().backlog.set_limits(limits);
    }

    /// Puts the log under an audit module's rules. Returns false if it is under another's.
    pub(crate) fn attach(&self, auditor: Weak<dyn Auditor>) -> bool {
        self.0.shared.attach(auditor)
    }
}

impl fmt::Debug for Log {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Log")
            .field("backlog", &self.backlog())
            .field("lost", &self.lost())
            .finish_non_exhaustive()
    }
}

impl Inlet {
    fn deliver(&self, event: Vec<Record>, patience: Patience) -> Result<(), LossCause> {
        let (shared, local) = (&self.shared, self.shared.local());
        if local.is_forked {
            local.first_use.call_once(|| {
                end::at_exit(shared);
                // Without a thread, senders write for themselves below.
                let _ = shared.start_writer();
            });
        }
        if patience != Patience::Exempt {
            local.backlog.admit(event.len())?;
        }
        if let Sink::Function(sink) = &self.sink {
            event.iter().for_each(sink);
            if shared.lost() > 0
                && let Some(loss) = local.backlog.take_unnoted()
            {
                sink(&local.note(loss));
            }
            return Ok(());
        }
        if shared.is_writing_here() {
            let patience = match patience {
                Patience::Exempt => patience,
                _ => Patience::NoWait,
            };
            return local.backlog.push(event, patience);
        }
        local.backlog.push(event, patience)?;
        if local.may_end_unseen() {
            shared.write_unless_threaded();
            // What a stalled sink leaves stays queued.
            let _ = local.backlog.drain(Wait::until_stalled_for(STALL));
        }
        Ok(())
    }

    fn flush(&self, wait: Wait) -> io::Result<()> {
        if self.shared.is_writing_here() {
            return Err(io::ErrorKind::Deadlock.into());
        }
        let local = self.shared.local();
        if local.backlog.thread.has_begun() {
            local.note_losses();
        }
        local.backlog.drain(wait).map_err(|left| {
            let message = format!("the audit log has stalled; records not written: {left}");
            io::Error::new(io::ErrorKind::TimedOut, message)
        })?;
        local.backlog.take_error().map_or(Ok(()), Err)
    }
}

impl Drop for Inlet {
    fn drop(&mut self) {
        end::close(&self.shared);
    }
}
