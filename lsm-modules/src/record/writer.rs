//! The thread that drains a backlog into a writer.

use std::fmt::Write as _;
use std::io::{self, Write};
use std::panic::{AssertUnwindSafe, catch_unwind};

use super::log::Shared;
use super::{LossCause, Record};

/// Records per write: enough to amortise the call, few enough that waiting senders get room soon.
const BATCH: usize = 256;

pub(super) fn run(shared: &Shared, out: impl Write) {
    let mut lines = Lines { out, torn: false };
    loop {
        let batch = shared.backlog.take(BATCH);
        if batch.is_empty() {
            return;
        }
        let failure = lines.write(&batch).err();
        if let Some((lost, error)) = &failure {
            let loss = shared.count(*lost, LossCause::Write(error.kind()));
            // Senders would wait on a backlog that nobody drains if this thread died.
            let _ = catch_unwind(AssertUnwindSafe(|| shared.report(loss)));
        }
        let error = failure.map(|(_, error)| error);
        shared.backlog.finish(batch.len(), error);
    }
}

struct Lines<W> {
    out: W,
    /// A failed write left half a line, which the next record must not continue.
    torn: bool,
}

impl<W: Write> Lines<W> {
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
