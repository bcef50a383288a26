//! What a log's senders share with its reader.

use std::cell::Cell;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicU32, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, PoisonError, RwLock, Weak};
use std::{io, process, ptr};

use super::backlog::Backlog;
use super::process::PerProcess;
use super::writer::{Out, Writer};
use super::{Auditor, Loss, LossCause, Record};

/// Records per write: enough to amortise the call, few enough that waiting senders get room soon.
const BATCH: usize = 256;

thread_local! {
    /// The log that this thread is writing out, in a forked child.
    static WRITING: Cell<*const Shared> = const { Cell::new(ptr::null()) };
}

pub(super) struct Shared {
    local: PerProcess<Local>,
    lost: AtomicU64,
    auditor: RwLock<Option<Weak<dyn Auditor>>>,
}

/// The part that each process has for itself.
pub(super) struct Local {
    pub(super) backlog: Backlog,
    pub(super) serial: AtomicU32,
    pub(super) writer: Option<Writer>,
    /// If so, the writer's thread is gone.
    pub(super) is_forked: bool,
}

impl Local {
    fn for_child(&self) -> Self {
        Self {
            // The parent's thread writes what was queued.
            backlog: self.backlog.for_child(self.writer.is_none()),
            // Readers merge events that have one time and serial number, so spread the children.
            serial: process::id().wrapping_mul(0x9e37_79b9).into(),
            writer: self.writer.as_ref().map(Writer::for_child),
            is_forked: true,
        }
    }
}

impl Shared {
    pub(super) fn new(out: Option<Out>) -> Arc<Self> {
        Arc::new(Self {
            local: PerProcess::new(Local {
                backlog: Backlog::new(),
                serial: 0.into(),
                writer: out.map(Writer::new),
                is_forked: false,
            }),
            lost: 0.into(),
            auditor: RwLock::new(None),
        })
    }

    pub(super) fn local(&self) -> &Local {
        self.local.get(Local::for_child)
    }

    /// The work of the writer's thread.
    pub(super) fn write_until_closed(&self) {
        let local = self.local();
        let Some(writer) = &local.writer else { return };
        loop {
            let batch = local.backlog.take(BATCH);
            if batch.is_empty() {
                return writer.close();
            }
            let outcome = writer.turn().write(&batch);
            self.settle(local, &batch, outcome);
        }
    }

    /// Does that work in a forked child, unless another sender is doing it and so will go on.
    pub(super) fn write_queued(&self, local: &Local) {
        let Some(writer) = &local.writer else { return };
        // Nothing below unwinds: the panics of the writer and the handlers are caught.
        let outer = WRITING.replace(self);
        while local.backlog.has_queued()
            && let Some(turn) = writer.try_turn()
        {
            let batch = local.backlog.try_take(BATCH);
            let outcome = turn.write(&batch);
            self.settle(local, &batch, outcome);
        }
        WRITING.set(outer);
    }

    /// Whether the caller is a writer or a loss handler that `write_queued` has called.
    pub(super) fn is_writing_here(&self) -> bool {
        ptr::eq(WRITING.get(), self)
    }

    fn settle(
        &self,
        local: &Local,
        batch: &[Record],
        outcome: Result<(), (usize, LossCause, io::Error)>,
    ) {
        let error = outcome.err().map(|(lost, cause, error)| {
            let loss = self.count(lost, cause);
            // Senders would wait on a backlog that nobody drains if this thread died.
            let _ = catch_unwind(AssertUnwindSafe(|| self.report(loss)));
            error
        });
        local.backlog.finish(batch.len(), error);
    }

    pub(super) fn lost(&self) -> u64 {
        self.lost.load(Relaxed)
    }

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
