//! The handle that modules write records to.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Weak};
use std::thread::{self, JoinHandle};
use std::time::Duration;
use std::{fmt, io, mem};

use super::backlog::{Backlog, Patience};
use super::shared::Shared;
use super::stamp::now_millis;
use super::{
    Auditor, Body, Consumer, Limits, LossCause, Message, Record, RecordType, Route, SenderLabel,
    Stamp,
};
use crate::Task;

const LAST_WAIT: Duration = Duration::from_secs(1);

/// Where records go. Clones share one sink and one sequence of serial numbers.
///
/// Dropping the last clone writes out the backlog. A booted stack keeps its modules, and so their
/// clones, for ever: call [`flush`](Self::flush) before the program ends.
#[derive(Clone)]
pub struct Log(Arc<Sender>);

struct Sender {
    shared: Arc<Shared>,
    sink: Sink,
}

enum Sink {
    Function(Box<dyn Fn(&Record) + Send + Sync>),
    Writer(JoinHandle<()>),
    Consumer,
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
    /// holds 8,192 records and a sender waits up to a minute for room, unless audit rules say
    /// otherwise.
    ///
    /// A forked child has no such thread, so there a sender writes to `out` itself, however long
    /// that takes, or leaves that to another of the child's threads that is already writing. If the
    /// fork came during a write, the child's records are counted as [lost](LossCause::Forked):
    /// [flush](Self::flush) before you fork.
    ///
    /// # Errors
    ///
    /// The thread could not be started.
    pub fn to_writer(out: impl io::Write + Send + 'static) -> io::Result<Self> {
        let shared = Shared::new(Some(Box::new(out)));
        let reader = Arc::clone(&shared);
        let thread = thread::Builder::new()
            .name("audit-log".into())
            .spawn(move || reader.write_until_closed())?;
        Ok(Self::new(shared, Sink::Writer(thread)))
    }

    /// Queues records for the host to take, with the limits of [`to_writer`](Self::to_writer).
    pub fn to_consumer() -> (Self, Consumer) {
        let shared = Shared::new(None);
        let consumer = Consumer(Arc::clone(&shared));
        (Self::new(shared, Sink::Consumer), consumer)
    }

    /// Sends a host's or a module's own record, as an event of its own. Its `pid`, `uid`, `auid`
    /// and `ses` are `sender`'s, or else this process's, with no login.
    ///
    /// The user and exclude lists and the limits apply, so this can wait for room in the backlog.
    /// Without a `sender`, a rule's test of the task never drops the record.
    pub fn write(&self, sender: Option<&Task>, message: &Message) {
        self.submit(sender, message.kind, message.body(sender));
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
        if local.is_forked {
            self.0.shared.write_queued(local);
        }
        Ok(())
    }

    /// Waits until every record sent so far has been written, or taken by the consumer.
    ///
    /// # Errors
    ///
    /// The first error that lost queued records since the last flush; `TimedOut` if the reader
    /// makes no progress for a minute; `Deadlock` on the log's own writer thread.
    pub fn flush(&self) -> io::Result<()> {
        self.0.flush(None)
    }

    /// As [`flush`](Self::flush), but waits no longer than `timeout`.
    ///
    /// # Errors
    ///
    /// As `flush`. The text of `TimedOut` says how many records are left; they stay queued.
    pub fn flush_within(&self, timeout: Duration) -> io::Result<()> {
        self.0.flush(Some(timeout))
    }

    /// Releases the senders that wait for room in the backlog, and lets none wait again, so that a
    /// blocked writer cannot keep the host from ending. What does not fit is counted as lost.
    /// Dropping the last clone then waits a second at most, and counts what is left as lost too.
    ///
    /// It cannot release a forked child's sender that is itself inside the writer.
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
        Self(Arc::new(Sender { shared, sink }))
    }

    /// Sends a module's record about `task`'s current call, or about no task.
    ///
    /// This can wait for room and can run the host's code: hold no lock and no RCU read section.
    pub(crate) fn submit(&self, task: Option<&Task>, kind: RecordType, body: Body) {
        self.submit_labelled(task, kind, body, None);
    }

    /// As [`submit`](Self::submit), from the module that knows the task's label.
    pub(crate) fn submit_labelled(
        &self,
        task: Option<&Task>,
        kind: RecordType,
        body: Body,
        label: Option<&dyn SenderLabel>,
    ) {
        let auditor = self.0.shared.auditor();
        let route = auditor.map_or(Route::Alone, |auditor| auditor.route(task, kind, label));
        let stamp = match (route, task) {
            (Route::Excluded, _) => return,
            (Route::WithCall, Some(task)) => task.event.join(|| self.stamp()),
            _ => self.stamp(),
        };
        let record = Record::new(kind, stamp, body);
        self.send(vec![record], route == Route::FromDaemon);
    }

    /// Begins a new event.
    pub(crate) fn stamp(&self) -> Stamp {
        let last = &self.0.shared.local().serial;
        loop {
            let serial = last.fetch_add(1, Relaxed).wrapping_add(1);
            if serial != 0 {
                let millis = now_millis();
                return Stamp { millis, serial };
            }
        }
    }

    /// Sends the records together, or loses them together.
    pub(crate) fn send(&self, event: Vec<Record>, exempt: bool) {
        let records = event.len();
        if let Err(cause) = self.0.deliver(event, exempt) {
            self.0.shared.report(self.0.shared.count(records, cause));
        }
    }

    pub(crate) fn set_limits(&self, limits: Limits) {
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

impl Sender {
    fn deliver(&self, event: Vec<Record>, exempt: bool) -> Result<(), LossCause> {
        let local = self.shared.local();
        if !exempt {
            local.backlog.admit(event.len())?;
        }
        let patience = match &self.sink {
            Sink::Function(sink) => {
                event.iter().for_each(sink);
                return Ok(());
            }
            _ if exempt => Patience::Exempt,
            _ if self.is_writer_thread() => Patience::NoWait,
            _ => Patience::Wait,
        };
        local.backlog.push(event, patience)?;
        if local.is_forked {
            self.shared.write_queued(local);
        }
        Ok(())
    }

    fn flush(&self, timeout: Option<Duration>) -> io::Result<()> {
        if self.is_writer_thread() {
            return Err(io::ErrorKind::Deadlock.into());
        }
        self.shared.local().backlog.flush(timeout)
    }

    /// After [`Log::stop_waiting`], leaves a blocked writer behind and counts what it holds.
    fn gives_up(&self, backlog: &Backlog) -> bool {
        let is_blocked = backlog.has_stopped_waiting()
            && backlog.flush(Some(LAST_WAIT)).is_err()
            && backlog.len() > 0;
        if is_blocked {
            let cause = LossCause::Write(io::ErrorKind::TimedOut);
            (self.shared).report(self.shared.count(backlog.len() as usize, cause));
        }
        is_blocked
    }

    fn is_writer_thread(&self) -> bool {
        matches!(&self.sink, Sink::Writer(writer) if writer.thread().id() == thread::current().id())
            || self.shared.is_writing_here()
    }
}

impl Drop for Sender {
    fn drop(&mut self) {
        let local = self.shared.local();
        local.backlog.close_senders();
        if self.is_writer_thread() {
            return;
        }
        match mem::replace(&mut self.sink, Sink::Consumer) {
            // The handle names a thread of the parent's.
            Sink::Writer(thread) if local.is_forked => mem::forget(thread),
            Sink::Writer(_) if self.gives_up(&local.backlog) => {}
            // The thread catches its sink's panics, and has counted what they lost.
            Sink::Writer(thread) => drop(thread.join()),
            Sink::Function(_) | Sink::Consumer => {}
        }
    }
}
