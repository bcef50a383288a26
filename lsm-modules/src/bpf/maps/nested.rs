//! The inner maps of a map of maps. The host changes them, and programs only look them up.

use std::collections::HashMap;
use std::sync::{Arc, PoisonError, RwLock, RwLockReadGuard, RwLockWriteGuard};

use super::shape::Shape;

type Entries<M> = HashMap<Vec<u8>, Arc<M>, foldhash::fast::RandomState>;

pub struct Nested<M> {
    /// What a new inner map is like.
    pub template: Shape,
    entries: RwLock<Entries<M>>,
}

impl<M> Nested<M> {
    pub fn new(template: Shape) -> Self {
        let entries = RwLock::default();
        Self { template, entries }
    }

    fn read(&self) -> RwLockReadGuard<'_, Entries<M>> {
        self.entries.read().unwrap_or_else(PoisonError::into_inner)
    }

    fn write(&self) -> RwLockWriteGuard<'_, Entries<M>> {
        self.entries.write().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn get(&self, key: &[u8]) -> Option<Arc<M>> {
        self.read().get(key).cloned()
    }

    /// Fails if the key is new and `most` are there.
    pub fn insert(&self, key: &[u8], map: Arc<M>, most: usize) -> bool {
        let mut entries = self.write();
        let has_room = entries.len() < most || entries.contains_key(key);
        let replaced = has_room.then(|| entries.insert(key.into(), map));
        // Freeing a map can take long.
        drop(entries);
        replaced.is_some()
    }

    pub fn remove(&self, key: &[u8]) -> bool {
        let removed = self.write().remove(key);
        removed.is_some()
    }

    pub fn keys(&self) -> Vec<Vec<u8>> {
        self.read().keys().cloned().collect()
    }
}
