//! The bounded queue between the modules and a log's reader.

use std::collections::VecDeque;
use std::io;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use super::process::if_free;
use super::progress::{STALL, STEP, Wait, WriterThread};
use super::{Loss, LossCause, Record};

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
pub(crate) enum Patience {
    /// It waits for room for `--backlog_wait_time`, as in Linux.
    AsRulesSay,
    /// The same, but not for a reader that has stalled.
    WhileMoving,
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
    pub(super) thread: WriterThread,
}

#[derive(Default)]
struct State {
    queue: VecDeque<Record>,
    /// Records ever queued, and those of them that the reader has finished with.
    accepted: u64,
    finished: u64,
    /// How long the reader has been waited for since it last finished a record.
    quiet: Duration,
    /// The start of the current second, and the records sent in it.
    window: Option<(Instant, u64)>,
    first_error: Option<io::Error>,
    /// The latest loss, until a note of it is queued.
    unnoted: Option<Loss>,
    /// The latest note, and what `finished` will be once it is written.
    note: Option<(Loss, u64)>,
    no_senders: bool,
    /// What becomes of records now that nothing will read them.
    no_reader: Option<LossCause>,
    no_waiting: bool,
}

impl State {
    /// The first record, and as many more as fit in `bytes` with it.
    fn take(&mut self, bytes: usize) -> Vec<Record> {
        let mut sum = 0;
        let fitting = self.queue.iter().take_while(|record| {
            sum += record.line_bytes_at_most();
            sum <= bytes
        });
        let count = fitting.count().max(1).min(self.queue.len());
        self.queue.drain(..count).collect()
    }

    fn holds_note(&self) -> bool {
        self.note.is_some_and(|(_, end)| self.finished < end)
    }

    /// A note takes no room, and is not counted if it is lost.
    fn len(&self) -> u64 {
        self.accepted - self.finished - u64::from(self.holds_note())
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
                state.queue.retain(|record| !record.is_note());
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
        limit != 0 && state.len() >= limit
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
        let without_progress = match patience {
            Patience::AsRulesSay => Duration::MAX,
            Patience::WhileMoving => STALL,
            Patience::NoWait | Patience::Exempt => Duration::ZERO,
        };
        let wait = Wait {
            in_all: Duration::from_millis(self.limits().wait_millis.into()),
            without_progress,
        };
        let state = self.wait(self.lock(), wait, |s| !self.is_full(s) || s.no_waiting);
        if let Some(cause) = state.no_reader {
            return Err(cause);
        }
        if self.is_full(&state) && patience != Patience::Exempt {
            return Err(LossCause::BacklogFull);
        }
        self.append(state, event);
        Ok(())
    }

    fn append(&self, mut state: MutexGuard<'_, State>, event: Vec<Record>) {
        let reader_may_sleep = state.queue.is_empty();
        state.accepted += event.len() as u64;
        state.queue.extend(event);
        drop(state);
        if reader_may_sleep {
            self.filled.notify_all();
        }
    }

    /// The log itself is to tell of `loss`.
    pub(super) fn owe_note(&self, loss: Loss) {
        let mut state = self.lock();
        if state.unnoted.is_none_or(|other| other.total < loss.total) {
            state.unnoted = Some(loss);
        }
    }

    /// The sink refused the note, so it is owed again.
    pub(super) fn lose_note(&self) {
        let mut state = self.lock();
        state.unnoted = state.unnoted.or(state.note.map(|(loss, _)| loss));
    }

    /// The note that is owed, for a sink that has no queue.
    pub(super) fn take_unnoted(&self) -> Option<Loss> {
        self.lock().unnoted.take()
    }

    /// Queues the note that is owed. One at a time is enough, as each has the total.
    pub(super) fn push_note(&self, describe: impl FnOnce(Loss) -> Record) {
        let mut state = self.lock();
        if !state.holds_note()
            && state.no_reader.is_none()
            && let Some(loss) = state.unnoted.take()
        {
            state.note = Some((loss, state.accepted + 1));
            self.append(state, vec![describe(loss)]);
        }
    }

    /// Waits for records and takes one, or up to `bytes` of them. They fill the backlog until
    /// [`Self::finish`]. The result is empty once the queue is and no sender is left.
    pub(super) fn take(&self, bytes: usize) -> Vec<Record> {
        let mut state = (self.filled)
            .wait_while(self.lock(), |s| s.queue.is_empty() && !s.no_senders)
            .unwrap_or_else(PoisonError::into_inner);
        state.take(bytes)
    }

    pub(super) fn try_take(&self, bytes: usize) -> Vec<Record> {
        self.lock().take(bytes)
    }

    pub(super) fn has_queued(&self) -> bool {
        !self.lock().queue.is_empty()
    }

    pub(super) fn finish(&self, records: usize, error: Option<io::Error>) {
        let mut state = self.lock();
        // The batch may have been given up meanwhile.
        state.finished = state.accepted.min(state.finished + records as u64);
        state.quiet = Duration::ZERO;
        state.first_error = state.first_error.take().or(error);
        drop(state);
        self.drained.notify_all();
    }

    /// Waits until the reader has finished with everything queued so far. The error is the number
    /// of those records that are left.
    pub(super) fn drain(&self, wait: Wait) -> Result<(), u64> {
        let state = self.lock();
        let goal = state.accepted;
        let state = self.wait(state, wait, |state| state.finished >= goal);
        match state.finished >= goal {
            true => Ok(()),
            false => Err(state.len().min(goal - state.finished)),
        }
    }

    pub(super) fn wait_for_reader_to_close(&self, wait: Wait) {
        drop(self.wait(self.lock(), wait, |state| state.no_reader.is_some()));
    }

    fn wait<'a>(
        &self,
        mut state: MutexGuard<'a, State>,
        wait: Wait,
        is_over: impl Fn(&State) -> bool,
    ) -> MutexGuard<'a, State> {
        let (mut start, mut first_seen) = (None, None);
        while !is_over(&state) && state.quiet < wait.without_progress {
            let spent = start.get_or_insert_with(Instant::now).elapsed();
            let step = wait.in_all.saturating_sub(spent).min(STEP);
            if step.is_zero() {
                break;
            }
            let (finished, quiet) = (state.finished, state.quiet + step);
            let outcome;
            (state, outcome) =
                (self.drained.wait_timeout(state, step)).unwrap_or_else(PoisonError::into_inner);
            if state.finished != finished {
                first_seen = None;
            } else if outcome.timed_out() && state.quiet < quiet {
                // Asking the scheduler is slow, so that is left to the step that would decide.
                let decides =
                    quiet >= wait.without_progress || state.quiet < STALL && quiet >= STALL;
                let is_starved = decides && self.thread.is_starved(&mut first_seen);
                if !is_starved && !self.thread.is_between_writes() {
                    state.quiet = quiet;
                }
            }
        }
        state
    }

    /// The first error that lost queued records since this was last asked.
    pub(super) fn take_error(&self) -> Option<io::Error> {
        self.lock().first_error.take()
    }

    pub(super) fn len(&self) -> u64 {
        self.lock().len()
    }

    pub(super) fn close_senders(&self) {
        self.lock().no_senders = true;
        self.filled.notify_all();
    }

    pub(super) fn is_closed(&self) -> bool {
        self.lock().no_reader.is_some()
    }

    /// Refuses further records for `cause`, and gives up those that are left. Returns their number.
    pub(super) fn close_reader(&self, cause: LossCause) -> u64 {
        let mut state = self.lock();
        let left = state.len();
        state.no_reader.get_or_insert(cause);
        state.queue.clear();
        state.finished = state.accepted;
        if left > 0 {
            let error = io::Error::new(io::ErrorKind::BrokenPipe, cause.to_string());
            state.first_error.get_or_insert(error);
        }
        drop(state);
        self.drained.notify_all();
        left
    }

    fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::record::{Body, RecordType, Stamp};

    #[test]
    fn a_writer_that_is_late_in_reaching_the_sink_has_not_stalled() {
        let backlog = Backlog::new();
        backlog.set_limits(Limits {
            backlog: 1,
            wait_millis: 700,
            per_second: 0,
        });
        backlog.thread.begin();
        let stamp = Stamp {
            millis: 0,
            serial: 1,
        };
        let event = || vec![Record::new(RecordType::USER, stamp, Body::new())];
        let push = || backlog.push(event(), Patience::WhileMoving);
        assert_eq!([push(), push()], [Ok(()), Err(LossCause::BacklogFull)]);
        assert_eq!(backlog.lock().quiet, Duration::ZERO);
    }
}
