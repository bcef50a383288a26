//! The memory that outlasts a run. A [`Storage`] is one map of any kind, or a section of global
//! data, and most files here are the index or the queue behind one kind. An object's programs share
//! theirs through an [`environment`].

mod cpus;
pub mod environment;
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
#[cfg(feature = "bpf-jit")]
pub use self::hash::Index;
pub use self::ring::{Reservation, Ring};
pub use self::shape::{MapKind, Shape};
pub use self::storage::{Condition, E2BIG, ENOSPC, Storage};
