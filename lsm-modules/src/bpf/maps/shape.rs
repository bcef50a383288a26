//! The kinds of map, and what each may declare.

use std::fmt;

use super::cpus::Cpus;
use super::hash::{Index, SPARE_SLOTS};
use super::prefixes::{LENGTH_BYTES, MOST_KEY_BYTES};
use crate::bpf::error::Error;
use crate::bpf::limits;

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
    /// `BPF_MAP_TYPE_LRU_HASH`. When it is full, a new key replaces one that is seldom used.
    LruHash,
    /// `BPF_MAP_TYPE_LPM_TRIE`. A look-up finds the longest prefix of its key.
    LpmTrie,
    /// `BPF_MAP_TYPE_HASH_OF_MAPS`.
    HashOfMaps,
    /// `BPF_MAP_TYPE_ARRAY_OF_MAPS`.
    ArrayOfMaps,
    /// `BPF_MAP_TYPE_PERF_EVENT_ARRAY`. The records of all CPUs are in one queue.
    PerfEventArray,
    /// `BPF_MAP_TYPE_TASK_STORAGE`. Only programs reach its values.
    TaskStorage,
    /// `BPF_MAP_TYPE_INODE_STORAGE`. Only programs reach its values.
    InodeStorage,
}

impl MapKind {
    /// Whether it has values that are found by a key.
    #[inline]
    pub(crate) fn is_table(self) -> bool {
        use MapKind::{Array, Hash, LpmTrie, LruHash, PerCpuArray};
        matches!(self, Hash | Array | PerCpuArray | LruHash | LpmTrie)
    }

    #[inline]
    pub(crate) fn holds_maps(self) -> bool {
        matches!(self, Self::HashOfMaps | Self::ArrayOfMaps)
    }

    pub(crate) fn is_storage(self) -> bool {
        matches!(self, Self::TaskStorage | Self::InodeStorage)
    }

    fn has_index(self) -> bool {
        matches!(self, Self::Hash | Self::LruHash | Self::LpmTrie) || self.is_storage()
    }
}

impl fmt::Display for MapKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Hash => "hash",
            Self::Array => "array",
            Self::PerCpuArray => "percpu_array",
            Self::RingBuffer => "ringbuf",
            Self::LruHash => "lru_hash",
            Self::LpmTrie => "lpm_trie",
            Self::HashOfMaps => "hash_of_maps",
            Self::ArrayOfMaps => "array_of_maps",
            Self::PerfEventArray => "perf_event_array",
            Self::TaskStorage => "task_storage",
            Self::InodeStorage => "inode_storage",
        })
    }
}

/// A map as the object declares it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Shape {
    pub kind: MapKind,
    pub key_size: u32,
    pub value_size: u32,
    pub max_entries: u32,
    /// Programs may not write it.
    pub read_only: bool,
}

impl Shape {
    /// One value of `size` bytes.
    pub fn single(size: u32, read_only: bool) -> Self {
        Self {
            kind: MapKind::Array,
            key_size: 4,
            value_size: size,
            max_entries: 1,
            read_only,
        }
    }

    /// Whether a map of maps with this template can hold `inner`. As in Linux, the two may differ
    /// only in how many entries they hold.
    pub fn admits(mut self, inner: Self) -> bool {
        self.max_entries = inner.max_entries;
        self == inner
    }

    /// Supplies the sizes that a declaration leaves to its loader.
    pub fn complete(mut self) -> Self {
        if self.kind.is_storage() {
            let fitting = limits::STORAGE_BYTES / self.stride().max(1);
            self.max_entries = fitting.min(limits::STORAGE_OWNERS) as u32;
        } else if self.kind == MapKind::PerfEventArray && self.max_entries == 0 {
            self.max_entries = Cpus::count();
        }
        self
    }

    /// Says what is wrong with it, if anything.
    pub fn check(&self) -> Result<(), String> {
        let problem = match self.kind {
            kind if kind.is_storage() && self.value_size > u16::MAX.into() => {
                "a value has at most 65535 bytes"
            }
            _ if self.max_entries == 0 => "max_entries must not be 0",
            MapKind::RingBuffer if self.key_size != 0 || self.value_size != 0 => {
                "a ring buffer has no key or value"
            }
            MapKind::RingBuffer | MapKind::PerfEventArray => return Ok(()),
            _ if self.value_size == 0 => "the value must not be empty",
            MapKind::Array | MapKind::PerCpuArray | MapKind::ArrayOfMaps if self.key_size != 4 => {
                "an array's key must be 4 bytes long"
            }
            MapKind::LpmTrie
                if !(LENGTH_BYTES + 1..=MOST_KEY_BYTES).contains(&(self.key_size as usize)) =>
            {
                "a trie's key is a 4-byte length and 1 to 256 bytes of data"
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
            kind if kind.has_index() => entries + entries.min(SPARE_SLOTS.into()),
            kind if kind.is_table() => entries * u64::from(self.copies()),
            _ => 0,
        }
    }

    pub fn stride(&self) -> u64 {
        u64::from(self.value_size).next_multiple_of(8)
    }

    /// The memory that the map takes when full, apart from any inner maps.
    pub fn bytes(&self) -> Result<u64, Error> {
        Error::check_limit("values in a map", self.slots(), limits::MAP_SLOTS)?;
        let values = self.slots() * self.stride();
        Ok(match self.kind {
            MapKind::RingBuffer => self.max_entries.into(),
            MapKind::PerfEventArray => limits::PERF_BYTES as u64,
            kind if kind.is_storage() => values + Index::bytes(8, self.slots()),
            kind if kind.has_index() => values + Index::bytes(self.key_size, self.slots()),
            _ => values,
        })
    }
}
