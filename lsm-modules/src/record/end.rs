//! Writes out a log's backlog when its last clone is dropped, and when the process exits.
//!
//! Neither may hang, whatever the sink, standard error or a loss handler does.

use std::io;
use std::panic::catch_unwind;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, LazyLock, Mutex, MutexGuard, PoisonError, Weak, mpsc};
use std::time::{Duration, Instant};

use super::process::PerProcess;
use super::progress::Wait;
use super::shared::{Local, Shared};
use super::{LossCause, os};

/// For sinks that keep taking records, all together.
const IN_ALL: Duration = Duration::from_secs(5);
const WITHOUT_PROGRESS: Duration = Duration::from_secs(1);
/// For the reports of what is left after that.
const REPORTS: Duration = Duration::from_millis(500);

const TOO_LATE: LossCause = LossCause::Write(io::ErrorKind::TimedOut);

/// The logs that this process has made or written to. A forked child leaves its parent's alone.
fn logs() -> MutexGuard<'static, Vec<Weak<Shared>>> {
    static LOGS: LazyLock<PerProcess<Mutex<Vec<Weak<Shared>>>>> = LazyLock::new(|| {
        os::at_exit(exit);
        PerProcess::new(Mutex::default())
    });
    let logs = LOGS.get(|_| Mutex::default());
    logs.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Has the log written out when this process exits.
pub(super) fn at_exit(log: &Arc<Shared>) {
    let mut logs = logs();
    if logs.len() == logs.capacity() {
        logs.retain(|log| log.strong_count() > 0);
    }
    logs.push(Arc::downgrade(log));
}

/// The last clone is gone. A thread that is too slow goes on by itself, until the exit.
pub(super) fn close(log: &Arc<Shared>) {
    let (local, deadline) = (log.local(), Instant::now() + IN_ALL);
    let can_wait = local.backlog.thread.has_begun() && !log.is_writing_here();
    if can_wait && !drain(local, deadline) && local.backlog.has_stopped_waiting() {
        log.lose(local.backlog.close_reader(TOO_LATE), TOO_LATE);
    }
    local.backlog.close_senders();
    if can_wait {
        local.backlog.wait_for_reader_to_close(until(deadline));
    }
    local.teller.keep_thread(false);
}

extern "C" fn exit() {
    // A panic here would turn the exit into an abort.
    let _ = catch_unwind(|| {
        let logs: Vec<_> = logs().iter().filter_map(Weak::upgrade).collect();
        // Other threads still run. From here on, each waits for its own records.
        (logs.iter()).for_each(|log| log.local().is_exiting.store(true, Relaxed));
        let deadline = Instant::now() + IN_ALL;
        let stuck =
            (logs.iter()).filter(|log| log.is_writing_here() || !drain(log.local(), deadline));
        let stuck: Vec<_> = stuck.collect();

        let deadline = Instant::now() + REPORTS;
        let (running, handlers) = mpsc::channel();
        stuck
            .into_iter()
            .for_each(|log| give_up(log, running.clone()));
        drop(running);
        logs.iter().for_each(|log| tell_the_rest(log, deadline));
        let _ = handlers.recv_timeout(left_until(deadline));
    });
}

/// Returns whether all that was queued has been written, or lost and counted.
fn drain(local: &Local, deadline: Instant) -> bool {
    let drain = || local.backlog.drain(until(deadline)).is_ok();
    drain() && {
        if local.backlog.thread.has_begun() {
            local.note_losses();
        }
        drain()
    }
}

/// Counts what is left. Handlers run on the teller's thread, holding `running`, as they may block or exit.
fn give_up(log: &Arc<Shared>, running: mpsc::Sender<()>) {
    let left = log.local().backlog.close_reader(TOO_LATE);
    let Some((auditor, loss)) = log.count(left, TOO_LATE) else {
        return;
    };
    // Otherwise `count` has told of them already.
    let (shared, is_handled) = (Arc::clone(log), auditor.handles_losses());
    log.local().teller.set_last_job(move || {
        shared.call_handlers(&*auditor, loss);
        drop(running);
    });
    if log.start_teller().is_err() && is_handled {
        log.local().teller.add(loss);
    }
}

fn tell_the_rest(log: &Arc<Shared>, deadline: Instant) {
    let local = log.local();
    let line = local.teller.hurry();
    match log.start_teller() {
        Ok(_) => local.teller.wait_for(line, left_until(deadline)),
        Err(_) => local.teller.tell_without_thread(),
    }
}

fn until(deadline: Instant) -> Wait {
    Wait {
        in_all: left_until(deadline),
        without_progress: WITHOUT_PROGRESS,
    }
}

fn left_until(deadline: Instant) -> Duration {
    deadline.saturating_duration_since(Instant::now())
}
