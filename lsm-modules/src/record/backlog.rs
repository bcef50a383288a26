//! The bounded queue between the modules and a log's reader.

use std::collections::VecDeque;
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};
use std::{fmt, io};

use super::Record;

/// How long `flush` waits for a reader that makes no progress.
const STALL: Duration = Duration::from_secs(60);

/// The settings `-b`, `--backlog_wait_time` and `-r`. Zero means no limit, as in Linux.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Limits {
    pub(crate) backlog: u32,
    pub(crate) wait_millis: u32,
    pub(crate) per_second: u32,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            backlog: 8192,
            wait_millis: 60_000,
            per_second: 0,
        }
    }
}

/// Records that did not reach the sink.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Loss {
    /// Why they were lost.
    pub cause: LossCause,
    /// How many were lost this time.
    pub records: u64,
    /// How many the log has lost in all.
    pub total: u64,
}

/// Why records were lost.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum LossCause {
    /// The backlog stayed full (`-b`) for the whole wait.
    BacklogFull,
    /// The rate limit (`-r`) was reached.
    RateLimit,
    /// The writer failed.
    Write(io::ErrorKind),
    /// The [`Consumer`] was dropped.
    NoConsumer,
}

impl fmt::Display for Loss {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (records, total) = (self.records, self.total);
        write!(f, "audit records lost: {records} ({total} in all): ")?;
        match self.cause {
            LossCause::BacklogFull => f.write_str("the backlog is full"),
            LossCause::RateLimit => f.write_str("the rate limit was reached"),
            LossCause::Write(kind) => write!(f, "cannot write the log: {kind}"),
            LossCause::NoConsumer => f.write_str("the log has no consumer"),
        }
    }
}

/// What a sender does about the limits.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Patience {
    Wait,
    /// The sender is the reader, so waiting could never make room.
    NoWait,
    /// The audit daemon's records are never limited.
    Exempt,
}

#[derive(Default)]
pub(super) struct Backlog {
    state: Mutex<State>,
    filled: Condvar,
    drained: Condvar,
}

#[derive(Default)]
struct State {
    queue: VecDeque<Record>,
    limits: Limits,
    /// Records ever queued, and those of them that the reader has finished with.
    accepted: u64,
    finished: u64,
    /// The start of the current second, and the records sent in it.
    window: Option<(Instant, u64)>,
    first_error: Option<io::Error>,
    no_senders: bool,
    no_reader: bool,
}

impl State {
    fn is_full(&self) -> bool {
        let limit = u64::from(self.limits.backlog);
        limit != 0 && self.accepted - self.finished >= limit
    }
}

impl Backlog {
    pub(super) fn set_limits(&self, limits: Limits) {
        self.lock().limits = limits;
        self.drained.notify_all();
    }

    /// Counts `records` against the rate limit.
    pub(super) fn admit(&self, records: usize) -> Result<(), LossCause> {
        let mut state = self.lock();
        let limit = u64::from(state.limits.per_second);
        if limit == 0 {
            return Ok(());
        }
        let (start, sent) = (state.window)
            .filter(|(start, _)| start.elapsed() < Duration::from_secs(1))
            .unwrap_or_else(|| (Instant::now(), 0));
        if sent >= limit {
            return Err(LossCause::RateLimit);
        }
        state.window = Some((start, sent + records as u64));
        Ok(())
    }

    /// Queues all of an event or none of it, so the limit can be passed by one event.
    pub(super) fn push(&self, event: Vec<Record>, patience: Patience) -> Result<(), LossCause> {
        let mut state = self.lock();
        if patience == Patience::Wait {
            let wait = Duration::from_millis(state.limits.wait_millis.into());
            (state, _) = (self.drained)
                .wait_timeout_while(state, wait, |state| state.is_full())
                .unwrap_or_else(PoisonError::into_inner);
        }
        if state.no_reader {
            return Err(LossCause::NoConsumer);
        }
        if state.is_full() && patience != Patience::Exempt {
            return Err(LossCause::BacklogFull);
        }
        let reader_may_sleep = state.queue.is_empty();
        state.accepted += event.len() as u64;
        state.queue.extend(event);
        drop(state);
        if reader_may_sleep {
            self.filled.notify_all();
        }
        Ok(())
    }

    /// Waits for records and takes up to `most`. They fill the backlog until [`Self::finish`].
    /// The result is empty once the queue is and no sender is left.
    pub(super) fn take(&self, most: usize) -> Vec<Record> {
        let mut state = (self.filled)
            .wait_while(self.lock(), |s| s.queue.is_empty() && !s.no_senders)
            .unwrap_or_else(PoisonError::into_inner);
        let count = most.min(state.queue.len());
        state.queue.drain(..count).collect()
    }

    pub(super) fn try_take(&self) -> Option<Record> {
        self.lock().queue.pop_front()
    }

    pub(super) fn finish(&self, records: usize, error: Option<io::Error>) {
        let mut state = self.lock();
        state.finished += records as u64;
        state.first_error = state.first_error.take().or(error);
        drop(state);
        self.drained.notify_all();
    }

    /// Waits until the reader has finished with everything queued so far.
    pub(super) fn flush(&self) -> io::Result<()> {
        let mut state = self.lock();
        let goal = state.accepted;
        while state.finished < goal {
            let before = state.finished;
            (state, _) = (self.drained)
                .wait_timeout_while(state, STALL, |state| state.finished == before)
                .unwrap_or_else(PoisonError::into_inner);
            if state.finished == before {
                let message = "the audit log's reader has stalled";
                return Err(io::Error::new(io::ErrorKind::TimedOut, message));
            }
        }
        state.first_error.take().map_or(Ok(()), Err)
    }

    pub(super) fn len(&self) -> u64 {
        let state = self.lock();
        state.accepted - state.finished
    }

    pub(super) fn close_senders(&self) {
        self.lock().no_senders = true;
        self.filled.notify_all();
    }

    /// Refuses further records, and takes those that are queued.
    fn close_reader(&self) -> usize {
        let mut state = self.lock();
        state.no_reader = true;
        std::mem::take(&mut state.queue).len()
    }

    fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// The reading end of [`Log::to_consumer`](super::Log::to_consumer).
///
/// Dropping it loses the records that are queued and all later ones; they are counted.
pub struct Consumer(pub(super) Arc<super::log::Shared>);

impl Consumer {
    /// Waits for the next record. Returns `None` once every clone of the log is gone and the
    /// backlog is empty.
    pub fn recv(&self) -> Option<Record> {
        let record = self.0.backlog.take(1).pop()?;
        self.0.backlog.finish(1, None);
        Some(record)
    }

    /// The next record, if one is queued.
    pub fn try_recv(&self) -> Option<Record> {
        let record = self.0.backlog.try_take()?;
        self.0.backlog.finish(1, None);
        Some(record)
    }
}

impl Drop for Consumer {
    fn drop(&mut self) {
        let unread = self.0.backlog.close_reader();
        if unread > 0 {
            let loss = self.0.count(unread, LossCause::NoConsumer);
            let error = io::Error::new(io::ErrorKind::BrokenPipe, loss.to_string());
            self.0.backlog.finish(unread, Some(error));
            self.0.report(loss);
        }
    }
}

impl fmt::Debug for Consumer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Consumer").finish_non_exhaustive()
    }
}
