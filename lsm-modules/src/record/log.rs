//! The handle that modules write records to.

use std::sync::atomic::{AtomicU32, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, PoisonError, RwLock, Weak};
use std::thread::{self, JoinHandle};
use std::{fmt, io};

use super::backlog::{Backlog, Patience};
use super::stamp::now_millis;
use super::{Body, Consumer, Limits, Loss, LossCause, Message, Record, RecordType, Stamp, writer};
use crate::{LabelOrder, LabelPart, Task};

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

/// What the senders share with the reader.
#[derive(Default)]
pub(super) struct Shared {
    pub(super) backlog: Backlog,
    serial: AtomicU32,
    lost: AtomicU64,
    auditor: RwLock<Option<Weak<dyn Auditor>>>,
}

/// The audit module, as a log sees it.
pub(crate) trait Auditor: Send + Sync {
    /// Decides about another module's record.
    fn route(
        &self,
        task: Option<&Task>,
        kind: RecordType,
        body: &Body,
        label: Option<&dyn SenderLabel>,
    ) -> Route;
    /// Follows the failure mode.
    fn lost(&self, loss: Loss);
}

/// The label of the task that a record is about, for the exclude list, which has no stack to ask.
pub(crate) trait SenderLabel {
    /// The task's own context, which an AVC's `scontext` need not be.
    fn context(&self) -> Option<Arc<str>>;
    /// As [`audit_rule_match`](crate::Hooks::audit_rule_match).
    fn compare(&self, context: &str, part: LabelPart, name: &str) -> LabelOrder;
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Route {
    Excluded,
    /// The record is an event of its own.
    Alone,
    /// The record shares an event with the task's current call.
    WithCall,
    /// The record is the audit daemon's: alone, and exempt from the limits.
    FromDaemon,
}

impl Log {
    /// Calls `sink` with each record, at once and on the thread that made it.
    ///
    /// There is no backlog, so a slow `sink` slows the call that is being recorded.
    pub fn to_fn(sink: impl Fn(&Record) + Send + Sync + 'static) -> Self {
        Self::new(Arc::default(), Sink::Function(Box::new(sink)))
    }

    /// Queues records for a thread that writes them to `out`, a line each.
    ///
    /// The thread writes in batches and flushes after each, so `out` needs no buffer. The backlog
    /// holds 8,192 records and a sender waits up to a minute for room, unless audit rules say
    /// otherwise. The thread does not survive `fork`.
    ///
    /// # Errors
    ///
    /// The thread could not be started.
    pub fn to_writer(out: impl io::Write + Send + 'static) -> io::Result<Self> {
        let shared = Arc::<Shared>::default();
        let reader = Arc::clone(&shared);
        let thread = thread::Builder::new()
            .name("audit-log".into())
            .spawn(move || writer::run(&reader, out))?;
        Ok(Self::new(shared, Sink::Writer(thread)))
    }

    /// Queues records for the host to take, with the limits of [`to_writer`](Self::to_writer).
    pub fn to_consumer() -> (Self, Consumer) {
        let shared = Arc::<Shared>::default();
        let consumer = Consumer(Arc::clone(&shared));
        (Self::new(shared, Sink::Consumer), consumer)
    }

    /// Sends a host's or a module's own record, as an event of its own. Its `pid`, `uid`, `auid`
    /// and `ses` are `sender`'s, or else this process's, with no login.
    ///
    /// The user and exclude lists and the limits apply, so this can wait for room in the backlog.
    pub fn write(&self, sender: Option<&Task>, message: &Message) {
        self.submit(sender, message.kind, message.body(sender));
    }

    /// Waits until every record sent so far has been written, or taken by the consumer.
    ///
    /// # Errors
    ///
    /// The first error that lost queued records since the last flush; `TimedOut` if the reader
    /// makes no progress for a minute; `Deadlock` on the log's own writer thread.
    pub fn flush(&self) -> io::Result<()> {
        if self.0.is_writer_thread() {
            return Err(io::ErrorKind::Deadlock.into());
        }
        self.0.shared.backlog.flush()
    }

    /// How many records have been lost, for any [cause](LossCause).
    pub fn lost(&self) -> u64 {
        self.0.shared.lost.load(Relaxed)
    }

    /// How many records are waiting to be written or taken.
    pub fn backlog(&self) -> u64 {
        self.0.shared.backlog.len()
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
        let route = auditor.map_or(Route::Alone, |auditor| {
            auditor.route(task, kind, &body, label)
        });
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
        loop {
            let serial = self.0.shared.serial.fetch_add(1, Relaxed).wrapping_add(1);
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
        self.0.shared.backlog.set_limits(limits);
    }

    /// Puts the log under an audit module's rules. Returns false if it is under another's.
    pub(crate) fn attach(&self, auditor: Weak<dyn Auditor>) -> bool {
        let slot = self.0.shared.auditor.write();
        let mut slot = slot.unwrap_or_else(PoisonError::into_inner);
        let vacant = slot.as_ref().is_none_or(|old| old.strong_count() == 0);
        if vacant {
            *slot = Some(auditor);
        }
        vacant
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
        let backlog = &self.shared.backlog;
        if !exempt {
            backlog.admit(event.len())?;
        }
        match &self.sink {
            Sink::Function(sink) => {
                event.iter().for_each(sink);
                Ok(())
            }
            _ if exempt => backlog.push(event, Patience::Exempt),
            _ if self.is_writer_thread() => backlog.push(event, Patience::NoWait),
            _ => backlog.push(event, Patience::Wait),
        }
    }

    fn is_writer_thread(&self) -> bool {
        matches!(&self.sink, Sink::Writer(writer) if writer.thread().id() == thread::current().id())
    }
}

impl Drop for Sender {
    fn drop(&mut self) {
        self.shared.backlog.close_senders();
        if !self.is_writer_thread()
            && let Sink::Writer(writer) = std::mem::replace(&mut self.sink, Sink::Consumer)
        {
            // The thread catches its sink's panics, and has counted what they lost.
            let _ = writer.join();
        }
    }
}

impl Shared {
    pub(super) fn count(&self, records: usize, cause: LossCause) -> Loss {
        let records = records as u64;
        let total = self.lost.fetch_add(records, Relaxed) + records;
        Loss {
            cause,
            records,
            total,
        }
    }

    pub(super) fn report(&self, loss: Loss) {
        if let Some(auditor) = self.auditor() {
            auditor.lost(loss);
        }
    }

    fn auditor(&self) -> Option<Arc<dyn Auditor>> {
        let slot = self.auditor.read().unwrap_or_else(PoisonError::into_inner);
        slot.as_ref()?.upgrade()
    }
}
