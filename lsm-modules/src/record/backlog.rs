//! The bounded queue between the modules and a log's reader.

use std::collections::VecDeque;
use std::io;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use super::process::if_free;
use super::{LossCause, Record};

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
    /// Set under the lock, but kept outside it for a forked child, which may find it held.
    limits: [AtomicU32; 3],
    filled: Condvar,
    drained: Condvar,
}

#[derive(Default)]
struct State {
    queue: VecDeque<Record>,
    /// Records ever queued, and those of them that the reader has finished with.
    accepted: u64,
    finished: u64,
    /// The start of the current second, and the records sent in it.
    window: Option<(Instant, u64)>,
    first_error: Option<io::Error>,
    no_senders: bool,
    no_reader: bool,
    no_waiting: bool,
}

impl State {
    fn take(&mut self, most: usize) -> Vec<Record> {
        let count = most.min(self.queue.len());
        self.queue.drain(..count).collect()
    }
}

impl Backlog {
    pub(super) fn new() -> Self {
        let backlog = Self::default();
        backlog.set_limits(Limits::default());
        backlog
    }

    /// A forked child's backlog, with the same limits and, if asked, the queued records.
    pub(super) fn for_child(&self, with_records: bool) -> Self {
        let child = Self::default();
        child.set_limits(self.limits());
        if let Some(mut parent) = if_free(&self.state) {
            let mut state = child.lock();
            (state.no_senders, state.no_reader) = (parent.no_senders, parent.no_reader);
            if with_records {
                state.queue = std::mem::take(&mut parent.queue);
                state.accepted = state.queue.len() as u64;
            }
        }
        child
    }

    pub(super) fn set_limits(&self, limits: Limits) {
        let _state = self.lock();
        let values = [limits.backlog, limits.wait_millis, limits.per_second];
        for (limit, value) in self.limits.iter().zip(values) {
            limit.store(value, Relaxed);
        }
        self.drained.notify_all();
    }

    fn limits(&self) -> Limits {
        let [backlog, wait_millis, per_second] = self.limits.each_ref().map(|l| l.load(Relaxed));
        Limits {
            backlog,
            wait_millis,
            per_second,
        }
    }

    pub(super) fn stop_waiting(&self) {
        self.lock().no_waiting = true;
        self.drained.notify_all();
    }

    pub(super) fn has_stopped_waiting(&self) -> bool {
        self.lock().no_waiting
    }

    fn is_full(&self, state: &State) -> bool {
        let limit = u64::from(self.limits().backlog);
        limit != 0 && state.accepted - state.finished >= limit
    }

    /// Counts `records` against the rate limit.
    pub(super) fn admit(&self, records: usize) -> Result<(), LossCause> {
        let limit = u64::from(self.limits().per_second);
        if limit == 0 {
            return Ok(());
        }
        let mut state = self.lock();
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
            let wait = Duration::from_millis(self.limits().wait_millis.into());
            (state, _) = (self.drained)
                .wait_timeout_while(state, wait, |state| {
                    self.is_full(state) && !state.no_waiting
                })
                .unwrap_or_else(PoisonError::into_inner);
        }
        if state.no_reader {
            return Err(LossCause::NoConsumer);
        }
        if self.is_full(&state) && patience != Patience::Exempt {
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
        state.take(most)
    }

    pub(super) fn try_take(&self, most: usize) -> Vec<Record> {
        self.lock().take(most)
    }

    pub(super) fn has_queued(&self) -> bool {
        !self.lock().queue.is_empty()
    }

    pub(super) fn finish(&self, records: usize, error: Option<io::Error>) {
        let mut state = self.lock();
        state.finished += records as u64;
        state.first_error = state.first_error.take().or(error);
        drop(state);
        self.drained.notify_all();
    }

    /// Waits until the reader has finished with everything queued so far: for `timeout`, or
    /// without one until the reader stalls.
    pub(super) fn flush(&self, timeout: Option<Duration>) -> io::Result<()> {
        let mut state = self.lock();
        let goal = state.accepted;
        while state.finished < goal {
            let step = timeout.map_or(state.finished + 1, |_| goal);
            (state, _) = (self.drained)
                .wait_timeout_while(state, timeout.unwrap_or(STALL), |s| s.finished < step)
                .unwrap_or_else(PoisonError::into_inner);
            if state.finished < step {
                let left = goal - state.finished;
                let message = format!("the audit log has stalled; records not written: {left}");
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
    pub(super) fn close_reader(&self) -> usize {
        let mut state = self.lock();
        state.no_reader = true;
        std::mem::take(&mut state.queue).len()
    }

    fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
