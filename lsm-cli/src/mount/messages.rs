//! Standard error, written by a thread of its own so that nobody hangs on an unread pipe.

use std::io::{self, Write};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::mpsc::{self, Receiver, SyncSender};
use std::time::Duration;
use std::{fmt, thread};

/// How many lines may wait. Further ones are counted and dropped.
const QUEUE: usize = 1024;
/// How long a line may take before standard error counts as stalled.
const PATIENCE: Duration = Duration::from_secs(1);

struct Line {
    text: String,
    written: SyncSender<()>,
}

static LINES: OnceLock<SyncSender<Line>> = OnceLock::new();
static IS_STALLED: AtomicBool = AtomicBool::new(false);
static DROPPED: AtomicU64 = AtomicU64::new(0);

pub fn start() -> io::Result<()> {
    let (sender, lines) = mpsc::sync_channel(QUEUE);
    thread::Builder::new()
        .name("messages".into())
        .spawn(move || write_all(&lines))?;
    LINES.get_or_init(|| sender);
    Ok(())
}

/// Writes a line. Unless standard error has stalled, it is out when this returns, so whoever
/// meets a denial finds it there.
pub fn say(message: impl fmt::Display) {
    send(format!("lsm: {message}\n"));
}

/// A path as a message shows it: escaped, and without the start of a very long one.
pub fn shown(path: &[u8]) -> String {
    let left_out = path.len().saturating_sub(libc::PATH_MAX as usize);
    let mark = if left_out > 0 { "..." } else { "" };
    format!("{mark}{}", path[left_out..].escape_ascii())
}

/// Gives the lines that still wait a last chance, before the process ends.
pub fn finish() {
    IS_STALLED.store(false, Relaxed);
    send(String::new());
}

fn send(text: String) {
    let (written, wait) = mpsc::sync_channel(1);
    let lines = LINES.get().expect("messages are started first");
    if lines.try_send(Line { text, written }).is_err() {
        DROPPED.fetch_add(1, Relaxed);
    } else if !IS_STALLED.load(Relaxed) && wait.recv_timeout(PATIENCE).is_err() {
        IS_STALLED.store(true, Relaxed);
    }
}

fn write_all(lines: &Receiver<Line>) {
    while let Ok(first) = lines.recv() {
        for line in [first].into_iter().chain(lines.try_iter()) {
            write(&line.text);
            let _ = line.written.send(());
        }
        if let dropped @ 1.. = DROPPED.swap(0, Relaxed) {
            write(&format!(
                "lsm: {dropped} messages were dropped while standard error was blocked\n"
            ));
        }
        IS_STALLED.store(false, Relaxed);
    }
}

/// Nobody is left to tell if this fails.
fn write(text: &str) {
    let _ = io::stderr().write_all(text.as_bytes());
}
