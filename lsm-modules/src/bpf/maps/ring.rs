//! The ring buffer: records from programs to the host, in the order they were submitted.
//!
//! A reserved record is private to its run until it is submitted, so no program can see or change
//! another's. Space is counted as Linux counts it.

use std::mem;
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use crate::Errno;

const HEADER: usize = size_of::<u64>();

pub struct Ring {
    capacity: usize,
    state: Mutex<State>,
    filled: Condvar,
}

#[derive(Default)]
struct State {
    /// Each record's length, then its bytes, padded to eight.
    records: Vec<u8>,
    reserved: usize,
    lost: u64,
    waiters: usize,
}

fn footprint(len: usize) -> usize {
    len.saturating_add(HEADER + 7) & !7
}

impl Ring {
    pub fn new(capacity: usize) -> Self {
        Self {
            capacity,
            state: Mutex::default(),
            filled: Condvar::new(),
        }
    }

    fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn lock_with_room(&self, len: usize) -> Option<MutexGuard<'_, State>> {
        let mut state = self.lock();
        if footprint(len) > self.capacity - state.records.len() - state.reserved {
            state.lost += 1;
            return None;
        }
        Some(state)
    }

    fn append(&self, state: &mut State, record: &[u8]) {
        let end = state.records.len() + footprint(record.len());
        state.records.extend((record.len() as u64).to_ne_bytes());
        state.records.extend(record);
        state.records.resize(end, 0);
        if state.waiters != 0 {
            self.filled.notify_all();
        }
    }

    pub fn output(&self, record: &[u8]) -> Result<(), Errno> {
        let mut state = self.lock_with_room(record.len()).ok_or(Errno::EAGAIN)?;
        self.append(&mut state, record);
        Ok(())
    }

    pub fn reserve(&self, len: usize) -> Option<Reservation<'_>> {
        self.lock_with_room(len)?.reserved += footprint(len);
        Some(Reservation {
            ring: self,
            bytes: vec![0; len].into(),
            submitted: false,
        })
    }

    pub fn lost(&self) -> u64 {
        self.lock().lost
    }

    pub fn drain(&self, wait: Duration) -> Vec<Vec<u8>> {
        let mut state = self.lock();
        state.waiters += 1;
        let woken = (self.filled).wait_timeout_while(state, wait, |state| state.records.is_empty());
        let (mut state, _) = woken.unwrap_or_else(PoisonError::into_inner);
        state.waiters -= 1;
        let bytes = mem::take(&mut state.records);
        drop(state);

        let (mut rest, mut records) = (&bytes[..], Vec::new());
        while let Some((&len, body)) = rest.split_first_chunk() {
            let len = u64::from_ne_bytes(len) as usize;
            records.push(body[..len].to_vec());
            rest = &rest[footprint(len)..];
        }
        records
    }
}

/// Space for one record. Dropping it discards the record.
pub struct Reservation<'a> {
    ring: &'a Ring,
    pub bytes: Box<[u8]>,
    submitted: bool,
}

impl Reservation<'_> {
    pub fn submit(mut self) {
        self.submitted = true;
    }
}

impl Drop for Reservation<'_> {
    fn drop(&mut self) {
        let mut state = self.ring.lock();
        state.reserved -= footprint(self.bytes.len());
        if self.submitted {
            self.ring.append(&mut state, &self.bytes);
        }
    }
}
