//! The memory of each kind of map.

mod cpus;
mod hash;
mod nested;
mod owners;
mod prefixes;
mod recency;
mod ring;
mod shape;
mod storage;
mod words;

pub use self::cpus::Cpus;
pub use self::hash::Index;
pub use self::ring::{Reservation, Ring};
pub use self::shape::{MapKind, Shape};
pub use self::storage::{Condition, E2BIG, ENOSPC, Storage};
