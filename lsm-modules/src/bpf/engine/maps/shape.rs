//! The kinds of map, and what each may declare.

use std::fmt;

use super::cpus::Cpus;
use super::hash::{Index, SPARE_SLOTS};
use crate::bpf::engine::error::Error;
use crate::bpf::engine::limits;

/// The type of a map.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum MapKind {
    /// `BPF_MAP_TYPE_HASH`.
    Hash,
    /// `BPF_MAP_TYPE_ARRAY`.
    Array,
    /// `BPF_MAP_TYPE_PERCPU_ARRAY`. Each value has a copy for each CPU, and a run has one set of
    /// copies to itself.
    PerCpuArray,
    /// `BPF_MAP_TYPE_RINGBUF`.
    RingBuffer,
}

impl fmt::Display for MapKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Hash => "hash",
            Self::Array => "array",
            Self::PerCpuArray => "percpu_array",
            Self::RingBuffer => "ringbuf",
        })
    }
}

/// A map as the object declares it.
#[derive(Clone, Copy, Debug)]
pub struct Shape {
    pub kind: MapKind,
    pub key_size: u32,
    pub value_size: u32,
    pub max_entries: u32,
}

impl Shape {
    /// Says what is wrong with it, if anything.
    pub fn check(&self) -> Result<(), String> {
        let problem = match self.kind {
            _ if self.max_entries == 0 => "max_entries must not be 0",
            MapKind::RingBuffer if self.key_size != 0 || self.value_size != 0 => {
                "a ring buffer has no key or value"
            }
            MapKind::RingBuffer => return Ok(()),
            _ if self.value_size == 0 => "the value must not be empty",
            MapKind::Array | MapKind::PerCpuArray if self.key_size != 4 => {
                "an array's key must be 4 bytes long"
            }
            _ if !(1..=limits::KEY_BYTES).contains(&self.key_size) => {
                return Err(format!("a key has 1 to {} bytes", limits::KEY_BYTES));
            }
            _ => return Ok(()),
        };
        Err(problem.into())
    }

    pub fn copies(&self) -> u32 {
        match self.kind {
            MapKind::PerCpuArray => Cpus::count(),
            _ => 1,
        }
    }

    pub fn slots(&self) -> u64 {
        let entries = u64::from(self.max_entries);
        match self.kind {
            MapKind::RingBuffer => 0,
            MapKind::Hash => entries + entries.min(SPARE_SLOTS.into()),
            _ => entries * u64::from(self.copies()),
        }
    }

    pub fn stride(&self) -> u64 {
        u64::from(self.value_size).next_multiple_of(8)
    }

    /// The memory that the map takes when full.
    pub fn bytes(&self) -> Result<u64, Error> {
        Error::check_limit("values in a map", self.slots(), limits::MAP_SLOTS)?;
        let values = self.slots() * self.stride();
        Ok(match self.kind {
            MapKind::RingBuffer => self.max_entries.into(),
            MapKind::Hash => values + Index::bytes(self.key_size, self.slots()),
            _ => values,
        })
    }
}
