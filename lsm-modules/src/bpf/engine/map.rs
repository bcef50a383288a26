//! The host's handle on a map.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use super::environment::Environment;
use super::error::Error;
use super::maps::{Condition, MapKind, Ring, Storage};
use crate::Errno;

/// A map of a loaded object. Clones share it, and keep the object's maps alive.
///
/// Keys and values are bytes, laid out as in the program. An array's key is a `u32`.
#[derive(Clone)]
pub struct Map {
    pub(super) name: Arc<str>,
    pub(super) env: Arc<Environment>,
    pub(super) index: usize,
}

impl Map {
    fn storage(&self) -> &Storage {
        &self.env.maps[self.index]
    }

    fn keyed(&self, key: &[u8]) -> Result<&Storage, Error> {
        if self.kind() == MapKind::RingBuffer {
            return Err(Error::WrongKind);
        }
        Error::check_size("key", key, self.key_size())?;
        Ok(self.storage())
    }

    /// Its name in the C source.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Its type.
    pub fn kind(&self) -> MapKind {
        self.storage().shape.kind
    }

    /// The length of a key.
    pub fn key_size(&self) -> usize {
        self.storage().key_size()
    }

    /// The length of a value.
    pub fn value_size(&self) -> usize {
        self.storage().value_size()
    }

    /// The most keys that it holds; for a ring buffer, the most bytes.
    pub fn max_entries(&self) -> usize {
        self.storage().shape.max_entries as usize
    }

    /// The value of `key`. For a per-CPU array, all its copies, one after another.
    ///
    /// # Errors
    ///
    /// If the key has the wrong length, or the map is a ring buffer.
    pub fn get(&self, key: &[u8]) -> Result<Option<Vec<u8>>, Error> {
        Ok(self.keyed(key)?.get(key))
    }

    /// Adds or replaces the value of `key`. For a per-CPU array, sets every copy.
    ///
    /// A program sees a hash map's old value or its new one. An array's changes eight bytes at a
    /// time.
    ///
    /// # Errors
    ///
    /// If a length is wrong, the map has no room for the key, or it is a ring buffer.
    pub fn insert(&self, key: &[u8], value: &[u8]) -> Result<(), Error> {
        let map = self.keyed(key)?;
        Error::check_size("value", value, self.value_size())?;
        let result = map.update(key, value, Condition::Any, 0..map.shape.copies());
        result.map_err(|_| Error::Full)
    }

    /// Removes `key` from a hash map, and says whether it was there.
    ///
    /// # Errors
    ///
    /// If the key has the wrong length, or the map is of another kind.
    pub fn remove(&self, key: &[u8]) -> Result<bool, Error> {
        match self.keyed(key)?.delete(key) {
            Ok(()) => Ok(true),
            Err(Errno::ENOENT) => Ok(false),
            Err(_) => Err(Error::WrongKind),
        }
    }

    /// The keys of a hash map at one moment, in no particular order.
    ///
    /// # Errors
    ///
    /// If the map is of another kind.
    pub fn keys(&self) -> Result<Vec<Vec<u8>>, Error> {
        self.storage().keys().ok_or(Error::WrongKind)
    }

    /// Takes every record from a ring buffer, oldest first. If there is none, waits up to `wait`
    /// for one.
    ///
    /// # Errors
    ///
    /// If the map is of another kind.
    pub fn drain(&self, wait: Duration) -> Result<Vec<Vec<u8>>, Error> {
        Ok(self.storage().ring().ok_or(Error::WrongKind)?.drain(wait))
    }

    /// How many records a ring buffer has had no room for. For other maps, 0.
    pub fn lost(&self) -> u64 {
        self.storage().ring().map_or(0, Ring::lost)
    }
}

impl fmt::Debug for Map {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Map")
            .field(&self.name)
            .field(&self.storage().shape)
            .finish()
    }
}
