//! A map's memory, and the operations that helpers and the host share.

use std::ops::Range;

use super::hash::Index;
use super::ring::Ring;
use super::shape::{MapKind, Shape};
use super::words::Words;
use crate::Errno;
use crate::bpf::engine::size::word;

pub const E2BIG: Errno = Errno::new(libc::E2BIG).unwrap();

/// Whether an update wants the key to be there already.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Condition {
    Any,
    Absent,
    Present,
}

enum Structure {
    Array { copies: u32 },
    Hash(Index),
    Ring(Ring),
}

pub struct Storage {
    pub shape: Shape,
    /// Programs may not write it.
    pub read_only: bool,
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
    pub fn new(shape: Shape, read_only: bool, frozen: bool) -> Self {
        let (slots, stride) = (shape.slots() as usize, shape.stride() as usize);
        Self {
            shape,
            read_only,
            frozen,
            values: Words::zeroed(slots * stride / 8),
            slots: slots as u32,
            stride,
            structure: match shape.kind {
                MapKind::RingBuffer => Structure::Ring(Ring::new(shape.max_entries as usize)),
                MapKind::Hash => Structure::Hash(Index::new(shape.key_size as usize, slots)),
                _ => Structure::Array {
                    copies: shape.copies(),
                },
            },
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
            Structure::Hash(index) => index.find(key),
            Structure::Ring(_) => None,
        }
    }

    /// Every copy of the key's value.
    pub fn get(&self, key: &[u8]) -> Option<Vec<u8>> {
        // The lock keeps the slot from going to another key while it is read.
        let (slot, _lock) = match &self.structure {
            Structure::Hash(index) => {
                let writer = index.lock();
                (writer.find(key)?, Some(writer))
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
        let write = |slot| (self.values).write(slot as usize * self.stride, self.stride, value);
        let Structure::Hash(index) = &self.structure else {
            let slot = self.find(key).ok_or(E2BIG)?;
            if condition == Condition::Absent {
                return Err(Errno::EEXIST);
            }
            copies.for_each(|copy| write(slot + copy));
            return Ok(());
        };
        let mut writer = index.lock();
        match (writer.find(key), condition) {
            (Some(_), Condition::Absent) => return Err(Errno::EEXIST),
            (None, Condition::Present) => return Err(Errno::ENOENT),
            (None, _) if writer.len() == self.shape.max_entries as usize => return Err(E2BIG),
            // One word changes at once. A longer value moves, so that nobody sees half of it.
            (Some(slot), _) if self.stride == 8 => write(slot),
            _ => writer.insert(key, write),
        }
        Ok(())
    }

    pub fn delete(&self, key: &[u8]) -> Result<(), Errno> {
        match &self.structure {
            Structure::Hash(index) => index.lock().remove(key).then_some(()).ok_or(Errno::ENOENT),
            _ => Err(Errno::EINVAL),
        }
    }

    pub fn keys(&self) -> Option<Vec<Vec<u8>>> {
        match &self.structure {
            Structure::Hash(index) => Some(index.lock().keys(self.key_size())),
            _ => None,
        }
    }
}
