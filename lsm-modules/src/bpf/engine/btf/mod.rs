//! The BPF Type Format: an object's, and a host's.

mod read;
mod write;

pub use self::read::{Btf, MOST_TYPE_BYTES, Type, parts};
pub use self::write::encode;
