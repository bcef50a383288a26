//! The BPF Type Format: an object's, and a host's.

mod definition;
mod read;
mod write;

pub use self::definition::{Definition, Part};
pub use self::read::{Btf, MAGIC, MOST_TYPE_BYTES, Member, Type, VERSION, parts};
pub use self::write::encode;
