//! Tells standard error of the losses that no handler hears of.
//!
//! Standard error can stall like any sink, so a thread of its own does the writing. A log that is
//! expected to lose records keeps that thread, since a seccomp filter may later forbid starting one.

use std::io::{self, Write};
use std::mem;
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use super::{Loss, os};

/// The least time between two lines.
const INTERVAL: Duration = Duration::from_secs(1);

#[derive(Default)]
pub(super) struct Teller {
    state: Mutex<State>,
    changed: Condvar,
}

#[derive(Default)]
struct State {
    /// All the losses since the last line, under the latest cause.
    untold: Option<Loss>,
    /// What the exit has left for the thread, besides.
    last_job: Option<Box<dyn FnOnce() + Send>>,
    has_thread: bool,
    /// The thread stays when it has nothing to do.
    is_kept: bool,
    /// It has begun on a run of losses.
    is_telling: bool,
    is_hurried: bool,
    /// Lines that were begun, and those of them that are out.
    begun: u64,
    written: u64,
}

impl State {
    fn has_work(&self) -> bool {
        self.untold.is_some() || self.last_job.is_some()
    }
}

impl Teller {
    /// Returns the number of the line that will tell of it, if it is the first of a run.
    pub(super) fn add(&self, mut loss: Loss) -> Option<u64> {
        let mut state = self.lock();
        if let Some(earlier) = state.untold {
            loss.records += earlier.records;
            loss.total = loss.total.max(earlier.total);
        }
        state.untold = Some(loss);
        let is_first = !mem::replace(&mut state.is_telling, true);
        is_first.then(|| {
            self.changed.notify_all();
            state.begun + 1
        })
    }

    pub(super) fn set_last_job(&self, job: impl FnOnce() + Send + 'static) {
        self.lock().last_job = Some(Box::new(job));
        self.changed.notify_all();
    }

    /// Sets whether the thread stays when it has nothing to do.
    pub(super) fn keep_thread(&self, is_kept: bool) {
        self.lock().is_kept = is_kept;
        self.changed.notify_all();
    }

    /// Whether the caller is to start a thread that calls [`run`](Self::run).
    pub(super) fn claim_thread(&self) -> bool {
        let mut state = self.lock();
        (state.is_kept || state.has_work()) && !mem::replace(&mut state.has_thread, true)
    }

    /// The thread could not be started. The next loss, or the exit, tries again.
    pub(super) fn release_thread(&self) {
        self.lock().has_thread = false;
    }

    pub(super) fn run(&self, is_forked: bool) {
        let mut state = self.lock();
        loop {
            if let Some(loss) = state.untold.take() {
                state.begun += 1;
                drop(state);
                tell(loss, is_forked);
                state = self.lock();
                state.written += 1;
                self.changed.notify_all();
                (state, _) = (self.changed)
                    .wait_timeout_while(state, INTERVAL, |state| {
                        !state.is_hurried && state.last_job.is_none()
                    })
                    .unwrap_or_else(PoisonError::into_inner);
                state.is_hurried = false;
            } else if let Some(job) = state.last_job.take() {
                drop(state);
                job();
                state = self.lock();
            } else {
                state.is_telling = false;
                if !state.is_kept {
                    break;
                }
                state = (self.changed.wait(state)).unwrap_or_else(PoisonError::into_inner);
            }
        }
        state.has_thread = false;
    }

    /// Tells the rest on the calling thread, unless that would wait.
    pub(super) fn tell_without_thread(&self) {
        let untold = self.lock().untold.take();
        if let Some(loss) = untold.filter(|_| os::stderr_has_room()) {
            tell(loss, true);
        }
    }

    /// Lets the next line go at once. Returns the number of the last line that is due.
    pub(super) fn hurry(&self) -> u64 {
        let mut state = self.lock();
        state.is_hurried = true;
        self.changed.notify_all();
        state.begun + u64::from(state.untold.is_some())
    }

    pub(super) fn wait_for(&self, line: u64, timeout: Duration) {
        drop((self.changed).wait_timeout_while(self.lock(), timeout, |state| state.written < line));
    }

    fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn tell(loss: Loss, avoids_lock: bool) {
    let line = format!("{loss}\n");
    // There is nowhere left to tell of a failure.
    let _ = match avoids_lock {
        true => os::write_stderr_unlocked(line.as_bytes()),
        false => io::stderr().write_all(line.as_bytes()),
    };
}
