//! Tells a sink that has stalled from one that is slow, or whose thread is short of a processor.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use super::os;

/// A sink that takes no record for this long has stalled. Linux pauses a writer of dirty pages for
/// half of it at a time.
pub(super) const STALL: Duration = Duration::from_millis(400);

/// Waiting is counted in steps, so that a pause of the whole process counts as only one.
pub(super) const STEP: Duration = Duration::from_millis(20);

/// A thread that uses this much processor time on an overdue write is spinning.
const SPIN: Duration = Duration::from_millis(30);

/// How long to wait for a log's reader.
#[derive(Clone, Copy)]
pub(super) struct Wait {
    pub(super) in_all: Duration,
    /// Counted from the reader's last progress, so all who wait share it.
    pub(super) without_progress: Duration,
}

impl Wait {
    pub(super) fn at_most(in_all: Duration) -> Self {
        Self {
            in_all,
            without_progress: Duration::MAX,
        }
    }

    pub(super) fn until_stalled_for(without_progress: Duration) -> Self {
        Self {
            in_all: Duration::MAX,
            without_progress,
        }
    }
}

/// What can be seen of the thread that writes a log, if it has one.
#[derive(Default)]
pub(super) struct WriterThread {
    thread: OnceLock<os::Thread>,
    is_in_sink: AtomicBool,
}

impl WriterThread {
    /// The calling thread is the one.
    pub(super) fn begin(&self) {
        self.thread.get_or_init(os::Thread::current);
    }

    pub(super) fn has_begun(&self) -> bool {
        self.thread.get().is_some()
    }

    /// Runs the host's code, which may never return.
    pub(super) fn in_sink<T>(&self, work: impl FnOnce() -> T) -> T {
        self.is_in_sink.store(true, Relaxed);
        let outcome = work();
        self.is_in_sink.store(false, Relaxed);
        outcome
    }

    /// Whether it is on its way to or from the sink, where only a busy machine can delay it.
    pub(super) fn is_between_writes(&self) -> bool {
        self.has_begun() && !self.is_in_sink.load(Relaxed)
    }

    /// Whether it lacks only a processor. `first_seen` is the caller's memory between questions.
    pub(super) fn is_starved(&self, first_seen: &mut Option<Duration>) -> bool {
        let used = self.thread.get().and_then(os::Thread::time_if_runnable);
        used.is_some_and(|used| used < *first_seen.get_or_insert(used) + SPIN)
    }
}

/// How many bytes to write at once. Progress shows only when a write returns, so a batch is small
/// unless the sink has a delay that is worth sharing among more records.
#[derive(Clone, Copy)]
pub(super) struct BatchSize(pub(super) usize);

impl BatchSize {
    /// Linux writes this much to a pipe whole or not at all.
    pub(super) const LEAST: Self = Self(4096);
    const MOST: Self = Self(65536);

    pub(super) fn after_write_of(self, time: Duration) -> Self {
        Self(
            match (Duration::from_millis(1)..STALL / 3).contains(&time) {
                true => Self::MOST.0.min(self.0 * 2),
                false => Self::LEAST.0.max(self.0 / 2),
            },
        )
    }
}
