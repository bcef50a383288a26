//! A log's writer, which can be replaced while it is in use.

use std::fmt::Write as _;
use std::io::{self, Write};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Mutex, MutexGuard, PoisonError};

use super::process::if_free;
use super::{LossCause, Record};

pub(super) type Out = Box<dyn Write + Send>;

pub(super) struct Writer {
    /// Held through a write, which may never end. Empty in a child that was forked during one.
    current: Mutex<Option<Lines>>,
    /// Takes over at the next turn.
    next: Mutex<Option<Out>>,
}

/// The right to write.
pub(super) struct Turn<'a> {
    current: MutexGuard<'a, Option<Lines>>,
    next: &'a Mutex<Option<Out>>,
    /// Dropped after `current`, since a writer's destructor may use the log.
    replaced: Vec<Replaced>,
}

struct Replaced(Option<Lines>);

impl Drop for Replaced {
    fn drop(&mut self) {
        // It has been flushed, so a panic as it closes loses nothing.
        let _ = catch_unwind(AssertUnwindSafe(|| drop(self.0.take())));
    }
}

/// A write that lost the last records of its batch.
pub(super) struct Failure {
    pub(super) records: usize,
    pub(super) cause: LossCause,
    pub(super) error: io::Error,
}

impl Writer {
    pub(super) fn new(out: Out) -> Self {
        Self {
            current: Mutex::new(Some(Lines { out, torn: false })),
            next: Mutex::new(None),
        }
    }

    pub(super) fn for_child(&self) -> Self {
        Self {
            current: Mutex::new(if_free(&self.current).and_then(|mut lines| lines.take())),
            next: Mutex::new(if_free(&self.next).and_then(|mut out| out.take())),
        }
    }

    /// Does not wait for a write that is under way.
    pub(super) fn replace(&self, out: Out) {
        let _unused = lock(&self.next).replace(out);
        if let Some(mut turn) = self.try_turn() {
            turn.take_next();
        }
    }

    pub(super) fn close(&self) {
        let _closed = (
            Replaced(lock(&self.current).take()),
            lock(&self.next).take(),
        );
    }

    pub(super) fn turn(&self) -> Turn<'_> {
        self.turn_with(lock(&self.current))
    }

    pub(super) fn try_turn(&self) -> Option<Turn<'_>> {
        Some(self.turn_with(if_free(&self.current)?))
    }

    fn turn_with<'a>(&'a self, current: MutexGuard<'a, Option<Lines>>) -> Turn<'a> {
        Turn {
            current,
            next: &self.next,
            replaced: Vec::new(),
        }
    }
}

impl Turn<'_> {
    pub(super) fn write(mut self, batch: &[Record]) -> Result<(), Failure> {
        if batch.is_empty() {
            return Ok(());
        }
        self.take_next();
        let Some(lines) = self.current.as_mut() else {
            let error = io::Error::other("the process was forked during a write to the audit log");
            return Err(Failure {
                records: batch.len(),
                cause: LossCause::Forked,
                error,
            });
        };
        let outcome = lines.write(batch);
        self.take_next();
        outcome.map_err(|(records, error)| Failure {
            records,
            cause: LossCause::Write(error.kind()),
            error,
        })
    }

    fn take_next(&mut self) {
        let Some(out) = lock(self.next).take() else {
            return;
        };
        // It may be the same file again.
        let torn = self.current.as_ref().is_some_and(|lines| lines.torn);
        let old = self.current.replace(Lines { out, torn });
        self.replaced.push(Replaced(old));
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

struct Lines {
    out: Out,
    /// A failed write left half a line, which the next record must not continue.
    torn: bool,
}

impl Lines {
    /// On failure, also returns how many records may not have reached the sink whole.
    fn write(&mut self, batch: &[Record]) -> Result<(), (usize, io::Error)> {
        let mut text = String::from(if self.torn { "\n" } else { "" });
        let first_record = text.len();
        for record in batch {
            let _ = writeln!(text, "{record}");
        }
        let text = text.as_bytes();

        let mut done = 0;
        let written = guarded(|| self.write_all(text, &mut done));
        guarded(|| self.out.flush()).map_err(|error| (batch.len(), error))?;
        written.map_err(|error| {
            let unwritten = &text[done.max(first_record)..];
            (unwritten.iter().filter(|&&b| b == b'\n').count(), error)
        })
    }

    /// Unlike [`Write::write_all`], tells how far it came.
    fn write_all(&mut self, text: &[u8], done: &mut usize) -> io::Result<()> {
        while *done < text.len() {
            match self.out.write(&text[*done..]) {
                Ok(0) => return Err(io::ErrorKind::WriteZero.into()),
                Ok(count) => {
                    *done = text.len().min(done.saturating_add(count));
                    self.torn = text[*done - 1] != b'\n';
                }
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                Err(error) => return Err(error),
            }
        }
        Ok(())
    }
}

fn guarded(operation: impl FnOnce() -> io::Result<()>) -> io::Result<()> {
    catch_unwind(AssertUnwindSafe(operation))
        .unwrap_or_else(|_| Err(io::Error::other("the audit log's writer panicked")))
}
