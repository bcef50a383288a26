//! The tasks or inodes for which a storage map has values.
//!
//! An owner's key is the address of its `Arc`. A `Weak` keeps that from going to another owner for
//! as long as the key is in the map.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};

use super::hash::Writer;

pub type Key = [u8; 8];

pub fn key(owner: &Arc<()>) -> Key {
    (Arc::as_ptr(owner).addr() as u64).to_le_bytes()
}

/// Only the index's writer takes the lock.
#[derive(Default)]
pub struct Owners(Mutex<State>);

#[derive(Default)]
struct State {
    all: HashMap<Key, Weak<()>>,
    /// How many were left by the last sweep.
    survivors: usize,
}

impl Owners {
    fn lock(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Makes room for one more, unless `most` are alive.
    pub fn admit(&self, writer: &mut Writer<'_>, owner: &Arc<()>, most: usize) -> bool {
        let mut state = self.lock();
        if state.all.len() >= most.min(2 * state.survivors + 64) {
            (state.all).retain(|key, owner| owner.strong_count() != 0 || !writer.remove(key));
            state.survivors = state.all.len();
        }
        let has_room = state.all.len() < most;
        if has_room {
            state.all.insert(key(owner), Arc::downgrade(owner));
        }
        has_room
    }

    pub fn remove(&self, key: &[u8]) {
        self.lock().all.remove(key);
    }
}
