//! Tells standard error of the losses that no handler hears of.
//!
//! Standard error can stall like any sink, so a thread of its own does the writing. It lives for as
//! long as there are losses to tell of.

use std::io::{self, Write};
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
    has_thread: bool,
    is_hurried: bool,
    /// Lines that were begun, and those of them that are out.
    begun: u64,
    written: u64,
}

impl Teller {
    /// Returns the number of the line that will tell of it.
    pub(super) fn add(&self, mut loss: Loss) -> u64 {
        let mut state = self.lock();
        if let Some(earlier) = state.untold {
            loss.records += earlier.records;
            loss.total = loss.total.max(earlier.total);
        }
        state.untold = Some(loss);
        state.begun + 1
    }

    /// Whether the caller is to start a thread that calls [`run`](Self::run).
    pub(super) fn claim_thread(&self) -> bool {
        let mut state = self.lock();
        state.untold.is_some() && !std::mem::replace(&mut state.has_thread, true)
    }

    /// The thread could not be started. The next loss, or the exit, tries again.
    pub(super) fn release_thread(&self) {
        self.lock().has_thread = false;
    }

    pub(super) fn run(&self, is_forked: bool) {
        let mut state = self.lock();
        while let Some(loss) = state.untold.take() {
            state.begun += 1;
            drop(state);
            let line = format!("{loss}\n");
            // There is nowhere left to tell of a failure.
            let _ = match is_forked {
                true => os::write_stderr_unlocked(line.as_bytes()),
                false => io::stderr().write_all(line.as_bytes()),
            };
            state = self.lock();
            state.written += 1;
            self.changed.notify_all();
            (state, _) = (self.changed)
                .wait_timeout_while(state, INTERVAL, |state| !state.is_hurried)
                .unwrap_or_else(PoisonError::into_inner);
            state.is_hurried = false;
        }
        state.has_thread = false;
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
