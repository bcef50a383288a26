//! What a log's senders share with its reader.

use std::cell::Cell;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Once, PoisonError, RwLock, Weak, mpsc};
use std::time::{Duration, Instant};
use std::{io, process, ptr, thread};

use super::backlog::Backlog;
use super::process::PerProcess;
use super::progress::BatchSize;
use super::stamp::now_millis;
use super::stderr::Teller;
use super::writer::{Out, Turn, Writer};
use super::{Auditor, Loss, LossCause, Record, RecordType, Stamp};

/// A child that is forked while a thread starts may be unable to start one, so that is waited for.
const THREAD_START: Duration = Duration::from_secs(1);

/// How long the first of a run of losses waits for its line on standard error, in case the process
/// is about to end with no exit.
const FIRST_LINE: Duration = Duration::from_millis(50);

thread_local! {
    /// The log that this thread is writing out.
    static WRITING: Cell<*const Shared> = const { Cell::new(ptr::null()) };
    /// The log whose loss handlers this thread is running.
    static REPORTING: Cell<*const Shared> = const { Cell::new(ptr::null()) };
}

pub(super) struct Shared {
    local: PerProcess<Local>,
    lost: AtomicU64,
    auditor: RwLock<Option<Weak<dyn Auditor>>>,
}

/// The part that each process has for itself.
pub(super) struct Local {
    pub(super) backlog: Backlog,
    serial: AtomicU32,
    pub(super) writer: Option<Writer>,
    pub(super) teller: Teller,
    /// If so, the parent's threads are gone.
    pub(super) is_forked: bool,
    /// Sets a forked child up.
    pub(super) first_use: Once,
    pub(super) is_exiting: AtomicBool,
}

impl Local {
    fn new(backlog: Backlog, writer: Option<Writer>) -> Self {
        Self {
            backlog,
            serial: 0.into(),
            writer,
            teller: Teller::default(),
            is_forked: false,
            first_use: Once::new(),
            is_exiting: false.into(),
        }
    }

    fn for_child(&self) -> Self {
        // The parent's thread writes what was queued.
        let backlog = self.backlog.for_child(self.writer.is_none());
        Self {
            // Readers merge events that have one time and serial number, so spread the children.
            serial: process::id().wrapping_mul(0x9e37_79b9).into(),
            is_forked: true,
            ..Self::new(backlog, self.writer.as_ref().map(Writer::for_child))
        }
    }

    /// Whether the process may end with no further chance to write out the backlog.
    pub(super) fn may_end_unseen(&self) -> bool {
        (self.is_forked && self.writer.is_some()) || self.is_exiting.load(Relaxed)
    }

    pub(super) fn stamp(&self) -> Stamp {
        loop {
            let serial = self.serial.fetch_add(1, Relaxed).wrapping_add(1);
            if serial != 0 {
                let millis = now_millis();
                return Stamp { millis, serial };
            }
        }
    }

    pub(super) fn note(&self, loss: Loss) -> Record {
        Record::new(RecordType::DAEMON_ERR, self.stamp(), loss.note())
    }

    /// Queues a note of the losses that no handler has heard of, if there are new ones.
    pub(super) fn note_losses(&self) {
        self.backlog.push_note(|loss| self.note(loss));
    }
}

impl Shared {
    pub(super) fn new(out: Option<Out>) -> Arc<Self> {
        Arc::new(Self {
            local: PerProcess::new(Local::new(Backlog::new(), out.map(Writer::new))),
            lost: 0.into(),
            auditor: RwLock::new(None),
        })
    }

    pub(super) fn local(&self) -> &Local {
        self.local.get(Local::for_child)
    }

    pub(super) fn auditor(&self) -> Option<Arc<dyn Auditor>> {
        let slot = self.auditor.read().unwrap_or_else(PoisonError::into_inner);
        slot.as_ref()?.upgrade()
    }

    pub(super) fn attach(&self, auditor: Weak<dyn Auditor>) -> bool {
        let mut slot = self.auditor.write().unwrap_or_else(PoisonError::into_inner);
        let vacant = slot.as_ref().is_none_or(|old| old.strong_count() == 0);
        if vacant {
            *slot = Some(auditor);
        }
        vacant
    }
}

/// Writing the backlog out.
impl Shared {
    /// Starts this process's threads, if the log has a writer.
    pub(super) fn start_writer(self: &Arc<Self>) -> io::Result<()> {
        if self.local().writer.is_some() {
            let (shared, (begin, begun)) = (Arc::clone(self), mpsc::channel::<()>());
            thread::Builder::new()
                .name("audit-log".into())
                .spawn(move || {
                    shared.local().backlog.thread.begin();
                    drop(begin);
                    shared.write_until_closed();
                })?;
            let _ = begun.recv_timeout(THREAD_START);
            self.keep_teller();
        }
        Ok(())
    }

    fn write_until_closed(self: &Arc<Self>) {
        let Local {
            backlog, writer, ..
        } = self.local();
        let Some(writer) = writer else { return };
        WRITING.set(&**self);
        let mut size = BatchSize::LEAST;
        loop {
            let batch = backlog.take(size.0);
            if batch.is_empty() {
                break;
            }
            let start = Instant::now();
            let error = (backlog.thread).in_sink(|| self.write(writer.turn(), &batch));
            size = size.after_write_of(start.elapsed());
            backlog.finish(batch.len(), error);
        }
        backlog.thread.in_sink(|| writer.close());
        backlog.close_reader(LossCause::NoConsumer);
    }

    /// Does that work in a forked child that could not start a thread, unless another sender is
    /// doing it and so will go on.
    pub(super) fn write_unless_threaded(self: &Arc<Self>) {
        let Local {
            backlog, writer, ..
        } = self.local();
        let Some(writer) = writer else { return };
        // Nothing below unwinds: the panics of the writer and the handlers are caught.
        let outer = WRITING.replace(&**self);
        while !backlog.thread.has_begun()
            && backlog.has_queued()
            && let Some(turn) = writer.try_turn()
        {
            let batch = backlog.try_take(BatchSize::LEAST.0);
            backlog.finish(batch.len(), self.write(turn, &batch));
        }
        WRITING.set(outer);
    }

    /// Whether the caller is the log's writer, or a loss handler that it has called.
    pub(super) fn is_writing_here(&self) -> bool {
        ptr::eq(WRITING.get(), self)
    }

    /// Returns the error, if it lost any record but a note.
    fn write(self: &Arc<Self>, turn: Turn<'_>, batch: &[Record]) -> Option<io::Error> {
        let Err(failure) = turn.write(batch) else {
            // A note that led to the next would escape the rate limit.
            if self.lost() > 0 && !batch.iter().all(Record::is_note) {
                self.local().note_losses();
            }
            return None;
        };
        if self.local().backlog.is_closed() {
            // The batch was given up, and counted then.
            return None;
        }
        let unwritten = &batch[batch.len() - failure.records..];
        let lost = unwritten.iter().filter(|record| !record.is_note()).count();
        if lost < unwritten.len() {
            self.local().backlog.lose_note();
        }
        // Senders would wait on a backlog that nobody drains if this thread died.
        let _ = catch_unwind(AssertUnwindSafe(|| self.lose(lost as u64, failure.cause)));
        (lost > 0).then_some(failure.error)
    }
}

/// Losses.
impl Shared {
    pub(super) fn lost(&self) -> u64 {
        self.lost.load(Relaxed)
    }

    /// Counts and reports `records` lost records, if there are any.
    pub(super) fn lose(self: &Arc<Self>, records: u64, cause: LossCause) {
        if let Some((auditor, loss)) = self.count(records, cause) {
            self.call_handlers(&*auditor, loss);
        }
    }

    /// As [`lose`](Self::lose), but leaves it to the caller to call any handlers.
    pub(super) fn count(
        self: &Arc<Self>,
        records: u64,
        cause: LossCause,
    ) -> Option<(Arc<dyn Auditor>, Loss)> {
        if records == 0 {
            return None;
        }
        let total = self.lost.fetch_add(records, Relaxed) + records;
        let loss = Loss {
            cause,
            records,
            total,
        };
        // A handler whose own records are lost would otherwise recurse without end.
        let auditor = self
            .auditor()
            .filter(|_| !ptr::eq(REPORTING.get(), &**self));
        if !(auditor.as_ref()).is_some_and(|auditor| auditor.handles_losses()) {
            let local = self.local();
            local.backlog.owe_note(loss);
            let line = local.teller.add(loss);
            if self.start_teller().is_ok()
                && let Some(line) = line
            {
                local.teller.wait_for(line, FIRST_LINE);
            }
        }
        Some((auditor?, loss))
    }

    pub(super) fn call_handlers(&self, auditor: &dyn Auditor, loss: Loss) {
        let outer = REPORTING.replace(self);
        let outcome = catch_unwind(AssertUnwindSafe(|| auditor.lost(loss)));
        REPORTING.set(outer);
        outcome.unwrap_or_else(|payload| resume_unwind(payload));
    }

    /// Starts the thread that tells of losses now, to stay until the log is closed. If that fails,
    /// each loss tries again.
    pub(super) fn keep_teller(self: &Arc<Self>) {
        self.local().teller.keep_thread(true);
        if let Ok(Some(begun)) = self.start_teller() {
            let _ = begun.recv_timeout(THREAD_START);
        }
    }

    /// If a new thread is needed, gives a channel that closes once it runs.
    pub(super) fn start_teller(self: &Arc<Self>) -> io::Result<Option<mpsc::Receiver<()>>> {
        let teller = &self.local().teller;
        if !teller.claim_thread() {
            return Ok(None);
        }
        let (shared, (begin, begun)) = (Arc::clone(self), mpsc::channel());
        let thread = thread::Builder::new()
            .name("audit-losses".into())
            .spawn(move || {
                drop(begin);
                shared.local().teller.run(shared.local().is_forked);
            });
        thread
            .map(|_| Some(begun))
            .inspect_err(|_| teller.release_thread())
    }
}
