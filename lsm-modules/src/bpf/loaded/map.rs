//! The host's handle on a map.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use crate::Errno;
use crate::bpf::error::Error;
use crate::bpf::maps::{Condition, MapKind, Ring, Shape, Storage};

/// A map of a loaded object. Clones share it, and keep it alive.
///
/// Keys and values are bytes, laid out as in the program. An array's key is a `u32`.
#[derive(Clone)]
pub struct Map {
    name: Arc<str>,
    pub(crate) storage: Arc<Storage>,
    origin: Origin,
    /// Whether its object's programs may leave in it an address, or bits that the host leaves out.
    pub(crate) has_made_up_values: bool,
}

/// Where a map's first contents came from.
#[derive(Clone, Copy, PartialEq)]
enum Origin {
    Empty,
    /// The object or its loader gave it entries.
    Filled,
    Kept,
}

impl Map {
    pub(crate) fn new(name: &str, storage: Arc<Storage>) -> Self {
        let name = name.into();
        Self {
            name,
            storage,
            origin: Origin::Empty,
            has_made_up_values: false,
        }
    }

    /// Says that the load gives it entries.
    pub(crate) fn mark_filled(&mut self) {
        self.origin = Origin::Filled;
    }

    /// Whether it holds what has happened since a load. Any other map is part of the policy, and an
    /// entry that a reload leaves out of that must go.
    pub(crate) fn is_state(&self) -> bool {
        self.origin != Origin::Filled && !self.storage.shape.read_only
    }

    /// Its own, and that of its inner maps.
    pub(crate) fn shapes(&self) -> (Shape, Option<Shape>) {
        let inner = self.storage.nested().map(|maps| maps.template);
        (self.storage.shape, inner)
    }

    pub(crate) fn take_over(&mut self, old: &Self) {
        (self.storage, self.origin) = (old.storage.clone(), Origin::Kept);
    }

    /// Whether it was [kept](crate::bpf::Loader::keep_maps_of) from an earlier object.
    pub fn is_kept(&self) -> bool {
        self.origin == Origin::Kept
    }

    fn keyed(&self, key: &[u8]) -> Result<&Storage, Error> {
        if !self.kind().is_table() {
            return Err(Error::WrongKind);
        }
        Error::check_size("key", key, self.key_size())?;
        Ok(&self.storage)
    }

    /// Its name in the C source.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Its type.
    pub fn kind(&self) -> MapKind {
        self.storage.shape.kind
    }

    /// The length of a key.
    pub fn key_size(&self) -> usize {
        self.storage.key_size()
    }

    /// The length of a value.
    pub fn value_size(&self) -> usize {
        self.storage.value_size()
    }

    /// The most keys that it holds; for a ring buffer, the most bytes.
    pub fn max_entries(&self) -> usize {
        self.storage.shape.max_entries as usize
    }

    /// The value of `key`. For a per-CPU array, all its copies, one after another. For a trie,
    /// that of the longest prefix.
    ///
    /// # Errors
    ///
    /// If the key has the wrong length, or the map is not a hash map, an array or a trie.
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
    /// If a length is wrong, the map has no room for the key, or it is not a hash map, an array or
    /// a trie.
    pub fn insert(&self, key: &[u8], value: &[u8]) -> Result<(), Error> {
        let map = self.keyed(key)?;
        Error::check_size("value", value, self.value_size())?;
        let result = map.update(key, value, Condition::Any, 0..map.shape.copies());
        result.map_err(|errno| match errno {
            Errno::EINVAL => Error::Entry("the prefix is longer than the key".into()),
            _ => Error::Full,
        })
    }

    /// Makes an empty map of the kind that this map of maps holds. Fill it, and then give it to
    /// [`insert_map`](Self::insert_map).
    ///
    /// # Errors
    ///
    /// If the map is of another kind.
    pub fn new_inner(&self) -> Result<Self, Error> {
        let template = self.storage.nested().ok_or(Error::WrongKind)?.template;
        Ok(Self::new(&self.name, Storage::new(template, None).into()))
    }

    /// Adds or replaces the inner map of `key`. A run that has found the old one keeps it.
    ///
    /// # Errors
    ///
    /// If the key has the wrong length or there is no room for it, or either map is of another
    /// kind.
    pub fn insert_map(&self, key: &[u8], inner: &Self) -> Result<(), Error> {
        self.storage.nest(key, inner.storage.clone())
    }

    /// The inner map of `key`. It goes by this map's name.
    ///
    /// # Errors
    ///
    /// If the key has the wrong length, or the map is of another kind.
    pub fn get_map(&self, key: &[u8]) -> Result<Option<Self>, Error> {
        let maps = self.storage.nested().ok_or(Error::WrongKind)?;
        Error::check_size("key", key, self.key_size())?;
        Ok(maps.get(key).map(|inner| Self::new(&self.name, inner)))
    }

    /// Removes `key` from a hash map, a trie or a map of maps, and says whether it was there.
    ///
    /// # Errors
    ///
    /// If the key has the wrong length, or the map is of another kind.
    pub fn remove(&self, key: &[u8]) -> Result<bool, Error> {
        match self.kind().holds_maps() {
            true => Error::check_size("key", key, self.key_size())?,
            false => _ = self.keyed(key)?,
        }
        match self.storage.delete(key) {
            Ok(()) => Ok(true),
            Err(errno) if errno == Errno::ENOENT || self.kind() == MapKind::LpmTrie => Ok(false),
            Err(_) => Err(Error::WrongKind),
        }
    }

    /// The keys of a hash map, a trie or a map of maps at one moment, in no particular order.
    ///
    /// # Errors
    ///
    /// If the map is of another kind.
    pub fn keys(&self) -> Result<Vec<Vec<u8>>, Error> {
        self.storage.keys().ok_or(Error::WrongKind)
    }

    /// Takes every record from a ring buffer or a perf event array, oldest first. If there is
    /// none, waits up to `wait` for one.
    ///
    /// # Errors
    ///
    /// If the map is of another kind.
    pub fn drain(&self, wait: Duration) -> Result<Vec<Vec<u8>>, Error> {
        Ok(self.storage.ring().ok_or(Error::WrongKind)?.drain(wait))
    }

    /// How many records a ring buffer or a perf event array has had no room for. For other maps, 0.
    pub fn lost(&self) -> u64 {
        self.storage.ring().map_or(0, Ring::lost)
    }
}

impl fmt::Debug for Map {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Map")
            .field(&self.name)
            .field(&self.storage.shape)
            .finish()
    }
}
