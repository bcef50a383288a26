//! The bytes that clients store in shared mappings.
//!
//! They stay in the kernel's pages until it writes them back, which is checked as any write is. So
//! the server has them written before it changes the rules or ends. The kernel drops what a failed
//! write-back held, and says neither who stored it nor when, so each one counts as a loss.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::SeqCst};
use std::sync::mpsc;
use std::thread;
use std::time::{Duration, Instant};

use fuser::INodeNo;

use super::kernel::Kernel;

/// How long writing back may stand still, and how long it may take in all.
const PATIENCE: Duration = Duration::from_secs(2);
const MOST_TIME: Duration = Duration::from_secs(60);

#[derive(Default)]
pub struct Mappings {
    /// Bytes that the kernel has sent and SOURCE has not taken.
    unwritten: AtomicU64,
    written: AtomicU64,
    is_sealed: AtomicBool,
}

impl Mappings {
    /// Call as a write-back arrives, so that it counts even if it is never served.
    pub fn note_sent(&self, bytes: usize) {
        self.unwritten.fetch_add(bytes as u64, SeqCst);
    }

    pub fn note_written(&self, bytes: usize) {
        self.unwritten.fetch_sub(bytes as u64, SeqCst);
        self.written.fetch_add(bytes as u64, SeqCst);
    }

    pub fn unwritten(&self) -> u64 {
        self.unwritten.load(SeqCst)
    }

    /// Gives the kernel no more pages, so nothing can be stored in those that it then drops.
    pub fn seal(&self) {
        self.is_sealed.store(true, SeqCst);
    }

    pub fn is_sealed(&self) -> bool {
        self.is_sealed.load(SeqCst)
    }

    /// Has the kernel write back and drop the pages of `files`, and tells whether it did in time.
    /// Call it with no claim held.
    pub fn write_back(&self, kernel: &'static Kernel, files: Vec<INodeNo>) -> bool {
        if files.is_empty() {
            return true;
        }
        let (done, outcome) = mpsc::channel();
        let drop_all = move || {
            files.into_iter().for_each(|file| kernel.drop_pages(file));
            done.send(())
        };
        if thread::Builder::new().spawn(drop_all).is_err() {
            return false;
        }
        let start = Instant::now();
        loop {
            let before = self.written.load(SeqCst);
            if outcome.recv_timeout(PATIENCE).is_ok() {
                return true;
            }
            if self.written.load(SeqCst) == before || start.elapsed() >= MOST_TIME {
                return false;
            }
        }
    }
}
