//! What the programs of one object share.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, PoisonError};

use super::cpus::Cpus;
use super::storage::Storage;
use crate::bpf::address::Area;
use crate::bpf::error::Printable;
use crate::bpf::limits::TRACE_LINES;

#[derive(Default)]
pub struct Environment {
    pub maps: Vec<Arc<Storage>>,
    pub cpus: Cpus,
    pub trace: Trace,
}

impl Environment {
    /// The map that a helper's argument names, with its index.
    #[inline]
    pub fn map(&self, handle: u64) -> Option<(u8, &Storage)> {
        let index = u8::try_from(handle.wrapping_sub(Area::Handle.base())).ok()?;
        Some((index, &**self.maps.get(usize::from(index))?))
    }
}

/// The most recent lines from `trace_printk`.
#[derive(Default)]
pub struct Trace(Mutex<VecDeque<Vec<u8>>>);

impl Trace {
    pub fn push(&self, line: Vec<u8>) {
        let mut lines = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if lines.len() == TRACE_LINES {
            lines.pop_front();
        }
        lines.push_back(line);
    }

    pub fn take(&self) -> Vec<String> {
        let lines = std::mem::take(&mut *self.0.lock().unwrap_or_else(PoisonError::into_inner));
        let printable = |line: &Vec<u8>| {
            let line = line.strip_suffix(b"\n").unwrap_or(line);
            Printable(&String::from_utf8_lossy(line)).to_string()
        };
        lines.iter().map(printable).collect()
    }
}
