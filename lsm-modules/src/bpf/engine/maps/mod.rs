//! The memory of each kind of map.

mod cpus;
mod hash;
mod ring;
mod shape;
mod storage;
mod words;

pub use self::cpus::Cpus;
pub use self::ring::{Reservation, Ring};
pub use self::shape::{MapKind, Shape};
pub use self::storage::{Condition, Storage};
