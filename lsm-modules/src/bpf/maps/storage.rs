//! A map's memory, and the operations that helpers and the host share.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::Arc;

use super::hash::Index;
use super::nested::Nested;
use super::owners::{self, Owners};
use super::prefixes::{self, Prefixes};
use super::recency::Recency;
use super::ring::Ring;
use super::shape::{MapKind, Shape};
use super::words::Words;
use crate::Errno;
use crate::bpf::error::{Error, Fault};
use crate::bpf::limits;
use crate::bpf::size::word;

// Programs expect Linux's numbers, whatever the host's are.
pub const E2BIG: Errno = Errno::new(7).unwrap();
pub const ENOSPC: Errno = Errno::new(28).unwrap();

/// Whether an update wants the key to be there already.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Condition {
    Any,
    Absent,
    Present,
}

enum Structure {
    Array { copies: u32 },
    Hash(Index, Keys),
    Ring(Ring),
    Maps(Nested<Storage>),
}

/// What a map with an index keeps beside it.
enum Keys {
    Plain,
    Lru(Recency),
    Prefixes(Prefixes),
    Owners(Owners),
}

pub struct Storage {
    pub shape: Shape,
    /// Nobody writes it after loading, so its values are constants.
    pub frozen: bool,
    /// `slots` values, `stride` bytes apart. It never moves: compiled code holds its address.
    pub values: Words,
    pub slots: u32,
    pub stride: usize,
    structure: Structure,
}

impl Storage {
    /// `shape` must have been checked, and its memory found within the limit.
    /// So must `inner`, which a map of maps has.
    pub fn new(shape: Shape, inner: Option<Shape>) -> Self {
        let (slots, stride) = (shape.slots() as usize, shape.stride() as usize);
        let key_size = shape.key_size as usize;
        let hash = |key_size, keys| Structure::Hash(Index::new(key_size, slots), keys);
        let structure = match (shape.kind, inner) {
            (_, Some(template)) => Structure::Maps(Nested::new(template)),
            (MapKind::RingBuffer, _) => Structure::Ring(Ring::new(shape.max_entries as usize)),
            (MapKind::PerfEventArray, _) => Structure::Ring(Ring::new(limits::PERF_BYTES)),
            (MapKind::Hash, _) => hash(key_size, Keys::Plain),
            (MapKind::LruHash, _) => hash(key_size, Keys::Lru(Recency::new(slots))),
            (MapKind::LpmTrie, _) => hash(key_size, Keys::Prefixes(Prefixes::new(key_size))),
            (MapKind::TaskStorage | MapKind::InodeStorage, _) => {
                hash(size_of::<owners::Key>(), Keys::Owners(Owners::default()))
            }
            _ => Structure::Array {
                copies: shape.copies(),
            },
        };
        Self {
            shape,
            frozen: false,
            values: Words::zeroed(slots * stride / 8),
            slots: slots as u32,
            stride,
            structure,
        }
    }

    /// A section of global data.
    pub fn section(size: u32, constant: bool) -> Self {
        Self {
            frozen: constant,
            ..Self::new(Shape::single(size, constant), None)
        }
    }

    #[inline]
    pub fn key_size(&self) -> usize {
        self.shape.key_size as usize
    }

    #[inline]
    pub fn value_size(&self) -> usize {
        self.shape.value_size as usize
    }

    pub fn ring(&self) -> Option<&Ring> {
        match &self.structure {
            Structure::Ring(ring) => Some(ring),
            _ => None,
        }
    }

    pub fn nested(&self) -> Option<&Nested<Self>> {
        match &self.structure {
            Structure::Maps(nested) => Some(nested),
            _ => None,
        }
    }

    /// Puts `inner` into a map of maps.
    pub fn nest(&self, key: &[u8], inner: Arc<Self>) -> Result<(), Error> {
        let maps = self.nested().ok_or(Error::WrongKind)?;
        Error::check_size("key", key, self.key_size())?;
        if !maps.template.admits(inner.shape) {
            return Err(Error::WrongKind);
        }
        let most = self.shape.max_entries;
        let has_key = self.shape.kind == MapKind::HashOfMaps || word(key) < most.into();
        (has_key && maps.insert(key, inner, most as usize))
            .then_some(())
            .ok_or(Error::Full)
    }

    /// The index, if a look-up needs nothing else.
    #[cfg_attr(not(feature = "bpf-jit"), expect(dead_code))]
    pub fn plain_index(&self) -> Option<&Index> {
        match &self.structure {
            Structure::Hash(index, Keys::Plain) => Some(index),
            _ => None,
        }
    }

    /// The fuel for one use of a key.
    #[inline]
    pub fn key_cost(&self) -> u32 {
        let once = self.shape.key_size / 16;
        match &self.structure {
            Structure::Hash(_, Keys::Prefixes(prefixes)) => (once + 1) * (prefixes.lengths() + 1),
            _ => once,
        }
    }

    /// Where byte `offset` of a slot's value is in `values`, and how much of the value is left.
    #[inline]
    pub fn locate(&self, slot: u32, offset: usize) -> Option<(usize, usize)> {
        let room = self.value_size().checked_sub(offset)?;
        (slot < self.slots).then(|| (slot as usize * self.stride + offset, room))
    }

    /// The slot of the key's value; of its first copy, if it has several.
    #[inline]
    pub fn find(&self, key: &[u8]) -> Option<u32> {
        match &self.structure {
            Structure::Array { copies } => {
                let index = word(key) as u32;
                (index < self.shape.max_entries).then(|| index * copies)
            }
            Structure::Hash(index, Keys::Prefixes(prefixes)) => {
                index.search(|moment| prefixes.longest(moment, key))
            }
            Structure::Hash(index, keys) => index.find(key).inspect(|&slot| keys.touch(slot)),
            Structure::Ring(_) | Structure::Maps(_) => None,
        }
    }

    /// The same, but it does not count as a use of the key.
    pub fn peek(&self, key: &[u8]) -> Option<u32> {
        match &self.structure {
            Structure::Hash(index, Keys::Lru(_)) => index.find(key),
            _ => self.find(key),
        }
    }

    /// Every copy of the key's value.
    pub fn get(&self, key: &[u8]) -> Option<Vec<u8>> {
        // The lock keeps the slot from going to another key while it is read.
        let (slot, _lock) = match &self.structure {
            Structure::Hash(index, keys) => {
                let writer = index.lock();
                let slot = match keys {
                    Keys::Prefixes(prefixes) => prefixes.longest(writer.moment(), key),
                    _ => writer.find(key),
                };
                (slot?, Some(writer))
            }
            _ => (self.find(key)?, None),
        };
        let mut copies = vec![0; self.value_size() * self.shape.copies() as usize];
        for (slot, copy) in (slot as usize..).zip(copies.chunks_mut(self.value_size())) {
            self.values.read(slot * self.stride, copy);
        }
        Some(copies)
    }

    pub fn update(
        &self,
        key: &[u8],
        value: &[u8],
        condition: Condition,
        copies: Range<u32>,
    ) -> Result<(), Errno> {
        let write = |slot| self.write(slot, value);
        let Structure::Hash(index, keys) = &self.structure else {
            let slot = self.find(key).ok_or(E2BIG)?;
            if condition == Condition::Absent {
                return Err(Errno::EEXIST);
            }
            copies.for_each(|copy| write(slot + copy));
            return Ok(());
        };
        let (key, mut writer) = (keys.stored(key)?, index.lock());
        let is_full = writer.len() == self.shape.max_entries as usize;
        let found = writer.find(&key);
        match (found, condition, keys) {
            (Some(_), Condition::Absent, _) => return Err(Errno::EEXIST),
            (None, Condition::Present, _) => return Err(Errno::ENOENT),
            // One word changes at once. A longer value moves, so that nobody sees half of it.
            (Some(slot), ..) if self.stride == 8 => {
                write(slot);
                keys.touch(slot);
                return Ok(());
            }
            (None, _, Keys::Lru(recency)) if is_full => recency.evict(&mut writer, key.len()),
            (None, _, Keys::Prefixes(_)) if is_full => return Err(ENOSPC),
            (None, ..) if is_full => return Err(E2BIG),
            (None, _, Keys::Prefixes(prefixes)) => prefixes.add(&key),
            _ => {}
        }
        writer.insert(&key, |slot| {
            write(slot);
            // A new key must earn its place, or a stream of them would push out those in use.
            if let Keys::Lru(recency) = keys {
                recency.mark(slot, found.is_some());
            }
        });
        Ok(())
    }

    fn write(&self, slot: u32, value: &[u8]) {
        (self.values).write(slot as usize * self.stride, self.stride, value);
    }

    pub fn delete(&self, key: &[u8]) -> Result<(), Errno> {
        let (index, keys) = match &self.structure {
            Structure::Hash(index, keys) => (index, keys),
            Structure::Maps(maps) => return maps.remove(key).then_some(()).ok_or(Errno::ENOENT),
            _ => return Err(Errno::EINVAL),
        };
        let (key, mut writer) = (keys.stored(key)?, index.lock());
        if !writer.remove(&key) {
            return Err(Errno::ENOENT);
        }
        match keys {
            Keys::Prefixes(prefixes) => prefixes.remove(&key),
            Keys::Owners(owners) => owners.remove(&key),
            Keys::Plain | Keys::Lru(_) => {}
        }
        Ok(())
    }

    pub fn keys(&self) -> Option<Vec<Vec<u8>>> {
        match &self.structure {
            Structure::Hash(_, Keys::Owners(_)) => None,
            Structure::Hash(index, _) => Some(index.lock().keys(self.key_size())),
            Structure::Maps(maps) => Some(maps.keys()),
            _ => None,
        }
    }

    /// The slot of an owner's value in a storage map.
    pub fn find_owned(&self, owner: &Arc<()>) -> Option<u32> {
        self.find(&owners::key(owner))
    }

    pub fn delete_owned(&self, owner: &Arc<()>) -> Result<(), Errno> {
        self.delete(&owners::key(owner))
    }

    /// Gives an owner `value` and then zeros, unless it has a value by now, and returns the slot.
    pub fn create_owned(&self, owner: &Arc<()>, value: &[u8]) -> Result<u32, Fault> {
        let Structure::Hash(index, Keys::Owners(owners)) = &self.structure else {
            return Err(Fault::BadArgument);
        };
        let (key, mut writer) = (owners::key(owner), index.lock());
        if writer.find(&key).is_none()
            && owners.admit(&mut writer, owner, self.shape.max_entries as usize)
        {
            writer.insert(&key, |slot| self.write(slot, value));
        }
        writer.find(&key).ok_or(Fault::Exhausted)
    }
}

impl Keys {
    #[inline]
    fn touch(&self, slot: u32) {
        if let Self::Lru(recency) = self {
            recency.touch(slot);
        }
    }

    fn stored<'k>(&self, key: &'k [u8]) -> Result<Cow<'k, [u8]>, Errno> {
        match self {
            Self::Prefixes(_) => prefixes::canonical(key)
                .map(Cow::Owned)
                .ok_or(Errno::EINVAL),
            _ => Ok(key.into()),
        }
    }
}
